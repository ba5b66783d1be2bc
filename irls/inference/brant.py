"""Brant's (1990) test that an ordinal model's slopes are the same at every threshold.

Each threshold gets a binary model of its own. They share their rows, so their estimates covary: for
j ≤ k, the outcomes y ≤ j and y ≤ k have the covariance pⱼ(1 − pₖ).
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats, Ints
from irls.coefficients.limit import Limit
from irls.distributions.events import BinomialGlm
from irls.distributions.likelihood import Likelihood
from irls.errors import IrlsError, SeparationError, listing, warn
from irls.families.binomial import Binomial
from irls.fitting.fit import Fit
from irls.inference.anova import table_of_tests
from irls.inference.covariance import Covariance
from irls.inference.distributions import Test
from irls.inference.fitted import FittedModel
from irls.inference.hypotheses import Quadratic
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.explicit import Explicit, row_kronecker
from irls.matrix.stacked import sparse_group_sums
from irls.sandwich.scores import GroupScores, RowFactors
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

MAX_COEFFICIENTS = 3000


def brant_test(fitted: FittedModel, fit: Fit) -> pd.DataFrame:
    """Wald tests of equal slopes: overall, and then for each term that has only one."""
    parameters, spec = fitted.parameters, fitted.spec
    fitted.penalty.require_tests("The test of proportional odds", fitted.family)
    n_cuts, size = len(parameters.thresholds), len(spec.column_names)
    if n_cuts < 2 or size < 2:
        raise IrlsError(
            "The test compares slopes between thresholds, so it needs three outcomes and a term."
        )
    parallel = [t for t in spec.terms[1:] if not parameters.nonparallel[spec.term_columns[t]].any()]
    if not parallel:
        raise IrlsError(
            "Every term is nonparallel already, so there is nothing left to test. To see whether "
            "they need to be, use irls.lr_test against the fit without nonparallel=."
        )
    if n_cuts * size > MAX_COEFFICIENTS:
        raise IrlsError(
            f"The test would fit {n_cuts * size:,} coefficients, over the limit of "
            f"{MAX_COEFFICIENTS:,}. Merge some outcomes or levels."
        )
    family = Binomial(fitted.family.link)  # type: ignore[arg-type]
    fits = [_binary_fit(fitted, fit, family, cut) for cut in range(n_cuts)]
    common = fit.column_basis()
    # These take each fit's γ to the common coordinates, in which no columns are nearly collinear.
    changes = [common.locate(each.basis.expand(np.eye(len(each.basis)))) for each in fits]
    gamma = np.array([change @ each.gamma for change, each in zip(changes, fits, strict=True)])
    errors, covariance = _covariance(fitted, fit, fits, common, changes)
    variances = np.abs(covariance.diagonal()).reshape(gamma.shape).sum(axis=0)
    sds = np.sqrt(variances).clip(min=1e-150)
    coefficients, steps = common.expand(np.diag(sds)), np.diff(np.eye(n_cuts))
    is_aliased = np.isin(parameters.positions[0], fitted.estimate.aliased)
    infinite = [column for each in fits if each.limit for column in each.limit.columns]

    def test(columns: Ints) -> Test:
        columns = columns[~is_aliased[columns]]
        # An orthonormal basis of the same constraints loses no digits to nearly collinear columns.
        constraints = np.kron(steps, np.linalg.qr(coefficients[columns].T)[0] / sds[:, None])
        if np.isin(columns, infinite).any():
            return Test.of("Wald", math.nan, constraints.shape[1], fitted.df_inference)
        quadratic = Quadratic.of(gamma.ravel(), covariance, constraints, 0.0)
        return quadratic.test(errors, fitted.df_inference)

    tests = {"Overall": test(np.flatnonzero(~parameters.nonparallel)[1:])}
    tests |= {term.name: test(spec.term_columns[term]) for term in parallel}
    table = table_of_tests(tests, "term")
    untested = table.index[table["statistic"].isna() & (table["df"] > 0)].tolist()
    if untested:
        warn(
            f"The test is NaN for {listing(untested, show=str)}: at some threshold a slope has no "
            "finite estimate, or too few rows or clusters lie beyond it. Merge sparse outcomes or "
            "levels."
        )
    return table


def _binary_fit(fitted: FittedModel, fit: Fit, family: Binomial, cut: int) -> Fit:
    binary = replace(fit.model, distribution=BinomialGlm(family))
    try:
        return fit.refit(fit.spec, binary, partial(_at_most, cut))
    except SeparationError:
        name = fitted.parameters.names[fitted.parameters.thresholds[cut]]
        raise IrlsError(
            f"The test needs a binary fit at each threshold, and at {name} the terms predict every "
            "row perfectly. Merge the outcomes on the two sides of it."
        ) from None


def _at_most(cut: int, batch: Batch) -> Batch:
    offset = None if batch.offset is None else -batch.offset
    return replace(batch, y=1.0 * (batch.y <= cut), offset=offset, basis=None, n_outcomes=0)


@dataclass(frozen=True)
class _Cut:
    """One binary fit, without its rows. In γ, its score is x·(y − p)·p′/(p(1 − p))."""

    place: int
    likelihood: Likelihood
    basis: Basis
    gamma: Floats
    limit: Limit | None

    def rows(self, batch: Batch) -> Batch:
        batch = _at_most(self.place, batch)
        if self.limit is None:
            return batch
        return batch.excluding(self.likelihood.separated(self.limit, batch))

    def score(self, batch: Batch) -> Floats:
        return self.likelihood.score(self.rows(batch).along(self.basis), self.gamma)

    def slopes(self, batch: Batch) -> Floats:
        """p′/(1 − p) and p′/p, whose product over two cuts is the covariance of their scores."""
        rows, link = self.rows(batch), self.likelihood.family.link
        tails = link.tails(rows.along(self.basis).eta(self.gamma))  # type: ignore[attr-defined]
        return np.where(rows.row_weights > 0, [tails.slope_over_q, tails.slope_over_p], 0)


def _covariance(
    fitted: FittedModel, fit: Fit, fits: list[Fit], common: Basis, changes: list[Floats]
) -> tuple[Covariance, Floats]:
    """The kind of errors, and the covariance of the binary fits' `common` γ, one after the other.

    Under robust or clustered errors, the scores' own products take the place of the model's.
    """
    cuts = [
        _Cut(j, f.likelihood, f.basis, f.gamma, f.limit and f.limit.for_passes)
        for j, f in enumerate(fits)
    ]
    scores, errors = _CutScores(cuts, common), fitted.covariance
    bread = scipy.linalg.block_diag(
        *(c @ f.inverse_information() @ c.T for c, f in zip(changes, fits, strict=True))
    )
    sandwich = errors.of_scores(fit, scores, bread)
    return sandwich or (errors, bread @ scores.in_pairs(fit.rows, _slopes) @ bread)


@dataclass(frozen=True)
class _CutScores:
    """The scores of all the binary fits, side by side."""

    cuts: list[_Cut]
    common: Basis

    def by_group(self, batch: Batch) -> GroupScores:
        design, scores = batch.design.along(self.common), [cut.score(batch) for cut in self.cuts]

        def by_group(groups: Cells) -> tuple[Floats, Any, Ints]:
            by_cut = [sparse_group_sums(design, groups, score) for score in scores]
            sums = scipy.sparse.hstack(by_cut, "csr")
            return np.empty((groups.count, 0)), sums, np.arange(sums.shape[1])

        return by_group

    def root(self, batch: Batch) -> Explicit:
        """A row for each outcome: the scores if that were the outcome, times √ of its chance."""
        if_above, if_below = np.array([cut.slopes(batch) for cut in self.cuts]).transpose(1, 2, 0)
        at_most = np.nan_to_num(if_above / (if_above + if_below))
        chances = np.maximum(np.diff(at_most, prepend=0, append=1), 0)  # the curves may cross
        is_below = np.arange(len(self.cuts) + 1)[:, None] <= np.arange(len(self.cuts))
        scores = np.where(is_below, if_below[:, None], -if_above[:, None])
        scores *= np.sqrt(chances * batch.row_weights[:, None])[..., None]
        return row_kronecker(scores, batch.design.along(self.common).explicit())

    def squares(self, rows: Rows, factors: RowFactors | None) -> Floats:
        return self.in_pairs(rows, partial(_scores, factors))

    def in_pairs(self, rows: Rows, sides: Callable[[_Cut, Batch], tuple[Floats, Floats]]) -> Floats:
        """The blocks X′WX for all cuts j ≤ k, where W = aⱼ·bₖ and `sides` gives a cut's (a, b)."""
        count, size = len(self.cuts), len(self.common)
        grams, matrix = rows.sum(partial(self._grams, sides)), np.empty((count, size) * 2)
        for j, k, gram in zip(*np.triu_indices(count), grams, strict=True):
            matrix[j, :, k] = matrix[k, :, j] = gram.to_array()
        return matrix.reshape(count * size, -1)

    def _grams(self, sides: Callable[[_Cut, Batch], tuple[Floats, Floats]], batch: Batch) -> Sums:
        pairs = itertools.combinations_with_replacement([sides(c, batch) for c in self.cuts], 2)
        design = batch.design.along(self.common)
        return Sums(design.grams([low * high for (low, _), (_, high) in pairs]))


def _slopes(cut: _Cut, batch: Batch) -> tuple[Floats, Floats]:
    low, high = cut.slopes(batch)
    return batch.weighted(low), high


def _scores(factors: RowFactors | None, cut: _Cut, batch: Batch) -> tuple[Floats, Floats]:
    score = cut.score(batch)
    return batch.per_copy(score), score if factors is None else score * factors(batch)
