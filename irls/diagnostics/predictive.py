"""The distribution that a fit gives each row's response: its probabilities, and draws from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from irls.arrays import Floats, Ints, chunks
from irls.blocks.random_effects import RowEffects
from irls.columns.table import Table
from irls.diagnostics.sizes import row_sizes
from irls.families.laws import Law
from irls.formula.encode import Encoder
from irls.formula.inputs import OptionColumn
from irls.inference.fitted import FittedModel

_REACH, _FINEST = 7, 256  # standard deviations of the random effects, and nodes to each
_SETTLED = 1e-6
_CHUNK_VALUES = 2**18


@dataclass(frozen=True)
class Predictive:
    """Some rows with their `eta`, and the `sizes` that `Distribution.law` takes.

    Random effects that are not in `eta` add a `variance` to it, and tie the rows of their `groups`.
    """

    fitted: FittedModel
    eta: Floats
    sizes: Floats
    variance: Floats
    groups: RowEffects | None = None

    @classmethod
    def of(
        cls, fitted: FittedModel, size: OptionColumn | None, eta: Floats, table: Table
    ) -> "Predictive":
        """Rows whose `eta` has the effects of the groups that `fitted` knows, and no others."""
        sizes, random = row_sizes(fitted, size, table), fitted.block.random
        if random is None:
            return cls(fitted, eta, sizes, np.zeros(table.n_rows))
        encoder = Encoder(fitted.spec, table)
        variance = random.like_eta(random.unknown_spread(random.of_rows(encoder)).variance)
        return cls(fitted, eta, sizes, variance, random.among_themselves(encoder))

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: Ints) -> "Predictive":
        taken = self.eta[..., rows], self.sizes[rows], self.variance[..., rows]
        return Predictive(self.fitted, *taken, self.groups and self.groups.take(rows))

    def draws(self, repeats: int, rng: np.random.Generator) -> Floats:
        """Responses of shape (repeats, rows), each repeat with random effects of its own."""
        values, random = np.full((repeats, len(self)), np.nan), self.fitted.block.random
        known = self._known()
        for part in chunks(repeats, _CHUNK_VALUES // len(self) + 1) if len(known) else ():
            count = part.stop - part.start
            rows = self.take(np.tile(known, count))
            if random and self.groups:
                groups = self.groups.take(known)
                shifts = np.concatenate([random.draw(groups, rng) for _ in range(count)], axis=-1)
                rows = replace(rows, eta=rows.eta + shifts)
            values[part, known] = np.reshape(rows._law().rvs(random_state=rng), (count, -1))
        return values

    def cdf(self, counts: Floats) -> Floats:
        """P(y ≤ each of the `counts`), of shape (counts, rows)."""
        return self._averaged(lambda law, _: law.cdf(counts[:, None]), len(counts))

    def pmf(self, up_to: int) -> Floats:
        """P(y = 0), ..., P(y = `up_to`), of shape (counts, rows)."""
        counts = np.arange(-1.0, up_to + 1)[:, None]

        def masses(law: Law, _: Ints) -> Floats:
            below, above = np.array([law.cdf(counts), law.sf(counts)])
            rise, fall = np.diff(below, axis=0), np.diff(-above, axis=0)
            return np.asarray(np.where(below[1:] < 0.5, rise, fall))

        return self._averaged(masses, up_to + 1)

    def quantile_residuals(self, y: Floats, rng: np.random.Generator) -> Floats:
        """Φ⁻¹ of a uniform draw between P(Y < y) and P(Y ≤ y) (Dunn and Smyth, 1996)."""
        ends, share = np.array([np.nextafter(y, -np.inf), y]), rng.random(len(y))
        mix = np.array([1 - share, share])

        def tails(law: Law, rows: Ints) -> Floats:
            both = np.array([law.cdf(ends[:, rows]), law.sf(ends[:, rows])])
            return np.asarray((both * mix[:, rows]).sum(axis=1))

        below, above = self._averaged(tails, 2)
        nearer = scipy.special.ndtri(np.minimum(below, above))  # the smaller tail has the digits
        return np.asarray(np.copysign(nearer, below - above))

    def _law(self) -> Law:
        return self.fitted.distribution.law(self.eta, self.fitted.statistics.scale, self.sizes)

    def _known(self) -> Ints:
        """The rows that have a distribution, as their mean is determined and finite."""
        means = np.atleast_2d(self.fitted.distribution.mean(self.eta))
        return np.flatnonzero(np.isfinite(means).all(axis=0))

    def _averaged(self, values: Callable[[Law, Ints], Floats], count: int) -> Floats:
        """The mean over the random effects of `count` probabilities for each row.

        A large count's probability is a narrow peak in η, which Gauss's nodes would miss. So the
        trapezoidal rule halves its spacing until a row settles (Trefethen and Weideman, 2014).
        """
        eta, variance = self.fitted.distribution.partly_averaged(self.eta, self.variance)
        own, sd, rows = replace(self, eta=eta), np.sqrt(variance), self._known()
        varies = np.atleast_2d(sd).max(axis=0) > 0
        means, density = np.full((count, len(self)), np.nan), 1
        while len(rows) and density <= _FINEST:
            nodes, weights = _grid(density if varies.any() else 0)
            last = means[:, rows]
            for part in chunks(len(rows), _CHUNK_VALUES // (count * len(weights)) + 1):
                at = np.repeat(rows[part], len(weights))
                some = own.take(at)
                eta = some.eta + sd[..., at] * np.tile(nodes, part.stop - part.start)
                found = values(replace(some, eta=eta)._law(), at)
                means[:, rows[part]] = found.reshape(count, -1, len(weights)) @ weights
            has_settled = (np.abs(means[:, rows] - last) < _SETTLED).all(axis=0)
            rows, density = rows[varies[rows] & ~has_settled], 2 * density
        return means


def _grid(density: int) -> tuple[Floats, Floats]:
    """Even nodes for a standard normal, so many to a unit, and their weights. 0 gives its mean."""
    nodes = np.linspace(-_REACH, _REACH, 2 * _REACH * density + 1) * (density > 0)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()
