"""The covariances of random effects, as functions of their parameters θ (Bates et al., 2015)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import Literal, NamedTuple

import numpy as np

from irls import formatting
from irls.arrays import Floats, Ints, Mask
from irls.errors import listing
from irls.formula.spec import Spec
from irls.matrix.explicit import triangular_root

_ROUNDING = 1e-9


class Component(NamedTuple):
    """In one `grouping`: the standard deviation of its `first` effect, that one's correlation with
    the `second`, or its share of the variance.
    """

    kind: Literal["sd", "correlation", "icc"]
    grouping: int
    first: int
    second: int


def term_sizes(spec: Spec, grouping: tuple[str, ...]) -> tuple[int, ...]:
    """The sizes of this grouping's sets of correlated effects."""
    sizes: list[int] = []
    for term, part in spec.random_parts.items():
        if term.grouping == grouping:
            width = sum(map(part.width, part.terms))
            sizes += [width] if term.is_correlated else [1] * width
    return tuple(sizes)


@dataclass(frozen=True)
class EffectsOf:
    """The effects that each group of one grouping has. Those of a term may be correlated.

    The solver sees the columns `whitening`·z, which within a term are orthonormal, so that no
    column needs rescaling. Their effects are Λu for a standard normal u.
    """

    columns: tuple[str, ...]
    names: list[str]
    term_sizes: tuple[int, ...]
    whitening: Floats
    parts: tuple[int, ...]
    """For each effect, the part of the model that it is in. Of two, each names its own effects."""
    has_two_parts: bool
    owners: tuple[str, ...]
    """For each effect, its term as a formula has it. A factor's levels share one."""
    numbers: tuple[str, ...]
    """The terms that are slopes of numbers, and so have an origin."""

    @classmethod
    def of(cls, spec: Spec, grouping: tuple[str, ...], whitening: Floats) -> "EffectsOf":
        names, parts, prefixes = [], [], [f"{part.name}:" for part in spec.parts] or [""]
        owners, numbers = [], []
        for term, own in spec.random_parts.items():
            if term.grouping == grouping:
                names += [prefixes[term.part] + name for name in own.column_names]
                parts += [term.part] * len(own.column_names)
                for each in own.terms:
                    owners += [prefixes[term.part] + each.name] * own.width(each)
                    if each.factors and own.column_names[own.term_columns[each][0]] == each.name:
                        numbers.append(owners[-1])
        sizes, of_terms = term_sizes(spec, grouping), (tuple(owners), tuple(numbers))
        return cls(grouping, names, sizes, whitening, tuple(parts), bool(spec.parts), *of_terms)

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def terms(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *accumulate(self.term_sizes)])]

    @property
    def within_terms(self) -> Mask:
        term = np.repeat(np.arange(len(self.term_sizes)), self.term_sizes)
        return np.asarray(term[:, None] == term)

    def own_factor(self, factor: Floats) -> Floats:
        """From Λ, a factor of the covariance of the effects of the user's own columns."""
        return self.whitening.T @ factor

    def triangular(self, own_factor: Floats) -> Floats:
        """The Λ that gives the same covariance as a factor for the user's own columns."""
        padded = np.pad(
            np.linalg.solve(self.whitening.T, own_factor), ((0, 0), (0, len(own_factor)))
        )
        factor = np.zeros((len(own_factor),) * 2)
        for term in self.terms:
            factor[term, term] = triangular_root(padded[term].T).T
        return factor

    def singularities(self, factor: Floats) -> Iterator[str]:
        """For each term whose covariance is singular, what that means and what to do."""
        for term in self.terms:
            names, own = [*map(formatting.readable, self.names[term])], factor[term, term]
            rank = np.linalg.matrix_rank(own, rtol=_ROUNDING) if own.any() else 0
            if not rank:
                yield (
                    f"The groups of {self.name} differ in {listing(names)} no more than chance "
                    f"would make them: the variance is estimated as 0. {self._if_zero(term)}"
                )
            elif rank < len(names):
                how = "have a correlation of ±1" if len(names) == 2 else "are linearly dependent"
                yield (
                    f"The fit is singular: in {self.name}, the random effects {listing(names)} "
                    f"{how}, so the data cannot tell them all apart. The estimates stand. For a "
                    f"simpler model, {self._if_dependent(term, own)}."
                )

    def _if_zero(self, term: slice) -> str:
        owner = self.owners[term.start]
        if self.owners.count(owner) > self.owners[term].count(owner):
            return f"The estimates stand. It is one of the columns of {owner}, which go together."
        intercepts = [k for k, name in enumerate(self.names) if name.endswith("Intercept")]
        apart = [
            name
            for name in self.numbers
            if intercepts and not self.within_terms[intercepts, self.owners.index(name)].any()
        ]
        if not apart:
            return "Dropping that random term gives the same fit."
        return (
            "Uncorrelated effects depend on where a slope's variable is 0, so first centre "
            f"{listing(apart, show=str)} if 0 is not a typical value. Otherwise, dropping that "
            "random term gives the same fit."
        )

    def _if_dependent(self, term: slice, factor: Floats) -> str:
        owners, variances = np.array(self.owners[term]), (factor**2).sum(axis=1)
        slopes = (owner for owner in self.owners[term] if not owner.endswith("Intercept"))
        # The slope that adds the least variance to η, beyond what the earlier columns do.
        weakest = min(slopes, key=lambda owner: variances[owners == owner].mean())
        if set(self.owners) == {weakest}:
            return f"write (1 | {self.name}) in their place"
        return f"drop the random slope of {weakest}, unless group_test() shows that it is needed"


