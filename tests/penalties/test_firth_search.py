"""Firth's loss can have several minima, and the lowest is found."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import irls
from irls.penalties import firth_search
from tests.studies.firth import gaps, least_loss, sample


@pytest.mark.parametrize("seed", [5, 10, 21, 51, 55, 87])
def test_firth_finds_the_lowest_of_several_minima(seed):
    """In these samples, a descent from the nearest start ends on a higher one."""
    assert max(abs(gap) for _, gap in gaps(sample(seed))) < 1e-4


def test_a_firth_test_that_beats_the_estimate_warns(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(firth_search, "MAX_ROWS", 0)  # so the fit stays on its first minimum
        fit = irls.logit("y ~ .", sample(531), firth=True, freq_weights="w")
    with pytest.warns(irls.IrlsWarning, match="higher peak than this estimate"):
        fit.tidy()


def test_a_firth_bound_on_a_branch_where_the_loss_is_all_but_straight():
    x = [-60, 118, 57, 88, 82, -92, 17, -221, -19, -46, 99, 62, -139, 122, 22, 24]
    z = [-33, 171, -90, 100, -64, -159, 51, 18, 76, -19, 198, 172, 91, -101, -4, 218]
    y = [0, 1, 1, 1, 1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 1]
    w = [29, 33, 9, 8, 37, 21, 9, 21, 7, 44, 39, 25, 10, 9, 42, 25]
    data = pd.DataFrame({"x": np.divide(x, 100), "z": np.divide(z, 100), "y": y, "w": w})
    assert max(gap for _, gap in gaps(data)) < 1e-4


def test_firths_search_takes_repeated_rows_as_frequency_weights():
    data = sample(21).assign(w=lambda data: 1 + data.index % 2)
    weighted = irls.logit("y ~ . - w", data, firth=True, freq_weights="w").tidy()
    expanded = irls.logit("y ~ . - w", data.loc[data.index.repeat(data.w)], firth=True).tidy()
    assert_frame_equal(weighted, expanded, rtol=1e-6)


def test_firth_with_heavy_weights_reaches_the_minimum_toward_the_plain_estimate():
    data = pd.DataFrame(
        {
            "x": [-0.62, 0.08, 1.25, -0.32, -1.1, -0.8, 1.78, -0.35, -1.18, -0.3],
            "z": [0.3, 0.29, 1.86, -0.19, -1.55, 1.51, 0.29, 0.3, -0.68, -1.04],
            "y": [0, 1, 1, 1, 0, 0, 1, 0, 0, 0],
            "w": [71, 100, 31, 98, 53, 89, 9, 6, 44, 2],
        }
    )
    fit = irls.logit("y ~ x + z", data, firth=True, freq_weights="w", start=0)
    x = np.column_stack([np.ones(len(data)), data.x, data.z])
    with np.errstate(all="ignore"):
        least = least_loss(x, data.y.to_numpy(), data.w.to_numpy(), fit.params.to_numpy())
    assert fit.cost_trace[-1] * fit.nobs < least + 1e-6
    assert fit.params["z"] > 0
    assert (fit.param_trace.iloc[0] == 0).all() and len(fit.param_trace) == len(fit.cost_trace)
