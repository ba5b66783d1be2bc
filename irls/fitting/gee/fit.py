"""The estimator that starts from the GLM's fit, and solves the estimating equations."""

import math
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from irls.arrays import Floats
from irls.blocks.working_correlation import WorkingCorrelation
from irls.distributions.statistics import FitStatistics
from irls.errors import FitError, IrlsError, counted, listing
from irls.fitting.fit import Fit
from irls.fitting.gee.equations import solve_equations
from irls.fitting.gee.rows import in_clusters
from irls.fitting.gee.structures import STRUCTURES
from irls.fitting.model import Estimator, Model
from irls.fitting.problem import Problem, build_problem
from irls.fitting.solve import Solution, solve
from irls.formatting import readable
from irls.optimize.control import NewtonResult
from irls.sandwich.clusters import cluster_meats
from irls.sandwich.scores import ModelScores
from irls.sources.load import Data

_ALONE = "or drop correlation= and any time=, as cluster= alone allows for that."


@dataclass(frozen=True)
class Gee(Estimator):
    def prepared(self, model: Model, data: Data) -> Data:
        inputs, family = data.spec.inputs, model.family
        refused = {
            "A survey's design has no working correlation. Drop strata= and subpop=": (
                inputs.is_survey
            ),
            "A working correlation is within one kind of cluster. Pass one as cluster=": (
                inputs.cluster[1:]
            ),
            "A working correlation mixes the rows of a cluster, so weights= could bias the "
            "estimates. Pass totals as trials= and exposures as an offset": inputs.weights,
            "Under a working correlation, freq_weights= could count rows or whole clusters. "
            "Repeat the rows themselves": inputs.freq_weights,
            "A fit with correlation= has no likelihood to estimate θ from. Pass theta=, use the "
            "family 'poisson', whose clustered errors hold under overdispersion": (
                "theta" in family.nuisance.keys() - family.fixed.keys()
            ),
            "A fit with correlation= has only the expected information. Drop information=": (
                self.information == "observed"
            ),
        }
        for reason, applies in refused.items():
            if applies:
                raise IrlsError(f"{reason}, {_ALONE}")
        return data

    def fit(self, model: Model, data: Data, start: Floats | None) -> Fit:
        block, problem = model.block, build_problem(data, model)
        assert isinstance(block, WorkingCorrelation)
        rows, first = in_clusters(data.spec.inputs, data.rows), solve(problem, start)
        _require_residuals(problem, first)
        rows = rows.along(first.basis)
        equations, gammas = solve_equations(
            problem.family, STRUCTURES[block.structure], rows, first.gamma, problem.control
        )
        gamma, gammas = gammas[-1], first.newton.betas[:-1] + gammas
        point = problem.objective(first.rows).at(gamma, with_hessian=False)
        steps = NewtonResult(point, gammas, [math.nan] * len(gammas), scored=True)
        inverse = equations.factorized(rows, gamma).inverse()
        solution = Solution(rows, first.basis, steps, inverse, first.rank, None)
        block = replace(block, alpha=equations.correlation.alpha)
        fit = GeeFit(model, replace(problem, likelihood=equations), solution, data, block)
        fit.set_qic(np.linalg.inv(Fit(model, problem, first, data).inverse_information()))
        return fit

    def reweighting(self, fit: Fit) -> NoReturn:
        raise IrlsError(WorkingCorrelation.refusals["refits"])


def _require_residuals(problem: Problem, first: Solution) -> None:
    """Refuse a `first` fit that predicts some rows perfectly, or leaves only rounding error."""
    if first.limit:
        # As those rows' η runs off, their equations are left with their neighbours' residuals.
        names = (problem.parameters.names[j] for j in first.limit.columns)
        raise FitError(
            f"Separation: the model predicts {counted(first.limit.nobs, 'row')} perfectly, so "
            f"there is no finite estimate for {listing(names, 20, readable)}, and a working "
            f"correlation has no such limit. Merge sparse levels, drop the term, {_ALONE}"
        )
    if first.newton.point.loss - problem.totals.saturated_loss <= problem.control.noise:
        raise FitError(
            "The model fits every row exactly, so it leaves no residuals to correlate. Use fewer "
            "terms, or drop correlation= and any time=."
        )


class GeeFit(Fit):
    """Its `least_loss` is the quasi-likelihood of independent rows, which serves only the QIC."""

    def set_qic(self, independent: Floats) -> None:
        """Pan's (2001) criterion, given the information of the fit that has no correlation.

        Both parts are at dispersion 1, so it ranks fits as his does at any common dispersion.
        """
        scores = ModelScores(self.likelihood, self.gamma, self.basis)
        (meat,), *_ = cluster_meats(self.finite_rows, scores, self.spec.inputs.cluster)
        bread = self.inverse_information()
        penalty = float(np.vdot(independent, bread @ meat @ bread))
        self.statistics = replace(self.statistics, qic=2 * (self._half_deviance + penalty))

    @property
    def _half_deviance(self) -> float:
        return self.least_loss - self.statistics.saturated_loss

    def _statistics(self) -> FitStatistics:
        return replace(super()._statistics(), loss=math.nan, null_loss=math.nan)
