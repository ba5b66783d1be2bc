"""What a result holds: the fitted model, its rows if they are at hand, and costly figures."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.blocks.structure import Component
from irls.effects.identifiability import absorbed_variables
from irls.effects.indicators import Indicators, tally_indicators
from irls.effects.population import Population
from irls.effects.unseen import CHOICES, Choice, Unseen, level_weights
from irls.effects.unweighted import tally_unweighted
from irls.effects.variables import Variable, describe
from irls.errors import IrlsError, require_choice, warn
from irls.fitting.fit import Fit
from irls.inference import hypotheses
from irls.inference.components import all_components, component_interval, component_intervals
from irls.inference.distributions import Test, wald_columns
from irls.inference.fingerprint import fingerprint
from irls.inference.fitted import CachedInference, FittedModel
from irls.inference.profile import profile_intervals
from irls.progress import working

_GROUP_SD, _ALL_COMPONENTS = Component("sd", 0, 0, 0), "Profiling all variances"

T = TypeVar("T")
IntervalMethod: TypeAlias = Literal["wald", "profile"] | None


@dataclass(frozen=True)
class Analysis:
    """A fitted model, with the source of the figures that need its rows.

    A fresh result has the `fit`, and computes them on first use. A loaded one has only those that
    were `cached` when it was saved. A pooled one has the analyses of its `members`.
    """

    fitted: FittedModel
    fit: Fit | None = None
    cached: CachedInference | None = None
    progress: bool | None = None
    members: tuple["Analysis", ...] = ()
    _memo: dict[Any, Any] = field(default_factory=dict)

    def fit_for(self, what: str) -> Fit:
        """The fit with its rows, or the refusal of a loaded model."""
        if self.members:
            raise IrlsError(
                f"{what} needs one data set, and a pooled result has several. Ask its `fits`."
            )
        if self.fit is None:
            raise IrlsError(
                f"{what} needs the fitted rows, which a loaded model does not have. Fit again, "
                "or keep the result with pickle, which stores the rows too."
            )
        return self.fit

    @contextmanager
    def working(self, label: str) -> Iterator[None]:
        try:
            with working(label, self.progress):
                yield
        except np.linalg.LinAlgError as error:
            if self.fit is not None:
                raise
            # Loading does not factorise the file's matrices, so damage to them shows only in use.
            raise IrlsError(
                "The loaded model's covariance is singular. If its file was changed or damaged, "
                "save the model again."
            ) from error

    def _once(self, label: str, compute: Callable[[], T], key: Any = None) -> T:
        """A costly value, computed on first use."""
        if (label, key) not in self._memo:
            with self.working(label):
                self._memo[label, key] = compute()
        value: T = self._memo[label, key]
        return value

    def variables(self, what: str) -> dict[str, Variable]:
        """The model's variables over the fitted rows."""
        return describe(self.fitted.spec, self.fit_for(what).rows, self.fitted.spec.used_columns)

    def population(self, data: Any, by: Any = None) -> Population:
        """The rows of `data`, or else the fitted ones, in the groups of `by`."""
        if self.members:  # the first data set gives the levels and typical values, but no counts
            first = self.members[0].population(data, by)
            return replace(first, has_counts=False)
        rows = self.fit.complete_rows if self.fit else None
        population = Population.of(self.fitted.for_rows.spec, rows, data, by)
        indicators = self.cached.indicators if self.cached else ()
        return replace(population, indicators=indicators, fit=self.fit, absorbed=self.absorbed())

    def absorbed(self) -> list[str]:
        """The variables whose main effect is absorbed, and has no coefficient to show it."""
        if self.cached is not None:
            return self.cached.absorbed
        return self._once(
            "Finding absorbed variables", lambda: absorbed_variables(self.fit_for("This"))
        )

    def wald(self, alpha: float = 0.05) -> dict[str, Floats]:
        """The columns of the coefficient table, all from the standard errors."""
        fitted, estimate, df = self.fitted, self.fitted.estimate, self.fitted.df_coefficients
        return wald_columns(fitted, estimate.coefficients(), estimate.standard_errors(), alpha, df)

    def p_values(self, wald: dict[str, Floats]) -> Floats:
        if not self.fitted.penalty.tests_by_profile:
            return wald["p_value"]
        if self.cached is not None and self.cached.p_values is not None:
            return self.cached.p_values.copy()
        fit = self.fit_for(f"{self.fitted.penalty.label}'s p-values")
        return self._once("Testing", lambda: hypotheses.profile_p_values(self.fitted, fit)).copy()

    def is_profiled(self, method: IntervalMethod) -> bool:
        require_choice("method", method, ("wald", "profile", None))
        return method == "profile" or (method is None and self.fitted.penalty.tests_by_profile)

    def bounds(self, wald: dict[str, Floats], alpha: float, method: IntervalMethod) -> Floats:
        """Each coefficient's interval, of shape (coefficients, 2)."""
        if not self.is_profiled(method):
            return np.column_stack([wald["conf_low"], wald["conf_high"]])
        if self.cached is not None and self.cached.intervals is not None and alpha == 0.05:
            return self.cached.intervals.copy()
        what = "A profile interval (unlike method='wald')"
        own = self.by_maximum_likelihood(what)
        fit = own.fit_for(what)
        return self._once(
            "Profiling", lambda: profile_intervals(own.fitted, fit, alpha), alpha
        ).copy()

    def by_maximum_likelihood(self, what: str) -> "Analysis":
        """This analysis or, as REML does not compare fixed terms, that of a refit without it."""
        random = self.fitted.block.random
        if not (random and random.is_reml and self.fitted.covariance.trusts_likelihood):
            return self
        fit = self.fit_for(f"{what} refits a REML fit by maximum likelihood, and so")

        def refitted() -> Analysis:
            found = replace(fit.model, block=replace(random, is_reml=False)).fit(fit.data)
            return Analysis(FittedModel.of(found, self.fitted.covariance), found)

        return self._once("Refitting", refitted)

    def tidy(self, alpha: float, method: IntervalMethod) -> pd.DataFrame:
        """The coefficient table."""
        wald = self.wald(alpha)
        low, high = self.bounds(wald, alpha, method).T
        chosen = {"p_value": self.p_values(wald), "conf_low": low, "conf_high": high}
        parameters, labels = self.fitted.parameters, dict[str, Any]()
        if parameters.outcomes:
            labels[parameters.heading] = parameters.outcome_of_each
        columns = {**labels, "term": parameters.terms, **wald, **chosen}
        return pd.DataFrame({k: v[parameters.reported] for k, v in columns.items()}, copy=False)

    def component_interval(self, component: Component, alpha: float) -> Floats:
        """The profile interval of one of the random effects' `all_components`."""
        cached, random = self.cached if alpha == 0.05 else None, self.fitted.block.random
        if cached and cached.sd_interval is not None and component == _GROUP_SD:
            return cached.sd_interval
        if cached and cached.component_intervals is not None and random:
            return np.asarray(cached.component_intervals[all_components(random).index(component)])
        fit = self.fit_for("A profile interval")
        compute = partial(component_interval, self.fitted, fit, component, alpha)
        return self._once("Profiling variances", compute, (component, alpha))

    def component_intervals(self, alpha: float) -> Floats:
        if (
            self.cached is not None
            and self.cached.component_intervals is not None
            and alpha == 0.05
        ):
            return self.cached.component_intervals
        interval_of = partial(self.component_interval, alpha=alpha)
        return self._once(
            _ALL_COMPONENTS, partial(component_intervals, self.fitted, interval_of), alpha
        )

    def sd_bounds(self, alpha: float) -> dict[str, float]:
        """A lone random intercept's interval as `sd_low` and `sd_high`, if the fit can give it."""
        if self.fitted.block.random and self.fitted.block.random.is_one_intercept:
            with suppress(IrlsError):
                bounds = self.component_interval(_GROUP_SD, alpha)
                return dict(zip(("sd_low", "sd_high"), bounds, strict=True))
        return {}

    def overall_test(self) -> Test:
        fitted = self.fitted
        if not fitted.penalty.tests_by_profile:
            return self._once("Overall test", lambda: hypotheses.overall_test(fitted))
        if self.cached is not None and self.cached.chi_squared is not None:
            return hypotheses.ratio_test(fitted, self.cached.chi_squared / 2, fitted.df_model)
        fit = self.fit_for(f"{fitted.penalty.label}'s overall test")
        return self._once("Overall test", lambda: hypotheses.profile_overall_test(fitted, fit))

    def fingerprint(self) -> dict[str, int]:
        """Hashes that tell whether two results were fitted on the same rows."""
        if self.cached is not None:
            return self.cached.fingerprint
        return self._once("Comparing rows", lambda: fingerprint(self.fit_for("Comparing fits")))

    def indicators(self) -> Indicators:
        """The tallies of the terms that are a column of 0s and 1s."""
        if self.cached is not None:
            return self.cached.indicators
        rows = self.fit_for("Counting").rows
        return self._once("Counting", lambda: tally_indicators(self.fitted.spec, rows))

    def unweighted(self) -> dict[str, Floats]:
        """Under sampling weights, the tallies of the factors and 0/1 columns without them."""
        if self.cached is not None:
            return self.cached.unweighted
        spec, rows = self.fitted.whole or self.fitted.spec, self.fit_for("Counting").rows
        if self.fitted.reports_likelihood or not spec.inputs.weights:
            return {}
        return self._once("Counting the sample", lambda: tally_unweighted(spec, rows))

    def level_weights(self) -> dict[str, Floats]:
        if self.cached is not None:
            return self.cached.level_weights
        rows, spec = self.fit_for("Counting").complete_rows, self.fitted.for_rows.spec
        return self._once("Counting levels", lambda: level_weights(spec, rows))

    def unseen(self, choice: Choice, can_average: bool = True) -> Unseen:
        """What to do with a level that the fit never saw."""
        require_choice("unseen", choice, CHOICES)
        if choice != "average":
            return Unseen(choice)
        if not can_average:
            raise IrlsError(
                "unseen='average' gives no interval, as a new level's own effect is not known, and "
                "no choice within a group, which depends on every row's level. Pass unseen='nan'."
            )
        return Unseen(choice, self.level_weights())

    def to_cache(self) -> CachedInference:
        """All that a loaded model will be asked for and could not work out."""
        if self.cached is not None:
            return self.cached
        sd_bounds = self.sd_bounds(0.05)
        cache = CachedInference(
            self.fingerprint(),
            indicators=self.indicators(),
            sd_interval=np.array([*sd_bounds.values()]) if sd_bounds else None,
            component_intervals=self._memo.get((_ALL_COMPONENTS, 0.05)),
            unweighted=self.unweighted(),
            level_weights=self.level_weights(),
            absorbed=self.absorbed(),
        )
        if not self.fitted.penalty.tests_by_profile:
            return cache
        wald = self.wald()
        return replace(
            cache,
            p_values=self._if_possible("p-values", lambda: self.p_values(wald)),
            chi_squared=self._if_possible("overall test", lambda: self.overall_test().chi_squared),
            intervals=self._if_possible("profile intervals", lambda: self.bounds(wald, 0.05, None)),
        )

    def _if_possible(self, what: str, compute: Callable[[], T]) -> T | None:
        try:
            return compute()
        except IrlsError as error:
            warn(f"The model is saved without {self.fitted.penalty.label}'s {what}. {error}")
            return None


class Holder:
    """The two attributes that `Result` sets, declared for the classes that it inherits from."""

    _analysis: Analysis
    _fitted: FittedModel
