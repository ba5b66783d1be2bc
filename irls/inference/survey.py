"""Design-based errors for a stratified sample of units, by linearisation (Binder, 1983).

The meat is Σₕ nₕ/(nₕ − 1) · Σ(s − s̄ₕ)(s − s̄ₕ)′, over the nₕ units of each stratum h and their
scores s. A unit with no row in the fit has the score 0, and still counts, as in R's `svyglm`.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.identify import identify, identify_together
from irls.distributions.description import Description
from irls.errors import IrlsError, counted, listing
from irls.fitting.fit import Fit
from irls.formula.inputs import Inputs
from irls.formula.spec import Spec
from irls.inference.sandwich import Meat, Sandwich, smallest_units
from irls.sandwich.clusters import Clusters
from irls.sandwich.scores import Scores, Units
from irls.sources.batch import Batch
from irls.sources.rows import Rows
from irls.sources.sampling import Sampling


@dataclass(frozen=True)
class DesignBased(Sandwich):
    """`sampling` is of all the rows, and is not saved. `n_units` and `n_strata` are of the strata
    that have a row in the fit, as in Stata, and `n_lonely` of those have one unit.

    Joint tests are adjusted as in Stata (Korn and Graubard, 1990).
    """

    inputs: Inputs
    sampling: Sampling | None = None
    centres_lonely: bool = False
    n_units: int = 0
    n_strata: int = 0
    n_lonely: int = 0

    unit = "unit"
    objection = "which does not hold under a survey's design (strata= or subpop=)"

    def ways(self, spec: Spec) -> list[Units]:
        own = self.inputs.cluster or smallest_units(spec)
        return [(*self._strata, *own) if own else ()]

    @property
    def _strata(self) -> Units:
        return (self.inputs.strata,) if self.inputs.strata else ()

    def meat(self, fit: Fit, rows: Rows, scores: Scores) -> Meat:
        assert self.sampling is not None
        (units,), sizes = self.ways(fit.spec), self.sampling.sizes
        (sums,) = Clusters.of(rows, [units or self._strata]).sums(scores)
        factors = sizes / (sizes - 1).clip(lower=1)
        if units:
            of_units = self.sampling.strata[sums.ids].to_numpy()
            strata, occupied = sums.merged(of_units), len(sums.ids)
            squares = sums.gram(factors[of_units].to_numpy())
        else:
            strata, occupied = sums, fit.statistics.nobs
            squares = scores.squares(rows, partial(_of_strata, self.inputs, factors))
        counts = sizes[strata.ids].to_numpy()
        lonely = self.sampling.labels[strata.ids[counts == 1]].tolist()
        learned = self._with_counts(counts, lonely, occupied)
        # A stratum's only unit gets no mean taken off. It is then measured from
        # the mean of all the units, which is 0 at the optimum.
        means = strata.gram(np.where(counts > 1, 1 / (counts - 1), 0))
        return Meat(squares - means, [squares], learned)

    def _with_counts(self, counts: Floats, lonely: list[Any], occupied: int) -> "DesignBased":
        if counts.sum() <= len(counts):
            raise IrlsError(
                "No stratum has two sampling units, so the design cannot show how units vary. "
                "Check that strata= names the strata, and cluster= the units within them."
            )
        if lonely and not self.centres_lonely:
            raise IrlsError(
                f"There is one sampling unit where {self._strata[0].label} is {listing(lonely)}, "
                "which cannot show how units vary. If you filtered the data, fit all of it with "
                "subpop=. Otherwise merge strata, or pass lonely='center' to measure such a unit "
                "from the overall mean."
            )
        n_units, n_strata = int(counts.sum()), len(counts)
        return replace(
            self,
            n_units=n_units,
            n_strata=n_strata,
            n_lonely=len(lonely),
            test_df=_design_df(counts, occupied),
            is_hotelling=True,
        )

    def occupied(self, batch: Batch) -> "list[pd.Series[int]]":
        """The number of some rows in each stratum and unit, in a list that a pass can add.

        The list is empty if the rows lack the design's columns.
        """
        table, hashes = batch.table, {}
        if not {*self.inputs.strata_columns, *self._unit_columns} <= table.columns.keys():
            return []
        for name, keys in (("stratum", self.inputs.strata_columns), ("unit", self._unit_columns)):
            hashes[name] = np.zeros(table.n_rows, np.uint64)
            if keys:
                codes, ids = identify_together(table.columns[key] for key in keys)
                hashes[name] = ids.take(codes)
        return [pd.DataFrame(hashes).value_counts(sort=False)]

    def df_of_subgroups(self, subgroups: "list[list[pd.Series[int]]]") -> list[float]:
        """Each subgroup's degrees of freedom under `subpop=`, from its counts by `occupied`."""

        def by_stratum(parts: "list[pd.Series[int]]") -> "pd.Series[int]":
            strata = pd.concat(parts).groupby(level=[0, 1]).sum().groupby(level=0)
            return strata.size() if self._unit_columns else strata.sum()

        sizes: Any = by_stratum([part for parts in subgroups for part in parts])
        if self.sampling is not None:  # it also counts the units that have no complete row
            sizes = self.sampling.sizes.combine_first(sizes)
        found = map(by_stratum, subgroups)
        return [_design_df(sizes[own.index].to_numpy(), own.sum()) for own in found]

    @property
    def _unit_columns(self) -> list[str]:
        return self.inputs.cluster_columns or list(self.inputs.group)

    @property
    def rank(self) -> float:
        return self.test_df

    @property
    def label(self) -> str:
        return "design-based"

    @property
    def description(self) -> str:
        def of(columns: Units) -> str:
            return "".join(f" of {column.name}" for column in columns if column.name)

        strata = f"{self.n_strata:,} {'stratum' if self.n_strata == 1 else 'strata'}"
        units = counted(self.n_units, "unit") + of(self.inputs.cluster)
        df = f"{counted(self.rank, 'degree')} of freedom"
        return f"{self.label}: {strata}{of(self._strata)}, {units}, {df}"

    def caution(self, spec: Spec, words: Description) -> str | None:
        if not self.n_lonely:
            return None
        return (
            f"In {self.n_lonely:,} of the strata the only unit is measured from the overall "
            "mean, which tends to overstate the errors."
        )


def _design_df(sizes: Floats, occupied: int) -> int:
    """Units less strata, over the strata of these `sizes`, which are those that have rows.

    The scores of the `occupied` units sum to zero, so they have at most their number less one.
    """
    return max(int(min(sizes.sum() - len(sizes), occupied - 1)), 1)


def _of_strata(inputs: Inputs, values: "pd.Series[float]", batch: Batch) -> Floats:
    """Each row's entry in `values`, which has one for each stratum's hash."""
    if inputs.strata is None:
        return np.full(len(batch), values.item())
    codes, hashes = identify(batch.table.columns[inputs.strata.key])
    return np.asarray(values.reindex(hashes, fill_value=math.nan).to_numpy().take(codes))
