"""Random effects: each group's own intercept or slopes, drawn from a normal distribution."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from irls.arrays import Floats, Ints
from irls.blocks.block import Block, Need
from irls.blocks.structure import Component, Structure, term_sizes
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution
from irls.distributions.given_effects import glm_rows
from irls.distributions.mean import Mean, Spread
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError, listing
from irls.families.family import Family
from irls.formula.encode import Encoder
from irls.formula.groupings import Grouping, factorized
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec
from irls.matrix.explicit import square_root

_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
_LINKS = {
    "binomial": _LATENT_VARIANCES,
    "ordinal": _LATENT_VARIANCES,
    "gaussian": ["identity"],
    **dict.fromkeys(["poisson", "negative_binomial", "gamma", "two_part"], ("log",)),
}
_TOLERATED_BIAS = 0.3  # in standard errors; it is strict because the errors are then too small too
_FOR_EACH_ROW = "Number the rows in a column, and give it a random intercept too: + (1 | row)"
_ON_REML = (
    "The likelihood, AIC and BIC are REML's, which compare only between fits with the same fixed "
    "terms. For other comparisons, use irls.lr_test, or fit with reml=False."
)


@dataclass(frozen=True)
class GroupEffects:
    """The likeliest effects of one grouping's whitened columns, of shape (effects, groups).

    `slopes` has their derivatives in γ, as a first axis. Given γ, `covariances` has each group's
    with its own effects and then with those of each later grouping, as a middle axis. With a
    crossed grouping that is the mean over the groups that it meets.
    """

    grouping: Grouping
    values: Floats
    covariances: Floats
    slopes: Floats


class RowEffects(NamedTuple):
    """For each grouping: some rows' whitened `columns`, and their groups, with −1 for a new one."""

    columns: list[Floats]
    places: list[Ints]

    def take(self, rows: Any) -> "RowEffects":
        return RowEffects([z[:, rows] for z in self.columns], [at[rows] for at in self.places])

    def masked(self, are_known: bool) -> list[Floats]:
        """The columns where a row's group is known, or where it is not, and elsewhere 0."""
        return [z * ((at >= 0) == are_known) for z, at in zip(*self, strict=True)]


