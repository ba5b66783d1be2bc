"""What a refit predicts for the rows that its own rows do not settle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from irls.fitting.refits import Refits
from irls.progress import working

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": rng.normal(size=200), "g": rng.choice(list("aabccd"), 200)})
ROWS["y"] = rng.random(200) < 0.3 + 0.3 * (ROWS.g == "b") + 0.2 * (ROWS.x > 0)


def refitted(fit, kept):
    with working("Refitting", False):
        return Refits(fit._analysis.fit).refit(kept.to_numpy(float), None)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + C(g, Sum)", "y ~ 0 + g + x"])
@pytest.mark.parametrize("level", ["a", "d"])
def test_an_unseen_level_takes_the_mean_effect_of_the_others(formula, level):
    kept = ROWS.g != level
    by_hand = irls.logit("y ~ x + g", ROWS[kept])
    expected = sum(
        share * by_hand.predict(ROWS.assign(g=ROWS.g.where(kept, other)), which="linear")
        for other, share in ROWS.g[kept].value_counts(normalize=True).items()
    )
    found = refitted(irls.logit(formula, ROWS), kept)
    assert_allclose(found.eta, expected, atol=1e-8)
    assert found.troubles["undetermined"] == (~kept).sum()


def test_only_a_separated_level_takes_the_ridge():
    is_b = ROWS.g == "b"
    found = refitted(irls.logit("y ~ x + g", ROWS), ~(is_b & ROWS.y))
    others = irls.logit("y ~ x + g", ROWS[~is_b]).predict(ROWS[~is_b], which="linear")
    assert_allclose(found.eta[~is_b], others, atol=1e-8)
    assert ((found.eta[is_b] > -10) & (found.eta[is_b] < -4)).all()
    assert found.troubles["separated"] == 1


def test_a_prediction_outside_the_links_range_takes_the_nearest_fitted_value():
    rows = pd.DataFrame({"x": [0, 1, 2, 3, 9], "y": [1, 1.3, 2, 5, 6]})
    found = refitted(irls.glm("y ~ x", rows, "gamma", "inverse"), rows.x < 9)
    assert found.eta[4] == found.eta[3] > 0
    assert found.troubles["invalid"] == 1
