"""A fit with smooths: the model's own estimator and REML's choice of the penalties, in turn.

This is Gu's (1992) performance iteration, with the term for the changing weights that makes its
fixed point the optimum of Wood's (2011) Laplace approximation.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.errors import ConvergenceError, IrlsError, listing
from irls.fitting.fit import Fit
from irls.fitting.mixed.fit import MarginalMaximum
from irls.fitting.model import Estimator, Model
from irls.fitting.ordinary import Newton
from irls.fitting.refits import Refit
from irls.fitting.smooths.criterion import Criterion
from irls.formula.smooths import curve_columns
from irls.formula.spec import Spec
from irls.optimize.objective import Point
from irls.penalties.penalty import Curve, Penalty
from irls.penalties.smoothing import Smoothing
from irls.sources.batch import Batch
from irls.sources.load import Data

_MOST_ROUNDS = 60
_NO_GAIN, _NO_COSTLY_GAIN = 1e-7, 1e-4  # in the restricted log-likelihood
_FIRST_STRENGTH = 1e-4  # as a share of the information on a curve's bends


def with_smooths(model: Model, spec: Spec) -> Model:
    """The model with the estimator and the penalty that any smooths of its formula need."""
    if not (curves := curve_columns(spec)):
        return model
    own = model.estimator
    is_plain = type(own) in (Newton, MarginalMaximum) and type(model.penalty) is Penalty
    if not is_plain or spec.response.outcomes:
        raise IrlsError(
            f"{next(iter(curves))} is a smooth, which is for irls.logit, probit and glm, without "
            "fixed effects, a working correlation or another penalty. Here use a spline of a fixed "
            "size, such as ns(x, 4)."
        )
    estimator = Smoother(own.max_iter, own.tol, own.information, inner=own)
    return replace(model, estimator=estimator, penalty=Smoothing())


@dataclass(frozen=True)
class Smoother(Estimator):
    inner: Estimator = field(kw_only=True)

    @property
    def at_fixed_penalty(self) -> Estimator:
        return self.inner

    def reweighting(self, fit: Fit) -> Refit:
        return self.inner.reweighting(fit)

    def fit(self, model: Model, data: Data, start: Floats | None) -> Fit:
        if not isinstance(model.penalty, Smoothing):  # a refit's fallback
            return self.inner.fit(model, data, start)
        first = _first_strength(model, data)
        curves = [Curve(name, own, first) for name, own in curve_columns(data.spec).items()]
        share: Floats | float = 1.0
        last_step: Floats | float = 0.0
        earlier = list[tuple[Floats, float]]()
        for _ in range(_MOST_ROUNDS):
            fit = self.inner.fit(replace(model, penalty=Smoothing(tuple(curves))), data, start)
            if not any(curve.columns[1:].size for curve in curves):
                return _with_tests(fit, {})
            working = _Working(fit)
            criterion, now = working.criterion, working.criterion.locate(working.sds)
            best = criterion.best(now if earlier else None)
            gain = criterion.at(now, with_hessian=False).loss - best.loss
            is_costly = fit.statistics.is_marginal or data.rows.sample is not None or earlier[9:]
            if gain < (_NO_COSTLY_GAIN if is_costly else _NO_GAIN):
                _extend_trace(fit, earlier)
                return _with_tests(fit, dict(self._nonlinearities(working, best)))
            # A curve whose step turns back has overshot, and might cycle.
            step = best.beta - now
            has_turned = step * last_step < -(last_step**2) / 4
            share = np.where(has_turned, share / 2, np.minimum(1.25 * share, 1))
            earlier.append((fit.basis.expand(fit.gamma), fit.statistics.loss))
            t, last_step = now + share * step, step
            curves, start = working.curves_at(t), None if fit.limit else working.coefficients_at(t)
        raise ConvergenceError(
            f"REML found no best smoothness for {listing((c.name for c in curves), show=str)}. "
            "That happens if a curve can predict the response perfectly, or if its variable has "
            "far values. Recode any that stand for none, take the logarithm of a skewed variable, "
            "lower k=, or write ns(x, 3)."
        )

    def _nonlinearities(self, working: "_Working", best: Point) -> Iterator[tuple[str, float]]:
        """What each curve loses by being straight. Random effects might take that up, so a mixed
        model is fitted again.
        """
        fit = working.fit
        for k, curve in enumerate(working.curves):
            straight = working.criterion.straightened(best.beta, k)
            gain = straight.loss - best.loss
            if fit.statistics.is_marginal and gain > _NO_COSTLY_GAIN:
                penalty = Smoothing(tuple(working.curves_at(straight.beta)))
                other = self.inner.fit(replace(fit.model, penalty=penalty), fit.data, None)
                gain = _restricted_loss(other) - _restricted_loss(fit)
            yield curve.name, gain


def _restricted_loss(fit: Fit) -> float:
    """A mixed fit's loss with its coefficients integrated out, but for a constant."""
    assert fit.block.random is not None
    strengths, fixed = fit.problem.strengths, slice(len(fit.gamma) - len(fit.parameters.variances))
    loss = fit.least_loss - float(np.log(strengths[strengths > 0]).sum()) / 2
    if fit.block.random.is_reml:
        return loss
    return loss - float(np.linalg.slogdet(fit.working_inverse()[fixed, fixed])[1]) / 2


