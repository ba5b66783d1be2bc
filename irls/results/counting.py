"""The counts beside each level in a clinical table, under a heading that says what they are."""

import numpy as np

from irls import formatting
from irls.arrays import Floats
from irls.effects.indicators import indicator_counts
from irls.inference.fitted import FittedModel
from irls.results.analysis import Analysis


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

    tallies = analysis.unweighted() if counts else {}
    if not (tallies and counts.keys() <= tallies.keys()):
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
