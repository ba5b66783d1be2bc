"""The marginal likelihood: that of the rows, integrated over their random effects."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.blocks.structure import Structure
from irls.columns.column import example_rows
from irls.distributions.given_effects import GivenEffects, glm_rows
from irls.distributions.likelihood import Likelihood, NullModel
from irls.fitting.mixed.integral import Integral
from irls.fitting.mixed.modes import Modes
from irls.fitting.mixed.quadrature import Nodes, at_nodes, by_quadrature
from irls.fitting.mixed.working import Working, information_slopes
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.coded import Cells
from irls.matrix.elimination import factorizer
from irls.matrix.explicit import Explicit
from irls.matrix.gram import Gram
from irls.matrix.random_design import RandomColumns, RandomDesign
from irls.optimize.objective import Point
from irls.progress import count_pass
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.partitions import Partitions
from irls.sources.rows import Rows, Sums
from irls.threads import in_threads

R = TypeVar("R")

_MOST_GAUSS_NODES = 21


class Part:
    """Some whole groups. Each search for their modes starts from the last one's."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.design = RandomDesign(batch.random or RandomColumns([], [], True), len(batch))
        self.factorize = factorizer(self.design)
        self.last: Modes | None = None

    def modes(self, marginal: "MarginalLikelihood", psi: Floats) -> Modes:
        response, factors = marginal.response(self.batch, psi), marginal.factors(psi)
        if self.design.size and not factors:  # the model without its random effects
            return Part(replace(self.batch, random=None)).modes(marginal, psi)
        modes = Modes(response, self.design, self.factorize, factors, self.last)
        self.last = modes if math.isfinite(modes.loss) else self.last
        return modes


def in_parts(rows: Rows) -> Partitions[list[Part]]:
    return rows.partitions.apply(partial(_parts, rows.basis))


def _parts(basis: Basis, batch: Batch) -> list[Part]:
    blocks = [slice(len(batch))] if batch.runs is None else batch.runs.blocks(batch.block_rows)
    return [*in_threads(lambda rows: Part(_widened(batch.take(rows)).along(basis)), blocks)]


def _widened(batch: Batch) -> Batch:
    return replace(batch, design=batch.design.widened())


def sum_parts(function: Callable[[Part], R], parts: list[Part]) -> R:
    total: R = reduce(operator.add, in_threads(function, parts))
    return total


