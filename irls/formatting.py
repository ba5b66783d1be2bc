"""Numbers and levels as people read them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

_INTERVAL = re.compile(r"Interval\(([^,()]+), ([^,()]+), closed='(left|right|both|neither)'\)")
_TIME = re.compile(r"""\b(?:Timestamp|Timedelta|Period)\(['"]([-+\d][^'"]*)['"][^()]*\)""")
_ZONE = re.compile(r"(:[.\d]+[-+]\d\d)(\d\d)$")
_MIDNIGHT = re.compile(r"(?:(?<=-\d\d-\d\d)|(?<= days)) 00:00:00(?![-+.]\d)")
# A whole level, by itself or in a name's brackets.
_LONG_NUMBER = re.compile(r"(?:^|(?<=\[)|(?<=\[T\.))-?\d+\.\d{7,}(?:e[-+]\d+)?(?=\]|$)")
_END = r"(-?inf|-?\d[-+.e\d]*?)(?:\.0)?"
_BIN = re.compile(rf"([(\[]){_END}, ?{_END}([)\]])")
_BRACKETS = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}
_FIXED_EXPONENTS = range(-4, 7)
_LARGEST_LOG = 700  # exp() of more than about this leaves the range of a float


def number(value: float, digits: int = 4, decimals: int = 4, error: float = math.nan) -> str:
    """At least `digits` significant digits, and `decimals` places unless the value is large.

    More digits are added if they are needed to show a change of a tenth of `error`.
    """
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(float(value))
    if value == 0:
        return "0"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])  # after rounding
    if 0 < error < math.inf:
        digits = max(digits, min(exponent - math.floor(math.log10(error)) + 2, 8))
    if exponent not in _FIXED_EXPONENTS:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - exponent, min(decimals, 5 - exponent), 0)}f}"


def ratio(log: float, digits: int = 4, decimals: int = 4, error: float = math.nan) -> str:
    """exp(`log`), with `error` on the log scale. Only an infinite `log` gives 0 or inf."""
    if _LARGEST_LOG < abs(log) < math.inf:
        return ">1e+300" if log > 0 else "<1e-300"
    return number(math.exp(log), digits, decimals, math.exp(log) * float(error))


def statistic(value: float) -> str:
    """A z or t statistic, whose digits beyond the second decimal say nothing."""
    return f"{value:z.2f}" if abs(value) < 1e4 else number(value, 3, 0)


def likelihood(value: float) -> str:
    """A figure that is compared by differences, so keeps its decimals however large it is."""
    return f"{value:,.3f}" if 1 <= abs(value) < 1e12 else number(value)


def p_value(value: float) -> str:
    """A p-value, which is never shown as zero: a small one gets an exponent."""
    if value < 1e-300:
        return "<1e-300"
    return f"{value:.1e}" if value < 0.001 else number(value, digits=1)


def total(value: float) -> str:
    """A count, which weights may have made fractional."""
    is_whole = abs(value) >= 1e4 or math.isclose(value, round(value), rel_tol=1e-12)
    return f"{value:,.0f}" if is_whole and abs(value) < 1e15 else number(value, decimals=1)


def percent(share: float) -> str:
    """A level or quantile, exactly: '95%', '2.5%'."""
    return f"{100 * share:.12g}%"


def unrounded(level: Any) -> Any:
    """0.1 for 0.10000000149, which is 0.1 as a float32. That type always keeps six digits."""
    if not (isinstance(level, float | np.floating) and abs(float(level)) < 1e38):
        return level
    short = float(f"{level:.6g}")
    return short if float(np.float32(short)) == float(level) else level


def readable(text: str) -> str:
    """A name or a note with its levels as people write them: `(10, 20]`, `0.1`, `2020-01-31`."""

    def bin_(found: re.Match[str]) -> str:
        low, high = (_LONG_NUMBER.sub(end, each).removesuffix(".0") for each in found.group(1, 2))
        brackets = _BRACKETS[found[3]]
        return f"{brackets[0]}{low}, {high}{brackets[1]}"

    def end(found: re.Match[str]) -> str:
        return repr(float(f"{unrounded(float(found[0])):.15g}"))

    def float32(found: re.Match[str]) -> str:
        short = unrounded(float(found[0]))
        return found[0] if short == float(found[0]) else repr(short)

    def time(found: re.Match[str]) -> str:
        return _ZONE.sub(r"\1:\2", found[1])

    text = _LONG_NUMBER.sub(float32, _INTERVAL.sub(bin_, _TIME.sub(time, text)))
    return _MIDNIGHT.sub("", text)


def distinct(levels: Iterable[object]) -> list[str]:
    """Levels or names made `readable`, except for any that would then look alike."""
    exact = [str(each) for each in levels]
    short = [*map(readable, exact)]
    uses = Counter(short)
    return [text if uses[text] == 1 else own for text, own in zip(short, exact, strict=True)]


def bin_or_level(level: object) -> object:
    """The `pd.Interval` whose repr a saved level is, or else the level as it stands."""
    found = _INTERVAL.fullmatch(level) if isinstance(level, str) else None
    if found is None:
        return level
    low, high = (int(end) if end.lstrip("-").isdigit() else float(end) for end in found.group(1, 2))
    return pd.Interval(low, high, found[3])  # type: ignore[arg-type]


def plain_bins(text: str) -> str:
    """One spelling for `(10, 20]`, `(10.0, 20.0]` and pandas' repr, by which to match names."""
    return _BIN.sub(r"\1\2, \3\4", readable(text))


def level(value: object) -> str:
    """A factor's level, or a variable's value, as it stands in a label."""
    return readable(repr(value)) if isinstance(value, pd.Interval) else readable(str(value))


def value(given: object, digits: int = 12) -> str:
    """A value that a variable is set to. A whole number has no decimals, whatever its type."""
    given = unrounded(given)
    if not isinstance(given, float):
        return level(given)
    return f"{given:.0f}" if 10**digits <= abs(given) < 1e15 else f"{given:.{digits}g}"


def random_term(kind: str, grouping: str, terms: tuple[str, ...]) -> str:
    """Such as 'SD(time | patient)', or without terms 'ICC(patient)'."""
    return f"{kind}({', '.join(terms)} | {grouping})" if terms else f"{kind}({grouping})"
