"""The likelihood-ratio test between fits with offsets."""

import dask.dataframe as dd
import numpy as np
import pytest

import irls


@pytest.fixture(params=["memory", "loaded", "dask"])
def fit(request, tmp_path):
    def fitted(formula, data, **options):
        rows = dd.from_pandas(data, 2) if request.param == "dask" else data
        result = irls.glm(f"count ~ {formula}", rows, "poisson", cov_type="nonrobust", **options)
        result.save(tmp_path / "m.json")
        return irls.load(tmp_path / "m.json") if request.param == "loaded" else result

    return fitted


def test_different_offsets_are_refused(fit, data):
    with pytest.raises(irls.IrlsError, match="offset"):
        irls.lr_test(fit("x + offset(log(pos))", data), fit("x + z", data))
    with pytest.raises(irls.IrlsError, match="offset"):
        irls.lr_test(
            fit("x", data, offset="pos"), fit("x + z", data.assign(pos=data.pos / 9), offset="pos")
        )


def test_one_offset_given_two_ways(fit, data):
    smaller = fit("x + offset(log(pos))", data)
    larger = fit("x + z", data.assign(t=np.log(data.pos)), offset="t")
    assert irls.lr_test(smaller, larger).statistic == pytest.approx(2 * (larger.llf - smaller.llf))


def test_freeing_an_offset(fit, data):
    smaller, larger = fit("x + offset(log(pos))", data), fit("x + log(pos)", data)
    assert irls.lr_test(smaller, larger).statistic == pytest.approx(2 * (larger.llf - smaller.llf))