def _extend_trace(fit: Fit, earlier: list[tuple[Floats, float]]) -> None:
    """Count each earlier round as a step, with the loss that the last penalty gives its end."""
    if not fit.statistics.is_marginal:
        newton, strengths = fit.solution.newton, fit.problem.strengths
        losses = (loss + float(strengths @ beta**2) / 2 for beta, loss in earlier)
        newton.betas[:0] = [fit.basis.locate(beta) for beta, _ in earlier]
        newton.losses[:0] = [min(loss, fit.problem.null.loss) for loss in losses]


def _first_strength(model: Model, data: Data) -> float:
    family, totals = model.family, data.totals
    mean = np.array([totals.response / totals.weight])
    with np.errstate(all="ignore"):
        curvature = float(family.derivatives(family.link.linkfun(mean), mean, True).curvature[0])
    return _FIRST_STRENGTH * totals.weight * (curvature if curvature > 0 else 1)


class _Working:
    """A fit's working linear mixed model, in the bends of those `curves` that have any."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.curves = (
            fit,
            [curve for curve in fit.penalty.curves if curve.columns[1:].size],
        )
        places = np.concatenate([curve.columns[1:] for curve in self.curves])
        owners = np.repeat(range(len(self.curves)), [len(c.columns) - 1 for c in self.curves])
        strengths, inverse = fit.problem.strengths, fit.working_inverse()
        self.sds = strengths[[curve.columns[1] for curve in self.curves]] ** -0.5
        self._beta, covariance = fit.basis.expand(fit.gamma), fit.basis.expand_covariance(inverse)
        self._bends, penalised = self._beta[places], _inverse(covariance[np.ix_(places, places)])
        self._follows = covariance[:, places] @ penalised  # the best β's derivatives in the bends
        pull = penalised @ self._bends
        drift = penalised @ fit.basis.expand(inverse @ _determinant_gradient(fit))[places]
        saturated = fit.statistics.saturated_loss
        rounding = 1e-20 * (fit.problem.null.loss - saturated)  # all that an exact line leaves
        loss = fit.least_loss - saturated + rounding
        df = _df_dispersion(fit, 2 * loss, len(fit.gamma) - len(places))
        precision, loss = penalised - np.diag(strengths[places]), loss + pull @ self._bends / 2
        self.criterion = Criterion(precision, pull, self._bends, owners, drift, loss, df)

    def curves_at(self, t: Floats) -> list[Curve]:
        pairs = zip(self.curves, (self.sds / self.criterion.sds(t)) ** 2, strict=True)
        changed = {c.name: replace(c, strength=float(c.strength * ratio)) for c, ratio in pairs}
        return [changed.get(curve.name, curve) for curve in self.fit.penalty.curves]

    def coefficients_at(self, t: Floats) -> Floats:
        beta = self._beta + self._follows @ (self.criterion.bends(t) - self._bends)
        return np.asarray(beta[self.fit.parameters.reported])


def _inverse(matrix: Floats) -> Floats:
    sizes = np.outer(*[np.sqrt(matrix.diagonal())] * 2)
    inverse = np.linalg.inv(matrix / sizes) / sizes
    return np.asarray((inverse + inverse.T) / 2)


def _df_dispersion(fit: Fit, deviance: float, n_fixed: int) -> float:
    """The penalised `deviance` over REML's dispersion. A mixed fit's loss already has that."""
    if fit.statistics.is_marginal or not fit.family.estimates_dispersion:
        return math.inf
    count = df = fit.n_finite
    for _ in range(10 if fit.family.name == "gamma" else 0):  # its density has Γ(1/φ) in it
        shape = min((df - n_fixed) / max(deviance, 1e-300), 1e6)
        df = 2 * count * shape * (math.log(shape) - scipy.special.digamma(shape))
    return float(df - n_fixed)


def _determinant_gradient(fit: Fit) -> Floats:
    """That of ½log|X′WX + S| in γ, which is ½X′(w′·h) for the rows' h = x′(X′WX + S)⁻¹x."""
    if fit.statistics.is_marginal or fit.family.is_least_squares:
        return np.zeros(len(fit.gamma))

    def gradient(batch: Batch) -> Floats:
        x, eta = batch.design.to_array(), batch.eta(fit.gamma)
        step = 1e-5 * (np.abs(eta) if fit.family.link.positive else 1)
        above, below = (fit.family.derivatives(eta + h, batch.y).curvature for h in (step, -step))
        rises = np.where(batch.row_weights > 0, batch.weighted(above - below) / (2 * step), 0)
        return np.asarray(
            rises * np.einsum("np,np->n", x @ fit.solution.inverse_hessian, x) @ x / 2
        )

    rows = fit.solution.rows.sample_or_all()
    return rows.sum(gradient) * fit.finite_rows.n_rows / rows.n_rows


