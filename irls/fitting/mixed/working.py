"""The working linear mixed model at the modes (Breslow and Clayton, 1993).

Its response has the covariance V = W⁻¹ + AA′. For a gaussian response it is the model itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from irls.arrays import Floats, Ints
from irls.blocks.structure import Structure
from irls.fitting.mixed.modes import Modes
from irls.matrix.random_design import Blocks


@dataclass
class Working:
    """The derivatives of η in each coefficient, less what the random effects take up of them.

    For columns X, the effects follow by `taken` = M⁻¹A′WX, and leave the `residuals` X −
    A·`taken`′. A variance has the column V̇V⁻¹(y − η)/√2, whose square is its average information
    (Gilmour, Thompson and Cullis, 1995). The first `n_fixed` coefficients are not variances.
    """

    modes: Modes
    structure: Structure
    n_fixed: int

    def __post_init__(self) -> None:
        modes, design, response = self.modes, self.modes.design, self.modes.response
        (own, x), *self._others = response.jacobians()
        self._slopes, weights = modes.slopes, modes.rows.curvature
        self._n_own = self.n_fixed + response.has_dispersion
        columns = np.zeros((design.n_rows, self._n_own + len(self.structure)))
        columns[:, own] = x
        if response.has_dispersion:
            self._others, self._slopes = self._others[:-1], self._slopes[:-1]
        if response.is_linear:
            columns[:, self.n_fixed] = np.sqrt(2) * modes.rows.score / weights
        self._moves = np.zeros((len(self.structure), design.size))
        effects, sums = design.split(modes.effects), design.split(modes.score_sums)
        for move, (j, a, b) in zip(self._moves, self.structure.places.tolist(), strict=True):
            part = design.split(move)[j]
            part += modes.factors[j][:, b, None] * sums[j][a]
            part[a] += effects[j][b]
        columns[:, self._n_own :] = design.dot(self._moves / np.sqrt(2))
        pulls = columns * weights[:, None]
        for (places, values), slopes in zip(self._others, self._slopes, strict=True):
            pulls[:, places] -= values * slopes.score[:, None]
        self.taken = modes.system.solve(modes.scaled(design.tdot(pulls)))
        self.residuals = np.subtract(columns, modes.dot(self.taken), out=columns)
        self._weighted = np.multiply(self.residuals, weights[:, None], out=pulls)

    def information(self) -> Floats:
        """X′V⁻¹X, for the columns of all the coefficients and variances."""
        total = self._weighted.T @ self.residuals + self.taken @ self.taken.T
        for (places, values), slopes in zip(self._others, self._slopes, strict=True):
            cross = self.residuals.T @ (values * slopes.score[:, None])
            total[:, places] -= cross
            total[places] -= cross.T
            total[places, places] += (values.T * slopes.second) @ values
        response = self.modes.response
        if response.has_dispersion and not response.is_linear:
            column = response.tdot([np.zeros(len(self.residuals)), self.modes.slopes[-1].second])
            total[self.n_fixed, self.n_fixed] = abs(column[-1])
        return np.asarray(total)

    def row_roots(self) -> Floats:
        """The rows' part of the information, as a root of shape (rows, predictors, ψ)."""
        roots = np.zeros((len(self.residuals), 1 + len(self._others), self.residuals.shape[1]))
        weights = np.sqrt(self.modes.rows.curvature.clip(min=0))
        roots[:, 0] = self.residuals * weights[:, None]
        for k, ((places, values), slopes) in enumerate(
            zip(self._others, self._slopes, strict=True)
        ):
            beside = np.divide(slopes.score, weights, out=np.zeros_like(weights), where=weights > 0)
            roots[:, 0, places] -= values * beside[:, None]
            roots[:, k + 1, places] = (
                values * np.sqrt((slopes.second - beside**2).clip(min=0))[:, None]
            )
        return roots

    def effect_slopes(self) -> Floats:
        """The derivatives of the likeliest effects Λu, of shape (coefficients, effects)."""
        slopes = -self.modes.design.times(self.modes.factors, self.taken)
        slopes[self.n_fixed :] *= np.sqrt(2)
        slopes[self._n_own :] += self._moves
        return slopes

    @cached_property
    def _group_sums(self) -> list[Floats]:
        """For each grouping E = Z′V⁻¹X, of shape (fixed coefficients, effects, groups)."""
        sums = self.modes.design.tdot(self._weighted)
        for (places, values), slopes in zip(self._others, self._slopes, strict=True):
            sums[places] -= self.modes.design.tdot(values * slopes.score[:, None])
        return self.modes.design.split(sums[: self.n_fixed])

    def between(self) -> list[Floats]:
        """For each grouping, −dF/dΣ for the fixed coefficients' information F and the covariance Σ
        of its effects. It is the sum over its groups of EE′, and has the shape (effects, effects,
        fixed, fixed).
        """
        found: list[Floats] = []
        for part in self._group_sums:
            flat = part.reshape(-1, part.shape[-1])
            found.append((flat @ flat.T).reshape(part.shape[:2] * 2).transpose(1, 3, 0, 2))
        return found

    def precisions(self) -> "Precisions":
        cells = {pair: (c.first, c.second) for pair, c in self.modes.design.crossings.items()}
        return Precisions(self.modes.precisions(), cells, self._group_sums)


