"""Firth's (1993) penalty, which removes a logit's first-order bias and keeps it finite.

Tests and intervals use the penalised likelihood, as Heinze and Schemper (2002) advise.
"""

from dataclasses import dataclass, replace

from irls.arrays import Floats
from irls.distributions.likelihood import Loss
from irls.errors import IrlsError, warn
from irls.families.family import Family
from irls.formula.spec import Spec
from irls.optimize.control import Control, NewtonResult
from irls.optimize.objective import Objective
from irls.options import CovType
from irls.penalties.firth_loss import FirthLoss
from irls.penalties.firth_search import FirthSearch, are_searched, without_outliers
from irls.penalties.penalty import MinimumSearch, Penalty
from irls.sources.rows import Rows


@dataclass(frozen=True)
class Firth(Penalty):
    keeps_finite = True
    depends_on_design = True
    tests_by_profile = True

    @property
    def label(self) -> str:
        return "Firth"

    def objective(self, unpenalised: Loss, strengths: Floats) -> Objective:
        return FirthLoss(unpenalised)

    def control(self, control: Control) -> Control:
        """The loss itself needs X′WX, so no pass can go without a Hessian."""
        return replace(control, approximate=True, hessian_cost=0.0)

    def search(self, rows: Rows) -> MinimumSearch | None:
        return FirthSearch.of(rows) if are_searched(rows) else None

    def other_starts(
        self, unpenalised: Loss, found: NewtonResult, control: Control
    ) -> list[Floats]:
        return without_outliers(unpenalised, found, control)

    def errors_for_sampling_weights(self) -> CovType:
        warn(
            "Firth's fit takes each weight for a number of rows, so its tests and intervals are "
            "not valid for sampling weights. For those, drop firth=True. If the weights do count "
            "rows, pass them as freq_weights=, or pass cov_type='nonrobust'."
        )
        return "nonrobust"

    def steadier_options(self, family: Family, spec: Spec) -> tuple[str, str]:
        return "start", super().steadier_options(family, spec)[1]

    def require_comparable(self, family: Family) -> None:
        raise IrlsError(
            "Two Firth fits have different penalties, so lr_test cannot compare them. "
            "Use anova() on the larger fit."
        )

    def summary_notes(self, profiled: bool) -> list[str]:
        method = (
            "Firth's method: the likelihood is penalised by Jeffreys' prior, which reduces bias "
            "and keeps the estimates finite. The p-values are from penalised likelihood-ratio "
            "tests. The log-likelihood and deviance are unpenalised."
        )
        wald = ["The intervals are Wald's, so they may disagree with the p-values."]
        return [method, *(super().summary_notes(profiled) or wald)]

    def table_notes(self) -> list[str]:
        return ["Firth's tests and intervals use the penalised likelihood."]
