"""Separation: the rows that a model predicts perfectly, so that some coefficients are infinite.

Cheap tests pick the suspects, which are the rows that may be separated, and a linear programme
decides (Konis, 2007). docs/architecture.md works through an example. Where a row has several
comparisons, as `Likelihood` calls them, each is a "row" here, and is separated or not on its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy

from irls.arrays import Floats, Mask, triangle
from irls.coefficients import cones
from irls.coefficients.limit import TIE_TOLERANCE, Limit, signatures
from irls.coefficients.null_space import NullSpace
from irls.distributions.likelihood import Likelihood
from irls.errors import IrlsError, SeparationError, listing
from irls.fitting.problem import Problem
from irls.fitting.rank import Rank, find_rank
from irls.matrix.basis import Basis
from irls.optimize.control import NewtonResult
from irls.optimize.newton import minimize
from irls.optimize.objective import Objective, Point
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

Suspects: TypeAlias = Callable[[Batch], Mask]

MAX_COLLECTED_VALUES = 20_000_000
_SUSPECT_LOSS = 1e-6
_MARGIN = 1e3


@dataclass(frozen=True, slots=True)
class Separation:
    """The limit, and the rows and basis on which its finite part is an ordinary fit."""

    limit: Limit
    rows: Rows
    basis: Basis


def in_pure_levels(problem: Problem) -> Suspects | None:
    """The comparisons in a level, or a cell of an interaction, where they all have one side."""
    pure = [problem.likelihood.one_sided_cells(tally) for tally in problem.totals.tallies]
    return partial(_in_cells, pure) if any(cells.any() for cells in pure) else None


def _in_cells(marked: list[Mask], batch: Batch) -> Mask:
    rows = np.zeros(len(batch), bool)
    for cells, flags in zip(batch.groups, marked, strict=True):
        if flags.any():
            rows = rows | flags.take(cells.codes, axis=-1)
    return rows


def is_ruled_out(problem: Problem, newton: NewtonResult) -> bool:
    """Whether convergence itself rules out separated rows, and far outliers that still move.

    Such a row's loss can fall to 0, so the Newton decrement g′H⁻¹g would be at least about
    that loss. The least loss that any row can have follows from the range of η.
    """
    return newton.converged and bool(newton.decrements[-1] < most_decrement(problem, newton.point))


def past_far_rows(problem: Problem, objective: Objective, newton: NewtonResult) -> NewtonResult:
    """A descent on rows that are not separated, taken on if a far one may have ended it early."""
    if not newton.converged or is_ruled_out(problem, newton):
        return newton
    return newton.continued_by(minimize(objective, newton.point, problem.control.steadied()))


def most_decrement(problem: Problem, point: Point) -> float:
    """The decrement below which convergence at this point rules out separation."""
    return problem.least_gain(point.eta_range) / _MARGIN


def moving_outward(likelihood: Likelihood, step: Floats, batch: Batch) -> Mask:
    """The rows that a step moves toward their outcome.

    When Newton's method creeps along a separating direction, these are the separated rows and, by
    chance, about half of the others.
    """
    sides = likelihood.sides(batch)
    return np.asarray(sides * likelihood.comparisons(batch).dot(step).reshape(sides.shape) > 0)


def nearly_perfect(likelihood: Likelihood, beta: Floats, decrement: float, batch: Batch) -> Mask:
    """The rows whose loss Newton's method has driven to almost nothing."""
    loss = likelihood.gains(batch, beta)
    return (loss < _SUSPECT_LOSS) | (batch.weighted(loss) <= _MARGIN * decrement)


def every_row(batch: Batch) -> Mask:
    return np.ones(len(batch), bool)


def find_separation(
    problem: Problem, rank: Rank, suspects: Suspects, known: Limit | None, most: float = np.inf
) -> Separation | None:
    """The separation among the `suspects` and the rows that the `known` limit reaches, if any.

    A separating direction must leave the other rows' η unchanged, so it lies in their null space.
    Suspects that no such direction separates join the other rows, and the search is repeated.
    It gives up if that null space has over `most` directions, as each takes a number a suspect.
    """
    likelihood, rows = problem.likelihood, problem.rows
    columns = np.setdiff1d(rank.basis.columns, problem.penalised)
    suspects = partial(_can_be_separated, likelihood, suspects, known and known.for_passes)
    for _ in range(len(columns) + 1):
        others = replace(rows, sample=None).apply(partial(_excluding, suspects))
        found = find_rank(likelihood, others, columns, problem.parameters.of_levels, rank.sizes)
        if found.null_space is None or len(found.dropped) > most:
            return None
        normals, nobs = _collect(others, likelihood, found.null_space)
        if not len(normals):
            return None
        whitening = cones.whitening(normals)
        normals = cones.transformed(normals, whitening)
        direction, stuck = cones.search(normals)
        if not len(stuck):
            if nobs == problem.totals.nobs:
                raise complete_separation_error(problem)
            limit = Limit(found.null_space, whitening, normals, direction, nobs)
            moved = partial(likelihood.separated, limit.for_passes)
            basis = found.basis.including(problem.penalised)
            return Separation(limit, rows.apply(partial(_excluding, moved)), basis)
        # No direction may move the stuck rows, so no row in their span is a suspect any more.
        free = scipy.linalg.null_space(triangle(stuck), rcond=cones.TOLERANCE)
        directions = found.null_space.directions @ whitening
        suspects = partial(_still_free, likelihood, suspects, directions, free)
    return None


