"""Observed responses against their fitted distribution, with a 95% band for the whole plot.

A band for each point alone would let a true model stray somewhere in most plots. The rows of a
mixed model's group stray together, so its band comes from responses simulated in those groups.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats, Ints, chunks, count_fractions
from irls.diagnostics.outcomes import Checked
from irls.diagnostics.predictive import Predictive
from irls.errors import IrlsError
from irls.formula.inputs import OptionColumn

_ALPHA, _REPEATS = 0.05, 400
_MOST_ROWS, _MOST_SIMULATED = 1_000_000, 20_000
_POINTS, _BARS = 200, 30
_FARTHEST = 38.5  # a residual whose tail is the smallest float
_CHUNK_ROWS = 2**16


@dataclass(frozen=True)
class Observed:
    """Responses `y` on the scale of their `model`, each seen in so many `copies`."""

    model: Predictive
    y: Floats
    copies: Floats
    remark: str = ""

    @classmethod
    def of(cls, rows: Checked, size: OptionColumn | None) -> "Observed":
        batch, family = rows.batch, rows.fitted.family
        model, y = Predictive.of(rows.fitted, size, rows.eta, batch.table), batch.y
        if family.counts_events:
            if count_fractions(y := y * model.sizes):
                raise IrlsError("The response has counts that are not whole. Correct or drop them.")
            y = np.rint(y)
        copies = np.ones(len(y)) if batch.freq_weights is None else batch.freq_weights
        return cls(model, y, copies, rows.coverage.remark)

    def sample(self, rng: np.random.Generator) -> "Observed":
        """A row for each copy, or for a random few of very many."""
        most, total = _MOST_SIMULATED if self.model.groups else _MOST_ROWS, round(self.copies.sum())
        chosen = np.arange(total) if total <= most else rng.choice(total, most, replace=False)
        rows = np.searchsorted(self.copies.cumsum(), chosen, side="right")
        remark = self.remark + f"\nA random {most:,} of {total:,} rows" * (total > most)
        return Observed(self.model.take(rows), self.y[rows], np.ones(len(rows)), remark)

    def with_band(self, table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
        """The table and its remark, less a band that a true model would leave."""
        fitted = self.model.fitted
        if fitted.spec.inputs.cluster:
            reason = "the rows of a cluster may stray together"
        elif fitted.n_parameters > 2 * math.sqrt(fitted.statistics.nobs):
            # The residuals shrink by p/2n, which then outgrows their noise of 1/√n.
            reason = f"{fitted.n_parameters:,.0f} parameters draw the fit towards its rows"
        else:
            return table, self.remark
        return table.drop(columns=["low", "high"]), f"{self.remark}\nNo band, as {reason}"


def quantiles(rows: Observed, rng: np.random.Generator) -> tuple[pd.DataFrame, str]:
    """Some ordered residuals, their `expected` values and their band, and a remark on them."""
    rows = rows.sample(rng)
    residuals = np.sort(rows.model.quantile_residuals(rows.y, rng)).clip(-_FARTHEST, _FARTHEST)
    count, ndtri = len(rows.y), scipy.special.ndtri
    ranks = _ranks(count)
    if rows.model.groups:
        simulated = np.sort(_as_uniform(rows.model.draws(_REPEATS, rng), rng))[:, ranks - 1]
    else:  # the gaps between ordered uniform draws are Dirichlet's
        gaps = rng.dirichlet(np.diff(ranks, prepend=0, append=count + 1), 5 * _REPEATS)
        simulated = gaps.cumsum(axis=1)[:, :-1]
    low, high = _envelope(ndtri(simulated), 1e-9)
    columns = {"expected": ndtri((ranks - 0.5) / count), "observed": residuals[ranks - 1]}
    return rows.with_band(pd.DataFrame(columns | {"low": low, "high": high}))


def _ranks(count: int) -> Ints:
    """All the ranks of a few rows, and otherwise the ends and some evenly spaced in between."""
    if count <= _POINTS:
        return np.arange(1, count + 1)
    scores = np.linspace(-1, 1, _POINTS) * scipy.special.ndtri(0.5 / count)
    return np.unique(np.ceil(count * scipy.special.ndtr(scores)).astype(np.intp))


def _as_uniform(draws: Floats, rng: np.random.Generator) -> Floats:
    """Each draw's place among its row's, with ties broken at random, as in DHARMa."""
    places = np.lexsort((rng.random(draws.shape), draws), axis=0).argsort(axis=0)
    return np.asarray((places + rng.random(draws.shape)) / len(draws))


def frequencies(
    rows: Observed, up_to: int | None, rng: np.random.Generator
) -> tuple[pd.DataFrame, str]:
    """The rows observed and expected with a count `up_to` each bound and above the one before."""
    rows = rows.sample(rng) if rows.model.groups else rows
    least, total = rows.y.min(), round(rows.copies.sum())
    if up_to is None:
        order = rows.y.argsort()
        up_to = int(rows.y[order[np.searchsorted(rows.copies[order].cumsum(), 0.99 * total)]])
    width = max(math.ceil((up_to - least) / _BARS), 1)
    bounds = np.arange(min(least, up_to), up_to + width, width, dtype=float)

    def tally(y: Floats) -> Floats:
        return np.asarray(np.bincount(np.searchsorted(bounds, y), rows.copies, len(bounds) + 1))

    if rows.model.groups:
        simulated = np.array([tally(y) for y in rows.model.draws(_REPEATS, rng)])
        expected, (low, high) = simulated.mean(axis=0), _envelope(simulated, 1)
    else:
        parts = chunks(len(rows.y), _CHUNK_ROWS)
        below = sum(rows.model.take(np.r_[at]).cdf(bounds) @ rows.copies[at] for at in parts)
        expected = np.diff(below, prepend=0, append=total).clip(0, total)
        # Unequal chances vary less than a binomial's (Hoeffding, 1956). The level is Bonferroni's.
        low, high = scipy.stats.binom.interval(1 - _ALPHA / len(expected), total, expected / total)
    columns = {"expected": expected, "observed": tally(rows.y), "low": low.clip(0), "high": high}
    return rows.with_band(pd.DataFrame(columns, np.append(bounds, np.inf)))


def _envelope(curves: Floats, least: float) -> tuple[Floats, Floats]:
    """A band that holds 95% of the curves whole: the directional quantile envelope of Myllymäki
    et al. (2017). Each side's scale is at `least` so much.
    """
    low, middle, high = np.quantile(curves, [_ALPHA / 2, 0.5, 1 - _ALPHA / 2], axis=0)
    down, up = np.maximum(middle - low, least), np.maximum(high - middle, least)
    farthest = np.maximum((middle - curves) / down, (curves - middle) / up).max(axis=1)
    reach = np.quantile(farthest, 1 - _ALPHA)
    return middle - reach * down, middle + reach * up