@dataclass(frozen=True)
class MarginalLikelihood(Likelihood):
    """Its coefficients ψ are those of the `conditional` likelihood, any dispersion, and then θ.

    Each effect has `n_nodes`, which are enough for a standard deviation up to `sd`, unless the user
    chose them (`is_chosen`). If some group's rows fix its effects very closely, it `is_sharp`.
    """

    conditional: Likelihood
    structure: Structure
    n_nodes: int = 1
    is_chosen: bool = False
    is_reml: bool = False
    is_sharp: bool = False
    sd: float = 0.0
    precision: Floats | None = field(default=None, compare=False)

    units_are_rows = False

    def null_model(self, data: Data) -> NullModel:
        return self.conditional.null_model(data)

    @property
    def kind(self) -> type[GivenEffects]:
        return glm_rows(self.family)

    @property
    def n_variances(self) -> int:
        return len(self.structure) + self.kind.has_dispersion

    @property
    def has_exact_hessian(self) -> bool:
        """Louis' formula needs enough nodes, and its terms cancel where the integrand is sharp."""
        is_exact = self.n_nodes > 3 and not (self.is_chosen or self.is_sharp)
        return is_exact and self.conditional.is_log_concave

    @property
    def is_even(self) -> bool:
        is_wide = self.n_nodes > _MOST_GAUSS_NODES and not self.is_chosen
        return is_wide and self.structure.n_effects == 1

    def for_sd(self, sd: float) -> Self:
        """This likelihood, with enough nodes for a single effect whose σ is `sd`."""
        if self.is_chosen or self.n_nodes == 1 or self.structure.n_effects > 1 or sd <= self.sd:
            return self
        per_sd = 20 if self.family.link.name in ("logit", "probit") else 30
        return replace(self, sd=sd, n_nodes=max(self.n_nodes, int(per_sd * sd) + 5))

    def factors(self, psi: Floats) -> list[Floats]:
        return self.structure.factors(psi[len(psi) - len(self.structure) :])

    def response(self, batch: Batch, psi: Floats) -> GivenEffects:
        return self.conditional.given_effects(batch, psi[: len(psi) - len(self.structure)])

    def nodes(self, part: Part, modes: Modes, psi: Floats) -> Iterator[tuple[slice, Nodes]]:
        batch = replace(part.batch, runs=None, random=None, groups=[])
        return at_nodes(
            modes, lambda rows: self.response(batch.take(rows), psi), self.n_nodes, self.is_even
        )

    def integral(
        self, part: Part, modes: Modes, psi: Floats, with_hessian: bool = False
    ) -> Integral:
        if self.n_nodes == 1:
            return Integral.by_laplace(modes)
        own = len(psi) - len(self.structure), self.structure.places[:, 1:]
        hessian = (lambda nodes: nodes.hessian(*own)) if with_hessian else None
        return by_quadrature(modes, self.nodes(part, modes, psi), self.is_even, hessian)

    def working(self, modes: Modes, psi: Floats) -> Working:
        return Working(modes, self.structure, len(psi) - self.n_variances)

    # Each group's score and information

    def predictors(self, batch: Batch) -> Any:
        own = self.conditional.predictors(batch)
        return _Scores(own, len(own.group_order()), self.n_variances)

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        """Of shape (ψ, rows). Only their sums over the outermost groups mean anything."""
        part = Part(batch)
        integral = self.integral(part, modes := part.modes(self, gamma), gamma)
        scores = np.zeros((len(gamma), len(batch)))
        for (columns, values), by in zip(
            modes.response.jacobians(), integral.by_predictors, strict=True
        ):
            scores[columns] -= values.T * by
        grouping, a, b = self.structure.places.T
        for j, pair, piece in integral.by_cells():
            rows = example_rows(part.design.crossings[pair].codes, piece.shape[-1])
            own = np.flatnonzero(grouping == j)
            scores[(len(gamma) - len(a) + own)[:, None], rows] -= piece[a[own], b[own]]
        return scores

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """A root Z of the working model's information, in which each variance stands apart.

        A group's observed information will not do: it is often indefinite, and so is no share of
        the total. Each row has a row of Z for each predictor, effect and variance.
        """
        part, n_fixed = Part(batch), len(gamma) - self.n_variances
        modes, design = part.modes(self, gamma), part.design
        working = Working(modes, Structure(), n_fixed)
        own = working.row_roots()[..., :n_fixed]
        height = own.shape[1] + self.structure.n_effects + self.n_variances
        root, start = np.zeros((len(batch), height, len(gamma))), own.shape[1]
        root[:, :start, :n_fixed] = own
        examples = [*map(example_rows, design.codes, (count for _, count in design.shapes))]
        for rows, taken in zip(examples, design.split(working.taken[:n_fixed]), strict=True):
            root[rows, start : start + taken.shape[1], :n_fixed] = taken.T
            start += taken.shape[1]
        if self.kind.has_dispersion:
            root[:, start, n_fixed] = 1 if batch.freq_weights is None else batch.freq_weights**0.5
        blocks = modes.precisions()
        for k, (j, a, b) in enumerate(self.structure.places.tolist(), -len(self.structure)):
            root[examples[j], k, k] = np.sqrt(np.abs(blocks[j, j][a, a] * blocks[j, j][b, b]))
        return root.reshape(-1, len(gamma))

    def informations(
        self, batch: Batch, gamma: Floats, factors: Iterable[Floats]
    ) -> Iterable[Gram]:
        root = self.information_root(batch, gamma)
        return [Gram.of((root.T * f.repeat(len(root) // len(batch))) @ root) for f in factors]


@dataclass(frozen=True)
class _Scores:
    """Sums of scores that have a row for each coefficient already."""

    own: Any
    n_own: int
    n_variances: int

    def dot(self, direction: Floats) -> Any:
        return self.own.dot(direction[: self.n_own])

    def group_sums(self, groups: Cells, scores: Floats) -> tuple[Floats, Any]:
        return np.array([*map(groups.sums, scores)]).T, scipy.sparse.csr_array((groups.count, 0))

    def group_order(self) -> Ints:
        return np.arange(self.n_own + self.n_variances)


class MarginalLoss:
    """The negative logarithm of a `marginal` likelihood, as an `Objective`.

    Unless its Hessian is exact, it is the working model's average information, plus what the
    gradient in the covariances adds through their curvature in θ.
    """

    def __init__(self, marginal: MarginalLikelihood, parts: Partitions[list[Part]]) -> None:
        self.marginal, self.parts = marginal, parts
        self._last: Point | None = None

    def with_(self, **changes: Any) -> "MarginalLoss":
        return MarginalLoss(replace(self.marginal, **changes), self.parts)

    def sum(self, function: Callable[[Part], R]) -> R:
        total: R = self.parts.reduce(partial(sum_parts, function))
        count_pass()
        return total

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        last = self._last
        if last and np.array_equal(last.beta, beta) and (last.hessian is not None) >= with_hessian:
            return last
        self._last = self._at(beta, with_hessian)
        return self._last

    def _at(self, psi: Floats, with_hessian: bool) -> Point:
        marginal, structure = self.marginal, self.marginal.structure
        failure = Point(psi, math.inf, np.zeros(len(psi)), None, (0, 0))
        loss, own, by_factors, hessian, between = self.sum(
            partial(_sums, marginal, psi, with_hessian)
        )
        if not math.isfinite(loss) or not np.isfinite(own).all():
            return failure
        factors, n_fixed = marginal.factors(psi), len(psi) - marginal.n_variances
        fixed = slice(n_fixed)
        information = hessian[fixed, fixed].copy() if marginal.is_reml else None
        if marginal.precision is not None:
            pull = marginal.precision @ psi[fixed]
            loss += float(pull @ psi[fixed]) / 2
            own[fixed] += pull
            if np.ndim(hessian):
                hessian[fixed, fixed] += marginal.precision
        if information is not None:  # REML integrates the fixed coefficients out too
            if (cholesky := factorize(hessian[fixed, fixed])) is None:
                return failure
            loss += (cholesky.log_determinant() - n_fixed * math.log(2 * math.pi)) / 2
            half = cholesky.inverse() / 2
            by_sigma, by_entries = information_slopes(information, between, factors)
            own[-1] += np.vdot(half, by_sigma)
            by_factors = [
                a + np.tensordot(b, half) for a, b in zip(by_factors, by_entries, strict=True)
            ]
        if with_hessian and not marginal.has_exact_hessian:
            hessian[len(own) :, len(own) :] += _through_covariances(structure, factors, by_factors)
        gradient = np.append(own, structure.pack(by_factors))
        return Point(psi, loss, gradient, hessian if with_hessian else None, (0, 0))

    def gram(self, psi: Floats) -> Floats:
        """X′X, for the derivatives X of η in the fixed coefficients, in rows that have any say."""
        return self.sum(partial(_gram, self.marginal, psi))

    def information(self, beta: Floats) -> Floats | None:
        hessian = self.with_(n_nodes=1).at(beta, with_hessian=True).hessian
        is_variance = np.arange(len(beta)) >= len(beta) - self.marginal.n_variances
        return None if hessian is None else hessian + np.diag(is_variance)


def _sums(marginal: MarginalLikelihood, psi: Floats, with_hessian: bool, part: Part) -> Sums:
    """The loss, its gradient in the rows' own coefficients and in each Λ, any Hessian, and for REML
    the slopes of that.
    """
    modes, zeros = part.modes(marginal, psi), Sums([0.0] * len(marginal.structure.groupings))
    if not math.isfinite(modes.loss):
        return Sums((math.inf, 0.0, zeros, 0.0, zeros))
    integral = marginal.integral(part, modes, psi, with_hessian and marginal.has_exact_hessian)
    gradients = modes.response.tdot(integral.by_predictors), Sums(integral.factor_gradients())
    hessian, between = integral.hessian, zeros
    if marginal.is_reml or (with_hessian and hessian is None):
        structure = marginal.structure if with_hessian else Structure()
        working = Working(modes, structure, len(psi) - marginal.n_variances)
        hessian = working.information()
        between = Sums(working.between()) if marginal.is_reml else zeros
    return Sums((integral.loss, *gradients, 0.0 if hessian is None else hessian, between))


def _gram(marginal: MarginalLikelihood, psi: Floats, part: Part) -> Floats:
    response = marginal.response(part.batch, psi)
    x, weights = response.jacobians()[0].values, response.at(np.zeros(len(part.batch))).curvature
    x = x if (has_weight := weights > 1e-100).all() else x[has_weight]
    return x.T @ x


def _through_covariances(
    structure: Structure, factors: list[Floats], gradients: list[Floats]
) -> Floats:
    """The part of the Hessian that comes from Σ = ΛΛ′ being curved in θ, where it is positive.

    The gradient in Λ is 2GΛ, for the gradient G in Σ. Near a variance of 0 this is all the Hessian.
    """
    total, (grouping, a, b) = np.zeros((len(structure),) * 2), structure.places.T
    for j, each in enumerate(structure.groupings):
        doubled = np.zeros_like(factors[j])
        for term in each.terms:
            factor, gradient = factors[j][term, term], gradients[j][term, term]
            if len(factor) == 1:
                doubled[term, term] = max(gradient.item() / (factor.item() or math.inf), 0)
                continue
            own = gradient @ np.linalg.pinv(factor, rtol=1e-9)
            values, axes = np.linalg.eigh((own + own.T) / 2)
            doubled[term, term] = axes * values.clip(min=0) @ axes.T
        own = np.flatnonzero(grouping == j)
        total[own[:, None], own] = doubled[a[own, None], a[own]] * (b[own, None] == b[own])
    return total
