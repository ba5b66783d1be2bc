"""The results of the models with random effects."""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats
from irls.blocks.random_effects import RandomEffects
from irls.blocks.structure import Component
from irls.columns.output import Names
from irls.diagnostics.given_groups import totals_given_groups
from irls.diagnostics.outcomes import Checked
from irls.effects.intervals import INTERVAL_COLUMNS
from irls.effects.prediction import Output, in_groups
from irls.effects.unseen import Choice, Unseen
from irls.errors import IrlsError, listing, require_probability
from irls.fitting.mixed.components import DISPERSION
from irls.inference.components import all_components, random_term_test
from irls.inference.distributions import Test, critical_value, grouping_test
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.report.plots.caterpillar import draw_caterpillar
from irls.results.binomial import BinomialResult
from irls.results.categories import OrdinalResult
from irls.results.description import provenance
from irls.results.glm import GlmResult
from irls.results.grouped import GroupedResult
from irls.results.lacking import NotHere
from irls.results.two_part import TwoPartResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MixedResult(GroupedResult):
    """A fitted model with random effects. Its coefficients compare rows of the same groups.

    In the examples, `mixed` is the fit of ``"admitted ~ exam1 + (1 | school)"``.
    """

    @property
    def _random(self) -> RandomEffects:
        assert self._fitted.block.random is not None
        return self._fitted.block.random

    # The variances

    @property
    def group_covariance(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the covariance of its groups' effects. It is lme4's `VarCorr`."""
        found = {}
        for each, factor in zip(
            self._random.structure.groupings, self._random.factors, strict=True
        ):
            own = each.own_factor(factor)
            found[each.name] = pd.DataFrame(own @ own.T, each.names, each.names)
        return found

    @property
    def group_sd(self) -> Any:
        """The standard deviations of the effects, on the scale of the link.

        It is a number for one random intercept, and otherwise a Series by grouping and term.
        """
        return self._by_term(
            "group_sd", [c for c in self._random.structure.components if c.kind == "sd"]
        )

    @property
    def icc(self) -> Any:
        """Each random intercept's share of the variance on that scale, shaped like `group_sd`.

        That is σ²/(Σσ² + v), where any variables with random slopes are 0. v is the residual
        variance, π²/3 for the logit, 1 for the probit, π²/6 for cloglog, log(1 + φ) for gamma, and
        log(1 + 1/ȳ + 1/θ) for counts. ȳ is the mean count of a row, also where rates are fitted.
        With `weights`, the residual variance and φ are those of a row with the mean weight.

        The shares are not cumulative. For the correlation of two rows in one inner group of a
        nested design, add that grouping's share to those of the groupings around it.
        """
        if self._fitted.spec.parts:
            raise NotHere("icc has no single meaning in two parts. Use group_sd.")
        return self._by_term("icc", self._random.structure.shares)

    def _value(self, component: Component) -> float:
        return self._random.values(self._fitted.family, self._fitted.statistics)[component]

    def _key(self, component: Component) -> tuple[str, str]:
        structure = self._random.structure
        return structure.groupings[component.grouping].name, structure.term_of(component)

    def _by_term(self, name: str, components: list[Component]) -> Any:
        values = [*map(self._value, components)]
        if self._random.is_one_intercept:
            return values[0]
        index = pd.MultiIndex.from_tuples(map(self._key, components), names=["grouping", "term"])
        return pd.Series(values, index, float, name)

    @property
    def quadrature(self) -> int:
        """The number of quadrature points for each effect. 1 is Laplace's approximation."""
        return self._random.n_nodes

    def variance_components(self, alpha: float = 0.05) -> pd.DataFrame:
        """The variances, standard deviations, correlations and ICCs, with profile intervals.

        Each bound takes about as long as a fit. A saved model keeps the 95% intervals if they were
        asked for before `save`.

        Returns
        -------
        DataFrame
            The columns `grouping`, `term`, `statistic`, `estimate`, `conf_low` and `conf_high`. A
            dispersion has the grouping "Residual". The statistic "icc" is a grouping's own share,
            as in `icc`.

        Examples
        --------
        >>> list(mixed.variance_components()["statistic"])
        ['variance', 'sd', 'icc']
        """
        require_probability("alpha", alpha)
        intervals, rows = self._analysis.component_intervals(alpha), list[tuple[Any, ...]]()
        for component, bounds in zip(all_components(self._random), intervals, strict=True):
            if component == DISPERSION:
                key, (kind, figures) = ("Residual", ""), self._dispersion(bounds)
            else:
                key, kind = self._key(component), component.kind
                figures = np.append(self._value(component), bounds)
            if kind == "sd":
                rows.append((*key, "variance", *figures**2))
            rows.append((*key, kind, *figures))
        columns = ["grouping", "term", "statistic", "estimate", "conf_low", "conf_high"]
        source = replace(provenance(self._fitted), kind="variance components", quantity="")
        return replace(source, null=None, alpha=alpha).attach(pd.DataFrame(rows, columns=columns))

    def _dispersion(self, bounds: Floats) -> tuple[str, Floats]:
        """The dispersion's name, and its estimate and interval from the solver's `bounds`."""
        fitted = self._fitted
        if not fitted.family.estimates_dispersion:
            with np.errstate(divide="ignore"):
                return "theta", np.append(fitted.nuisance["theta"], bounds[::-1] ** -2.0)
        figures = np.append(fitted.statistics.scale, np.exp(2 * bounds))
        return ("sd", figures**0.5) if fitted.family.is_least_squares else ("dispersion", figures)

    def group_sd_interval(self, alpha: float = 0.05) -> Any:
        """The profile-likelihood interval of `group_sd`. It may start at 0.

        It is a pair for one random intercept, and otherwise a frame by grouping and term.

        Examples
        --------
        >>> low, high = mixed.group_sd_interval()
        >>> low < mixed.group_sd < high
        True
        """
        require_probability("alpha", alpha)
        sds = [c for c in self._random.structure.components if c.kind == "sd"]
        bounds = [self._analysis.component_interval(c, alpha).tolist() for c in sds]
        if self._random.is_one_intercept:
            return tuple(bounds[0])
        return pd.DataFrame(bounds, self.group_sd.index, ["conf_low", "conf_high"])

    def group_test(self, grouping: str | None = None, term: str | None = None) -> Test:
        """The likelihood-ratio test of random effects. By default it is against having none.

        A variance cannot be negative, so the p-value is the mean of those of χ² on `df` and on
        `df` − 1 degrees of freedom (Stram and Lee, 1994). That is conservative for several
        variances at once. A fit by REML is compared by REML.

        Parameters
        ----------
        grouping : str, optional
            Test only this grouping's effects.
        term : str, optional
            Of those, test only this term's, such as a slope, with its correlations.

        Examples
        --------
        >>> mixed.group_test().p_value < 0.05
        True
        """
        self._fitted.require_likelihood("group_test()", "group_sd alone")
        if grouping is None and term is None:
            return grouping_test(self._fitted)
        fit = self._analysis.fit_for("group_test() of one grouping or term")
        with self._analysis.working("Testing"):
            return random_term_test(self._fitted, fit, self._grouping(grouping), term)

    def _grouping(self, name: str | None) -> str:
        names = [each.name for each in self._random.structure.groupings]
        if name in names or (name is None and not names[1:]):
            return name or names[0]
        raise IrlsError(f"Pass the grouping first, which is one of {listing(names)}.")

    # The groups

    def group_effects(self, *, alpha: float | None = None) -> Any:
        """Each group's likeliest effects, as a Series. It is R's `ranef`.

        The effects are shrunk toward 0, and more so for a small group. The index is the groups for
        one random intercept, and otherwise the grouping, the term and the group.

        Parameters
        ----------
        alpha : float, optional
            Give a frame, with each effect's error and 1 − `alpha` interval. They allow for the
            coefficients and variances being estimated, to first order (Booth and Hobert, 1998), and
            so are wider than lme4's. They are still too narrow if the groups are few and their
            variance comes out small, and have no width if it is estimated as 0.

        Examples
        --------
        >>> list(mixed.group_effects(alpha=0.05))
        ['estimate', 'std_error', 'conf_low', 'conf_high']
        """
        parts = self._effects(alpha)
        if self._random.is_one_intercept:
            (((name, _), frame),) = parts.items()
        else:
            name, frame = "effect", _stacked(parts)
        if alpha is None:
            return frame["estimate"].rename(name)
        source, quantity = provenance(self._fitted), self._fitted.linear_quantity
        source = replace(source, kind="group effects", alpha=alpha, quantity=quantity)
        return source.attach(frame)

    def _effects(self, alpha: float | None) -> dict[tuple[str, str], pd.DataFrame]:
        """By grouping and term, the groups' effects, and with `alpha` their intervals."""
        fitted, parts = self._fitted, {}
        for each, found in zip(self._random.structure.groupings, self._random.effects, strict=True):
            for term, own in zip(each.names, each.whitening.T, strict=True):
                columns = [values := own @ found.values]
                if alpha is not None:
                    slopes = own @ found.slopes * (not self._random.takes_estimates_as_known)
                    given = np.einsum("a,abg,b->g", own, found.covariances[:, : len(own)], own)
                    errors = np.hypot(
                        fitted.estimate.errors(Design.of(slopes)), given.clip(0) ** 0.5
                    )
                    reach = errors * critical_value(
                        alpha, fitted.df_of_predictions(slopes.transpose)
                    )
                    columns += [errors, values - reach, values + reach]
                named = zip(INTERVAL_COLUMNS, map(found.grouping.series, columns), strict=False)
                parts[each.name, term] = pd.concat(dict(named), axis=1)
        return parts

    def plot_group_effects(
        self,
        grouping: str | None = None,
        term: str | None = None,
        *,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """A caterpillar plot: the groups' effects in order, with their intervals.

        Parameters
        ----------
        grouping : str, optional
            It is needed if the model has several.
        term : str, optional
            Which of its effects to draw. By default the first, which is any intercept.
        alpha : float
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> mixed.plot_group_effects().get_ylabel()
        'school'
        """
        name = self._grouping(grouping)
        parts = {key[1]: part for key, part in self._effects(alpha).items() if key[0] == name}
        if (term := term or next(iter(parts))) not in parts:
            raise IrlsError(f"{name} has no random effect {term!r}. It has {listing(parts)}.")
        frame = parts[term].set_axis(_labels(parts[term].index))
        what = "intercept" if term == "Intercept" else f"slope of {formatting.readable(term)}"
        interval = f"{formatting.percent(1 - alpha)} interval"
        link = self._fitted.family.link.name
        for view, part in zip(self._fitted.by_part, self._fitted.spec.parts, strict=False):
            if term.startswith(f"{part.name}:"):
                link = view.description.link
                what = f"intercept in {part.name}" if term == f"{part.name}:Intercept" else what
        scale = "" if link == "identity" else f", on the {link} scale"
        label = f"Random {what}{scale} ({interval})"
        return draw_caterpillar(ax, frame, name, label)

    # Predicting

    def predict(
        self,
        new: Any = None,
        which: Any = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
        marginal: bool = False,
    ) -> Any:
        """Predict with the effects of the groups that are known, and average over those of new
        ones.

        Parameters
        ----------
        new, offset
            As without random effects.
        which
            As without random effects.
        unseen
            As for a logit. It is about the terms' factors, as a new group has a prediction.
        marginal : bool
            Average for every row, as `margins` does. `new` then needs no columns for the groups.

        Examples
        --------
        >>> anywhere = mixed.predict({"exam1": 40}, marginal=True)
        >>> anywhere.equals(mixed.predict({"exam1": 40, "school": -1}))
        True
        """
        ordinary: Any = super(MixedResult, self._in_new_groups() if marginal else self)
        return ordinary.predict(new, which, offset=offset, unseen=unseen)

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Literal["mean", "linear"] = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
        marginal: bool = False,
    ) -> Any:
        """The predictions of `predict`, with confidence intervals.

        A known group's interval allows for the error in its effects. An average's is that of the
        average, and not the range of the groups.

        Examples
        --------
        >>> mixed.predict_interval({"exam1": 40}, marginal=True).shape
        (1, 4)
        """
        ordinary: Any = super(MixedResult, self._in_new_groups() if marginal else self)
        return ordinary.predict_interval(new, alpha, which, offset=offset, unseen=unseen)

    def _in_new_groups(self) -> Self:
        return type(self)(replace(self._analysis, fitted=self._fitted.in_new_groups))

    def _predict(self, new: Any, offset: Any, output: Output, names: Names, unseen: Unseen) -> Any:
        compute = partial(in_groups, output)
        return self._by_group(new, offset, compute, names, bool(self._random.effects), unseen)

    def _no_boundary(self) -> NoReturn:
        raise IrlsError("Each group has a boundary of its own. Use plot_effect(), which averages.")


def _labels(levels: pd.Index[Any]) -> pd.Index[Any]:
    """The groups' labels, with those of several columns joined by colons, as in lme4."""
    if not isinstance(levels, pd.MultiIndex):
        return levels
    return pd.Index([":".join(map(formatting.level, level)) for level in levels])


def _stacked(parts: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    """The parts in the order of the index's levels, without which pandas warns at each lookup."""
    groupings, terms = ([*dict.fromkeys(names)] for names in zip(*parts, strict=True))
    keys = [key for key in itertools.product(groupings, terms) if key in parts]
    frames = [parts[key].set_axis(_labels(parts[key].index)) for key in keys]
    levels: Any = [groupings, terms]
    return pd.concat(frames, keys=keys, levels=levels, names=["grouping", "term", "group"])


class MixedGlmResult(MixedResult, GlmResult):
    """A fitted GLM with random effects."""

    def _expected_totals(self, rows: Checked, cells: Cells) -> Floats:
        return totals_given_groups(rows, cells)


class MixedBinomialResult(MixedGlmResult, BinomialResult):
    """A fitted model of events with random effects. Its checks use the groups' effects."""

    def boundary(self, *args: Any, **options: Any) -> NoReturn:
        """Refused, as each group has a boundary of its own."""
        self._no_boundary()

    plot_boundary = boundary


class MixedOrdinalResult(MixedResult, OrdinalResult):
    """A fitted cumulative link model with random effects."""

    def plot_boundary(self, *args: Any, **options: Any) -> NoReturn:
        """Refused, as each group has a boundary of its own."""
        self._no_boundary()

    def proportional_odds_test(self) -> NoReturn:
        """Refused, as Brant's test compares fits without random effects."""
        raise IrlsError(
            "Brant's test has no form with random terms. Fit the model without them, with the "
            "groups as cluster=, and test that."
        )


class MixedTwoPartResult(MixedResult, TwoPartResult):  # type: ignore[misc]
    """A fitted two-part model with random effects, whose terms are called ``part:term``."""
