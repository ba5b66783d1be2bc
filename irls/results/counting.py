"""The counts beside each level in a clinical table, under a heading that says what they are."""

from dataclasses import replace
from functools import partial

import numpy as np

from irls import formatting
from irls.arrays import Floats
from irls.effects.indicators import Indicators, indicator_counts, row_amounts, tally_indicators
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.results.analysis import Analysis
from irls.sources.batch import Batch
from irls.sources.rows import Sums


def count_cells(analysis: Analysis, counts: dict[str, Floats]) -> tuple[str, dict[str, list[str]]]:
    """The heading, and each term's cells. `counts` has its events and totals: (2, levels).

    A survey's weights add up to a population, so its table counts the people who were asked, and
    keeps the weights for the percentages.
    """
    fitted, spec = analysis.fitted, analysis.fitted.spec
    has_events = not any(np.isnan(events).any() for events, _ in counts.values())
    is_rate = fitted.ratio_name == "rate ratio" and spec.has_offset
    heading = f"Events/{'exposure' if is_rate else 'total'}" if has_events else "Total"
    if fitted.whole:  # though a hurdle's first part is fitted to the positive rows alone
        heading += " with zeros"

    def cells(pairs: Floats) -> list[str]:
        shown = pairs if has_events else pairs[1:]
        return ["/".join(map(formatting.total, p)) if np.isfinite(p[-1]) else "" for p in shown.T]

    first = (analysis.members or [analysis])[0].fitted
    is_sample = spec.inputs.weights and not first.reports_likelihood
    if not (counts and is_sample and (tallies := _unweighted(analysis))):
        heading += ", weighted" if spec.inputs.weights else ""
        return heading, {term: cells(pairs) for term, pairs in counts.items()}
    texts = {term: cells(indicator_counts(fitted, tallies[term])) for term in counts}
    if has_events and not _are_risks(fitted):
        return f"{heading}, unweighted", texts
    for term, (events, totals) in counts.items():
        with np.errstate(invalid="ignore"):  # a level may have neither of two outcomes
            shares = events / totals if has_events else totals / totals.sum()
        pairs = zip(texts[term], shares, strict=True)
        texts[term] = [
            text if np.isnan(share) else f"{text} ({share:.1%})" for text, share in pairs
        ]
    return f"{heading} (weighted %)", texts


def _are_risks(fitted: FittedModel) -> bool:
    is_event = fitted.family.is_probability or fitted.ratio_name == "risk ratio"
    return is_event or bool(fitted.spec.response.outcomes)


def _unweighted(analysis: Analysis) -> Indicators:
    """The tallies of the factors and 0/1 columns without the weights. A loaded model has none."""
    if analysis.members:
        each = [*map(_unweighted, analysis.members)]
        shared = (term for term in each[0] if all(term in own for own in each))
        return {term: np.mean([own[term] for own in each], axis=0) for term in shared}
    if (fit := analysis.fit) is None:
        return {}
    amounts = partial(_amounts, fit.spec)
    with analysis.working("Counting"):
        factors = fit.rows.sum(partial(_tally, fit.spec))
        found = tally_indicators(fit.spec, fit.rows, amounts)
    return found | {t.name: sums for t, sums in zip(fit.spec.factor_terms, factors, strict=True)}


def _amounts(spec: Spec, batch: Batch) -> Floats:
    """The `row_amounts` without the sampling weights. Trials and frequencies still count."""
    assert spec.inputs.weights is not None
    weights = batch.row_weights / batch.table.numbers(spec.inputs.weights.key)
    return row_amounts(replace(batch, weights=weights))


def _tally(spec: Spec, batch: Batch) -> Sums:
    amounts = _amounts(spec, batch)
    return Sums(np.array([*map(cells.sums, amounts)]) for cells in batch.groups)
