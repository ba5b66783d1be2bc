"""Several results together: a test between two, and a table of any number."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls import formatting
from irls.errors import IrlsError, counted, whole_number
from irls.inference import comparison
from irls.inference.distributions import Test
from irls.inference.fingerprint import differing_columns, of_rows
from irls.report.document import Document
from irls.report.model_column import ModelColumn, frame_column
from irls.report.model_table import STARS, Layout, Style, side_by_side
from irls.report.names import Labels, Selectors
from irls.results.crude import crude_column, crude_fits, joined
from irls.results.result import Result
from irls.results.tabulating import clinical_column, coefficient_column

Tabulated: TypeAlias = Result | pd.DataFrame


def lr_test(smaller: Result, larger: Result) -> Test:
    """The likelihood-ratio test of a model against a larger one that contains it.

    It is an F test where the dispersion is estimated. Fits on different rows are refused.

    A fit by REML is first made again by maximum likelihood. With random terms, the statistic is the
    likelihood ratio, and its p-value allows for few groups, or for a variance's being at least 0.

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
        raise IrlsError("lr_test takes two results of irls.logit or its relatives.")
    small, large = smaller._analysis, larger._analysis
    hashes = small.fingerprint(), large.fingerprint()
    with large.working("Comparing fits"):
        small, large = (each.by_maximum_likelihood("lr_test") for each in (small, large))
        comparison.check_comparable(small.fitted, large.fitted, differing_columns(*hashes))
        test = comparison.compare(small.fitted, large.fitted, small.fit)
        comparison.check_nested(small.fitted, large.fitted, (small.fit, large.fit), hashes)
    return test


def table(
    fits: Tabulated | Iterable[Tabulated] | Mapping[str, Tabulated],
    names: Sequence[str] | None = None,
    exponentiate: bool = False,
    keep: Selectors = None,
    drop: Selectors = None,
    stars: bool | Sequence[float] = STARS,
    *,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    stats: Sequence[str] | None = None,
    indicate: Mapping[str, Selectors] | None = None,
    rows: Mapping[str, Sequence[Any]] | None = None,
    layout: Layout = "stacked",
    crude: bool = False,
) -> Document:
    """Fits, or frames of their estimates, side by side.

    Parameters
    ----------
    fits : list or dict
        Results, or frames from `marginal_effects`, `margins`, `estimate` or `odds_ratios`. A
        dict's keys are the names.
    names : list of str, optional
        The column headings. By default (1), (2) and so on.
    exponentiate : bool
        Show ratios with 95% intervals, in place of coefficients with standard errors. Frames
        stay as they are.
    keep, drop : str, compiled pattern, or a list of them, optional
        The rows to show, in this order, and the rows to leave out. A string is a coefficient or
        a term; failing that, a column of the data, which stands for every term that uses it.
    stars : list of float, or False
        An estimate gets a star for each of these that its p-value is below.
    labels : dict, optional
        ``{name: text}`` for a coefficient, a term, a column of the data, the response, or one of
        `stats`.
    digits : int, optional
        The decimal places of estimates, errors and bounds. By default each gets what it needs.
    stats : list of str, optional
        All the rows of the footer, in this order: columns of `glance()`, "rsquared_adj", "mean",
        "variances", or a line on the model, such as "errors" or "clusters". Lines on the model
        that get no row are in a note.
    indicate : dict, optional
        ``{text: name or list of names}``. Those terms' rows give way to one row of Yes and No.
    rows : dict, optional
        ``{text: list}``. Rows of your own, with a cell for each fit.
    layout : {"stacked", "clinical"}
        "stacked" has each estimate above its error. "clinical" has a row for each level, with its
        counts, "1.43 (1.09–1.86)" and a p-value. It shows ratios wherever the link gives them.
    crude : bool
        Fit each variable alone, on the same rows and with the same weights, offset, errors and
        penalty, and put that column first. Interactions have no crude estimate.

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
    >>> journal = irls.table(fit, layout="clinical", crude=True, labels={"exam1": "First exam"})
    >>> str(journal).split()[:4]
    ['Crude', 'OR', '(95%', 'CI)']
    """
    if isinstance(fits, Mapping):
        names, fits = list(fits) if names is None else names, list(fits.values())
    is_one = isinstance(fits, pd.DataFrame) or not isinstance(fits, Iterable)
    models: list[Any] = [fits] if is_one else list(fits)  # type: ignore[arg-type]
    if not models:
        raise IrlsError("irls.table needs at least one fit.")
    if strays := [model for model in models if not isinstance(model, Tabulated)]:
        raise IrlsError(
            "irls.table takes results of irls.logit or its relatives, and frames of their "
            f"estimates, not {type(strays[0]).__name__}."
        )
    headings = _headings(names, len(models))
    if names is None and len(models) == 1 and (crude or layout == "clinical"):
        headings = ["Adjusted" if crude else ""]
    if crude and not any(isinstance(model, Result) for model in models):
        raise IrlsError("crude=True refits a result's variables, so it needs one besides frames.")
    style = Style(
        layout=layout,
        keep=keep,
        drop=drop,
        stars=stars,
        labels=Labels(labels),
        digits=None if digits is None else whole_number("digits", digits, 0, 15),
        stats=stats,
        indicate=indicate,
    )
    own = _own_cells(rows, len(models))
    found = _columns(models, headings, own, exponentiate, layout, crude)
    titles, columns = zip(*found, strict=True)
    if exponentiate and not any(column.has_ratios for column in columns):
        raise IrlsError(
            "These frames hold differences or levels, not log ratios. Drop exponentiate."
        )
    return side_by_side(list(columns), list(titles), style)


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