def _with_tests(fit: Fit, nonlinearities: dict[str, float]) -> Fit:
    """The fit, with each curve's effective degrees of freedom and what its tests need."""
    covariance = fit.basis.expand_covariance(fit.working_inverse(expected=True))
    is_estimated = np.isin(np.arange(len(covariance)), fit.basis.columns)
    hat = np.diag(is_estimated) - covariance * fit.problem.strengths
    own, wider = hat.diagonal(), 2 * hat.diagonal() - (hat * hat.T).sum(axis=1)
    rows = fit.data.rows.sample_or_all()
    gram = rows.sum(lambda batch: batch.design.gram(batch.row_weights)).to_array()
    curves = tuple(
        replace(
            curve,
            edf=float(own[curve.columns].sum()),
            tested=_tested(gram, covariance, curve.columns, float(wider[curve.columns].sum())),
            nonlinearity=max(nonlinearities.get(curve.name, 0.0), 0.0),
        )
        for curve in fit.penalty.curves
    )
    fit.penalty = Smoothing(curves) if curves else Penalty()
    return fit


def _tested(gram: Floats, covariance: Floats, columns: Ints, df: float) -> Floats:
    """The directions in which a curve's values vary most, as many as it has degrees of freedom.

    The others are shrunk to nothing, and would only dilute the test (Wood, 2013).
    """
    block = np.ix_(columns, columns)
    sizes = np.sqrt(gram[block].diagonal()).clip(min=1e-150)
    values, axes = np.linalg.eigh(gram[block] / np.outer(sizes, sizes))
    root = sizes[:, None] * axes * np.sqrt(values.clip(min=0))
    leading = np.linalg.eigh(root.T @ covariance[block] @ root)[1][:, ::-1]
    return np.asarray(root @ leading[:, : max(math.ceil(df - 0.05), 1)])
