"""A result as a summary, and several as a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from irls.errors import IrlsError, counted
from irls.report import model_table
from irls.report.document import Document
from irls.report.model_table import STARS, Column, Selection
from irls.report.ratios import ratio_name
from irls.report.summary import overview, summarise
from irls.results.coefficients import IntervalMethod
from irls.results.comparing import fingerprint
from irls.results.diagnostics import Diagnostics


class Printing(Diagnostics):
    def summary(
        self, alpha: float = 0.05, method: IntervalMethod = None, exponentiate: bool = False
    ) -> Document:
        """What was modelled and on which rows, the coefficients, and the fit statistics.

        Parameters
        ----------
        alpha, method
            As for `conf_int`.
        exponentiate : bool
            Show odds ratios (or risk, rate, hazard or mean ratios) in place of coefficients.

        Returns
        -------
        Document
            It prints as text and renders in a notebook, and has `as_text()`, `as_html()`,
            `as_latex()` and `as_markdown()`.

        Examples
        --------
        >>> "P(admitted = 1)" in str(fit.summary())
        True
        """
        record = self._record
        if exponentiate:
            ratio_name(record)  # refuse before any profiling
        tidy, overall = self.tidy(alpha, method), self._overall_test
        profiled = method == "profile" or (method is None and record.method.firth)
        return summarise(record, tidy, self._figures(), overall, alpha, profiled, exponentiate)

    def __repr__(self) -> str:
        return overview(self._record).as_text()

    def _repr_html_(self) -> str:
        return overview(self._record).as_html()


Model: TypeAlias = Printing | pd.DataFrame


def table(
    fits: Model | Iterable[Model] | Mapping[str, Model],
    names: Sequence[str] | None = None,
    exponentiate: bool = False,
    keep: Selection = None,
    drop: Selection = None,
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
    if isinstance(names, Model):
        raise IrlsError("Pass the fits as one list: irls.table([first, second]).")
    headings = [str(name) for name in names] if pd.api.types.is_list_like(names) else [str(names)]
    if len(headings) != count:
        raise IrlsError(
            f"names has {counted(len(headings), 'name')} for {counted(count, 'fit')}. "
            "Give one for each."
        )
    return headings


def _column(model: Any, exponentiate: bool, compared: bool) -> Column:
    if isinstance(model, pd.DataFrame):
        return model_table.effects_column(model)
    if not isinstance(model, Printing):
        raise IrlsError(
            "irls.table takes results of irls.logit, probit or glm, and frames from "
            f"marginal_effects(), not {type(model).__name__}."
        )
    tidy = model.tidy(method=None if exponentiate else "wald")  # no profiling unless it is shown
    hashes = fingerprint(model) if compared else {}
    return model_table.fit_column(model._record, tidy, model._figures(), hashes, exponentiate)
