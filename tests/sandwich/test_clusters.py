"""Clusters of any type, one way and two."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import assert_same_fit, assert_same_labelled_fit, design_of, warns


@pytest.mark.parametrize("ids", [lambda c: c.to_numpy(">i8"), lambda c: pd.Categorical(c * 1.0)])
def test_clusters_of_any_type(data, ids):
    assert_same_labelled_fit(
        *(irls.logit("y ~ x", data, cluster=given) for given in (ids(data.cl), "cl"))
    )


def test_a_cluster_named_by_both_a_number_and_text_is_refused(data):
    mixed = data.cl.astype(object).where(data.index < 150, data.cl.astype(str))
    with pytest.raises(irls.IrlsError, match=r"both as text and as a number.*astype\(str\)"):
        irls.logit("y ~ x", data, cluster=mixed)


@pytest.mark.parametrize("kind", [pd.DataFrame, np.asarray])
def test_two_ways_of_clustering_in_one_table(data, kind):
    fit = irls.logit("y ~ x", data, cluster=kind(data[["cl", "w"]]))
    assert_same_fit(fit, irls.logit("y ~ x", data, cluster=["cl", "w"]))


def test_two_way_clustering_with_a_negative_variance(data):
    with warns("negative variance.*drop cov_type"):
        fit = irls.logit("y ~ x + z", data, cluster=["h", "w"], cov_type="HC0")
    assert (irls.logit("y ~ x + z", data, cluster=["h", "w"]).bse > 0).all()
    x, p = design_of(data, "x", "z"), fit.fittedvalues.to_numpy()
    scores = pd.DataFrame(x * (data["y"].to_numpy() - p)[:, None])

    def meat(*names):
        sums = scores.groupby([data[name] for name in names]).sum().to_numpy()
        return len(sums) / (len(sums) - 1) * sums.T @ sums

    bread = np.linalg.inv(x.T * (p * (1 - p)) @ x)
    variances = np.diag(bread @ (meat("h") + meat("w") - meat("h", "w")) @ bread)
    assert variances.min() < 0
    assert_allclose(fit.bse**2, np.where(variances < 0, np.nan, variances), rtol=1e-8)
