"""Several elastic nets that advance together, so that one pass over the rows serves them all.

Each takes proximal Newton steps (Lee, Sun and Saunders, 2014) on the coefficients that the strong
rule expects to be nonzero (Tibshirani and others, 2012). One pass over all the columns then shows
whether any other should have been among them.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.errors import ConvergenceError
from irls.fitting.path.losses import Evaluated, Losses, hessian_matrix, hessian_operator
from irls.matrix.design import Design
from irls.optimize.lasso import Explicit, Hessian, lasso_step, violations
from irls.threads import in_threads

_MOST_STEPS, _MOST_HALVINGS = 100, 50
_LARGEST_MATRIX = 1500
_FEW_COEFFICIENTS = 300
_SHARED_STEPS = 4  # a fit that is still short of its minimum then takes its own Hessian
_SLOW = 0.1  # a step that leaves this share of the violation calls for a new Hessian


@dataclass(frozen=True, slots=True)
class _StoredHessian:
    """A Hessian of the `chosen` coefficients, and its `origin` before any corrections."""

    chosen: Mask
    matrix: Floats
    origin: Floats

    def corrected(self, step: Floats, fall: Floats) -> "_StoredHessian":
        """The BFGS update, for a step along which the score fell by so much."""
        image = self.matrix @ step
        seen, expected = fall @ step, image @ step
        if not expected / 4 < seen < 4 * expected:  # rounding error, or a loss far from quadratic
            return self
        change = np.outer(fall, fall / seen) - np.outer(image, image / expected)
        return replace(self, matrix=self.matrix + change)


@dataclass
class Descent:
    """The fits' coefficients `beta`, and all that is known at them.

    `sizes`, of shape (fits, 1, columns), are the units in which the penalty measures each
    coefficient, and 0 for one that it spares. A column that is `barred` from a fit can do nothing
    in its rows. The optimality conditions hold to a fit's tolerance, as a share of the `usual`
    score of each column, which has the shape of `sizes`. A score below `rounding` may be noise.
    """

    losses: Losses
    design: Design
    sizes: Floats
    barred: Mask
    l1_ratio: float
    beta: Floats
    usual: Floats
    rounding: float
    penalty: float = np.inf
    _kept: dict[int, _StoredHessian] = field(default_factory=dict)
    _shared: _StoredHessian | None = None
    _may_share: bool = False

    def __post_init__(self) -> None:
        self.loss, self.held_out, self.score = self.losses.at(
            np.arange(len(self.beta)), self.beta, self.design, self.design
        )
        # With many rows to a coefficient the Hessian is costly, and alike in all the fits, unless
        # a far row that only some of them have dwarfs a column's usual score.
        size = self.beta[0].size
        is_even = self.usual.min() > 1e-3 * self.usual.max()
        self.is_tall = is_even and size <= _FEW_COEFFICIENTS and self.design.n_rows >= 20 * size
        self.is_stale = np.ones(len(self.beta), bool)
        self.noise = 1e-12 * (np.abs(self.loss).max() + np.abs(self.losses.saturated).mean())

    def move_to(self, penalty: float, tolerances: Floats) -> None:
        """Solve every fit at this penalty, starting from the last one."""
        weights = self.sizes * self.l1_ratio
        lasso = np.where(self.barred, np.inf, 0.0)
        if penalty == np.inf:  # only the unpenalised coefficients are fitted
            lasso, ridge = np.where(self.sizes > 0, np.inf, lasso), 0 * self.sizes
            chosen = np.broadcast_to(lasso == 0, self.beta.shape).copy()
        else:
            lasso, ridge = lasso + penalty * weights, penalty * (1 - self.l1_ratio) * self.sizes**2
            margin = 0 if self.penalty == np.inf else (self.penalty - penalty) * weights
            chosen = (self.beta != 0) | (np.abs(self.score) >= lasso - margin)
        if self.is_tall:
            chosen[:] = (lasso < np.inf).any(axis=0)
        self.penalty, slack = penalty, tolerances[:, None, None] * self.usual
        while True:
            used = np.asarray(chosen.any(axis=(0, 1)))
            used[0] |= not used.any()  # a design needs a column
            design = self.design.picking(used)
            part = _WorkingSet(used, design, chosen[..., used], lasso[..., used], ridge[..., used])
            self._descend(part, slack[..., used])
            if not used.all():
                every = np.arange(len(self.beta))
                self.score = self.losses.at(every, self.beta[..., used], design, self.design).score
            missed = ~chosen & (np.abs(self.score) > lasso + slack)
            if not missed.any():
                return
            chosen |= missed

    def _descend(self, part: "_WorkingSet", slack: Floats) -> None:
        beta, score = self.beta[..., part.used], self.score[..., part.used]
        gaps = part.gaps(beta, score, slack)
        for attempt in range(_MOST_STEPS):
            fits = np.flatnonzero(gaps > 1)
            if not len(fits):
                self.beta[..., part.used], self.score[..., part.used] = beta, score
                return
            self._may_share = self.is_tall and attempt < _SHARED_STEPS
            step = partial(self._newton_step, part, beta, score, slack)
            worth = not self.is_tall and part.design.n_rows * part.chosen[0].sum() > 2**16
            targets = np.array([*in_threads(step, fits.tolist(), worth)])
            moved, found = self._line_search(part, fits, beta[fits], targets)
            if self.is_tall:
                for fit, own, reached in zip(fits.tolist(), moved, found.score, strict=True):
                    change, fall = own - beta[fit], score[fit] - reached
                    self._kept[fit] = self._kept[fit].corrected(change.ravel(), fall.ravel())
            beta[fits], (self.loss[fits], self.held_out[fits], score[fits]) = moved, found
            before, gaps = gaps, part.gaps(beta, score, slack)
            self.is_stale[fits] = gaps[fits] > np.maximum(_SLOW * before[fits], 1)
            if attempt > _SHARED_STEPS:  # a far row's rounding error can exceed the others' scores
                is_stalled = gaps >= before
                slack[is_stalled] = slack[is_stalled].clip(min=self.rounding)
        raise self._failure()

    def _newton_step(
        self, part: "_WorkingSet", beta: Floats, score: Floats, slack: Floats, fit: int
    ) -> Floats:
        chosen, target = part.chosen[fit], np.array(beta[fit])
        lasso, ridge, slack = (
            np.broadcast_to(x[fit], chosen.shape)[chosen] for x in (part.lasso, part.ridge, slack)
        )
        hessian, own = self._hessian(part, fit, beta[fit], ridge), target[chosen]
        lasso = np.minimum(lasso, 1e300)  # a barred coefficient stays at zero, and 0·inf is NaN
        pull = score[fit][chosen] - ridge * own
        target[chosen] = lasso_step(hessian, pull, lasso, own, slack / 2)
        return target

    def _hessian(self, part: "_WorkingSet", fit: int, beta: Floats, ridge: Floats) -> Hessian:
        """A fit's Hessian. An earlier one serves for as long as it gives good steps."""
        chosen = np.zeros(self.beta.shape[1:], bool)
        chosen[:, part.used] = part.chosen[fit]
        kept, shared = self._kept.get(fit), self._shared
        if kept is None or self.is_stale[fit] or not np.array_equal(kept.chosen, chosen):
            if (
                self._may_share
                and shared
                and not (kept and kept.origin is shared.origin)
                and np.array_equal(shared.chosen, chosen)
            ):
                kept = shared
            else:
                curvature = self.losses.curvature(fit, beta, part.design)
                # With a ridge, more coefficients than rows can be nonzero, and still be well posed.
                is_wide = ridge.any() and len(ridge) > max(part.design.n_rows, _LARGEST_MATRIX // 3)
                if is_wide or len(ridge) > _LARGEST_MATRIX:
                    return hessian_operator(part.design, curvature, part.chosen[fit], ridge)
                matrix = hessian_matrix(part.design, curvature, part.chosen[fit])
                self._shared = kept = _StoredHessian(chosen, matrix, matrix)
            self._kept[fit] = kept
        return Explicit(kept.matrix, ridge)

    def _line_search(
        self, part: "_WorkingSet", fits: Ints, beta: Floats, target: Floats
    ) -> tuple[Floats, Evaluated]:
        """Halve each fit's step until its objective does not rise."""
        limit = self.loss[fits] + part.cost(fits, beta) + self.noise
        found = self.losses.at(fits, target, part.design, part.design)
        for _ in range(_MOST_HALVINGS):
            worse = ~(found.loss + part.cost(fits, target) <= limit)
            if not worse.any():
                return target, found
            target[worse] = (target[worse] + beta[worse]) / 2
            again = self.losses.at(fits[worse], target[worse], part.design, part.design)
            for current, values in zip(found, again, strict=True):
                current[worse] = values
        raise self._failure()

    def _failure(self) -> ConvergenceError:
        return ConvergenceError(
            f"The elastic net did not converge at the penalty {self.penalty:g}. Look for extreme "
            "values, or use a larger penalty, or a link under which every linear predictor gives "
            "a valid mean."
        )


@dataclass(frozen=True)
class _WorkingSet:
    """The `used` columns, with each fit's `chosen` coefficients among them and their penalties."""

    used: Mask
    design: Design
    chosen: Mask
    lasso: Floats
    ridge: Floats

    def gaps(self, beta: Floats, score: Floats, slack: Floats) -> Floats:
        """Each fit's worst violation of the optimality conditions, as a multiple of the slack."""
        each = violations(beta, score - self.ridge * beta, self.lasso) / slack
        return np.asarray(each.max(axis=(1, 2), where=self.chosen, initial=0))

    def cost(self, fits: Ints, beta: Floats) -> Floats:
        each = self.lasso[fits] * np.abs(beta) + self.ridge[fits] * beta**2 / 2
        return np.asarray(each.sum(axis=(1, 2), where=beta != 0))
