"""The likelihood of groups with a normal intercept σz, by adaptive Gauss–Hermite quadrature.

A group's integrand is exp(h(z)), where h(z) = −Σ loss(η + σz) − z²/2. The nodes are centred at its
mode m and scaled by s = (1 + σ²ΣW)^−½, so that one node gives Laplace's approximation (Liu and
Pierce, 1994). The coefficients are γ and then σ, whose sign does not matter.

If σ is large, the integrand of a group with one outcome has a cliff. Gauss's rule then needs of the
order of σ² nodes, and evenly spaced ones only of σ (Trefethen and Weideman, 2014).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irls.arrays import Floats
from irls.blocks.random_intercept import normal_nodes
from irls.families.family import Family, RowDerivatives
from irls.fitting.nodes import falling_roots, score_covariance
from irls.matrix.design import Design
from irls.matrix.runs import Runs
from irls.sources.batch import Batch

_STEP = 1e-5  # in η, for the derivative of W
_SHARP = 3e-3  # a scale s, below which Louis' formula loses over five digits
_HALF_WIDTH = 7.0  # in standard deviations, beyond which a normal density is negligible


@dataclass
class Integral:
    """A batch's groups at the coefficients `theta`. The modes are found to this `tolerance`."""

    family: Family
    batch: Batch
    theta: Floats
    n_nodes: int
    tolerance: float
    is_even: bool = False

    def __post_init__(self) -> None:
        assert self.batch.runs is not None
        self.runs: Runs = self.batch.runs
        self.sd, self.eta = float(self.theta[-1]), self.batch.eta(self.theta[:-1])

        def slope(z: Floats) -> tuple[Floats, Floats]:
            _, score, curvature = self._rows(z)
            return self.sd * self.runs.sums(score) - z, 1 + self.sd**2 * self.runs.sums(curvature)

        self.modes = falling_roots(slope, np.zeros(len(self.runs)), self.tolerance)
        # As in lme4, the scale comes from the expected information.
        self.at_mode = self._rows(self.modes)
        self.expected = self.at_mode.curvature
        if not self.family.is_canonical:
            self.expected = self._rows(self.modes, expected=True).curvature
        self.scales = (1 + self.sd**2 * self.runs.sums(self.expected)) ** -0.5

    def _rows(self, z: Floats, expected: bool = False, shift: float = 0) -> RowDerivatives:
        eta = self.runs.spread(self.sd * z + shift) + self.eta
        rows = self.family.fit_derivatives(eta, self.batch.y, expected)
        return RowDerivatives(*map(self.batch.weighted, rows))

    def _log_integrand(self, z: Floats, rows: RowDerivatives) -> Floats:
        return np.asarray(-self.runs.sums(rows.loss) - z**2 / 2)

    def _gauss_nodes(self) -> tuple[Floats, Floats]:
        """The nodes, and the logarithms of their weights."""
        nodes, weights = normal_nodes(self.n_nodes)
        logs = (np.log(weights) + nodes**2 / 2)[:, None] + np.log(self.scales)
        return self.modes + self.scales * nodes[:, None], logs

    def _even_nodes(self) -> tuple[Floats, Floats]:
        """The trapezoid rule's nodes and log weight. Its ends are found by bisection."""
        floor = self._log_integrand(self.modes, self.at_mode) - _HALF_WIDTH**2 / 2
        near, far = (
            np.outer([-_HALF_WIDTH, _HALF_WIDTH], self.scales),
            np.array([[-_HALF_WIDTH], [_HALF_WIDTH]]),
        )
        for _ in range(5):
            middle = far * np.sqrt(near / far)
            z = self.modes + middle
            is_inside = self._log_integrand(z, self._rows(z)) > floor
            near, far = np.where(is_inside, middle, near), np.where(is_inside, far, middle)
        z = self.modes + np.linspace(far[0], far[1], self.n_nodes)
        return z, np.log((z[1] - z[0]) / np.sqrt(2 * np.pi))

    @cached_property
    def _at_nodes(self) -> tuple[Floats, RowDerivatives, Floats, Floats]:
        """The nodes z, the rows there, each node's share of its group, and each group's loss."""
        z, logs = self._even_nodes() if self.is_even else self._gauss_nodes()
        rows = self._rows(z)
        logs = logs + self._log_integrand(z, rows)
        largest = np.fmax.reduce(logs, axis=0)
        terms = np.exp(logs - largest)
        if not (terms > 1e-100).all():  # far out a row's derivatives may overflow, to no effect
            is_idle = self.runs.spread(~(terms > 1e-100))
            rows.score[is_idle] = rows.curvature[is_idle] = terms[~(terms > 1e-100)] = 0
        total = terms.sum(axis=0)
        return z, rows, terms / total, -largest - np.log(total)

    @property
    def loss(self) -> float:
        return float(self._at_nodes[3].sum())

    @property
    def posterior(self) -> tuple[Floats, Floats]:
        """Each group's intercept σz at the nodes, and their probabilities given its rows."""
        z, _, shares, _ = self._at_nodes
        return self.sd * z, shares

    def scores(self) -> tuple[Floats, Floats]:
        """The derivatives of the log-likelihood: in each row's η, and in σ for each group.

        They allow for Gauss's nodes' moving with the coefficients, which matters if they are few.
        """
        (z, rows, shares, _), runs, sd = self._at_nodes, self.runs, self.sd
        totals = runs.sums(rows.score)
        by_row = np.einsum("kn,kn->n", runs.spread(shares), rows.score)
        by_sd = (shares * z * totals).sum(axis=0)
        if self.is_even:
            return by_row, by_sd
        nodes, slopes = normal_nodes(self.n_nodes)[0], shares * (sd * totals - z)
        by_precision = -(self.scales**2) / 2 * (1 + self.scales * (nodes @ slopes))
        ahead = self._rows(self.modes, expected=True, shift=_STEP).curvature
        behind = self._rows(self.modes, expected=True, shift=-_STEP).curvature
        weight_slopes = (ahead - behind) / (2 * _STEP)
        via_weights = sd**2 * by_precision * runs.sums(weight_slopes)
        by_mode = slopes.sum(axis=0) + sd * via_weights
        mode_by_row, mode_by_sd = self.mode_slopes()
        by_row += (
            runs.spread(sd**2 * by_precision) * weight_slopes + runs.spread(by_mode) * mode_by_row
        )
        by_sd += by_mode * mode_by_sd + via_weights * self.modes
        return by_row, by_sd + 2 * sd * by_precision * runs.sums(self.expected)

    def mode_slopes(self) -> tuple[Floats, Floats]:
        """The derivatives of each group's mode: in each row's η, and in σ."""
        _, score, curvature = self.at_mode
        information = self.runs.sums(curvature)
        precision = 1 + self.sd**2 * information
        by_sd = (self.runs.sums(score) - self.sd * information * self.modes) / precision
        return self.runs.spread(-self.sd / precision) * curvature, by_sd

    def hessian(self, weights: Floats, complete: bool = False) -> Floats:
        """The sum of the groups' Hessians with these `weights`, if the nodes are enough.

        With `complete`, it is the complete-data information, which is never indefinite.
        Where huge counts fix a group's intercept sharply, Louis' two terms would cancel to noise.
        The mean of its rows' η is then moved from the rows to the intercept's distribution.
        """
        (z, rows, shares, _), runs, design = self._at_nodes, self.runs, self.batch.design
        is_sharp = (self.scales < _SHARP) & (not complete)
        centres = np.zeros((len(runs), design.n_columns))
        if is_sharp.any():
            x = design.by_row()
            (sums,) = runs.products(self.expected[None], x)
            centres[is_sharp] = sums[is_sharp] / runs.sums(self.expected)[is_sharp, None]
            design = Design.of(x.T - runs.spread(centres.T))
        by_sd, weights_at = z * ~is_sharp, shares * weights
        weighted = runs.spread(weights_at) * rows.curvature
        beside = design.tdot(np.einsum("kn,kn->n", weighted, runs.spread(by_sd)))
        corner = np.vdot(runs.sums(weighted), by_sd**2) + complete
        gram = design.gram(weighted.sum(axis=0)).to_array()
        hessian: Floats = np.block([[gram, beside[:, None]], [beside, corner]])
        if complete:
            return hessian
        by_slopes = runs.products(rows.score, design.by_row())
        sums = np.dstack([by_slopes, by_sd * runs.sums(rows.score)])
        if is_sharp.any():
            scores, information = _of_normal(
                z[:, is_sharp], centres[is_sharp], weights_at[:, is_sharp]
            )
            sums[:, is_sharp] += scores / self.sd
            hessian += information / self.sd**2
        return hessian - score_covariance(sums, shares, weights)


def _of_normal(z: Floats, centres: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """σ times the scores, and σ² times the information, of intercepts of mean `centres`·β."""
    scores = np.dstack([z[:, :, None] * centres, z**2 - 1])
    beside = 2 * (weights * z).sum(axis=0) @ centres
    gram, corner = centres.T * weights.sum(axis=0) @ centres, np.vdot(weights, 3 * z**2 - 1)
    return scores, np.block([[gram, beside[:, None]], [beside, corner]])
