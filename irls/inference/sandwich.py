"""Robust and clustered covariances, B·M·B, as in R's `sandwich` (Zeileis, Köll and Graham, 2020).

The bread B is the inverse information. The meat M is the covariance of the score, summed over
independent units: rows, or clusters of them.
"""

import itertools
import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from irls.arrays import Floats
from irls.errors import IrlsError, counted, warn
from irls.fitting.fit import Fit
from irls.formula.inputs import GROUP, OptionColumn
from irls.formula.spec import Spec
from irls.inference.covariance import Covariance, Estimated
from irls.matrix.explicit import inverse_root
from irls.sandwich.bias_reduction import adjusted_meat
from irls.sandwich.cluster_roots import find_roots
from irls.sandwich.clusters import Meats, cluster_meats, subsets
from irls.sandwich.null_space import MIXTURES, scaled
from irls.sandwich.satterthwaite import Satterthwaite, Way
from irls.sandwich.scores import ModelScores, Scores, Units, WithRoot, by_leverage
from irls.sources.rows import Rows

LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


class Meat(NamedTuple):
    """A `matrix` for all the `ways` of clustering together, and one for each alone.

    `covariance` has its counts of clusters filled in. Under clustered HC2, `leverages` has what
    each way's degrees of freedom are found from.
    """

    matrix: Floats
    ways: list[Floats]
    covariance: "Sandwich"
    leverages: tuple[Way, ...] = ()

    def between(self, bread: Floats) -> tuple["Sandwich", Floats]:
        """The kind of covariance, and its matrix, for estimates that move as `bread`′·score."""
        matrix, covariance = bread.T @ self.matrix @ bread, self.covariance
        if self.leverages:
            covariance = replace(covariance, degrees=Satterthwaite(self.leverages, bread))
        return covariance, (matrix + matrix.T) / 2


@dataclass(frozen=True)
class Sandwich(Covariance):
    test_df: float = field(default=math.inf, kw_only=True)
    """The degrees of freedom of every test, unless each has its own `degrees`."""

    @abstractmethod
    def ways(self, spec: Spec) -> list[Units]:
        """The units, in each way that the rows are grouped."""

    @abstractmethod
    def meat(self, fit: Fit, rows: Rows, scores: Scores) -> Meat:
        """The covariance of the sum of any scores of the fit's rows."""

    def estimate(self, fit: Fit) -> Estimated:
        fit.require_residuals()
        if fit.spec.inputs.random and not fit.spec.inputs.group:
            raise IrlsError(
                "Robust and clustered errors need independent groups of rows, and crossed random "
                "effects tie all the rows together. Pass cov_type='nonrobust' without cluster=, or "
                "drop the random terms and cluster in both ways, as in cluster=['subject', 'item']."
            )
        bread, rows = fit.inverse_information(self.information), fit.finite_rows
        meat = self.meat(fit, rows, ModelScores(fit.likelihood, fit.gamma, rows.basis))
        covariance, matrix = meat.between(bread)
        count, mixtures = 0, np.zeros((len(bread), MIXTURES))
        for units, own in zip(self.ways(fit.spec), meat.ways, strict=True):
            if found := fit.uninformed(units, bread @ own @ bread, bread):
                # Two ways can find one direction with opposite signs. Shifting the columns
                # before adding keeps those from cancelling.
                count, mixtures = max(count, found[0]), np.roll(mixtures, 1, axis=1) + found[1]
        if meat.ways[1:] and (matrix.diagonal()[~mixtures.any(axis=1)] < 0).any():
            warn(
                f"{'Three' if meat.ways[2:] else 'Two'}-way clustering gives some coefficients "
                "a negative variance, so their errors are NaN. That happens with few clusters. "
                "The default errors are never negative: drop cov_type."
            )
        missed = scaled(rows, fit.likelihood, count, mixtures, bread, meat.ways[0])
        return Estimated(covariance, matrix, *missed)

    def of_scores(self, fit: Fit, scores: Scores, bread: Floats) -> tuple[Covariance, Floats]:
        # HC1's factor would count the coefficients of the fit, which are not these estimates.
        errors = replace(self, cov_type="HC0") if self.cov_type == "HC1" else self
        return errors.meat(fit, fit.rows, scores).between(bread)

    def df(self, df_dispersion: float) -> float:
        return self.test_df

    def of_influences(self, fit: Fit, rows: Rows, model_based: Floats) -> tuple[Covariance, Floats]:
        scores = ModelScores(fit.likelihood, np.zeros(len(rows.basis)), rows.basis)
        return self.meat(fit, rows, scores).between(np.eye(len(rows.basis)))

    def nested_factors(self, fit: Fit) -> list[int]:
        ways = filter(None, self.ways(fit.spec))
        return sorted({factor for units in ways for factor in fit.nested_factors(units)})


def smallest_units(spec: Spec) -> Units:
    """Rows, or else the groups whose rows have one likelihood together."""
    return (GROUP,) if spec.inputs.group else ()