@dataclass(frozen=True)
class Structure:
    """The groupings, from the one with the most effects down. θ has the entries of each one's Λ
    that lie within a term: the lower triangle, or all of them if Λ `is_square`.
    """

    groupings: tuple[EffectsOf, ...] = ()
    is_square: bool = False

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def masks(self) -> list[Mask]:
        return [
            each.within_terms if self.is_square else np.tril(each.within_terms)
            for each in self.groupings
        ]

    @cached_property
    def places(self) -> Ints:
        """For each parameter: its grouping, and its row and column in Λ."""
        found = [(j, a, b) for j, mask in enumerate(self.masks) for a, b in np.argwhere(mask)]
        return np.array(found, np.intp).reshape(-1, 3)

    @property
    def n_effects(self) -> int:
        """The effects in one row's η."""
        return sum(len(each.names) for each in self.groupings)

    def factors(self, theta: Floats) -> list[Floats]:
        """Each grouping's Λ."""
        factors: list[Floats] = [np.zeros(mask.shape) for mask in self.masks]
        for (j, a, b), value in zip(self.places.tolist(), theta.tolist(), strict=True):
            factors[j][a, b] = value
        return factors

    def pack(self, matrices: Sequence[Floats]) -> Floats:
        """The entries that θ has, of an array for each grouping whose first two axes are Λ's."""
        parts = [matrix[mask] for matrix, mask in zip(matrices, self.masks, strict=True)]
        return np.concatenate(parts) if parts else np.empty(0)

    @cached_property
    def components(self) -> list[Component]:
        """The standard deviations and correlations, grouping by grouping."""
        found = []
        for j, each in enumerate(self.groupings):
            found += [Component("sd", j, a, a) for a in range(len(each.names))]
            pairs = combinations(range(len(each.names)), 2)
            found += [
                Component("correlation", j, a, b) for a, b in pairs if each.within_terms[a, b]
            ]
        return found

    @cached_property
    def shares(self) -> list[Component]:
        """Each random intercept's share of the variance. A lone one is the ICC."""
        sds = (c for c in self.components if c.kind == "sd")
        return [c._replace(kind="icc") for c in sds if self.term_of(c) == "Intercept"]

    def term_of(self, component: Component) -> str:
        names = self.groupings[component.grouping].names
        return ", ".join(names[k] for k in dict.fromkeys(component[2:]))

    def label_parts(self, component: Component) -> tuple[str, str, tuple[str, ...]]:
        """Its kind in short, its grouping, and its terms."""
        each = self.groupings[component.grouping]
        if component.kind == "icc":
            # Beside other groupings it leaves their variances out, which a nested ICC would add.
            return "Variance share" if self.shares[1:] else "ICC", each.name, ()
        terms = tuple(each.names[k] for k in dict.fromkeys(component[2:]))
        return "SD" if component.kind == "sd" else "Corr", each.name, terms

    def label(self, component: Component) -> str:
        return formatting.random_term(*self.label_parts(component))

    def value(
        self, factors: list[Floats], component: Component, residual: float = math.nan
    ) -> float:
        """Its value at these Λ. A share needs the `residual` variance too."""
        kind, j, a, b = component
        if kind == "icc":
            variances = {c: self.value(factors, c._replace(kind="sd")) ** 2 for c in self.shares}
            return variances[component] / (sum(variances.values()) + residual)
        own = self.groupings[j].own_factor(factors[j])
        first, second = math.hypot(*own[a]), math.hypot(*own[b])
        if kind == "sd":
            return first
        if not (first and second):
            return math.nan
        correlation = float((own[a] / first) @ (own[b] / second))
        return math.copysign(1, correlation) if abs(correlation) > 1 - 1e-15 else correlation

    def square(self) -> "Structure":
        return replace(self, is_square=True)

    def columns(self) -> list[Ints]:
        """For each column of each Λ, its parameters. The first is on the diagonal."""
        j, _, b = self.places.T
        return [
            np.flatnonzero((j == k) & (b == c)) for k, c in dict.fromkeys(zip(j, b, strict=True))
        ]