def _can_be_separated(
    likelihood: Likelihood, suspects: Suspects, known: Limit | None, batch: Batch
) -> Mask:
    rows = suspects(batch)
    if known is not None:
        rows = rows | likelihood.separated(known, batch)
    return np.asarray(rows & (likelihood.sides(batch) != 0))


def _still_free(
    likelihood: Likelihood, suspects: Suspects, directions: Floats, free: Floats, batch: Batch
) -> Mask:
    """The suspects that are still moved by some direction in the span of `directions`·`free`."""
    rows = suspects(batch)
    normals = cones.unit_rows(likelihood.comparisons(batch, rows).dot(directions))
    rows[rows] = np.linalg.norm(normals @ free, axis=1) > 100 * cones.TOLERANCE
    return rows


def _excluding(suspects: Suspects, batch: Batch) -> Batch:
    return batch.excluding(suspects(batch))


def _collect(others: Rows, likelihood: Likelihood, space: NullSpace) -> tuple[Floats, float]:
    """The distinct normals of the excluded rows that `space` moves, and the number of rows that
    would then have no loss.
    """
    cap = np.inf if others.partitions.in_memory else MAX_COLLECTED_VALUES
    collected, nobs = others.sum_partitions(partial(_distinct_normals, likelihood, space, cap))
    return collected.values, nobs


@dataclass
class _Distinct:
    """Rows of numbers with duplicates removed, of which no more than `cap` values may gather."""

    values: Floats
    cap: float
    penalties: str

    def __post_init__(self) -> None:
        if self.values.size > self.cap:
            raise IrlsError(
                "The data may be separated, but settling that would collect over "
                f"{self.cap:,} values of suspect rows from Dask. Use {self.penalties}, or fit "
                "a sample in memory to find the terms to blame."
            )

    def __add__(self, other: "_Distinct") -> "_Distinct":
        return replace(self, values=np.unique(np.vstack([self.values, other.values]), axis=0))


def _distinct_normals(likelihood: Likelihood, space: NullSpace, cap: float, batch: Batch) -> Sums:
    assert batch.excluded is not None
    moved, sides = batch.excluded.copy(), likelihood.sides(batch)
    moved[batch.excluded] = space.moves(likelihood.comparisons(batch, moved), TIE_TOLERANCE)
    rows, signs = likelihood.comparisons(batch, moved), sides[moved]
    _, first = np.unique(signs * signatures(space, rows), return_index=True)
    normals = rows.take(first).dot(space.directions) * signs[first, None]
    is_perfect = likelihood.has_no_loss(moved, batch)
    nobs = is_perfect.sum() if batch.freq_weights is None else batch.freq_weights[is_perfect].sum()
    return Sums((_Distinct(normals, cap, likelihood.family.penalties), float(nobs)))


def separates_all(problem: Problem, beta: Floats) -> bool:
    """Whether β puts every row on the side of its outcome, which proves complete separation."""
    beta = beta.copy()
    beta[problem.penalised] = 0
    return not problem.rows.sum(partial(_count_unseparated, problem.likelihood, beta))


def _count_unseparated(likelihood: Likelihood, beta: Floats, batch: Batch) -> int:
    sides = likelihood.sides(batch)
    margins = sides * likelihood.comparisons(batch).dot(beta).reshape(sides.shape)
    return int(np.count_nonzero(~likelihood.has_no_loss(margins > 0.1, batch)))


def complete_separation_error(problem: Problem) -> SeparationError:
    """The refusal of a model that predicts every row."""
    inputs, remedy = problem.spec.inputs, f"get finite estimates with {problem.family.penalties}"
    if inputs.is_survey or inputs.cluster:  # a penalised fit would have to give up their errors
        remedy = "use fewer terms"
    elif inputs.group and problem.likelihood.units_are_rows:  # the start of a mixed model
        remedy += ", in a model without (1 | group)"
    remedy += ", and ns(x, 3) in place of each smooth" * bool(problem.penalty.curves)
    terms = listing(_separating_terms(problem), 20, str)
    return SeparationError(
        f"The response {problem.spec.response.factor.code} is predicted perfectly in every row "
        f"(complete separation) by {terms}, so no coefficient has a "
        f"finite estimate. Drop any term that restates the response, or {remedy}."
    )


def _separating_terms(problem: Problem) -> list[str]:
    """A minimal set of terms that separates the rows, or their sample, by backward elimination."""
    spec, rows = problem.spec, problem.rows
    needed = [term for term in spec.terms if term.factors]
    if len(needed) <= 40 and len(rows.basis) <= 200 and (rows.sample or rows.partitions.in_memory):
        batch = rows.sample or rows.in_one_batch("Naming the terms")
        sides = problem.likelihood.sides(batch)
        signed = problem.likelihood.comparisons(batch, sides != 0).dot(np.eye(len(rows.basis)))
        signed *= sides[sides != 0][:, None]
        signed /= np.linalg.norm(signed, axis=0).clip(min=1e-300)
        for term in needed[::-1]:
            kept = [t for t in spec.terms if t != term and (t in needed or not t.factors)]
            columns = [column for t in kept for column in problem.parameters.of_term[t]]
            normals = scipy.linalg.orth(
                signed[:, np.setdiff1d(columns, problem.penalised).astype(int)]
            )
            if normals.size and not len(cones.search(cones.unit_rows(normals))[1]):
                needed.remove(term)
    return [term.name for term in needed]
