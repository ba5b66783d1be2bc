"""Crude estimates: each variable of a model fitted alone, on the model's own rows."""

from collections.abc import Callable, Collection
from dataclasses import replace

from irls.errors import ConvergenceError, IrlsError, SeparationError, listing
from irls.formula.relations import curves, is_compound
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.report.model_column import Entry, ModelColumn
from irls.report.names import Name
from irls.results import notes
from irls.results.analysis import Analysis
from irls.results.pooled import PooledResult, combined
from irls.results.result import Result

_SHARED_LINES = "Modelled Family Link Method Penalty Estimates Errors Clusters Groups Rows".split()


def crude_models(spec: Spec, indicators: Collection[str] = ()) -> list[list[Term]]:
    """The terms of each crude model: one term, or all the parts of a curve such as `x + I(x**2)`.

    An interaction has no crude estimate, even if it is written as `I(a * b)`. Nor has a recoded
    number beside a factor of the same column: without `x.isna()`, the slope of `x.fillna(0)`
    would depend on the value that fills the gaps.
    """

    def has_levels(term: Term) -> bool:
        return any(spec.factors[code].levels or code in indicators for code in term.factors)

    parts, terms = curves(spec, indicators), spec.terms[spec.has_intercept :]
    single = [term for term in terms if len(term.factors) == 1 and not is_compound(spec, term)]
    split = [{*spec.variables_of(term)} for term in single if has_levels(term)]
    models = {
        tuple(parts.get(term, [term])): None
        for term in single
        if has_levels(term)
        or spec.factors[term.name].own_column
        or {*spec.variables_of(term)} not in split
    }
    return [list(model) for model in models]


def crude_fits(result: Result) -> list[Result | str]:
    """The result of each of the `crude_models`, or why it has none."""
    models = crude_models(result._fitted.spec, result._analysis.indicators())
    if isinstance(result, PooledResult):
        return [*map(_pooled, zip(*(_alone(fit, models) for fit in result.fits), strict=True))]
    return _alone(result, models)


def _pooled(refits: tuple[Result | str, ...]) -> Result | str:
    """One crude model over all the imputed data sets, unless any of them has no fit."""
    fits = [refit for refit in refits if isinstance(refit, Result)]
    return next((refit for refit in refits if isinstance(refit, str)), None) or combined(fits)


def _alone(result: Result, models: list[list[Term]]) -> list[Result | str]:
    analysis, fitted, refits = result._analysis, result._fitted, list[Result | str]()
    fit = analysis.fit_for("crude=True")
    if fitted.penalty.without_errors:
        raise IrlsError(
            "An elastic net's penalty is chosen for all its terms together, so it has no crude "
            "estimates. Drop crude=True, or fit these terms with irls.logit or irls.glm."
        )
    for terms in models:
        try:
            with analysis.working(f"Fitting {_title(terms)} alone"):
                refit = fit.with_only(terms)
                alone = FittedModel.of(refit, fitted.covariance)
            refits.append(type(result)(Analysis(alone, refit, progress=analysis.progress)))
        except (ConvergenceError, SeparationError) as error:
            refits.append(f"{_title(terms)} cannot be fitted alone. {error}")
    return refits


def _title(terms: list[Term]) -> str:
    return " + ".join(term.name for term in terms)


def crude_column(
    result: Result,
    refits: list[Result | str],
    adjusted: ModelColumn,
    column_of: Callable[[Result], ModelColumn],
) -> ModelColumn:
    """The crude estimates beside those of `adjusted`, which `column_of` made from the result."""
    fitted, spec = result._fitted, result._fitted.spec
    models = crude_models(spec, result._analysis.indicators())
    names, entries = list[Name](), dict[str, Entry]()
    doubts = [fitted.covariance.caution(spec, fitted.description), *fitted.penalty.table_notes()]
    for terms, refit in zip(models, refits, strict=True):
        if isinstance(refit, str):
            doubts.append(refit)
            continue
        column, alone = column_of(refit), refit._fitted
        own = [name for name in column.names if name.pieces]  # no intercept, and no thresholds
        names += own
        entries |= {n.label: column.entries[n.label] for n in own if n.label in column.entries}
        doubts += notes.missing_estimates(alone)
        if misfit := notes.misfit_note(alone):
            doubts.append(f"With {_title(terms)} alone: {misfit}")
    covered = {term for terms in models for term in terms}
    others = [term.name for term in spec.terms if term.factors and term not in covered]
    variables = {frozenset(spec.variables_of(terms[0])) for terms in models}
    unit = "variable" if len(variables) == len(models) else "term"
    same = " and ".join(
        filter(None, ["weights" if spec.inputs.weights else "", fitted.description.grouping])
    )
    effects = f" and with the same {same}" if same else ""
    meaning = f"Each {unit} is fitted alone, on the same rows{effects}."
    if unit == "term":
        meaning += (
            " Alone, terms of one column compare other groups than they do together, so their "
            "crude and adjusted figures may differ without any confounding."
        )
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
        curve_notes={
            note: about
            for note, about in adjusted.curve_notes.items()
            if any(term.name in about for term in covered)
        },
        source="crude",
        random={line: text for line, text in adjusted.random.items() if line.kind == "Groups"},
    )


def joined(first: ModelColumn, second: ModelColumn) -> ModelColumn | None:
    """One crude column for two fits, if they have the same rows and agree where they overlap."""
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
        curve_notes=first.curve_notes | second.curve_notes,
        counts=first.counts | second.counts,
    )