def _own_cells(rows: Any, count: int) -> list[dict[str, str]]:
    """For each fit, its cells of the user's `rows`."""
    rows = {} if rows is None else rows
    if not isinstance(rows, Mapping) or not all(
        isinstance(cells, list | tuple | np.ndarray | pd.Series) and len(cells) == count
        for cells in rows.values()
    ):
        raise IrlsError(
            f"rows must be a dict of lists with {counted(count, 'cell')}, one for each fit, as in "
            f"rows={{'Controls': {['Yes'] * count}}}."
        )
    texts = {str(k): ["" if c is None else formatting.value(c) for c in v] for k, v in rows.items()}
    return [{label: cells[place] for label, cells in texts.items()} for place in range(count)]


def _columns(
    models: list[Any],
    headings: list[str],
    own: list[dict[str, str]],
    exponentiate: bool,
    layout: Layout,
    crude: bool,
) -> list[tuple[str, ModelColumn]]:
    """Each model's heading and column, after its crude column unless an earlier one serves."""

    def column_of(result: Result, place: int) -> ModelColumn:
        fitted = result._fitted.by_predictor[place]
        if layout == "clinical":
            return clinical_column(result, fitted, exponentiate)
        return coefficient_column(result, fitted, exponentiate, with_intervals=exponentiate)

    columns: list[tuple[str, ModelColumn]] = []
    last_crude: dict[Any, int] = {}  # the place of the latest one, by offset and outcome
    for model, heading, cells in zip(models, headings, own, strict=True):
        if isinstance(model, pd.DataFrame):
            columns.append((heading, replace(frame_column(model), own_cells=cells)))
            continue
        hashes = model._analysis.fingerprint() if len(models) > 1 else {}
        rows, refits = of_rows(hashes), crude_fits(model) if crude else None
        offset = next((hashes[key] for key in hashes.keys() - rows.keys()), None)
        outcomes = [*map(formatting.level, model._fitted.parameters.headings)]
        for index, outcome in enumerate(outcomes or [""]):
            column = replace(column_of(model, index), fingerprint=rows, outcome=outcome)
            if refits is not None:
                alone = crude_column(model, refits, column, partial(column_of, place=index))
                place = last_crude.get((offset, outcome))
                both = None if place is None else joined(columns[place][1], alone)
                if place is not None and both:
                    columns[place] = columns[place][0], both
                else:
                    is_later = any(known == outcome for _, known in last_crude)
                    last_crude[offset, outcome] = len(columns)
                    title = "Weighted crude" if model._fitted.spec.inputs.weights else "Crude"
                    columns.append((f"{title} {heading}" if is_later else title, alone))
            columns.append((heading, replace(column, own_cells=cells)))
    return columns