@dataclass(frozen=True)
class RandomEffects(Block):
    """The effects have the covariances that `theta` gives in this `structure`.

    They were integrated out at `n_nodes` for each effect. `is_chosen` says that the user chose that
    count, which may then be too few to be exact. A dispersion is the first of the variance
    parameters, if the family `has_dispersion`.
    """

    has_dispersion: bool = False
    is_reml: bool = False
    n_nodes: int = 0
    is_chosen: bool = False
    structure: Structure = field(default_factory=Structure)
    theta: Floats = field(default_factory=lambda: np.empty(0))
    effects: tuple[GroupEffects, ...] = ()
    laplace_bias: float = 0.0
    """About how far Laplace's approximation moves the coefficients, in standard errors."""
    takes_estimates_as_known: bool = False
    """Whether the effects' intervals do, as in a file of version 2."""

    kind = "random_effects"
    has_effects = True
    refusals: ClassVar[dict[Need, str]] = {
        "penalty": "Random terms take no penalty. Drop firth= and ridge=.",
        "sampling weights": (
            "With random terms, a weight must be an amount of data: sampling weights would "
            "change the estimate of the groups' spread. Pass counts of rows as freq_weights=. For "
            "sampling weights, drop (1 | group) and pass it as cluster=.{totals}"
        ),
        "influence": (
            "A row's influence runs through its group's effect too, which is not worked out. "
            "Use the residuals, or refit without a doubtful row or group."
        ),
        "refits": (
            "validate() does not refit random terms. Use score() on held-out rows, or "
            "validate the model without them, with its groups as group=."
        ),
    }

    @classmethod
    def of(cls, family: Family, n_nodes: int | None, reml: bool | None) -> "RandomEffects":
        """The block for this family. Without `n_nodes`, the fit chooses them."""
        if family.link.name not in _LINKS.get(family.name, ()):
            if family.name in ("quasipoisson", "quasibinomial"):
                own = "'negative_binomial'" if family.name == "quasipoisson" else "'binomial'"
                fix = f"Use the family {own}, or give each row a random intercept of its own."
            elif family.name == "gamma":
                fix = "Pass link='log'."
            else:
                fix = "For this model, drop (1 | group), and pass the group as cluster=."
            raise IrlsError(
                "Random terms are for irls.logit, probit and ordinal, and in irls.glm for the "
                "families 'gaussian', 'poisson' and 'negative_binomial', 'gamma' with the log "
                f"link, and the cloglog link. {fix}"
            )
        rows = glm_rows(family)
        if reml and not rows.is_linear:
            raise IrlsError("REML is for the family 'gaussian'. Drop reml=.")
        if rows.is_linear:
            return cls(True, reml is None or bool(reml), 1)
        return cls(rows.has_dispersion, False, int(n_nodes or 0), n_nodes is not None)

    @property
    def random(self) -> Self:
        return self

    def require_comparable(self, larger: Block) -> None:
        """Counts of nodes that the fits chose themselves are both enough, and so may differ."""
        assert larger.random is not None
        counts = self.n_nodes, larger.random.n_nodes
        if counts[0] != counts[1] and (self.is_chosen or larger.random.is_chosen or 1 in counts):
            fix = "quadrature=1" if 1 in counts else "the same quadrature=, or neither"
            raise IrlsError(
                f"The fits use {counts[0]} and {counts[1]} quadrature points, so their "
                f"likelihoods differ by the error of that too. Give both {fix}."
            )

    def parameters(self, own: Parameters) -> Parameters:
        names = ["(dispersion)"] * self.has_dispersion
        for grouping in own.spec.inputs.random:
            count = sum(size * (size + 1) // 2 for size in term_sizes(own.spec, grouping))
            names += [f"({':'.join(grouping)}, variance {k + 1})" for k in range(count)]
        return own.with_variances(names)

    @property
    def factors(self) -> list[Floats]:
        return self.structure.factors(self.theta)

    @property
    def n_parts(self) -> int:
        return 2 if self.structure.groupings[0].has_two_parts else 1

    @property
    def is_one_intercept(self) -> bool:
        return [each.names for each in self.structure.groupings] == [["Intercept"]]

    @property
    def variances(self) -> dict[str, float]:
        if self.is_one_intercept:
            return {"group_sd": self.structure.value(self.factors, Component("sd", 0, 0, 0))}
        structure, factors = self.structure, self.factors
        return {structure.label(c): structure.value(factors, c) for c in structure.components}

    def with_variances(self, variances: Mapping[str, float]) -> Self:
        values, factors = [variances[name] for name in self.variances], []
        named = dict(zip(self.structure.components, np.nan_to_num(values), strict=True))
        for j, each in enumerate(self.structure.groupings):
            sds, correlations = np.zeros(len(each.names)), np.eye(len(each.names))
            for (kind, _, a, b), value in (item for item in named.items() if item[0].grouping == j):
                if kind == "sd":
                    sds[a] = value
                else:
                    correlations[a, b] = correlations[b, a] = value
            factors.append(each.triangular(sds[:, None] * square_root(correlations).T))
        return replace(self, theta=self.structure.pack(factors))

    # Predicting

    def columns(self, encoder: Encoder) -> list[Floats]:
        """Each grouping's whitened columns in these rows."""
        return [g.whitening @ encoder.random_columns(g.columns) for g in self.structure.groupings]

    def of_rows(self, encoder: Encoder) -> RowEffects:
        columns, table = self.columns(encoder), encoder.table
        places = [each.grouping.places(table) for each in self.effects]
        return RowEffects(columns, places or [np.full(table.n_rows, -1)] * len(columns))

    def _by_part(self, columns: list[Floats]) -> list[list[Floats]]:
        """For each part of the model, the columns with zeros for the other part's effects."""
        if self.n_parts == 1:
            return [columns]
        owners = [np.array(each.parts)[:, None] for each in self.structure.groupings]
        return [[z * (own == k) for z, own in zip(columns, owners, strict=True)] for k in (0, 1)]

    def among_themselves(self, encoder: Encoder) -> RowEffects:
        """These rows with their groups numbered afresh, whether or not the fit knows them."""
        codes = [factorized(encoder.table, each.columns)[0] for each in self.structure.groupings]
        return RowEffects(self.columns(encoder), codes)

    def like_eta(self, by_part: Floats) -> Floats:
        """Values of shape (parts, rows), in a shape that adds to η."""
        return np.asarray(by_part[0] if self.n_parts == 1 else np.pad(by_part, ((0, 1), (0, 0))))

    def shift_by(self, values: list[Floats], rows: RowEffects) -> Floats:
        """What effects with these `values` add to each row's η."""
        columns, places = rows
        shifts = np.zeros((self.n_parts, len(places[0])))
        for shift, own in zip(shifts, self._by_part(columns), strict=True):
            for effects, z, at in zip(values, own, places, strict=False):
                shift += (effects[:, at] * z).sum(axis=0)
        return self.like_eta(shifts)

    def shift(self, rows: RowEffects) -> Floats:
        """What the effects of its known groups add to each row's η."""
        known = rows._replace(columns=rows.masked(True))
        return self.shift_by([each.values for each in self.effects], known)

    def draw(self, rows: RowEffects, rng: np.random.Generator) -> Floats:
        """What new effects, drawn once for each group, add to each row's η."""
        pairs = zip(self.factors, rows.places, strict=True)
        return self.shift_by(
            [f @ rng.standard_normal((len(f), at.max() + 1)) for f, at in pairs], rows
        )

    def shift_errors(self, rows: RowEffects, by_eta: Floats) -> tuple[Floats | float, Floats]:
        """Of a function with the gradient `by_eta`: its derivatives in γ through the `shift`, and
        its variance given γ (Booth and Hobert, 1998).
        """
        by_part = by_eta[:2] if self.n_parts > 1 else [np.atleast_2d(by_eta).sum(axis=0)]
        columns = [
            np.sum([z * by for z, by in zip(parts, by_part, strict=True)], axis=0)
            for parts in zip(*self._by_part(rows.masked(True)), strict=True)
        ]
        slopes, variance = [], np.zeros(len(rows.places[0]))
        for j, (each, z, at) in enumerate(zip(self.effects, columns, rows.places, strict=False)):
            slopes.append(np.einsum("pan,an->pn", each.slopes[:, :, at], z))
            beside = np.concatenate([z, *(2 * later for later in columns[j + 1 :])])
            variance += np.einsum("an,abn,bn->n", z, each.covariances[:, :, at], beside)
        return np.sum(slopes, axis=0), variance.clip(min=0)

    def unknown_spread(self, rows: RowEffects) -> Spread:
        """That of the effects of the rows' new groups."""
        columns = rows.masked(are_known=False)
        return self.covariation(columns, columns)

    def spread(self, encoder: Encoder) -> Spread:
        columns = self.columns(encoder)
        return self.covariation(columns, columns)

    def covariation(self, left: list[Floats], right: list[Floats]) -> Spread:
        """The covariance of the shifts in η at two sets of `columns`, row by row."""
        variances, jacobians = np.zeros((self.n_parts, left[0].shape[1])), []
        for variance, *pair in zip(variances, *map(self._by_part, (left, right)), strict=True):
            slopes = []
            for factor, x, z in zip(self.factors, *pair, strict=True):
                of_x, of_z = factor.T @ x, factor.T @ z
                variance += (of_x * of_z).sum(axis=0)
                slopes.append(x[:, None] * of_z + z[:, None] * of_x)
            jacobians.append(self.structure.pack(slopes))
        of_dispersion = (int(self.has_dispersion), 0), (0, 0), (0, 0)
        return Spread(variances, np.pad(np.stack(jacobians, axis=1), of_dispersion))

    def means(
        self, distribution: Distribution, eta: Floats, spread: Spread | None
    ) -> Iterable[Mean]:
        assert spread is not None
        return distribution.averaged_means(eta, spread.variance)

    # Words

    def residual_variance(self, family: Family, sums: FitStatistics) -> float:
        """A row's own variance on the scale of the link (Nakagawa et al., 2017).

        The row has the mean weight, so that the weights' unit does not matter. A rate times its
        weight is a count, so `response` is the total count in any unit of time.
        """
        if self.n_parts > 1:
            return math.nan
        dispersion = sums.scale * sums.nobs / sums.weight
        if family.link.name != "log":
            return _LATENT_VARIANCES.get(family.link.name, dispersion)
        if family.estimates_dispersion:
            return math.log1p(dispersion)
        return math.log1p(sums.nobs / sums.response + 1 / family.nuisance.get("theta", math.inf))

    @property
    def warnings(self) -> list[str]:
        if not self.theta.any():
            what = (
                "their standard deviation is" if len(self.theta) == 1 else "all their variances are"
            )
            return [
                f"The groups differ no more than chance would make them: {what} "
                "estimated as 0, so this is the ordinary fit."
            ]
        pairs = zip(self.structure.groupings, self.factors, strict=True)
        notes = [note for each, factor in pairs for note in each.singularities(factor)]
        return notes + [self._on_laplace()] * (self.laplace_bias > _TOLERATED_BIAS)

    def _on_laplace(self) -> str:
        first, *others = (each.name for each in self.structure.groupings)
        of_others = (
            f" Pass {listing(others, show=str)} as cluster= if it holds whole groups, and "
            "otherwise as a factor, which needs many rows at each level."
        )
        return (
            f"Laplace's approximation is poor here, as each group of {first} says little. It moves "
            f"the coefficients by roughly {self.laplace_bias:.1f} standard errors, and distorts "
            "the variances. For coefficients averaged over the groups, drop the random terms and "
            "pass their columns as cluster=. For conditional ones, keep only the random effects "
            f"of {first}, and at most three, which then get quadrature.{of_others * bool(others)}"
        )

    def values(self, family: Family, sums: FitStatistics) -> dict[Component, float]:
        """The standard deviations, correlations and shares of the variance."""
        structure, factors = self.structure, self.factors
        residual = self.residual_variance(family, sums)
        components = *structure.components, *structure.shares
        return {each: structure.value(factors, each, residual) for each in components}

    def _method(self, family: Family) -> str:
        if family.is_least_squares:
            return "REML" if self.is_reml else "maximum likelihood"
        if self.n_nodes == 1:
            return "Laplace's approximation"
        each = " for each effect" if self.structure.n_effects > 1 else ""
        return f"{self.n_nodes} quadrature points{each}"

    def describe(
        self, words: Description, family: Family, spec: Spec, counts: RowCounts, sums: FitStatistics
    ) -> Description:
        structure, facts = self.structure, {}
        remarks = {
            "on the scale of the link": not family.is_least_squares,
            "at the mean weight": family.estimates_dispersion and spec.inputs.weights is not None,
        }
        of_shares = ", ".join(remark for remark, applies in remarks.items() if applies)
        for component, value in self.values(family, sums).items():
            label = structure.label(component)
            if self.is_one_intercept:
                label = "Group SD" if component.kind == "sd" else "ICC"
            facts[label] = value, of_shares if component.kind == "icc" else ""
        own = dict(words.parameter_facts)
        if family.is_least_squares:
            own = {"Residual SD": (math.sqrt(sums.scale), "")}
        elif family.estimates_dispersion:
            own["Dispersion"] = sums.scale, ""
        pairs = zip(structure.groupings, self.effects, strict=False)
        sizes = ", ".join(f"{each.name}: {len(found.grouping.levels):,}" for each, found in pairs)
        what = "a random intercept" if self.is_one_intercept else "random effects"
        fix = "Use the family 'negative_binomial'" if family.name == "poisson" else _FOR_EACH_ROW
        return replace(
            words,
            title=f"{words.title} with {what}",
            parameter_facts=facts | own,
            notes=words.notes + [_ON_REML] * (self.is_reml and not math.isnan(sums.loss)),
            finite_alternatives="a model without (1 | group) and with ridge=",
            undetermined_advice="Drop the aliased terms, or merge sparse levels.",
            overdispersion=(
                "The counts are overdispersed within groups: Pearson's dispersion is "
                f"{{dispersion:.3g}} where the {family.name} family assumes 1, so the errors of "
                f"terms that vary within groups are too small. {fix}.{family.zeros_advice}"
            ),
            grouping="groups",
            grouping_facts={"Groups": f"{sizes} used; {self._method(family)}"},
        )
