"""The loss as a function of the slopes and all the effects, with a Hessian that is never formed."""

import math
from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats, chunks
from irls.families.family import Family
from irls.matrix.absorbing import Absorbing
from irls.matrix.dummies import Dummies
from irls.optimize.control import Control
from irls.optimize.objective import Point
from irls.progress import count_pass
from irls.sources.batch import Batch
from irls.threads import in_threads

_BLOCK_VALUES = 2**18
_LOOSEST, _TIGHTEST = 0.03, 1e-10
_LEAST_CURVATURE = 0.05  # as a share of the expected one, where the loss is not convex


@dataclass(frozen=True)
class Step:
    """Newton's step, solved loosely while the optimum is far (Dembo, Eisenstat and Steihaug, 1982).

    `weights` is the W of the `matrix`.
    """

    matrix: Absorbing
    weights: Floats
    control: Control
    is_quadratic: bool

    def solve(self, gradient: Floats) -> Floats:
        # The noise is a fixed share of the deviance, so it tells how far the optimum is.
        distance = math.sqrt(self.matrix.size(gradient) / (1e12 * self.control.noise))
        share = _TIGHTEST if self.is_quadratic else min(max(distance, 1e-6), _LOOSEST)
        floor = max(1e-14 * self.control.noise, 1e-3 * self.control.tolerance)
        return self.matrix.solve(gradient, share, floor)

    def diagonal(self) -> Floats:
        return self.matrix.gram.diagonal()


@dataclass
class JointLoss:
    """η = Xβ + Dα + offset, for `x` of shape (rows, slopes). The `batch`'s design is not used."""

    family: Family
    batch: Batch
    x: Floats
    dummies: Dummies
    control: Control

    def eta(self, theta: Floats, rows: slice = slice(None)) -> Floats:
        eta = self.moved(theta, rows)
        return eta if self.batch.offset is None else np.add(eta, self.batch.offset[rows], out=eta)

    def moved(self, theta: Floats, rows: slice = slice(None)) -> Floats:
        """Xβ + Dα."""
        slopes, effects = np.split(theta, [self.x.shape[1]])
        total = self.dummies.dot(effects, rows)
        return np.add(total, np.dot(self.x[rows], slopes), out=total)

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        family, batch = self.family, self.batch
        scores, weights = np.empty(len(batch)), np.empty(len(batch))

        def block(rows: slice) -> tuple[float, Floats, Floats, float, float]:
            eta, x, y = self.eta(beta, rows), self.x[rows], batch.y[rows]
            loss, score, curvature = family.fit_derivatives(eta, y)
            if not family.is_convex:
                expected = family.derivatives(eta, y, expected=True).curvature
                curvature = np.maximum(curvature, _LEAST_CURVATURE * expected)
            if batch.weights is not None:
                loss, score, curvature = (v * batch.weights[rows] for v in (loss, score, curvature))
            scores[rows], weights[rows] = score, curvature
            return loss.sum(), np.dot(score, x), np.dot(x.T * curvature, x), eta.min(), eta.max()

        blocks = chunks(len(batch), max(4096, _BLOCK_VALUES // (self.x.shape[1] + 2)))
        losses, sums, grams, lows, highs = zip(*in_threads(block, blocks), strict=True)
        count_pass()
        gradient, ends = -np.append(sum(sums), self.dummies.tdot(scores)), (min(lows), max(highs))
        point = Point(beta, float(sum(losses)), gradient, None, ends)
        if not math.isfinite(point.loss):
            return point
        matrix = Absorbing.of(self.dummies, weights, self.x, np.sum(grams, axis=0))
        return point._replace(solver=Step(matrix, weights, self.control, family.is_least_squares))

    def information(self, beta: Floats) -> None:
        """It is too large to form."""

    def start(self, slopes: Floats) -> Floats:
        """Each factor in turn matches its levels' mean responses, as in proportional fitting.

        Under the log link that is each factor's best answer to the others.
        """
        link, batch, dummies = self.family.link, self.batch, self.dummies
        theta, weights = np.append(slopes, np.zeros(dummies.n_columns)), batch.row_weights
        eta, overall = self.eta(theta), np.array([batch.total(batch.y) / weights.sum()])
        fallback = link.linkfun(self.family.typical_mean(np.append(overall, batch.y[:99])))[0]
        fitted = None
        for factor in dummies.by_size:
            total = dummies.sums(factor, weights)
            wanted = link.linkfun(dummies.sums(factor, batch.weighted(batch.y)) / total)
            if fitted is None:
                wanted = np.where(np.isfinite(wanted), wanted, fallback)
                change = wanted - dummies.sums(factor, batch.weighted(eta)) / total
            else:
                change = wanted - link.linkfun(dummies.sums(factor, batch.weighted(fitted)) / total)
            change = np.nan_to_num(change, nan=0, posinf=0, neginf=0)
            eta += change.take(dummies.factors[factor].codes)
            if fitted is not None and not self.family.allows_range((eta.min(), eta.max())):
                break
            theta[len(slopes) :][dummies.spans[factor]], fitted = change, link.linkinv(eta)
        return theta
