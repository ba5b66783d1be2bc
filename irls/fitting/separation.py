"""Separation: the rows that a model predicts perfectly, so that some coefficients are infinite.

Cheap tests pick the suspects, which are the rows that may be separated, and a linear programme
decides (Konis, 2007). docs/architecture.md works through an example.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy

from irls.arrays import Floats, Mask, triangle
from irls.errors import IrlsError, SeparationError, listing
from irls.families.family import Family
from irls.fitting import cones
from irls.fitting.limit import TIE_TOLERANCE, Limit, signatures
from irls.fitting.problem import Problem
from irls.fitting.rank import NullSpace, Rank, find_rank
from irls.matrix.basis import Basis
from irls.optimize.newton import NewtonResult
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
    """The rows in a level, or a cell of an interaction, that has only one outcome."""
    side = problem.family.side
    pure = [side(response / weight) != 0 for response, weight in problem.totals.tallies]
    return partial(_in_cells, pure) if any(cells.any() for cells in pure) else None


def _in_cells(marked: list[Mask], batch: Batch) -> Mask:
    rows = np.zeros(len(batch), bool)
    for cells, flags in zip(batch.groups, marked, strict=True):
        if flags.any():
            rows |= flags.take(cells.codes)
    return rows


def is_ruled_out(problem: Problem, newton: NewtonResult) -> bool:
    """Whether convergence itself rules out separated rows, and far outliers that still move.

    Such a row's loss can fall to 0, so the Newton decrement g′H⁻¹g would be at least about
    that loss. The least loss that any row can have follows from the range of η.
    """
    family = problem.family
    losses = family.derivatives(np.array(newton.point.eta_range), np.array([0.0, 1.0])).loss
    least = min(losses[family.limit_outcomes], default=np.inf) * problem.totals.lightest
    return newton.converged and bool(_MARGIN * newton.decrements[-1] < least)


def nearly_perfect(family: Family, beta: Floats, decrement: float, batch: Batch) -> Mask:
    """The rows whose loss Newton's method has driven to almost nothing."""
    loss = family.derivatives(batch.eta(beta), batch.y).loss
    return (loss < _SUSPECT_LOSS) | (batch.weighted(loss) <= _MARGIN * decrement)


def every_row(batch: Batch) -> Mask:
    return np.ones(len(batch), bool)


def find_separation(
    problem: Problem, rank: Rank, suspects: Suspects, known: Limit | None
) -> Separation | None:
    """The separation among the `suspects` and the rows that the `known` limit reaches, if any.

    A separating direction must leave the other rows' η unchanged, so it lies in their null space.
    Suspects that no such direction separates join the other rows, and the search is repeated.
    """
    family, rows, columns = problem.family, problem.rows, rank.basis.columns
    suspects = partial(_can_be_separated, family, suspects, known)
    for _ in range(len(columns) + 1):
        others = replace(rows, sample=None).apply(partial(_excluding, suspects))
        found = find_rank(others, columns, problem.spec.n_indicators, rank.sizes)
        if found.null_space is None:
            return None
        normals, nobs = _collect(others, family, found.null_space)
        if not len(normals):
            return None
        whitening = cones.whitening(normals)
        normals = cones.transformed(normals, whitening)
        direction, stuck = cones.search(normals)
        if not len(stuck):
            if nobs == problem.totals.nobs:
                raise complete_separation_error(problem)
            limit = Limit(found.null_space, whitening, normals, direction, nobs)
            return Separation(
                limit, rows.apply(partial(_excluding_moved, limit.null_space)), found.basis
            )
        # No direction may move the stuck rows, so no row in their span is a suspect any more.
        free = scipy.linalg.null_space(triangle(stuck), rcond=cones.TOLERANCE)
        suspects = partial(_still_free, suspects, found.null_space.directions @ whitening, free)
    return None


