"""Weights and offsets that are given as values, and not as a column's name."""

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import MIXED_FORMULA, assert_same_fit, assert_same_labelled_fit


def test_options_align_by_index_or_position(holes):
    named = irls.logit(MIXED_FORMULA, holes, weights="pos", offset="z", cluster=["cl", "count"])
    given = irls.logit(
        MIXED_FORMULA,
        holes,
        weights=holes.pos.sort_values(),
        offset=holes.z.tolist(),
        cluster=[holes.cl.to_numpy(), holes["count"].astype(str)],
    )
    assert_same_labelled_fit(given, named)
    assert_allclose(given.predict(holes, offset=holes.z[::-1]), named.predict(holes))
    with pytest.raises(irls.IrlsError, match="pass offset="):
        given.predict(holes)


@pytest.mark.parametrize("kind", [pl.Series, pd.array, pd.Index])
def test_weights_in_other_containers(data, kind):
    fit = irls.logit("y ~ x", data, weights=kind(data["w"].to_numpy()), cov_type="nonrobust")
    assert_same_fit(fit, irls.logit("y ~ x", data, weights="w", cov_type="nonrobust"))
