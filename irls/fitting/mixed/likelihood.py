"""The marginal likelihood of a random intercept: each group's, integrated over its intercept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.null import GlmLikelihood
from irls.fitting.mixed.quadrature import Integral
from irls.fitting.nodes import group_weights
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.matrix.explicit import Explicit, centre, join, row_kronecker
from irls.matrix.gram import Gram
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_LOOSE, _TIGHT = 3e-3, 1e-7
_MOST_GAUSS_NODES = 21


@dataclass(frozen=True)
class _WithSd:
    """X, for coefficients that end in σ, on which no row's η depends."""

    design: Design

    def dot(self, theta: Floats) -> Floats:
        return self.design.dot(theta[:-1])

    def take(self, rows: Ints) -> "_WithSd":
        return _WithSd(self.design.take(rows))

    def group_sums(self, groups: Cells, scores: Floats) -> tuple[Floats, Any]:
        dense, coded = self.design.group_sums(groups, scores[0])
        return np.column_stack([groups.sums(scores[1]), dense]), coded

    def group_order(self) -> Ints:
        return np.append(self.design.group_order() + 1, 0)


@dataclass(frozen=True)
class MarginalLikelihood(GlmLikelihood):
    """The last coefficient is the intercepts' standard deviation σ.

    The `n_nodes` are enough for a σ up to `sd`, unless the user chose them (`is_chosen`).
    """

    n_nodes: int
    is_chosen: bool
    sd: float = 0.0

    units_are_rows = False

    def integral(self, batch: Batch, theta: Floats, is_tight: bool = False) -> Integral:
        tolerance = _TIGHT if self.is_chosen or is_tight else _LOOSE
        is_even = self.n_nodes > _MOST_GAUSS_NODES and not self.is_chosen
        return Integral(self.family, batch, theta, self.n_nodes, tolerance, is_even)

    def for_sd(self, sd: float) -> Self:
        """This likelihood with nodes enough for another σ. Wider intercepts need more."""
        if self.is_chosen or sd <= self.sd:
            return self
        per_sd = 20 if self.family.link.name in ("logit", "probit") else 30
        return replace(self, sd=sd, n_nodes=max(self.n_nodes, int(per_sd * sd) + 5))

    def sums(self, theta: Floats, complete: bool, with_hessian: bool, batch: Batch) -> Sums:
        integral = self.integral(batch, theta)
        by_row, by_sd = integral.scores()
        sums = integral.loss, np.append(batch.design.tdot(by_row), by_sd.sum()), [0.0]
        if not with_hessian:
            return Sums(sums)
        return Sums((*sums, Gram.of(integral.hessian(np.ones(len(by_sd)), complete))))

    def predictors(self, batch: Batch) -> Any:
        return _WithSd(batch.design)

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        """Of shape (2, rows): the scores of η, and that of σ in each group's first row."""
        integral, scores = self.integral(batch, gamma), np.zeros((2, len(batch)))
        scores[0], scores[1, integral.runs.starts] = integral.scores()
        return scores

    def informations(
        self, batch: Batch, gamma: Floats, factors: Iterable[Floats]
    ) -> Iterable[Gram]:
        integral = replace(self, n_nodes=max(self.n_nodes, 15)).integral(batch, gamma)
        return [Gram.of(integral.hessian(group_weights(integral.runs, f))) for f in factors]

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """A root Z of the working linear mixed model's information (Breslow and Clayton, 1993).

        A group's observed information will not do: it is often indefinite, and so is no share of
        the total. Each row has one row of Z for the coefficients, and one for σ.
        """
        integral = self.integral(batch, gamma, is_tight=True)
        runs, weights, scales = integral.runs, integral.expected, integral.scales
        slopes = centre(batch.design.explicit(np.sqrt(weights)), weights, runs, 1 - scales)
        by_sd = np.zeros((len(batch), 2, 1))
        by_sd[runs.starts, 1, 0] = runs.sums(weights) * scales**2
        first = np.broadcast_to([[1.0], [0.0]], by_sd.shape)
        return join([row_kronecker(first, slopes), by_sd.reshape(-1, 1)], axis=1)
