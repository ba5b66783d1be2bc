"""What a type checker must accept, and must still refuse. mypy checks it; nothing runs it."""

import math
from typing import assert_type

import pandas as pd

import irls


def accepted(d: pd.DataFrame) -> None:
    net, mixed = irls.elastic_net("y ~ x", d), irls.logit("y ~ x + (1 | g)", d)
    assert_type(net.roc().auc, float)
    assert_type(irls.compare_auc(net, irls.glm("y ~ x", d, "binomial", "cloglog")).p_value, float)
    assert_type(irls.elastic_net("y ~ x", d, "multinomial").selected, list[str])
    assert_type(irls.elastic_net("y ~ x", d, family="poisson").resid_deviance, "pd.Series[float]")
    # The formula decides whether it is a number or a Series, so both uses must pass.
    assert_type(math.exp(mixed.group_sd) + len(mixed.group_sd.index), float)
    assert_type(mixed.predict(d, marginal=True), "pd.Series[float]")
    assert_type(irls.glm("y ~ (1 | g)", d, "poisson").predict_interval(marginal=True), pd.DataFrame)
    irls.sklearn.Regressor("x", "gamma", ridge=1).fit(d, d["y"])


def refused(d: pd.DataFrame) -> object:
    return (
        irls.logit("y ~ x", d).parms,  # type: ignore[attr-defined]
        irls.glm("y ~ x", d, "poisson").roc,  # type: ignore[attr-defined]
        irls.elastic_net("y ~ x", d, "gaussian").roc,  # type: ignore[attr-defined]
        irls.glm("y ~ x", d, "poisson", clusters="g"),  # type: ignore[call-overload]
        irls.sklearn.Classifier(ridge="1"),  # type: ignore[arg-type]
    )