@dataclass(frozen=True)
class Robust(Sandwich):
    """The meat is Σxx′·score²/(1 − h)ᵏ, for leverages h and k = 0, 0, 1, 2 in HC0 to HC3.

    If a group's rows have one likelihood, the groups are clusters, and `counts` has their number.
    """

    counts: tuple[int, ...] = ()

    def ways(self, spec: Spec) -> list[Units]:
        return [smallest_units(spec)]

    def meat(self, fit: Fit, rows: Rows, scores: Scores) -> Meat:
        found = replace(self, test_df=fit.family.dispersion_df(fit.df_finite))
        if units := smallest_units(fit.spec):
            (matrix,), (count,), _ = cluster_meats(rows, scores, units)
            factor, found = count / (count - 1), replace(self, counts=(count,), test_df=count - 1)
        else:
            power = LEVERAGE_POWERS.get(self.cov_type)
            factors = None
            if power:
                inverse = fit.inverse_information()
                factors = partial(by_leverage, fit.likelihood, fit.gamma, inverse, power)
            matrix, factor = scores.squares(rows, factors), fit.n_finite / fit.df_finite
        return Meat(matrix * factor if self.cov_type == "HC1" else matrix, [matrix], found)

    @property
    def rank(self) -> float:
        return min(self.counts, default=math.inf) - 1

    @property
    def label(self) -> str:
        return f"robust ({self.cov_type})"

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return self.counts


@dataclass(frozen=True)
class Clustered(Sandwich):
    """The meat sums the scores within each cluster of one of the `columns`.

    Two or three columns combine their meats. `counts` are the numbers of clusters.
    """

    columns: tuple[OptionColumn, ...]
    counts: tuple[int, ...] = ()

    unit = "cluster"

    def ways(self, spec: Spec) -> list[Units]:
        return [(column,) for column in self.columns]

    def meat(self, fit: Fit, rows: Rows, scores: Scores) -> Meat:
        """With fixed effects, HC1 is the default of R's `fixest`: the fewest clusters set G, and
        each factor that is not nested in the clusters counts for all its levels but one.
        """
        n_ways, df = len(self.columns), fit.df_finite
        power = LEVERAGE_POWERS.get(self.cov_type)
        if power and len(rows.basis):
            meats, matrix, leverages = _corrected_meats(fit, rows, scores, self.columns, power)
            found = replace(self._with_counts(meats.counts[:n_ways]), is_hotelling=power == 1)
            return Meat(matrix, meats.matrices[:n_ways], found, leverages if power == 1 else ())
        meats = cluster_meats(rows, scores, self.columns)
        counts = meats.counts[:n_ways]
        ways: list[Floats] = [
            own * n / (n - 1) for own, n in zip(meats.matrices, counts, strict=False)
        ]
        if self.cov_type != "HC1":
            return Meat(meats.combined(), ways, self._with_counts(counts))
        n_levels = fit.block.n_levels.values()
        if n_levels:
            nested = self.nested_factors(fit)
            levels = (n - 1 for factor, n in enumerate(n_levels) if factor not in nested)
            df = max(fit.n_finite - len(fit.gamma) - 1 - sum(levels), 1)
        matrix = (fit.n_finite - 1) / df * meats.combined(by_fewest=bool(n_levels))
        return Meat(matrix, ways, self._with_counts(counts))

    def _with_counts(self, counts: list[int]) -> "Clustered":
        return replace(self, counts=tuple(counts), test_df=min(counts) - 1, degrees=None)

    @property
    def rank(self) -> float:
        return min(self.counts) - 1

    @property
    def label(self) -> str:
        return f"clustered ({self.cov_type})"

    @property
    def description(self) -> str:
        names = (c.name or ("group" if c == GROUP else "an array") for c in self.columns)
        ways = (
            f"{name} ({counted(count, 'cluster')})"
            for name, count in zip(names, self.counts, strict=True)
        )
        return f"{self.label} by {' and '.join(ways)}"

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return self.counts


def _corrected_meats(
    fit: Fit, rows: Rows, scores: WithRoot, columns: tuple[OptionColumn, ...], power: int
) -> tuple[Meats, Floats, tuple[Way, ...]]:
    """HC2's or HC3's meats: by way and intersection, and combined; and the ways' leverages."""
    scores, size, models = fit.working_models(rows, scores, subsets(columns), power)
    matrices, counts, leverages = [], [], []
    for clusters, whitening in models:
        sums = clusters.sums(scores)
        found = find_roots(clusters, [each.ids for each in sums], scores, whitening)
        for own, roots in zip(sums, found, strict=True):
            matrices.append(adjusted_meat(own, roots, power)[:size, :size])
            counts.append(own.count)
            leverages.append(Way(roots))
    meats = Meats.of(columns, matrices, counts)
    used = _without_nested(len(columns), counts)
    matrix = _combined([matrices[way] for way in used], [meats.signs[way] for way in used])
    return meats, matrix, tuple(leverages[way] for way in used if way < len(columns))


def _without_nested(n_columns: int, counts: list[int]) -> list[int]:
    """The ways that matter. A column whose clusters lie within another's would only cancel."""
    ways, kept = subsets(range(n_columns)), set(range(n_columns))
    count = dict(zip(ways, counts, strict=True))
    for inner, outer in itertools.permutations(range(n_columns), 2):
        if outer in kept and count[min(inner, outer), max(inner, outer)] == count[inner,]:
            kept.discard(inner)
    return [place for place, way in enumerate(ways) if kept.issuperset(way)]


def _combined(matrices: list[Floats], signs: list[int]) -> Floats:
    """The sum by inclusion and exclusion, raised wherever it is under the mean of the single ways.

    With few clusters the plain sum is often far too small, or negative. MacKinnon, Nielsen and Webb
    (2024) raise each variance to the largest of one way. This does so for a matrix.
    """
    if len(matrices) == 1:
        return matrices[0]
    plain, total = np.tensordot(signs, matrices, 1), np.sum(matrices, axis=0)
    least = np.mean(matrices[: signs.index(-1)], axis=0)
    whitening = inverse_root(total, total.diagonal())
    gaps, axes = np.linalg.eigh(whitening.T @ (least - plain) @ whitening)
    raised = total @ whitening @ (axes * np.sqrt(np.maximum(gaps, 0)))
    return np.asarray(plain + raised @ raised.T)
