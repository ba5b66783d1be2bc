"""The covariance of the estimate: model-based, heteroskedasticity-robust or clustered."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.errors import IrlsError, counted, warn
from irls.families.family import Family
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution
from irls.inference.clusters import cluster_meat
from irls.matrix.cholesky import factorize
from irls.model.record import Method
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
COV_TYPES = ("nonrobust", *_LEVERAGE_POWERS)


@dataclass(slots=True)
class Covariance:
    matrix: Floats
    scale: float
    n_clusters: tuple[int, ...] = ()


def covariance(problem: Problem, solution: Solution, method: Method) -> Covariance:
    """The chosen covariance, in the solution's coordinates. Rows at a limit play no part."""
    rows, gamma, family = solution.rows, solution.gamma, problem.family
    nobs = problem.totals.nobs - (solution.limit.nobs if solution.limit else 0)
    df = nobs - len(gamma)
    if df <= 0 and (family.estimates_dispersion or method.is_robust):
        raise IrlsError(
            f"With {counted(nobs, 'row')} and {counted(len(gamma), 'coefficient')}, nothing is "
            "left to estimate the errors from. Use fewer terms or more rows."
        )
    scale = rows.sum(partial(_pearson, family, gamma)) / df if family.estimates_dispersion else 1.0
    bread = inverse_information(problem, solution, method.information)
    if not method.is_robust:
        return Covariance(bread if scale == 1 else scale * bread, scale)

    if clusters := problem.spec.inputs.cluster:
        meat, counts = cluster_meat(rows, family, gamma, clusters)
        factor = (nobs - 1) / df if method.cov_type == "HC1" else 1.0
    else:
        meat, counts = _row_meat(problem, solution, method, bread), ()
        factor = nobs / df if method.cov_type == "HC1" else 1.0
    matrix = factor * bread @ meat @ bread
    if len(clusters) == 2 and (matrix.diagonal() < 0).any():
        warn(
            "Two-way clustering gives some coefficients a negative variance, so their errors are "
            "NaN. That happens with few clusters: cluster one way, by the coarser column."
        )
    return Covariance((matrix + matrix.T) / 2, scale, counts)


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
    """Σ xx′·score²/(1 − h)^power."""
    power = _LEVERAGE_POWERS[method.cov_type]
    if power and method.information == "observed":
        bread = inverse_information(problem, solution)
    terms = partial(_squared_scores, problem.family, solution.gamma, bread, power)
    gram, n_pinned = solution.rows.sum(terms)
    if n_pinned:
        raise IrlsError(
            f"{method.cov_type} is undefined here, because the fit passes exactly through "
            f"{counted(n_pinned, 'row')} (leverage 1), as it does through a level with one row. "
            "Use cov_type='HC1', or merge the rare levels."
        )
    return np.asarray(gram.to_array())


def _squared_scores(
    family: Family, gamma: Floats, inverse: Floats, power: int, batch: Batch
) -> Sums:
    _, score, curvature = batch.terms(family, gamma, expected=True)
    squares, n_pinned = batch.per_copy(score**2), 0
    if power:
        rest = 1 - batch.per_copy(curvature) * batch.design.quadratic(inverse)
        squares, n_pinned = squares / rest**power, int(np.count_nonzero(rest < 1e-9))
    return Sums((batch.design.gram(squares), n_pinned))
