"""Saving random terms."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting.grouped.data import mixed, panel
from tests.fixtures.generate import MIXED
from tests.support import refuses, reloaded

pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")


def test_dated_groups_and_many_nodes_are_kept(path):
    data = panel([4] * 40, sd=12)
    data["id"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.id, unit="D")
    fit = mixed("x", data)
    loaded = reloaded(fit, path)
    assert loaded.quadrature == fit.quadrature > 100
    assert loaded.predict(data).equals(fit.predict(data))
    assert loaded.marginal_effects(data=data).equals(fit.marginal_effects(data=data))
    with refuses("loaded model"):
        loaded.group_sd_interval(0.1)


@pytest.mark.parametrize("name", ["random_factor", "random_nested", "random_gamma"])
def test_the_intervals_of_variances_are_kept_once_they_are_known(name, path):
    fit = MIXED[name].fit()
    with refuses("loaded model"):
        reloaded(fit, path).variance_components()
    table, loaded = fit.variance_components(), reloaded(fit, path)
    pd.testing.assert_frame_equal(loaded.variance_components(), table)
    assert np.array_equal(loaded.group_sd_interval(), fit.group_sd_interval())
    with refuses("loaded model"):
        loaded.variance_components(0.1)
