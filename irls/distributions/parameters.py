"""A model's coefficients: their names, and the columns of X that they belong to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.matrix.equations import Equations


@dataclass(frozen=True)
class Parameters:
    """The coefficients in order, with a name for each part: `slopes`, `intercepts`, `variances`.

    A GLM has one coefficient for each column of X. In general `positions`, of shape (predictors,
    columns), says which coefficient goes with each column in each predictor, and `equations` give
    each predictor its design. A multinomial model has a predictor for each of its `outcomes` but
    the baseline. The `thresholds` together take the place of the intercept. The `variances` are
    those of random effects, and are reported apart from the others, as is a `nuisance` before them.
    In a two-part model the `outcomes` are the parts, and a column that one lacks has the place −1.
    If some slopes differ between the thresholds, `cuts` names these, and a parallel slope is in
    every row of `positions`.
    """

    spec: Spec
    names: list[str]
    positions: Ints
    outcomes: list[Any] = field(default_factory=list)
    thresholds: range = range(0)
    variances: range = range(0)
    equations: Equations | None = None
    nuisance: range = range(0)
    cuts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, spec: Spec) -> "Parameters":
        return cls(spec, spec.column_names, np.arange(len(spec.column_names))[None])

    def with_variances(self, names: list[str]) -> "Parameters":
        """These, followed by some variance parameters."""
        variances = range(len(self), len(self) + len(names))
        own = self.equations or Equations.of(self.positions[0], 1.0, len(self))
        equations = own.widened(variances.stop)
        return replace(self, names=self.names + names, variances=variances, equations=equations)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def reported(self) -> slice:
        """The coefficients that are in `params`: all but the `nuisance` and the `variances`."""
        return slice(len(self.names) - len(self.nuisance) - len(self.variances))

    @property
    def terms(self) -> list[str]:
        """Each coefficient's name without its outcome."""
        if self.spec.parts:
            return [name.split(":", 1)[-1] for name in self.names]
        return self.spec.column_names * len(self.outcomes) or self.names

    @property
    def heading(self) -> str:
        """What the `headings` are called in a table."""
        return "part" if self.spec.parts else "threshold" if self.cuts else "outcome"

    @property
    def outcome_of_each(self) -> list[Any]:
        """Each reported coefficient's outcome, if there are any."""
        pairs = zip(self.outcomes, self.positions, strict=False)
        return [outcome for outcome, places in pairs for _ in _used(places)]

    @property
    def headings(self) -> list[Any]:
        """The outcomes or the thresholds that have coefficients of their own."""
        return self.outcomes or self.cuts

    @property
    def nonparallel(self) -> Mask:
        """The columns whose slope differs between the thresholds."""
        differs = (self.positions[0] != self.positions[-1]) & bool(self.cuts)
        return np.asarray(differs & (np.arange(len(differs)) > 0))

    def of_columns(self, columns: Ints | slice) -> Ints:
        """The coefficients of some columns, in all the predictors."""
        places = self.positions[:, columns]
        return np.unique(places) if self.cuts else _used(places)

    @cached_property
    def of_term(self) -> dict[Term, Ints]:
        """The coefficients of each term, in all the predictors."""
        return {
            term: self.of_columns(columns) if term.factors else self.intercepts
            for term, columns in self.spec.term_columns.items()
        }

    @property
    def intercepts(self) -> Ints:
        if self.thresholds:
            return np.array(self.thresholds)
        return _used(self.positions[:, : self.spec.has_intercept])

    @property
    def slopes(self) -> Ints:
        """All the coefficients but the `intercepts`."""
        return self.of_columns(slice(self.spec.has_intercept, None))

    @property
    def of_levels(self) -> Mask:
        """Which coefficients belong to columns that depend on the rows' levels alone."""
        flags = np.zeros(len(self), bool)
        flags[_used(self.positions[:, : self.spec.n_indicators])] = flags[self.intercepts] = True
        return flags

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's η."""
        return () if self.equations is None else self.equations.shape

    def by_column(self, beta: Floats) -> Floats:
        """The coefficients of X's columns, of shape (columns, *`shape`)."""
        return beta if self.equations is None else self.equations.by_column(beta)

    def on(self, design: Any) -> Any:
        """The matrix that takes the coefficients to the η of these rows."""
        return design if self.equations is None else self.equations.on(design)


def _used(places: Ints) -> Ints:
    return np.asarray(places[places >= 0])
