"""Groups whose intercepts are conditioned away, as in a conditional logit."""

from dataclasses import dataclass, replace
from typing import ClassVar

from irls.blocks.block import Block, Need
from irls.distributions.description import Description
from irls.distributions.statistics import FitStatistics
from irls.families.family import Family
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec


@dataclass(frozen=True)
class MatchedSets(Block):
    kind = "conditional"
    absorbs_intercept = True
    refusals: ClassVar[dict[Need, str]] = {
        "whole weights": (
            "The weights are whole numbers, so what they stand for is unclear, and the errors "
            "depend on it. If each counts identical groups, pass cov_type='nonrobust'. If they "
            "are sampling or balancing weights, pass cov_type='HC0'."
        ),
        "means": (
            "A conditional logit does not estimate the groups' own levels, so it has no risks to "
            "average or to draw. Use odds_ratios() or plot_effect(..., reference=). For risks, fit "
            "a random intercept, (1 | group)."
        ),
        "distribution": (
            "{what} needs each row's own risk, which a conditional logit does not estimate. Fit a "
            "random intercept, (1 | group)."
        ),
        "refits": (
            "validate() scores each row on its own, but a conditional logit predicts only within "
            "a group. Hold some groups out, and compare their outcomes with predict()."
        ),
    }

    def describe(
        self, words: Description, family: Family, spec: Spec, counts: RowCounts, sums: FitStatistics
    ) -> Description:
        inputs = spec.inputs
        groups = f"{inputs.group_name}: {counts.groups:,} used"
        if counts.groups_removed:
            groups += f"; {counts.groups_removed:,} removed for having one outcome"
        return replace(
            words,
            title="Conditional logistic regression",
            family=f"conditional {words.family}",
            weights_meaning="numbers of groups",
            finite_alternatives="ridge=",
            separation="in some groups the model ranks an event above another row with certainty",
            small_groups_advice="",
            grouping="groups",
            grouping_facts={"Groups": groups},
            absorbed=[list(inputs.group) if inputs.group[1:] else [inputs.group_name]],
            absorber="groups' own intercepts",
            absorbed_within="groups",
        )
