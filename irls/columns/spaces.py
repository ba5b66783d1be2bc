"""Differences in text that nobody can see: outer spaces and Unicode normal form."""

import unicodedata
from typing import Any

import numpy as np

from irls.columns.column import Labels

# What pandas.read_csv takes for a missing value, unless a space comes first.
_MISSING_IN_CSV = frozenset(
    "NA N/A n/a #N/A #NA <NA> NULL null NaN -NaN nan -nan None 1.#IND -1.#IND 1.#QNAN".split()
)


def trim(value: Any) -> Any:
    """Text with no outer spaces and with its accents composed. Anything else is left as it is."""
    return unicodedata.normalize("NFC", value.strip()) if isinstance(value, str) else value


def is_spaced(labels: Labels) -> bool:
    """Whether every value starts with a space, as in a file with a space after its commas."""
    levels = labels.levels
    return bool(levels) and all(isinstance(level, str) and level[:1] == " " for level in levels)


def without_missing_marks(labels: Labels) -> Labels:
    """The labels with " NA" and its kin missing, as they would be in a file with no spaces."""
    return labels.renamed([None if v.strip() in _MISSING_IN_CSV else v for v in labels.levels])


def trimmed(labels: Labels) -> Labels:
    """The labels with levels that look alike made one."""
    levels = [trim(level) for level in labels.levels]
    if levels == labels.levels:
        return labels
    merged = labels.renamed(levels)
    merged.typed = tuple(level for level in labels.levels if trim(level) != level)
    # Categories in sort order were put so by a library, which let a space come before "a".
    if labels.declared and not labels.ordered and labels.levels == sorted(labels.levels, key=str):
        return merged.ordered_by(np.array(merged.levels, str))
    return merged
