"""The Poisson fit of an event, for risk ratios."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import prose, refuses, reloaded, warns


@pytest.mark.parametrize(
    ("no", "yes", "event"),
    [(0, 1, None), (False, True, None), ("No", "Yes", None), (2, 1, 1), ("well", "ill", "ill")],
)
def test_a_risk_ratio_has_the_error_of_the_two_by_two_table(no, yes, event, path):
    cells = {"y": [yes, no, yes, no], "x": [1, 1, 0, 0], "n": [30, 20, 15, 45]}
    fit = irls.glm("y ~ x", cells, "poisson", event=event, freq_weights="n")
    for each in (fit, reloaded(fit, path)):
        assert each.params["x"] == pytest.approx(np.log(30 / 50 / (15 / 60)))
        assert each.bse["x"] == pytest.approx(np.sqrt(1 / 30 - 1 / 50 + 1 / 15 - 1 / 60))
        assert "risk ratio" in prose(each.summary(exponentiate=True))


def test_an_unclear_event_is_refused(data):
    with refuses("event="):
        irls.glm("h ~ x", data, "poisson")


def test_events_over_time_at_risk_keep_model_based_errors(data):
    fit = irls.glm("y ~ x + offset(log(pos))", data, "poisson")
    assert_allclose(fit.bse, irls.glm(fit.formula, data, "poisson", cov_type="nonrobust").bse)


def test_a_risk_above_one_brings_a_warning(data):
    fit, far = irls.glm("y ~ x", data, "poisson"), {"x": [4.0]}
    assert fit.predict({"x": 0}).item() < 1 and fit.marginal_effects(scale="ratio").estimate[0] > 1
    for call in (fit.predict, fit.predict_interval, lambda at: fit.margins(at=at)):
        with warns("risks are above 1.*logit"):
            call(far)
