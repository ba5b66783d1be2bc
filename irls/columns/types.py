"""The parts of a column's type that change what an expression gives: category order and zone.

`edu >= "medium"` compares by the declared order, and `t.dt.hour` reads the clock of a zone. New
rows are therefore cast to the type that the fit saw.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.columns.column import Column, Labels, as_labels, plain_level
from irls.errors import IrlsError, listing

ColumnType: TypeAlias = dict[str, Any]
"""Either `categories` and `ordered`, or a `zone`, which a saved model has by name."""


def type_of(column: Column, code: str) -> ColumnType | None:
    """What this code may read from a column's type, if anything."""
    if isinstance(column, Labels) and column.declared and (column.ordered or ".cat" in code):
        return {"categories": [plain_level(v) for v in column.levels], "ordered": column.ordered}
    is_time = isinstance(column, pd.Series) and column.dtype.kind == "M"
    if is_time and (zone := getattr(getattr(column, "dt", None), "tz", None)):
        return {"zone": zone}
    return None


def cast(name: str, column: Column, fitted: ColumnType) -> Column:
    """The column with the fitted type. A time with no zone is read on the fitted zone's clock."""
    if "zone" in fitted:
        times: Any = pd.Series(column).dt  # type: ignore[arg-type, unused-ignore]
        moved: Column = (times.tz_convert if times.tz else times.tz_localize)(fitted["zone"])
        return moved
    labels, levels = as_labels(column), list(fitted["categories"])
    positions = {level: position for position, level in enumerate(levels)}
    found = [positions.get(plain_level(level), -1) for level in labels.levels]
    codes = np.array([*found, -1]).take(labels.codes)
    if unseen := labels.levels_in((codes < 0) & (labels.codes >= 0)):
        raise IrlsError(
            f"{name!r} has {listing(unseen)}, but its categories at the fit were "
            f"{listing(levels)}. Recode or drop those rows"
        )
    for level, position in zip(labels.levels, found, strict=True):
        if position >= 0 and not isinstance(level, int | float):
            levels[position] = level  # an interval or a time, in place of its name
    return Labels(codes, levels, True, fitted["ordered"])
