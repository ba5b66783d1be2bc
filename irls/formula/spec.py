"""Everything that a formula has learned: enough to code any rows, and nothing of the rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints
from irls.formula.factor import Factor
from irls.formula.groupings import Absorbed
from irls.formula.inputs import Inputs
from irls.formula.layout import Product, lay_out
from irls.formula.response import Response
from irls.formula.terms import Term, arrange


def arrange_absorbed(
    terms: Iterable[tuple[str, ...]], factors: dict[str, Factor], inputs: Inputs
) -> tuple[Term, ...]:
    """Some terms, coded as if the intercept and the absorbed factors were terms before them."""
    written = [term for term in terms if term]
    categorical = [code for code, factor in factors.items() if factor.levels]
    implied = [
        (code,)
        for code in categorical
        if (code,) not in written and any(factors[code].own_column in f for f in inputs.absorbed)
    ]
    arranged = arrange(((), *implied, *written), frozenset(categorical))
    return tuple(term for term in arranged[1:] if term.factors not in implied)


@dataclass(frozen=True)
class RandomTerm:
    """Each group of the `grouping` has its own coefficients for the columns of these `terms`."""

    grouping: tuple[str, ...]
    terms: tuple[Term, ...]
    is_correlated: bool
    part: int = 0
    """In a two-part model, 1 if it is in the zero part."""


@dataclass(frozen=True)
class Part:
    """One part of a two-part model: its name, its own `terms`, and the codes of its offsets."""

    name: str
    terms: tuple[Term, ...]
    offsets: tuple[str, ...]


@dataclass(frozen=True)
class Spec:
    """A model's response, its `factors` by their code, and the terms that are made of them."""

    formula: str
    response: Response
    factors: dict[str, Factor]
    terms: tuple[Term, ...]
    offsets: tuple[Factor, ...]
    inputs: Inputs
    absorbed: Absorbed | None = None
    """Set only to predict: rows are then coded with the fixed effects beside the terms."""
    random: tuple[RandomTerm, ...] = ()
    """Their factors are among the `factors`."""
    parts: tuple[Part, ...] = ()
    """Those of a two-part model. `terms` has an intercept and the terms of both, each once."""
    zeros: str = ""
    """The right side of the zero part, if the user wrote one."""

    @cached_property
    def random_parts(self) -> "dict[RandomTerm, Spec]":
        """For each random term, the spec that codes its columns."""
        return {term: self._with_only(term.terms) for term in self.random}

    @cached_property
    def slope_variables(self) -> list[str]:
        """The columns that the random terms use."""
        return [*dict.fromkeys(n for part in self.random_parts.values() for n in part.variables)]

    def _with_only(self, terms: tuple[Term, ...]) -> "Spec":
        factors = {code: self.factors[code] for term in terms for code in term.factors}
        return replace(self, terms=terms, factors=factors, absorbed=None, random=(), parts=())

    @property
    def has_intercept(self) -> bool:
        return bool(self.terms) and not self.terms[0].factors

    def with_inputs(self, inputs: Inputs) -> "Spec":
        """The spec with other option columns. X is the same, so its layout is not made again."""
        spec = replace(self, inputs=inputs)
        vars(spec)["_layout"] = self._layout
        return spec

    @property
    def right_side(self) -> list[Factor]:
        """The factors of the terms, and then those of the offsets."""
        return [*self.factors.values(), *self.offsets]

    def factors_using(self, name: str) -> list[Factor]:
        """The factors of the terms that use this column."""
        return [factor for factor in self.factors.values() if name in factor.columns]

    @cached_property
    def variables(self) -> list[str]:
        """The columns that the terms use, in the formula's order."""
        return list(dict.fromkeys(name for f in self.factors.values() for name in f.columns))

    @property
    def free_variables(self) -> list[str]:
        """Those of them that are not also absorbed."""
        return [name for name in self.variables if name not in self.inputs.grouping_columns]

    @property
    def has_offset(self) -> bool:
        return bool(self.offsets) or self.inputs.offset is not None

    def offset_loadings(self, code: str | None) -> Floats | float:
        """What an offset, or for None the option's, is multiplied by in each linear predictor."""
        if not self.parts:
            return 1.0
        first, second = (code in part.offsets for part in self.parts)
        return np.array([[first or code is None], [second], [0]], float)

    @property
    def offset_columns(self) -> list[str]:
        in_formula = [name for factor in self.offsets for name in factor.columns]
        return in_formula + self.inputs.offset_columns

    @cached_property
    def used_columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(
            dict.fromkeys(self.variables + self.offset_columns + self.inputs.grouping_columns)
        )

    @property
    def column_names(self) -> list[str]:
        return self._layout[0]

    @property
    def blocks(self) -> list[Product]:
        return self._layout[1]

    @cached_property
    def term_columns(self) -> dict[Term, Ints]:
        ends = [0, *accumulate(map(self.width, self.terms))]
        return {
            term: np.arange(*span) for term, span in zip(self.terms, pairwise(ends), strict=True)
        }

    @cached_property
    def factor_terms(self) -> list[Term]:
        """The terms made of categorical factors alone. patsy puts them first."""
        return [
            term
            for term in self.terms
            if term.factors and all(self.factors[code].levels for code in term.factors)
        ]

    @property
    def level_keys(self) -> list[str]:
        """The factors that have levels, and then any absorbed ones."""
        own = [code for code, factor in self.factors.items() if factor.levels]
        return [*own, *(self.absorbed.by_key if self.absorbed else ())]

    def levels_of(self, key: str) -> tuple[tuple[str, ...], list[Any]]:
        """The columns and the levels of one of the `level_keys`."""
        if (factor := self.factors.get(key)) and factor.levels:
            return tuple(factor.columns), factor.levels.values
        assert self.absorbed is not None
        return self.absorbed.by_key[key].columns, self.absorbed.by_key[key].plain.tolist()

    @property
    def n_indicators(self) -> int:
        """How many leading columns depend on the rows' levels alone."""
        return self.has_intercept + sum(self.width(term) for term in self.factor_terms)

    def random_name(self, random: RandomTerm, term: Term) -> str:
        """The name of one term of a `random` term, after its part if the model has two."""
        return f"{self.parts[random.part].name}:{term.name}" if self.parts else term.name

    def variables_of(self, term: Term) -> set[str]:
        return {name for code in term.factors for name in self.factors[code].columns}

    def part(self, terms: Iterable[Term]) -> "tuple[Spec, Ints]":
        """The spec that codes only these terms, as this one does, and their columns in this one."""
        if (wanted := frozenset(terms)) not in self._parts:
            kept = tuple(term for term in self.terms if term in wanted)
            columns = np.concatenate([np.empty(0, np.intp), *(self.term_columns[t] for t in kept)])
            self._parts[wanted] = self._with_only(kept), columns
        return self._parts[wanted]

    def part_using(self, names: Iterable[str]) -> "tuple[Spec, Ints]":
        """The `part` that has all the terms of these variables."""
        return self.part(term for name in names for term in self.terms_using.get(name, ()))

    @cached_property
    def _parts(self) -> "dict[frozenset[Term], tuple[Spec, Ints]]":
        return {}

    @cached_property
    def terms_using(self) -> dict[str, list[Term]]:
        """For each variable, the terms that it is in."""
        terms: dict[str, list[Term]] = {name: [] for name in self.variables}
        for term in self.terms:
            for name in self.variables_of(term):
                terms[name].append(term)
        return terms

    def width(self, term: Term) -> int:
        """A term's number of columns, found without naming or allocating them."""
        return sum(math.prod(self.factor_width(*pair) for pair in part) for part in term.subterms)

    def factor_width(self, code: str, full: bool) -> int:
        """A factor's number of columns under full or reduced coding."""
        levels = self.factors[code].levels
        if levels is None:
            return self.factors[code].width
        if levels.matrices:
            return len(levels.matrices[full].suffixes)
        return len(levels.values) - (not full)

    @cached_property
    def _layout(self) -> tuple[list[str], list[Product]]:
        return lay_out(self.terms, self.factors)
