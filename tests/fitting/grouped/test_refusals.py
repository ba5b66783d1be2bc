"""What the models of rows in groups refuse, and the advice that leads to them."""

import pytest

import irls
from tests.fitting.grouped.data import conditional, counts, mixed, panel
from tests.support import refuses, warns

DATA = panel().assign(w=lambda d: 1 + d.id % 3, share=lambda d: d.copies / 4, row=lambda d: d.index)
CONDITIONAL, MIXED = conditional("x", DATA), mixed("x", DATA)

REFUSALS = {
    "needs its groups": lambda: irls.clogit("y ~ x", DATA),
    "needs a term": lambda: conditional("1", DATA),
    "must be 0 or 1": lambda: irls.clogit("share ~ x", DATA, group="id"),
    "nothing to compare": lambda: conditional("x", DATA, "row"),
    "ward": lambda: conditional("x", DATA, "ward"),
    "same within every group": lambda: conditional("x", DATA, freq_weights="w"),
    "one weight": lambda: conditional("x", DATA, weights="share"),
    "whole groups": lambda: conditional("x", DATA, cluster="arm"),
    "over the limit": lambda: conditional("x", DATA, freq_weights=DATA.copies * 10**6),
    "group=": lambda: conditional("x + strata(id)", DATA),
    "irls.clogit": lambda: irls.logit("y ~ x + strata(id)", DATA),
    "from group=": lambda: conditional("x | age", DATA),
    "no bar": lambda: conditional("x + (1 | age)", DATA),
    "no risks": CONDITIONAL.margins,
    "no risks to average": CONDITIONAL.marginal_effects,
    "no interval there": lambda: CONDITIONAL.predict_interval(which="linear"),
    "'id'": lambda: CONDITIONAL.predict({"x": [1, 2]}),
    "were an array": lambda: conditional("x", DATA, DATA.id.to_numpy()).predict(DATA),
    "goes with new data": lambda: CONDITIONAL.predict(offset=DATA.x),
    "treat groups differently": lambda: irls.lr_test(CONDITIONAL, MIXED),
    "not both": lambda: irls.logit("y ~ x + (1 | id) | age", DATA),
    "one level": lambda: mixed("x", DATA.assign(id=1)),
    "has one row": lambda: mixed("x", DATA, "row"),
    "never varies": lambda: mixed("x", DATA.assign(y=DATA.id % 2)),
    "no finite estimate": lambda: mixed("x", DATA.assign(y=DATA.x + DATA.id % 5 > 2)),
    "amount of data": lambda: mixed("x", DATA, weights="share"),
    "as freq_weights=": lambda: mixed("x", DATA, weights="w"),
    "varies within a group": lambda: mixed("x", DATA, cluster="arm"),
    "ridge": lambda: mixed("x", DATA, ridge=1),
    "(?i)firth": lambda: mixed("x", DATA, firth=True),
    "quadrature": lambda: mixed("x", DATA, quadrature=0),
    "quadrature= is for": lambda: irls.logit("y ~ x", DATA, quadrature=1),
    "Raise max_iter": lambda: counts("x", DATA, max_iter=1),
    "pass the group as": lambda: irls.glm("count ~ z + (1 | id)", DATA, "tweedie", power=1.5),
    "are for irls.logit": lambda: irls.multinomial("copies ~ x + (1 | id)", DATA),
    "boundary of its own": MIXED.boundary,
    "group_test": lambda: mixed("x", DATA, cov_type="HC0").group_test(),
    "alpha": lambda: MIXED.group_effects(alpha=2),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_refusal(words):
    with refuses(words):
        REFUSALS[words]()


def test_a_conditional_logit_says_why_it_lacks_a_logits_method():
    with pytest.raises(AttributeError, match="own risk"):
        CONDITIONAL.confusion_matrix()


@pytest.mark.parametrize("formula", ["y ~ x | id", "y ~ x + C(id)"])
def test_few_rows_a_level_point_to_both_models(formula):
    data = DATA[DATA.groupby("id").y.transform("nunique") > 1]
    with warns(r"irls\.clogit.*\(1 \| group\)"):
        irls.logit(formula, data)
