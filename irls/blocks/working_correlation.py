"""The correlation that generalised estimating equations assume within each cluster."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from irls.blocks.block import Block, Need
from irls.distributions.description import Description
from irls.distributions.statistics import FitStatistics
from irls.families.family import Family
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec
from irls.options import Correlation

_LABELS = {"exchangeable": "exchangeable", "ar1": "AR(1)"}
_WITHOUT = "the fit without correlation=, which models the same mean"


@dataclass(frozen=True)
class WorkingCorrelation(Block):
    """It adds nothing to η, but ties a cluster's rows together by the estimate `alpha`."""

    structure: Correlation = "exchangeable"
    alpha: float = math.nan

    kind = "working_correlation"
    refusals: ClassVar[dict[Need, str]] = {
        "penalty": (
            "A fit with correlation= has no likelihood to penalise. Drop firth and ridge, or "
            "correlation, time and cluster."
        ),
        "likelihood": (
            "{what} rests on the likelihood, and a fit with correlation= has none. Use {instead}."
        ),
        "distribution": (
            "{what} needs the response's whole distribution, and a fit with correlation= has only "
            "its mean and covariance. Fit a random intercept, (1 | group), or use " + _WITHOUT + "."
        ),
        "influence": f"Under a working correlation no row has its own leverage. Use {_WITHOUT}.",
        "refits": (
            "validate() does not refit a working correlation. Pass held-out clusters to score(), "
            f"or validate {_WITHOUT}."
        ),
    }

    @property
    def variances(self) -> dict[str, float]:
        return {"working_correlation": self.alpha}

    def with_variances(self, variances: Mapping[str, float]) -> Self:
        return replace(self, alpha=variances["working_correlation"])

    def describe(
        self, words: Description, family: Family, spec: Spec, counts: RowCounts, sums: FitStatistics
    ) -> Description:
        method, time = f"GEE, {_LABELS[self.structure]}", spec.inputs.time
        fact = self.alpha, f"for rows 1 apart in {time.label}" if time else ""
        return replace(
            words,
            title=f"{words.title} ({method})",
            method=method,
            parameter_facts=words.parameter_facts | {"Working correlation": fact},
        )
