"""Reading a frame of estimates, which its user may have filtered, sorted or rebuilt.

This is the one place where a report parses a label. A frame that was joined to another, or read
from a file, has nothing but its text.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irls import formatting
from irls.errors import IrlsError, listing
from irls.report.names import WORD, Name, Piece, with_settings
from irls.report.provenance import Provenance

_FIGURES = ["estimate", "std_error", "p_value", "conf_low", "conf_high"]
_NAMING_COLUMNS = ("hypothesis", "term", "variable")
_COMPARISON = re.compile(
    r"([^:(][^:]*): ([-+][\d.e+-]+|\+1 sd \(.+?\)|.+? vs .+?)(?: at (.+ = .+))?"
)
_SETTING = re.compile(r"(.+?) = (.+?)(?:, (?=[^,=]+ = )|$)")
_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"  # nested up to three deep
_FACTOR = re.compile(rf"((?:[^\[:()]|{_BRACKETS})+)(?:\[(?:T\.)?(.*?)\])?(?::(?! )|$)")
_COLUMN = re.compile(r"""(?:C\()?(?:(\w+)|Q\(["'](.+?)["']\))(?:\)|,.*)?""")


@dataclass(frozen=True)
class Estimates:
    """A frame's `figures`, under the column names of `tidy`, and a name for each of its rows.

    `kind` says what they are, such as 'odds ratios'. `null` is their value under no effect: 0, 1,
    or None for means. `confidence` is '95%', or empty if it is not known.
    """

    names: list[Name]
    figures: pd.DataFrame
    kind: str
    null: float | None
    confidence: str


def read_estimates(frame: pd.DataFrame) -> Estimates:
    """A frame of `margins`, `marginal_effects`, `estimate`, `tidy` or `odds_ratios`."""
    if list(frame)[:1] == ["estimate"] and all(frame.index.names):  # the index has the labels
        frame = frame.reset_index()
    source, columns = Provenance.of(frame), [str(column) for column in frame]
    ratio = (
        None
        if "estimate" in frame
        else next((c for c in columns if f"_{c}".endswith("_ratio")), "")
    )
    figures = frame.rename(columns={ratio: "estimate"})
    if lacking := [name for name in ("estimate", "conf_low", "conf_high") if name not in figures]:
        raise IrlsError(
            f"This frame lacks the columns {listing(lacking)}. Pass one that margins(), "
            "marginal_effects(), estimate(), tidy() or odds_ratios() returned."
        )
    labels = _label_columns(frame.set_axis(columns, axis=1), ratio or "estimate")
    figures = figures.reindex(columns=_FIGURES).astype(np.float64).reset_index(drop=True)

    kind, null, confidence = source.kind, source.null, formatting.percent(1 - source.alpha)
    if not source.is_attached(frame):
        kind, null = (ratio.replace("_", " ") + "s", 1.0) if ratio else _infer_kind(labels, figures)
        confidence = ""
    names = _names(labels, are_means=null is None)
    if alike := [label for label, n in Counter(name.label for name in names).items() if n > 1]:
        how = f"for {alike[0]}" if len(labels.columns) else "with no label"
        raise IrlsError(
            f"The frame has two rows {how}. Pass each fit's frame by itself, or put a column that "
            "tells the rows apart before the figures."
        )
    return Estimates(names, figures, kind, null, confidence)


def _label_columns(frame: pd.DataFrame, figure: str) -> pd.DataFrame:
    """The columns before the figures, and the later ones too if a row would have no label."""
    heads = frame[[head for head in _NAMING_COLUMNS if head in frame]].isna()
    if (heads.any() & ~heads.all()).any():
        raise IrlsError(
            "This frame mixes kinds of estimate, such as margins and effects. Pass each kind by "
            "itself."
        )
    labels = frame.iloc[:, : list(frame).index(figure)]
    if labels.notna().any(axis=1).all() or (len(frame) == 1 and figure == "estimate"):
        return labels
    others = [
        "statistic",
        "df",
        "events",
        "total",
        "reference_events",
        "reference_total",
        "p_interaction",
    ]
    return frame.drop(columns=[figure, *_FIGURES, *others], errors="ignore")


def _infer_kind(labels: pd.DataFrame, figures: pd.DataFrame) -> tuple[str, float | None]:
    """The kind and the null value of estimates whose frame has lost its `Provenance`.

    Only comparisons have a naming column. A ratio's interval is symmetric on the log scale.
    """
    if not any(head in labels for head in _NAMING_COLUMNS):
        return "predictions", None
    middle, low, high = figures[["estimate", "conf_low", "conf_high"]].to_numpy().T
    with np.errstate(all="ignore"):
        is_known = np.isfinite(high - low) & (high > low)
        is_even = np.abs(low + high - 2 * middle) < 1e-10 * (high - low)
        is_ratio = np.abs(np.log(low / middle * high / middle)) < 1e-10 * np.log(high / low)
    if not (is_ratio & is_known).any():
        return "marginal effects" if "contrast" in labels else "estimates", 0.0
    if (is_even & is_known).any():
        raise IrlsError("This frame mixes ratios and differences. Pass each kind by itself.")
    return "ratios", 1.0


def _names(labels: pd.DataFrame, are_means: bool) -> list[Name]:
    texts = {column: _texts(labels[column].tolist()) for column in labels}
    head = next(
        (c for c in _NAMING_COLUMNS if c in texts and (c != "variable" or not are_means)), None
    )
    names = []
    for position in range(len(labels)):
        row = {str(column): values[position] for column, values in texts.items()}
        term = row.pop(head) if head else ""
        contrast = row.pop("contrast", "") if head == "variable" else ""
        settings = tuple((column, value) for column, value in row.items() if value)
        level = "" if contrast == "dY/dX" else contrast
        label = with_settings(f"{term}: {level}" if level else term, settings)
        label = label or ("Overall" if are_means else "Estimate")
        parsed = _parse_term(term, label, settings) if head == "term" else None
        variables = frozenset([term] if head else row)
        pieces = (Piece(term, term, level),) if head else ()
        contrasts = ((term, formatting.plain_bins(contrast)),) if contrast and not settings else ()
        names.append(parsed or Name(label, term or label, variables, pieces, contrasts, settings))
    return names


def _texts(values: list[Any]) -> list[str]:
    """A column of labels. Its numbers are rounded, unless that would make two of them alike."""

    def text(value: Any, digits: int) -> str:
        if pd.isna(value) is True:
            return ""
        if isinstance(value := formatting.unrounded(value), float):
            return f"{value:.{15 if value.is_integer() else digits}g}"
        return formatting.level(value)

    short, exact = ([text(value, digits) for value in values] for digits in (4, 15))
    return short if len({*short}) == len({*exact}) else exact


def _parse_term(text: str, label: str, settings: tuple[tuple[str, str], ...]) -> Name | None:
    """The name of 'rx[T.Lev]:sex' or 'rx: Lev vs Obs at sex = 1'. None for any other text."""
    if found := _COMPARISON.fullmatch(text):
        column, level, where = found.groups("")
        settings = (*_SETTING.findall(where), *settings)
        piece = Piece(column, column, level)
        return Name(label, column, frozenset([column]), (piece,), settings=settings)
    kind = next((kind for kind in ("reference", "curve") if text.endswith(f" ({kind})")), "")
    text = text.removesuffix(" (reference)").removesuffix(" (curve)")
    factors = list(_FACTOR.finditer(text))
    if not text or "".join(factor[0] for factor in factors) != text:
        return None
    pieces = tuple(Piece(factor[1], _column(factor[1]), factor[2] or "") for factor in factors)
    columns = (word for p in pieces for word in ([p.column] if p.column else WORD.findall(p.code)))
    term = ":".join(piece.code for piece in pieces)
    return Name(label, term, frozenset(columns), pieces, settings=settings, kind=kind)


def _column(code: str) -> str | None:
    """The column that a factor is, bare or in `C()`, if it is one."""
    found = _COLUMN.fullmatch(code)
    return (found[1] or found[2]) if found else None
