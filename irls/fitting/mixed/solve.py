"""The optimum of a mixed model: the ordinary fit first, and one outer loop from there.

Aliasing and separation are the same with the groups as without them, so the ordinary fit's repairs
stand. θ is not constrained: a column of Λ can change its sign, so a variance of 0 is an ordinary
minimum, which Newton's method finds as quickly as any other.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats, Ints
from irls.blocks.structure import Structure
from irls.errors import ConvergenceError, warn
from irls.fitting.mixed.likelihood import MarginalLoss
from irls.fitting.mixed.start import by_moments, scanned, with_rough_nodes
from irls.fitting.mixed.sufficient import with_fewer_rows
from irls.fitting.problem import Problem
from irls.matrix.cholesky import factorize
from irls.optimize.control import Control, NewtonResult
from irls.optimize.modified import Differenced, Downhill, Restricted, profile_axes
from irls.optimize.newton import minimize
from irls.optimize.objective import Objective, Point
from irls.options import TOL

NODE_COUNTS = {
    1: (7, 13, 21, 35, 57, 95, 161, 271, 450, 750, 1250),
    2: (3, 5, 7, 9, 13, 19, 27, 39, 57),
    3: (3, 5, 7, 9, 13, 19),
}
"""By the number of effects, the counts of nodes for each that are tried in turn."""
MAX_SD, MAX_HELD_SD = 30.0, 100.0
_ROUGH = 1e-2  # a decrement at which a descent with too few nodes may stop
_SAME_ESTIMATES, _SAME_LOSS = 1e-6, 1e-2  # the next count of nodes is then far closer still
_NO_GAIN = 1e-5  # in the loss, from a variance that is then taken to be 0
_MOST_NOISE = 1e-3  # huge counts make the ordinary fit's loss huge, but not the marginal one
_NEARLY_SINGULAR, _WIDE_SD = 1e-2, 3.0
_MANY_GROUPS, _MANY_ROWS = 500, 20_000
_EXACT_FIT = 15.0  # a fall in log σ, beyond which the residuals are lost in rounding
_MOST_RESTARTS = 10
_MOST_APPROXIMATE_STEPS = 20  # beyond one for each variance; the exact Hessian then takes over


@dataclass
class Optimum:
    """The descent to the least `loss`, whose last point has the exact Hessian."""

    loss: MarginalLoss
    newton: NewtonResult
    ungrouped_loss: float


class Search:
    """The descents of one model, whose first `n_fixed` coefficients are not variances."""

    def __init__(
        self, problem: Problem, loss: MarginalLoss, n_fixed: int, tol: float = TOL
    ) -> None:
        self.problem, self.loss, self.n_fixed = problem, with_fewer_rows(loss), n_fixed
        self._ungrouped_log_sd = -math.inf
        totals, marginal = problem.totals, loss.marginal
        noise = min(10 * problem.control.noise, _MOST_NOISE)
        if marginal.family.estimates_dispersion:
            spread = max(totals.highest - totals.lowest, 1e-300)
            size = max(abs(totals.highest), abs(totals.lowest)) / spread
            noise = totals.nobs * (1e-10 + 1e-13 * size)
        # Nearer than this, the Hessian no longer changes in its fifth digit.
        tolerance = min(1e-10 * totals.nobs, 1e-5) * tol / TOL
        steps = problem.control.max_iter * (1 + len(marginal.structure) // 10)
        self.fine = Control(steps, tolerance, noise)
        self.rough = replace(self.fine, max_iter=min(30, steps), last_step=lambda _: _ROUGH)

    def descend(self, loss: MarginalLoss, start: Floats, control: Control) -> NewtonResult:
        if not loss.marginal.has_exact_hessian:
            steps = min(control.max_iter, _MOST_APPROXIMATE_STEPS + loss.marginal.n_variances)
            control = replace(control, approximate=True, max_iter=steps)
        newton = minimize(Downhill(loss, self.n_fixed), start, control)
        if self._fall_in_log_sd(newton) > _EXACT_FIT:
            raise self.error(newton)
        return newton

    def _fall_in_log_sd(self, newton: NewtonResult) -> float:
        """How far the logarithm of any residual standard deviation is below the ordinary fit's."""
        if not self.loss.marginal.family.estimates_dispersion:
            return 0.0
        return float(self._ungrouped_log_sd - newton.point.beta[self.n_fixed])

    def optimum(self, gamma: Floats, scale: float, start: Floats | None = None) -> Optimum:
        """From the ordinary fit's `gamma` and Pearson's `scale`, or from another `start` for γ."""
        ungrouped, self._ungrouped_log_sd = self._ungrouped(gamma, scale), math.log(scale) / 2
        psi, are_few, are_few_and_small, is_sharp = by_moments(self.loss, ungrouped.beta)
        self.loss = self.loss.with_(is_sharp=is_sharp)
        psi[: self.n_fixed] = psi[: self.n_fixed] if start is None else start
        if are_few_and_small:
            psi = self._best_of(scanned(self.loss, psi, self.rough) or [psi])
        newton = self._with_enough_nodes(psi)
        if are_few and len(self.loss.marginal.structure) > 1:
            newton = self._unless_wider_is_better(newton)
        if not newton.point.loss < ungrouped.loss - _NO_GAIN:
            theta = np.zeros(len(self.loss.marginal.structure))
            newton = newton.unless_beaten_by(
                self.descend(self.loss, np.append(ungrouped.beta, theta), self.fine), -_NO_GAIN
            )
        return Optimum(self.loss, self._finished(newton), ungrouped.loss)

    def _ungrouped(self, gamma: Floats, scale: float) -> Point:
        """The optimum without the random effects, with any dispersion."""
        loss = self.loss.with_(structure=Structure(), n_nodes=1)
        if not loss.marginal.kind.has_dispersion:
            return loss.at(gamma, with_hessian=False)
        kappa = math.log(scale) / 2 if loss.marginal.family.estimates_dispersion else 0.5
        return self.descend(loss, np.append(gamma, kappa), self.fine).point

    def _best_of(self, starts: list[Floats]) -> Floats:
        """The start from which a few steps lead lowest."""
        few = replace(self.fine, tolerance=_ROUGH / 10, max_iter=4)

        def reached(start: Floats) -> float:
            return self.descend(with_rough_nodes(self.loss, start[-1]), start, few).point.loss

        return min(starts, key=reached) if starts[1:] else starts[0]

    def _unless_wider_is_better(self, newton: NewtonResult) -> NewtonResult:
        """With few groups, a singular covariance may hide a better one that is far larger."""
        psi, (_, a, b) = newton.point.beta.copy(), self.loss.marginal.structure.places.T
        if np.abs(psi[-len(a) :][a == b]).min() > _NEARLY_SINGULAR or (a == b).all():
            return newton
        psi[-len(a) :] = _WIDE_SD * (a == b)
        wider = self.descend(with_rough_nodes(self.loss, _WIDE_SD), psi, self.rough).point.beta
        if not self.loss.at(wider, with_hessian=False).loss < newton.point.loss:
            return newton
        return newton.unless_beaten_by(self.descend(self.loss, wider, self.fine), _NO_GAIN)

    def _with_enough_nodes(self, psi: Floats) -> NewtonResult:
        """Descend with ever more nodes, until more would change nothing."""
        marginal = self.loss.marginal
        if marginal.n_nodes:
            return self.descend(self.loss, psi, self.fine)
        counts = NODE_COUNTS[marginal.structure.n_effects]
        least = 10 * (min(self._sd(psi), MAX_SD) - 1) if marginal.structure.n_effects == 1 else 0
        # Two effects take the square of the nodes, so on many rows a relative change has to do.
        slack = 1 + self.problem.totals.nobs / 1000 * (marginal.structure.n_effects - 1)
        slack *= 100 if marginal.structure.n_effects > 2 else 1  # and three take the cube
        first, *others = (count for count in counts if count > least)
        self.loss = self.loss.with_(n_nodes=first)
        newton = self.descend(self.loss, psi, self.rough)
        for n_nodes in others:
            before = newton.point
            if not marginal.conditional.is_log_concave:  # its last step was only roughly Newton's
                before = self.loss.at(before.beta, with_hessian=False)
            if self._sd(before.beta) > MAX_SD or not math.isfinite(before.loss):
                raise self.error(newton)
            self.loss = self.loss.with_(n_nodes=n_nodes)
            point = Downhill(self.loss, self.n_fixed).at(before.beta, with_hessian=True)
            cholesky = None if point.hessian is None else factorize(point.hessian)
            change = point.gradient - before.gradient
            distance = math.inf if cholesky is None else float(change @ cholesky.solve(change))
            is_same = distance < _SAME_ESTIMATES * slack
            is_same &= abs(point.loss - before.loss) < _SAME_LOSS * min(slack, 10)
            control = self.fine if is_same or n_nodes == others[-1] else self.rough
            newton = newton.continued_by(self.descend(self.loss, point.beta, control))
            if is_same and self._sd(newton.point.beta) < 1.2 * self._sd(point.beta) + 0.1:
                return newton
        if newton.converged and self._sd(newton.point.beta) <= MAX_SD:
            advice = " Look for a far value in the slope's variable." * (counts != NODE_COUNTS[1])
            if marginal.family.name == "binomial":
                advice = advice or " The conditional likelihood of irls.clogit needs none."
            warn(
                f"The groups differ so much that {others[-1]} quadrature points still change the "
                f"estimates a little.{advice}"
            )
            return newton
        raise self.error(newton)

    def _sd(self, psi: Floats) -> float:
        """The typical standard deviation of η over the effects."""
        return float(np.linalg.norm(psi[len(psi) - len(self.loss.marginal.structure) :]))

    def _exact(self, psi: Floats) -> Objective:
        """The loss with its exact Hessian near ψ."""
        marginal = self.loss.marginal
        if marginal.has_exact_hessian:
            return self.loss
        if marginal.kind.is_linear or not self._sd(psi):
            count = self.n_fixed + (self._count_sure(psi) if marginal.kind.is_linear else 0)
            return Differenced(Downhill(self.loss, self.n_fixed), count, np.empty((0, 0)))
        is_central = not marginal.conditional.is_log_concave  # a mixture is far from quadratic
        return Differenced(Downhill(self.loss, self.n_fixed), 0, self.loss.gram(psi), is_central)

    def _count_sure(self, psi: Floats) -> int:
        """How many of a linear model's first variances rest on so many groups that their average
        information will do. Their errors matter only to degrees of freedom, which are then large.
        """
        hessian = self.loss.at(psi, with_hessian=True).hessian
        if hessian is None or self.problem.rows.n_rows < _MANY_ROWS:
            return 0
        sizes = np.append(1, psi[self.n_fixed + 1 :])  # the first is a logarithm
        n_groups = hessian.diagonal()[self.n_fixed :] * sizes**2 / 2
        return int(np.cumprod(n_groups > _MANY_GROUPS).sum())

    def _finished(self, newton: NewtonResult) -> NewtonResult:
        """The descent taken on by the exact Hessian, past any saddle, and with exact zeros."""
        marginal = self.loss.marginal
        most = MAX_SD * (10 if marginal.is_chosen or marginal.n_nodes == 1 else 1)
        for _ in range(_MOST_RESTARTS):
            if not math.isfinite(newton.point.loss) or (
                self._sd(newton.point.beta) > most and not marginal.kind.is_linear
            ):
                break
            exact = self._exact(newton.point.beta)
            newton.point = point = exact.at(newton.point.beta, with_hessian=True)
            if (
                point.hessian is None
                or (profile := profile_axes(point.hessian, self.n_fixed)) is None
            ):
                break
            step = -inverse_hessian(point.hessian, self.n_fixed) @ point.gradient
            decrement = -float(step @ point.gradient)
            if decrement > max(10 * self.fine.tolerance, self.fine.noise):
                control = replace(self.fine, max_iter=self.fine.max_iter - newton.n_steps)
                more = minimize(Downhill(exact, self.n_fixed), point.beta, control)
            elif (lower := self._beyond_saddle(point, *profile)) is not None:
                more = self.descend(self.loss, lower, self.fine)
            elif self._is_on_a_plateau(point.beta, *profile):
                raise self.error(newton, is_infinite=True)
            else:
                newton.move_to(self._with_zeros(point, step))
                return newton
            newton = newton.continued_by(more)
            if not (more.converged or (more.n_steps and newton.n_steps < self.fine.max_iter)):
                break
        raise self.error(newton)

    def _beyond_saddle(self, point: Point, curvatures: Floats, axes: Floats) -> Floats | None:
        """A lower point along the direction of negative curvature, if there is one."""
        for length in 0.25 ** np.arange(1, 12) if curvatures[0] < 0 else ():
            trial = point.beta + length * axes[:, 0]
            if -curvatures[0] * length**2 < _NO_GAIN / 10:
                break
            if self.loss.at(trial, with_hessian=False).loss < point.loss - self.fine.noise:
                return np.asarray(trial)
        return None

    def _is_on_a_plateau(self, psi: Floats, curvatures: Floats, axes: Floats) -> bool:
        """Whether the loss has only flattened out toward its limit at an infinite variance."""
        marginal, sd = self.loss.marginal, self._sd(psi)
        if marginal.kind.is_linear or sd < 2:
            return False
        outward = psi[-len(marginal.structure) :] @ axes[-len(marginal.structure) :] / sd
        return bool((outward**2 / np.abs(curvatures).clip(min=1e-8)).sum() > (30 * sd) ** 2)

    def _with_zeros(self, point: Point, step: Floats) -> Point:
        """The point after its last small step, with 0 for each column of Λ that gains nothing."""
        psi, hessian = point.beta + step, point.hessian
        assert hessian is not None
        point = point._replace(beta=psi, loss=point.loss + float(point.gradient @ step) / 2)
        zeroed = psi.copy()
        for column in self.signed_columns():
            own = psi[column]
            if abs(own @ hessian[np.ix_(column, column)] @ own) < _NO_GAIN:
                trial = np.where(np.isin(np.arange(len(psi)), column), 0, zeroed)
                if not own.any() or self.loss.at(trial, False).loss < point.loss + _NO_GAIN:
                    zeroed = trial
        if (zeroed != psi).any():
            point = point._replace(beta=zeroed, loss=self.loss.at(zeroed, False).loss)
        signs = np.ones(len(psi))
        for column in self.signed_columns():
            signs[column] = math.copysign(1, zeroed[column[0]]) * zeroed[column].any()
        # At 0 a column has no first-order effect on anything, and so stands apart.
        apart = np.diag(np.abs(hessian.diagonal()) * (signs == 0))
        return point._replace(
            beta=zeroed * signs + 0.0, hessian=hessian * np.outer(signs, signs) + apart
        )

    def signed_columns(self) -> list[Ints]:
        """The sets of coefficients whose sign does not matter: Λ's columns, and 1/√θ of counts."""
        marginal = self.loss.marginal
        first = self.n_fixed + marginal.kind.has_dispersion
        columns = [first + column for column in marginal.structure.columns()]
        if marginal.kind.has_dispersion and not marginal.family.estimates_dispersion:
            columns.append(np.array([self.n_fixed]))
        return columns

    def least_holding(self, origin: Floats, free: Floats) -> float:
        """The least loss as the fixed coefficients move from `origin` along `free`'s columns."""
        psi, n_free = origin.copy(), free.shape[1]
        for column in self.signed_columns():  # at 0 its gradient is always zero
            psi[column[0]] = psi[column[0]] if np.abs(psi[column]).max() > 0.02 else 0.1
        directions = np.zeros((len(psi), n_free + len(psi) - self.n_fixed))
        directions[: self.n_fixed, :n_free] = free
        directions[self.n_fixed :, n_free:] = np.eye(len(psi) - self.n_fixed)
        while True:
            loss = MarginalLoss(
                self.loss.marginal.for_sd(min(self._sd(psi), MAX_HELD_SD)), self.loss.parts
            )
            origin, start = psi.copy(), np.append(np.zeros(n_free), psi[self.n_fixed :])
            origin[self.n_fixed :] = 0
            point = self.least(Restricted(loss, origin, directions), start, n_free)
            psi = origin + directions @ point.beta
            wanted = loss.marginal.for_sd(min(self._sd(psi), MAX_HELD_SD)).n_nodes
            if wanted < 1.2 * loss.marginal.n_nodes:
                return point.loss

    def least(self, objective: Objective, start: Floats, n_convex: int) -> Point:
        """The minimum of an objective that was made from the loss."""
        control = replace(
            self.fine, tolerance=1e-8, approximate=True, max_iter=self.fine.max_iter + 50
        )
        newton = minimize(Downhill(objective, n_convex), start, control)
        if not (newton.converged or (newton.decrements and newton.decrements[-1] < 1e-5)):
            raise ConvergenceError("A refit with a coefficient held fixed did not converge.")
        return newton.point

    def error(self, newton: NewtonResult, is_infinite: bool = False) -> ConvergenceError:
        marginal, psi = self.loss.marginal, newton.point.beta
        sds = [float(np.linalg.norm(factor)) for factor in marginal.factors(psi)]
        name, sd = marginal.structure.groupings[int(np.argmax(sds))].name, max(sds)
        more = "Raise max_iter, look" if newton.n_steps >= self.fine.max_iter else "Look"
        message = (
            f"Newton's method did not converge in {newton.n_steps} steps. {more} for extreme "
            "values, or simplify the random terms."
        )
        if marginal.family.estimates_dispersion:
            if self._fall_in_log_sd(newton) > _EXACT_FIT / 2:
                message = (
                    "The terms and the random effects fit every row exactly, so no residual "
                    "variance is left. If the response never varies within a group, keep one row "
                    "for each, and drop that random term."
                )
        elif is_infinite or sd > MAX_SD / 3:
            message = (
                f"The standard deviation of {name} has no finite estimate, or one too large to "
                f"compute: it reached {sd:.3g}. Within nearly every group, the terms predict the "
                "response perfectly or it never varies. "
                + ("Use irls.clogit, or drop" if marginal.family.name == "binomial" else "Drop")
                + " the random terms and pass the group as cluster=."
            )
        error = ConvergenceError(message)
        error.cost_trace = self.problem.costs(newton.losses)
        return error


def inverse_hessian(hessian: Floats, n_fixed: int) -> Floats:
    """The inverse, where the variances' curvatures are taken to be positive and not quite 0."""
    profile, first = profile_axes(hessian, n_fixed), factorize(hessian[:n_fixed, :n_fixed])
    assert profile is not None and first is not None
    curvatures, axes = profile
    inverse = axes / np.abs(curvatures).clip(min=1e-8) @ axes.T
    inverse[:n_fixed, :n_fixed] += first.inverse()
    return np.asarray(inverse)