class Precisions(NamedTuple):
    """The `blocks` of Z′V⁻¹Z, the two groups of each of their `cells`, and the `sums` Z′V⁻¹X."""

    blocks: Blocks
    cells: dict[tuple[int, int], tuple[Ints, Ints]]
    sums: list[Floats]

    def restricted_products(self, structure: Structure, root: Floats) -> Floats:
        """These groups' part of REML's information on the covariances, given a `root` of F⁻¹.

        REML has Z′PZ = Z′V⁻¹Z − H, for H = EF⁻¹E′. H is not zero between other groups either, so
        its own products are taken out here, and the caller adds them for all the groups at once.
        """
        sums, taken = [np.tensordot(root, each, 1) for each in self.sums], dict[Any, Any]()
        for (j, k), (first, second) in self.cells.items():
            pairs = zip(sums[j], sums[k], strict=True)
            taken[j, k] = sum(a.take(first, 1)[:, None] * b.take(second, 1) for a, b in pairs)
        left = {pair: block - taken[pair] for pair, block in self.blocks.items()}
        return variance_products(structure, left) - variance_products(structure, taken)


def information_slopes(
    information: Floats, between: list[Floats], factors: list[Floats]
) -> tuple[Floats, list[Floats]]:
    """In a linear model, the derivatives of F in log σ, and in each entry of each Λ."""
    halves = [np.einsum("acpq,cb->abpq", *pair) for pair in zip(between, factors, strict=True)]
    of_effects = sum(np.tensordot(*pair) for pair in zip(factors, halves, strict=True))
    return -2 * (information - of_effects), [-(half + half.swapaxes(2, 3)) for half in halves]


def variance_products(structure: Structure, blocks: Blocks) -> Floats:
    """tr(P·V̇ᵢ·P·V̇ⱼ)/2 for the entries i and j of the covariances Σ, from the `blocks` of Z′PZ.

    With V⁻¹ for P it is their expected information, but for the groups that share no row.
    """
    grouping, a, b = structure.places.T
    total = np.zeros((len(structure),) * 2)
    for (j, k), block in blocks.items():
        flat = block.reshape(-1, block.shape[-1])
        sums = (flat @ flat.T).reshape(block.shape[:2] * 2)
        rows, columns = np.flatnonzero(grouping == j)[:, None], np.flatnonzero(grouping == k)
        products = sums[a[rows], a[columns], b[rows], b[columns]]
        products += sums[a[rows], b[columns], b[rows], a[columns]]
        total[rows, columns] = total[columns, rows] = products
    halves = np.where(a == b, 0.5, 1.0)
    return np.asarray(total * np.outer(halves, halves))
