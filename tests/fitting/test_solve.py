"""The estimate does not depend on the rows' order, the units or the solver's short cuts."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls
from irls.families import FAMILIES
from irls.matrix import design
from irls.sources import load
from tests.conftest import simulate
from tests.support import INTERACTION_FORMULA, assert_same_solution, seeds


@given(seeds)
def test_row_order_does_not_matter(seed):
    data = simulate(seed=seed)
    assert_same_solution(
        irls.logit(INTERACTION_FORMULA, data.sample(frac=1, random_state=seed)),
        irls.logit(INTERACTION_FORMULA, data),
    )


@given(seeds, st.integers(-12, 12), st.floats(-1e6, 1e6))
def test_rescaling_and_shifting_a_column(seed, power, shift):
    data = simulate(seed=seed)
    fit, moved = (
        irls.logit(INTERACTION_FORMULA, data),
        irls.logit(INTERACTION_FORMULA, data.assign(z=(data.z + shift) * 10.0**power)),
    )
    assert_allclose(moved.params["z"] * 10.0**power, fit.params["z"], rtol=1e-7)
    assert_allclose(moved.tvalues[1:], fit.tvalues[1:], rtol=1e-6, atol=1e-7)


@given(seeds)
def test_swapping_the_event_flips_the_signs(seed):
    data = simulate(seed=seed)
    fit, swapped = (
        irls.logit(INTERACTION_FORMULA, data),
        irls.logit(INTERACTION_FORMULA, data, event=0),
    )
    assert_allclose([-swapped.params, swapped.bse], [fit.params, fit.bse], rtol=1e-9)


@settings(max_examples=15)
@given(seeds, st.sampled_from([{}, {"cov_type": "HC3"}, {"cluster": "cl"}, {"firth": True}]))
def test_frequency_weights_equal_expanded_rows(seed, options):
    data = simulate(150, seed).assign(w=lambda d: d.w - 1)
    formula = "y ~ bs(x, df=4) + standardize(z) + poly(pos, 2) + g"
    fit = irls.logit(formula, data, freq_weights="w", **options)
    expanded = irls.logit(formula, data.loc[data.index.repeat(data.w)], **options)
    assert_same_solution(fit, expanded, rtol=1e-7)
    assert_allclose(
        fit.glance().drop(columns="n_iter"), expanded.glance().drop(columns="n_iter"), 1e-7
    )


@settings(max_examples=15)
@given(seeds, st.integers(7, 200))
def test_block_size_does_not_matter(seed, block_rows):
    data = simulate(seed=seed)
    fit = irls.logit(INTERACTION_FORMULA + " + C(cl % 9)", data, cov_type="HC2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(design, "BLOCK_ROWS", block_rows)
        assert_same_solution(irls.logit(fit.formula, data, cov_type="HC2"), fit)


EVERY_MODEL = [(name, link.name) for name, family in FAMILIES.items() for link in family.links]


@pytest.mark.parametrize(("family", "link"), EVERY_MODEL)
@pytest.mark.filterwarnings("ignore:The counts are overdispersed")
def test_the_shortcuts_for_large_data_do_not_change_the_answer(family, link, monkeypatch):
    data = simulate(40_000).sort_values(["g", "y"])
    data.loc[data.index[[10, 15, 39_000, 39_500]], ["g", "y", "count"]] = [
        ["rare", k % 2, k] for k in range(4)
    ]
    data["y"] *= (data.pos < 2) | (data.g == "rare")
    response = {"binomial": "y", "quasibinomial": "y", "gamma": "pos", "inverse_gaussian": "pos"}
    response["truncated_poisson"] = "I(count + 1)"
    formula = response.get(family, "count") + " ~ I(x.clip(-1, 1)) + g + C(cl)"
    glm = partial(irls.glm, formula, data, family, link, power={"tweedie": 1.5}.get(family))
    fit = glm()
    assert (np.diff(fit.cost_trace) <= 0).all()
    observed = glm(information="observed")
    monkeypatch.setattr(load, "sample_share", lambda *sizes: 0)
    assert_same_solution(observed, glm(information="observed"), rtol=1e-7)
    assert_same_solution(fit, glm(), rtol=1e-7)


def test_a_fit_that_fails_still_has_its_cost_trace(data):
    whole = irls.logit("y ~ x + z", data, start=0).cost_trace
    with pytest.raises(irls.ConvergenceError) as stopped:
        irls.logit("y ~ x + z", data, start=0, max_iter=2)
    np.testing.assert_array_equal(stopped.value.cost_trace, whole[:3])
    with pytest.raises(irls.SeparationError) as separated:
        irls.logit("I(x + z > 0) ~ x + z", data, start=0)
    costs = separated.value.cost_trace
    assert costs[0] == pytest.approx(np.log(2)) and costs[-1] < 0.01 and (np.diff(costs) <= 0).all()
