"""The covariance of the estimate: model-based, heteroskedasticity-robust or clustered."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.errors import IrlsError, counted, warn
from irls.families.family import Family
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution
from irls.inference import blind
from irls.inference.clusters import cluster_meats
from irls.matrix.cholesky import factorize
from irls.matrix.gram import Gram
from irls.model.record import Method
from irls.sources.batch import Batch

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
COV_TYPES = ("nonrobust", *_LEVERAGE_POWERS)


@dataclass(slots=True)
class Covariance:
    """`df` is the residual degrees of freedom, and `blind` is as in `Estimate`."""

    matrix: Floats
    scale: float
    df: float
    n_clusters: tuple[int, ...] = ()
    blind: Floats | None = None


def covariance(problem: Problem, solution: Solution, method: Method) -> Covariance:
    """The chosen covariance, in the solution's coordinates. Rows at a limit play no part."""
    rows, gamma, family = solution.rows, solution.gamma, problem.family
    nobs = problem.totals.nobs - (solution.limit.nobs if solution.limit else 0)
    df = nobs - _effective_parameters(problem, solution)
    if df <= 1e-6 and (family.estimates_dispersion or method.is_robust):
        raise IrlsError(
            f"With {counted(nobs, 'row')} and {counted(len(gamma), 'coefficient')}, nothing is "
            "left to estimate the errors from. Use fewer terms or more rows."
        )
    scale = rows.sum(partial(_pearson, family, gamma)) / df if family.estimates_dispersion else 1.0
    bread = inverse_information(problem, solution, method.information)
    if not method.is_robust:
        return Covariance(bread if scale == 1 else scale * bread, scale, df)

    if clusters := problem.spec.inputs.cluster:
        meats, counts = cluster_meats(rows, family, gamma, clusters)
        factor = (nobs - 1) / df if method.cov_type == "HC1" else 1.0
    else:
        meats, counts = [_row_meat(problem, solution, method, bread)], ()
        factor = nobs / df if method.cov_type == "HC1" else 1.0
    meat = meats[0] if len(meats) == 1 else meats[0] + meats[1] - meats[2]
    matrix = factor * bread @ meat @ bread
    matrix, unseen = (matrix + matrix.T) / 2, _blind_directions(problem, solution, meats)
    is_negative = matrix.diagonal() < 0
    if len(clusters) == 2 and is_negative[slice(None) if unseen is None else unseen == 0].any():
        warn(
            "Two-way clustering gives some coefficients a negative variance, so their errors are "
            "NaN. That happens with few clusters: cluster one way, by the coarser column."
        )
    return Covariance(matrix, scale, df, counts, unseen)


def _effective_parameters(problem: Problem, solution: Solution) -> float:
    """The trace of the hat matrix. A ridge takes it below the number of coefficients."""
    if not problem.ridge:
        return len(solution.gamma)
    basis = solution.rows.basis
    variances = basis.expand(basis.expand(inverse_information(problem, solution)).T).diagonal()
    return len(basis) - float(problem.ridge_strengths() @ variances)


def _blind_directions(problem: Problem, solution: Solution, meats: list[Floats]) -> Floats | None:
    """A mixture of the directions that the sandwich cannot see, which moves η by about 1."""
    rows, family, gamma = solution.rows, problem.family, solution.gamma
    point = solution.path.point
    mixture: Floats = np.zeros(len(gamma))
    assert point.hessian is not None
    # A sound meat is about the Hessian times the mean deviance, and then needs no further look.
    floor = 1e-6 * (point.loss - problem.totals.saturated_loss) / problem.totals.nobs
    for meat, column in zip(meats, problem.spec.inputs.cluster or [None], strict=False):
        if factorize(meat - floor * point.hessian) is None:
            inverse = inverse_information(problem, solution)
            if column is None:
                mixture = blind.of_rows(rows, family, gamma, inverse)
            else:  # an irrational multiple keeps two ways' mixtures from cancelling
                mixture = np.pi * mixture + blind.of_clusters(rows, family, gamma, inverse, column)
    if not mixture.any():
        return None
    return np.asarray(mixture / np.sqrt(rows.sum(partial(_squares_of_eta, mixture)) / rows.n_rows))


def _squares_of_eta(direction: Floats, batch: Batch) -> float:
    return float(np.sum(batch.design.dot(direction) ** 2))


def inverse_information(problem: Problem, solution: Solution, kind: str = "expected") -> Floats:
    """(X′WX)⁻¹, with the expected or the observed weights."""
    expected = kind == "expected"
    if problem.family.is_canonical or expected == solution.path.scored:
        return solution.inverse_hessian
    hessian = problem.objective(solution.rows, expected).at(solution.gamma, True).hessian
    if hessian is None or (cholesky := factorize(hessian)) is None:
        raise IrlsError(f"The {kind} information is singular. Pass the other as information=.")
    return cholesky.inverse()


def _pearson(family: Family, gamma: Floats, batch: Batch) -> float:
    return batch.total(family.terms(batch.eta(gamma), batch.y, expected=True).pearson_squares())


def _row_meat(problem: Problem, solution: Solution, method: Method, bread: Floats) -> Floats:
    """Σ xx′·score²/(1 − h)^power. A row of leverage h = 1 has no score, and adds nothing."""
    power = _LEVERAGE_POWERS[method.cov_type]
    if power and method.information == "observed":
        bread = inverse_information(problem, solution)
    terms = partial(_squared_scores, problem.family, solution.gamma, bread, power)
    return solution.rows.sum(terms).to_array()


def _squared_scores(
    family: Family, gamma: Floats, inverse: Floats, power: int, batch: Batch
) -> Gram:
    _, score, curvature = batch.terms(family, gamma, expected=True)
    squares = batch.per_copy(score**2)
    if power:
        rest = 1 - batch.per_copy(curvature) * batch.design.quadratic(inverse)
        squares = np.where(rest < blind.TOLERANCE, 0, squares / rest**power)
    return batch.design.gram(squares)
