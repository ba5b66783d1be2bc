"""Everything that a formula has learned: enough to code any rows, and nothing of the rows."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from irls.arrays import Array, Ints
from irls.formula.factor import Factor
from irls.formula.levels import Contrast
from irls.formula.response import Response
from irls.formula.storage import Block, choose_storage
from irls.formula.terms import Subterm, Term
from irls.matrix.coded import Coding


@dataclass(frozen=True, slots=True)
class Inputs:
    """The columns that options name. An array's goes by its option: `(weights)`."""

    trials: str | None = None
    weights: str | None = None
    freq_weights: str | None = None
    offset: str | None = None
    cluster: tuple[str, ...] = ()

    @property
    def weight_columns(self) -> list[str]:
        return [name for name in (self.trials, self.weights, self.freq_weights) if name is not None]

    @property
    def columns(self) -> list[str]:
        return [
            *self.weight_columns,
            *([] if self.offset is None else [self.offset]),
            *self.cluster,
        ]


@dataclass(frozen=True)
class Spec:
    formula: str
    response: Response
    factors: dict[str, Factor]
    terms: tuple[Term, ...]
    offsets: tuple[Factor, ...]
    inputs: Inputs

    @property
    def has_intercept(self) -> bool:
        return not self.terms[0].factors

    @cached_property
    def variables(self) -> list[str]:
        """The columns that the terms use, in the formula's order."""
        return list(dict.fromkeys(name for f in self.factors.values() for name in f.columns))

    @property
    def offset_columns(self) -> list[str]:
        named = [] if self.inputs.offset is None else [self.inputs.offset]
        return [*(name for factor in self.offsets for name in factor.columns), *named]

    @property
    def used_columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys(self.variables + self.offset_columns))

    @property
    def column_names(self) -> list[str]:
        return self._layout[0]

    @property
    def blocks(self) -> list[Block]:
        return self._layout[1]

    @cached_property
    def term_columns(self) -> dict[Term, Ints]:
        ends = np.cumsum([0, *(self.width(term) for term in self.terms)])
        return {term: np.arange(*ends[i : i + 2]) for i, term in enumerate(self.terms)}

    @cached_property
    def factor_terms(self) -> list[Term]:
        """The terms made of categorical factors alone. patsy puts them first."""
        return [
            term
            for term in self.terms
            if term.factors and all(self.factors[code].levels for code in term.factors)
        ]

    @property
    def n_indicators(self) -> int:
        """How many leading columns depend on the rows' levels alone."""
        return self.has_intercept + sum(self.width(term) for term in self.factor_terms)

    def variables_of(self, term: Term) -> set[str]:
        return {name for code in term.factors for name in self.factors[code].columns}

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
        return sum(math.prod(self._width(*pair) for pair in subterm) for subterm in term.subterms)

    def _width(self, code: str, full: bool) -> int:
        levels = self.factors[code].levels
        if levels is None:
            return self.factors[code].width
        if levels.matrices:
            return len(levels.matrices[full].suffixes)
        return len(levels.values) - (not full)

    @cached_property
    def _layout(self) -> tuple[list[str], list[Block]]:
        names: list[str] = []
        blocks: list[Block] = []
        for term in self.terms:
            for subterm in term.subterms:
                factor = self.factors[subterm[0][0]] if len(subterm) == 1 else None
                if not subterm:
                    new_names, new_blocks = ["Intercept"], [Block([0], ())]
                elif factor and factor.levels is None:
                    new_names = _numbered(factor)
                    columns = list(range(len(names), len(names) + factor.width))
                    new_blocks = [Block(columns, ((factor.code, None),))]
                else:
                    new_names, new_blocks = self._product(subterm, len(names))
                names += new_names
                blocks += new_blocks
        n_levels = {code: len(f.levels.values) for code, f in self.factors.items() if f.levels}
        return names, choose_storage(blocks, n_levels)

    def _product(self, subterm: Subterm, start: int) -> tuple[list[str], list[Block]]:
        """The columns of a product of factors, in which the leftmost varies fastest."""
        labels: list[list[str]] = []
        contrasts: dict[str, tuple[int, Contrast]] = {}
        for code, full in subterm:
            if levels := self.factors[code].levels:
                contrasts[code] = len(levels.values), levels.contrast(full)
                labels.append([code + suffix for suffix in contrasts[code][1].suffixes])
            else:
                labels.append(_numbered(self.factors[code]))
        names = [":".join(parts[::-1]) for parts in itertools.product(*labels[::-1])]
        if not names:
            return [], []
        grid = start + np.arange(len(names)).reshape([len(part) for part in labels], order="F")
        n_cells, contrast = reduce(_cross, [(n, c.values) for n, c in contrasts.values()] or [_ONE])
        choices: list[Any] = [
            [slice(None)] if code in contrasts else range(len(part))
            for (code, _), part in zip(subterm, labels, strict=True)
        ]
        blocks = []
        for choice in itertools.product(*choices):
            columns = np.ravel(grid[choice], order="F")
            numeric = tuple(
                (code, column)
                for (code, _), column in zip(subterm, choice, strict=True)
                if isinstance(column, int)
            )
            coding = Coding(columns, n_cells, contrast) if contrasts else None
            blocks.append(Block(columns.tolist(), numeric, tuple(contrasts), coding))
        return names, blocks


_ONE = 1, np.zeros(1, np.intp)


def _numbered(factor: Factor) -> list[str]:
    if factor.width == 1:
        return [factor.code]
    return [f"{factor.code}[{column}]" for column in range(factor.width)]


def _cross(left: tuple[int, Array], right: tuple[int, Array]) -> tuple[int, Array]:
    """The cells and contrast of two factors' interaction, the left one varying fastest."""
    (n_left, first), (n_right, second) = left, right
    if first.ndim == second.ndim == 1:
        return n_left * n_right, (n_left * second[:, None] + first).ravel()
    first, second = (c if c.ndim == 2 else np.eye(n)[:, c] for n, c in (left, right))
    return n_left * n_right, np.kron(second, first)