def _can_be_separated(
    family: Family, suspects: Suspects, known: Limit | None, batch: Batch
) -> Mask:
    rows = suspects(batch) if known is None else suspects(batch) | known.reaches(batch.design)
    rows[rows] = family.side(batch.y[rows]) != 0
    return rows


def _still_free(suspects: Suspects, directions: Floats, free: Floats, batch: Batch) -> Mask:
    """The suspects that are still moved by some direction in the span of `directions`·`free`."""
    rows = suspects(batch)
    normals = cones.unit_rows(batch.design.take(np.flatnonzero(rows)).dot(directions))
    rows[rows] = np.linalg.norm(normals @ free, axis=1) > 100 * cones.TOLERANCE
    return rows


def _excluding(suspects: Suspects, batch: Batch) -> Batch:
    return batch.excluding(suspects(batch))


def _excluding_moved(space: NullSpace, batch: Batch) -> Batch:
    return batch.excluding(space.moves(batch.design, TIE_TOLERANCE))


def _collect(others: Rows, family: Family, space: NullSpace) -> tuple[Floats, float]:
    """The distinct normals of the excluded rows that `space` moves, and those rows' number."""
    cap = np.inf if others.partitions.in_memory else MAX_COLLECTED_VALUES
    collected, nobs = others.sum_whole(partial(_distinct_normals, family, space, cap))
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
        return _Distinct(
            np.unique(np.vstack([self.values, other.values]), axis=0), self.cap, self.penalties
        )


def _distinct_normals(family: Family, space: NullSpace, cap: float, batch: Batch) -> Sums:
    assert batch.excluded is not None
    rows = np.flatnonzero(batch.excluded)
    rows = rows[space.moves(batch.design.take(rows), TIE_TOLERANCE)]
    design, sides = batch.design.take(rows), family.side(batch.y[rows])
    _, first = np.unique(sides * signatures(space, design), return_index=True)
    normals = design.take(first).dot(space.directions) * sides[first, None]
    nobs = len(rows) if batch.freq_weights is None else float(batch.freq_weights[rows].sum())
    return Sums((_Distinct(normals, cap, family.penalties), nobs))


def separates_all(problem: Problem, beta: Floats) -> bool:
    """Whether β puts every row on the side of its outcome, which proves complete separation."""
    return not problem.rows.sum(partial(_count_unseparated, problem.family, beta))


def _count_unseparated(family: Family, beta: Floats, batch: Batch) -> int:
    return len(batch) - int(np.count_nonzero(family.side(batch.y) * batch.design.dot(beta) > 0.1))


def complete_separation_error(problem: Problem) -> SeparationError:
    """The refusal of a model that predicts every row."""
    return SeparationError(
        f"The response {problem.spec.response.factor.code} is predicted perfectly in every row "
        f"(complete separation) by {listing(_culprits(problem), 20, str)}, so no coefficient has "
        "a finite estimate. Drop any term that restates the response, or get finite estimates "
        f"with {problem.family.penalties}."
    )


def _culprits(problem: Problem) -> list[str]:
    """A minimal set of terms that separates the rows, or their sample, by backward elimination."""
    spec, rows = problem.spec, problem.rows
    needed = [term for term in spec.terms if term.factors]
    if len(needed) <= 40 and len(rows.basis) <= 200 and (rows.sample or rows.partitions.in_memory):
        batch = rows.sample or rows.whole("Naming the terms")
        signed = batch.design.to_array() * problem.family.side(batch.y)[:, None]
        for term in needed[::-1]:
            kept = [t for t in spec.terms if t != term and (t in needed or not t.factors)]
            columns = [column for t in kept for column in spec.term_columns[t]]
            normals = scipy.linalg.orth(signed[:, columns] / _sizes(signed[:, columns]))
            if normals.size and not len(cones.search(cones.unit_rows(normals))[1]):
                needed.remove(term)
    return [term.name for term in needed]


def _sizes(columns: Floats) -> Floats:
    return np.asarray(np.linalg.norm(columns, axis=0).clip(min=1e-300))
