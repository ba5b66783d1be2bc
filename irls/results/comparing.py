"""Several results together: a test between two, and a table of any number."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from irls.errors import IrlsError, counted
from irls.inference import comparison
from irls.inference.distributions import Test
from irls.report import model_table
from irls.report.document import Document
from irls.report.model_table import STARS, ModelColumn, Selectors
from irls.results import description
from irls.results.result import Result

Tabulated: TypeAlias = Result | pd.DataFrame


def lr_test(smaller: Result, larger: Result) -> Test:
    """The likelihood-ratio test of a model against a larger one that contains it.

    It is an F test where the dispersion is estimated. Fits on different rows are refused.

    Parameters
    ----------
    smaller, larger : Result

    Returns
    -------
    Test
        With `statistic`, `df` and `p_value`.

    Examples
    --------
    >>> irls.lr_test(irls.logit("admitted ~ exam1", students), fit).df
    1
    """
    if not (isinstance(smaller, Result) and isinstance(larger, Result)):
        raise IrlsError("lr_test takes two results of irls.logit, probit or glm.")
    small, large = smaller._analysis, larger._analysis
    hashes = small.fingerprint(), large.fingerprint()
    with large.working("Comparing fits"):
        comparison.check_comparable(
            small.fitted, large.fitted, comparison.differing_columns(*hashes)
        )
        test = comparison.compare(small.fitted, large.fitted)
        comparison.check_nested(small.fitted, large.fitted, (small.fit, large.fit), hashes)
    return test


def table(
    fits: Tabulated | Iterable[Tabulated] | Mapping[str, Tabulated],
    names: Sequence[str] | None = None,
    exponentiate: bool = False,
    keep: Selectors = None,
    drop: Selectors = None,
    stars: bool | Sequence[float] = STARS,
) -> Document:
    """Fits, or their marginal effects, side by side.

    Parameters
    ----------
    fits : list or dict
        Results, or frames from `marginal_effects()`. A dict's keys are the names.
    names : list of str, optional
        The column headings. By default (1), (2) and so on.
    exponentiate : bool
        Show ratios with 95% intervals, in place of coefficients with standard errors. Marginal
        effects stay as they are.
    keep, drop : str, compiled pattern, or a list of them, optional
        The rows to show, in this order, and the rows to leave out. A string is a coefficient or
        a term; failing that, a column of the data, which stands for every term that uses it.
    stars : list of float, or False
        An estimate gets a star for each of these that its p-value is below.

    Returns
    -------
    Document
        With the output forms of `summary()`.

    Examples
    --------
    >>> smaller = irls.logit("admitted ~ exam1", students)
    >>> both = irls.table([smaller, fit], names=["one", "two"], drop="Intercept")
    >>> str(both).split()[:2]
    ['one', 'two']
    """
    if isinstance(fits, Mapping):
        names, fits = list(fits) if names is None else names, list(fits.values())
    is_one = isinstance(fits, pd.DataFrame) or not isinstance(fits, Iterable)
    models: list[Any] = [fits] if is_one else list(fits)  # type: ignore[arg-type]
    if not models:
        raise IrlsError("irls.table needs at least one fit.")
    headings = _headings(names, len(models))
    columns = [_column(model, exponentiate, len(models) > 1) for model in models]
    if exponentiate and not any(column.has_ratios for column in columns):
        raise IrlsError("Marginal effects are differences, not log ratios. Drop exponentiate.")
    return model_table.side_by_side(columns, headings, keep, drop, stars)


def _headings(names: Any, count: int) -> list[str]:
    if names is None:
        return [f"({position + 1})" for position in range(count)]
    if isinstance(names, Tabulated):
        raise IrlsError("Pass the fits as one list: irls.table([first, second]).")
    headings = [str(name) for name in names] if pd.api.types.is_list_like(names) else [str(names)]
    if len(headings) != count:
        raise IrlsError(
            f"names has {counted(len(headings), 'name')} for {counted(count, 'fit')}. "
            "Give one for each."
        )
    return headings


def _column(model: Any, exponentiate: bool, compared: bool) -> ModelColumn:
    if isinstance(model, pd.DataFrame):
        return model_table.effects_column(model)
    if not isinstance(model, Result):
        raise IrlsError(
            "irls.table takes results of irls.logit, probit or glm, and frames from "
            f"marginal_effects(), not {type(model).__name__}."
        )
    tidy = model.tidy(method=None if exponentiate else "wald")  # no profiling unless it is shown
    hashes = comparison.of_rows(model._analysis.fingerprint()) if compared else {}
    return description.table_column(model._fitted, tidy, model._figures(), hashes, exponentiate)
