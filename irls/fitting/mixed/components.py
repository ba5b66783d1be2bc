"""The least loss with a standard deviation, a correlation or a share of the variance held fixed.

The coordinates are changed to those of a triangular factor of the user's own covariance, in which
the effects at stake come first. Its first entry is then a standard deviation, and the direction of
its second row a correlation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.blocks.structure import Component, EffectsOf
from irls.fitting.mixed.likelihood import MarginalLoss
from irls.fitting.mixed.solve import MAX_HELD_SD, Search
from irls.matrix.explicit import triangular_root
from irls.optimize.objective import Point

DISPERSION = Component("sd", -1, 0, 0)
"""Stands for the dispersion's own coefficient."""
_STEP = 1e-5
_LEAST_START = 0.05


@dataclass
class _Mapped:
    """The loss at ψ = `function`(x). Of that function's curvature, the Hessian has the diagonal."""

    loss: MarginalLoss
    function: Callable[[Floats], Floats]
    n_fixed: int

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.loss.at(self.function(beta), with_hessian)
        jacobian, bends = np.eye(len(point.beta), len(beta)), np.zeros(len(beta))
        for k, step in enumerate(_STEP * np.eye(len(beta))[self.n_fixed :], self.n_fixed):
            ahead, behind = self.function(beta + step), self.function(beta - step)
            jacobian[:, k] = (ahead - behind) / (2 * _STEP)
            bends[k] = max(float(point.gradient @ (ahead + behind - 2 * point.beta)), 0) / _STEP**2
        hessian = point.hessian
        if hessian is not None:
            hessian = jacobian.T @ hessian @ jacobian + np.diag(bends)
        return point._replace(beta=beta, gradient=point.gradient @ jacobian, hessian=hessian)

    def information(self, beta: Floats) -> Any:
        return None


class ComponentProfile:
    """The least loss as a function of one `component`. Each refit starts from the nearest so far.

    `residual` gives a row's own variance at some coefficients.
    """

    def __init__(
        self, search: Search, psi: Floats, component: Component, residual: Callable[[Floats], float]
    ) -> None:
        self.search, self.component, self.residual = search, component, residual
        self.structure = structure = search.loss.marginal.structure
        self.square, self.n_own = structure.square(), len(psi) - len(structure)
        self.maps, factors = [], []
        for j, (each, factor) in enumerate(
            zip(structure.groupings, search.loss.marginal.factors(psi), strict=True)
        ):
            leading = [
                c.first for c in structure.shares if c.grouping == j and component.kind == "icc"
            ]
            leading = [*component[2:]] if component.grouping == j else leading
            self.maps.append(_coordinates(each, [*dict.fromkeys(leading)]))
            own = np.linalg.solve(self.maps[-1], factor)
            for term in each.terms:
                root = triangular_root(own[term, term].T).T
                own[term, term] = root * np.where(root.diagonal() < 0, -1, 1)
            factors.append(own)
        self._start = np.append(psi[: self.n_own], structure.pack(factors))
        self._found: dict[float, Floats] = {}
        self.held = (
            search.n_fixed
            if component == DISPERSION
            else self._entry(component, component.kind == "correlation", 0)
        )

    def _lead(self, component: Component) -> int:
        """The first place in the component's term."""
        terms = self.structure.groupings[component.grouping].terms
        return int(next(term.start for term in terms if component.first < term.stop))

    def _entry(self, component: Component, row: int, column: int) -> int:
        place = component.grouping, self._lead(component) + row, self._lead(component) + column
        return self.n_own + int((self.structure.places == place).all(axis=1).argmax())

    def _unit(self, component: Component) -> float:
        """The standard deviation for each unit of its term's first entry."""
        each, j = self.structure.groupings[component.grouping], component.grouping
        return float(each.own_factor(self.maps[j])[component.first, self._lead(component)])

    def _psi(self, value: float, free: Floats) -> Floats:
        component, x = self.component, np.insert(free, self.held, value)
        if component.kind == "correlation":
            length = x[self.held + 1]
            # The correlation is that of the second row with the first, whatever their signs.
            x[self.held] = value * abs(length) * math.copysign(1, x[self._entry(component, 0, 0)])
            x[self.held + 1] = length * math.sqrt(1 - value**2)
        elif component.kind == "icc":
            others = (c for c in self.structure.shares if c != component)
            rest = sum((x[self._entry(c, 0, 0)] * self._unit(c)) ** 2 for c in others)
            rest += self.residual(x)
            x[self.held] = math.sqrt(rest * value / (1 - value)) / self._unit(component)
        elif component != DISPERSION:
            x[self.held] = value / self._unit(component)
        factors = [
            m @ f for m, f in zip(self.maps, self.structure.factors(x[self.n_own :]), strict=True)
        ]
        return np.append(x[: self.n_own], self.square.pack(factors))

    def __call__(self, value: float) -> float:
        start = self._start.copy()
        if self.component.kind == "correlation":
            start[self.held + 1] = math.hypot(*start[self.held : self.held + 2])
        if self._found:
            start = np.insert(
                self._found[min(self._found, key=lambda v: abs(v - value))], self.held, 1
            )
        for column in self.search.signed_columns():  # at 0 its gradient is always zero
            if np.abs(start[column]).max() < _LEAST_START / 10:
                start[column[0]] = _LEAST_START
        start = np.delete(start, self.held)
        sd = float(np.linalg.norm(self._psi(value, start)[self.n_own :]))
        marginal = self.search.loss.marginal.for_sd(min(sd, MAX_HELD_SD))
        loss = MarginalLoss(marginal, self.search.loss.parts).with_(structure=self.square)
        objective = _Mapped(loss, lambda free: self._psi(value, free), self.search.n_fixed)
        point = self.search.least(objective, start, self.search.n_fixed)
        self._found[value] = point.beta
        return point.loss


def _coordinates(each: EffectsOf, leading: list[int]) -> Floats:
    """A matrix K, for which Λ = KL makes the first rows of a term's triangular L those of the
    `leading` effects, each in a unit of its own.
    """
    matrix = np.eye(len(each.names))
    for term in each.terms:
        if own := [a for a in leading if term.start <= a < term.stop]:
            axes, root = np.linalg.qr(each.whitening[term][:, own], mode="complete")
            first = slice(len(own))
            axes[:, first] = axes[:, first] @ np.linalg.inv(root[first]).T * abs(root.diagonal())
            matrix[term, term] = axes
    return matrix
