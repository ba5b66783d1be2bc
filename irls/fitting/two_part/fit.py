"""The fit of a two-part model: the best of some starts, and then any limit of the whole model."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np
import scipy

from irls.arrays import Floats
from irls.distributions.two_part.distribution import TwoPart
from irls.distributions.two_part.likelihood import FAR, TwoPartLikelihood
from irls.errors import ConvergenceError, FitError, IrlsError, listing, warn
from irls.families import find_family
from irls.families.two_part import TwoPartFamily
from irls.fitting.dispersion import dispersion, overdispersion
from irls.fitting.fit import Fit
from irls.fitting.mixed.fit import MarginalMaximum
from irls.fitting.model import Estimator, Model
from irls.fitting.problem import Problem, build_problem
from irls.fitting.solve import Solution
from irls.fitting.two_part.peaks import highest_peak
from irls.matrix.basis import Basis
from irls.matrix.design import Design
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows

_HELD_BY_BARRIER = 0.05  # its share of the information on log θ
_NO_ROWS = 1e-4  # an expected number of structural zeros
_NO_ERROR = 100  # a standard error of log odds


@dataclass(frozen=True)
class TwoPartMaximum(Estimator):
    def prepared(self, model: Model, data: Data) -> Data:
        name, family = data.spec.response.factor.code, _distribution(model).family
        if data.totals.highest == 0:
            raise IrlsError(f"The response {name} is 0 in every row, so there is nothing to model.")
        if data.totals.lowest > 0:
            instead = (
                f"If it could have been 0, use irls.glm with the family {family.base!r}. If the "
                "zeros were left out, put them back. If there could be none, use the family "
                "'truncated_poisson', which warns if the counts vary too much for it."
            )
            instead = "Use irls.glm(..., 'gamma', 'log')." if family.is_gamma else instead
            raise IrlsError(f"The response {name} has no zeros, so it has no zero part. {instead}")
        if data.totals.highest == 1 and not family.is_gamma:
            raise IrlsError(
                f"The response {name} is only 0 or 1, so it has one part. Use irls.logit."
            )
        _require_positive_references(data)
        return data

    def fit(self, model: Model, data: Data, start: Floats | None) -> Fit:
        fit = self._fit(model, data, start)
        while simpler := _without_structural_zeros(fit) or _at_limit_of_theta(fit):
            fit = self._fit(model.with_family(simpler[0]), data, simpler[1])
        family = _distribution(fit.model).family
        if family.is_joint and family.is_gamma and not model.block.random:
            return self._at_pearsons_dispersion(fit)
        if family.is_joint:
            t, variance = _log_theta(fit)
            theta, error = math.exp(t), math.exp(t) * math.sqrt(variance)
            fit.family = replace(family, theta=theta, theta_se=error, dispersion=1 / theta)
        if model.block.random:
            _require_finite_zero_part(fit)
            ungrouped = highest_peak(_problem(data, fit.model), None).loss
            fit.statistics = replace(fit.statistics, ungrouped_loss=ungrouped)
        for note in _distribution(fit.model).limit_notes():
            warn(note)
        return fit

    def reweighting(self, fit: Fit) -> NoReturn:
        raise IrlsError("validate() does not refit a two-part model. Use score() on held-out rows.")

    def _fit(self, model: Model, data: Data, start: Floats | None) -> Fit:
        if model.block.random:
            return _Marginal(self.max_iter, self.tol).fit(model, data, start)
        problem = _problem(data, model)
        peak = highest_peak(problem, start)
        fit = _TwoPartFit(model, problem, peak.solution, data)
        fit.start = peak.start
        return fit

    def _at_pearsons_dispersion(self, likeliest: Fit) -> Fit:
        """Errors and tests take Pearson's dispersion, which holds if the amounts are not gamma."""
        rows, count, weight, df = _positive_rows(likeliest)
        if df <= 0:
            raise FitError(
                "The positive rows are too few to estimate a dispersion. Drop some terms."
            )
        pearson = dispersion(find_family("gamma", "log"), rows, np.ones(1), df * weight / count)
        family = replace(_distribution(likeliest.model).family, is_joint=False, dispersion=pearson)
        start = None if likeliest.limit else likeliest.solution.beta[:-1]
        fit = self._fit(likeliest.model.with_family(family), likeliest.data, start)
        fit.family = replace(family, gain=fit.least_loss - likeliest.least_loss)
        return fit


def _distribution(model: Model) -> TwoPart:
    return cast(TwoPart, model.distribution)


def _require_positive_references(data: Data) -> None:
    """A level of only zeros has no count or amount for the others to be compared with."""
    spec = data.spec
    for term, (totals, _) in zip(spec.factor_terms, data.totals.tallies, strict=True):
        factor, is_reduced = spec.factors[term.factors[0]], not term.subterms[0][0][1]
        if term in spec.parts[0].terms and not term.factors[1:] and is_reduced:
            assert factor.levels is not None
            if (place := factor.levels.reference) is not None and not totals[place]:
                name, other = (
                    factor.own_column or factor.code,
                    factor.levels.values[totals.argmax()],
                )
                raise IrlsError(
                    f"The response is always 0 in {factor.levels.values[place]!r}, the reference "
                    f"level of {name}, so no ratio to that level exists. Choose another, as with "
                    f"reference={{{name!r}: {other!r}}}."
                )


