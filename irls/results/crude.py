"""Crude estimates: each variable of a model fitted alone, on the model's own rows."""

from collections.abc import Callable
from dataclasses import replace

from irls.errors import ConvergenceError, SeparationError, listing
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.report.model_column import Entry, ModelColumn
from irls.report.names import Name
from irls.results import notes
from irls.results.analysis import Analysis
from irls.results.result import Result

_SHARED_LINES = ("Modelled", "Family", "Link", "Penalty", "Estimates", "Errors", "Clusters", "Rows")


def crude_models(spec: Spec) -> list[list[Term]]:
    """The terms of each crude model.

    All the terms of one variable go together, so that `x` beside `I(x**2)` means what it does in
    the whole model. An interaction has no crude estimate, even if it is written as `I(a * b)`.
    """
    groups: dict[frozenset[str], list[Term]] = {}
    for term in spec.terms:
        variables = frozenset(spec.variables_of(term))
        if len(term.factors) == 1 or len(variables) == 1:
            groups.setdefault(variables, []).append(term)
    return [
        terms
        for variables, terms in groups.items()
        if len(variables) == 1
        or not any(variables & other for other in groups.keys() - {variables})
    ]


def crude_column(
    result: Result, adjusted: ModelColumn, column_of: Callable[[Result], ModelColumn]
) -> ModelColumn:
    """The crude estimates beside those of `adjusted`, which `column_of` made from the result."""
    analysis, fitted = result._analysis, result._fitted
    fit, spec = analysis.fit_for("crude=True"), fitted.spec
    models, names, entries = crude_models(spec), list[Name](), dict[str, Entry]()
    doubts = [fitted.covariance.caution(spec, fitted.model), *fitted.penalty.table_notes()]
    for terms in models:
        title = " + ".join(term.name for term in terms)
        try:
            with analysis.working(f"Fitting {title} alone"):
                refit = fit.with_only(terms)
                alone = FittedModel.of(refit, fitted.covariance, fitted.row_counts)
        except (ConvergenceError, SeparationError) as error:
            doubts.append(f"{title} cannot be fitted alone. {error}")
            continue
        column = column_of(type(result)(Analysis(alone, refit, progress=analysis.progress)))
        names += column.names[1:]
        entries |= {k: entry for k, entry in column.entries.items() if k != "Intercept"}
        doubts += notes.missing_estimates(alone)
        if misfit := alone.covariance.misfit_note(alone.model):
            doubts.append(f"With {title} alone: {misfit}")
    covered = {term for terms in models for term in terms}
    others = [term.name for term in spec.terms if term.factors and term not in covered]
    meaning = "Each variable is fitted alone, on the same rows."
    if others:
        meaning += (
            " So the figures hold over all strata, and there is none for "
            f"{listing(others, show=str)}."
        )
    return replace(
        adjusted,
        names=names,
        entries=entries,
        footer={line: adjusted.footer[line] for line in _SHARED_LINES},
        statistics={"nobs": adjusted.statistics["nobs"]},
        notes=[meaning, *filter(None, doubts)],
        baseline_note=None,
        source="crude",
    )


def joined(first: ModelColumn, second: ModelColumn) -> ModelColumn | None:
    """One crude column for two fits, if they have the same rows and agree wherever both speak."""
    shared = first.entries.keys() & second.entries.keys()
    agree = all(repr(first.entries[label]) == repr(second.entries[label]) for label in shared)
    same_rows = all(second.fingerprint.get(k, own) == own for k, own in first.fingerprint.items())
    if not (agree and same_rows and first.footer == second.footer):
        return None
    return replace(
        first,
        names=list(dict.fromkeys(first.names + second.names)),
        entries=first.entries | second.entries,
        notes=first.notes + second.notes,
        counts=first.counts | second.counts,
    )