def _problem(data: Data, model: Model) -> Problem:
    """A count's loss is a difference of terms that grow with it, and so is their rounding error."""
    problem, totals = build_problem(data, model), data.totals
    noise = 1e-13 * totals.response * problem.family.counts_events + 1e-12 * totals.weight
    tolerance = max(problem.control.tolerance, noise / 100)
    control = replace(problem.control, noise=problem.control.noise + noise, tolerance=tolerance)
    return replace(problem, control=control)


# Limits. Each gives the family of the simpler model that a fit tends to, and a start for that.


def _without_structural_zeros(fit: Fit) -> tuple[TwoPartFamily, Floats | None] | None:
    likelihood = _distribution(fit.model).likelihood
    if likelihood.is_log_concave or not likelihood.family.has_zeros:
        return None
    if fit.finite_rows.sum(partial(_structural_zeros, likelihood, _fixed(fit))) > _NO_ROWS:
        return None
    return replace(likelihood.family, has_zeros=False), None


def _structural_zeros(likelihood: TwoPartLikelihood, gamma: Floats, batch: Batch) -> float:
    _, zeta, _ = likelihood.arguments(likelihood.predictors(batch).dot(gamma), batch)
    return batch.total(scipy.special.expit(zeta))


def _at_limit_of_theta(fit: Fit) -> tuple[TwoPartFamily, Floats | None] | None:
    likelihood = _distribution(fit.model).likelihood
    if not likelihood.family.is_joint or likelihood.family.is_gamma:
        return None
    t, variance = _log_theta(fit)
    if fit.statistics.weight * likelihood.barrier_at(t).t_t * variance < _HELD_BY_BARRIER:
        return None
    start = getattr(fit, "start", None) if fit.limit else fit.solution.beta
    start = None if start is None or t < 0 else start[: fit.parameters.nuisance.start]
    return replace(likelihood.family, is_joint=False, theta=math.inf if t > 0 else 0.0), start


def _fixed(fit: Fit) -> Floats:
    """γ without the variances of any random effects."""
    return fit.gamma[: len(fit.gamma) - len(fit.parameters.variances)]


def _variances(fit: Fit) -> Floats:
    return fit.basis.expand_covariance(fit.solution.inverse_hessian).diagonal()


def _log_theta(fit: Fit) -> tuple[float, float]:
    """Its estimate and variance."""
    (place,) = fit.parameters.nuisance
    return float(fit.solution.beta[place]), float(_variances(fit)[place])


def _require_finite_zero_part(fit: Fit) -> None:
    """With random effects, a limit that the rows reach only through them is not worked out."""
    is_lost = fit.parameters.of_levels & (_variances(fit) > _NO_ERROR**2)
    if names := [fit.parameters.names[j] for j in np.flatnonzero(is_lost)]:
        raise ConvergenceError(
            f"There is no finite estimate for {listing(names, show=str)}: in some levels the count "
            "and the random effects explain all the zeros. Give the zero part fewer terms, as with "
            "zeros='1', or merge those levels."
        )


def _positive_rows(fit: Fit) -> tuple[Rows, float, float, float]:
    """The rows with y > 0, whose one column is their η. Then their number, their weight, and their
    residual degrees of freedom.
    """
    likelihood, own = _distribution(fit.model).likelihood, fit.finite_rows
    partitions = own.partitions.apply(partial(_positive, likelihood, fit.gamma, own.basis))
    rows = Rows(partitions, own.n_rows, Basis.of(1))
    count, weight = rows.sum(_sizes)
    return (
        rows,
        count,
        weight,
        count - np.count_nonzero(likelihood.places[0, fit.basis.columns] == 0),
    )


def _positive(likelihood: TwoPartLikelihood, gamma: Floats, basis: Basis, batch: Batch) -> Any:
    eta, _, _ = likelihood.arguments(likelihood.predictors(batch.along(basis)).dot(gamma), batch)
    if not (rows := (batch.y > 0) & (eta > -FAR)).any():
        return None
    copies = None if batch.freq_weights is None else batch.freq_weights[rows]
    return Batch(Design.of(eta[None, rows]), batch.y[rows], batch.row_weights[rows], None, copies)


def _sizes(batch: Batch) -> Floats:
    return np.array([batch.nobs, batch.row_weights.sum()])


class _TwoPartFit(Fit):
    start: Floats | None
    """Where its descent began. At a limit that tells its peak, and the finite part does not."""

    def overdispersion(self) -> float:
        """That of the positive counts, if they are Poisson's."""
        if _distribution(self.model).family.base != "poisson" or self.statistics.is_indicator:
            return math.nan
        rows, _, _, df = _positive_rows(self)
        sums = replace(self.statistics, df_finite=df)
        return overdispersion(find_family("truncated_poisson", None), rows, np.ones(1), sums)


@dataclass(frozen=True)
class _Marginal(MarginalMaximum):
    def ungrouped(self, problem: Problem) -> Solution:
        """θ is held large, or it would take the groups' variance and then explain all the zeros."""
        likelihood = cast(TwoPartLikelihood, problem.likelihood)
        if not likelihood.is_log_concave:
            likelihood = replace(likelihood, barrier=1.0)
        return highest_peak(replace(problem, likelihood=likelihood), None).solution
