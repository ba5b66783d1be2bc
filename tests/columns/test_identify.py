"""Every pass over a Dask frame must read the same rows."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls

CHANGES = {
    "one number": lambda d: d.assign(x=d.x.mask(d.index == d.index[3], 0)),
    "two signs": lambda d: d.assign(x=-d.x, z=-d.z),
    "shuffled labels": lambda d: d.assign(g=d.g.to_numpy()[::-1]),
    "a row less": lambda d: d[1:],
}


@pytest.fixture
def files(data, tmp_path):
    dd.from_pandas(data, 6).to_parquet(tmp_path, write_index=False)
    return dd.read_parquet(tmp_path)


@pytest.mark.parametrize("change", CHANGES)
def test_changed_files_are_refused(data, files, tmp_path, change):
    fit = irls.logit("y ~ x + z + g", files)
    lazy = fit.resid_pearson
    CHANGES[change](data[50:100]).to_parquet(tmp_path / "part.1.parquet", index=False)
    for call in (fit.marginal_effects, fit.anova, lazy.compute):
        with pytest.raises(irls.IrlsError, match="files have changed"):
            call()


def test_dask_may_join_the_files_as_it_likes(data, files):
    fit, expected = irls.logit("y ~ x", files), irls.logit("y ~ x", data).fittedvalues
    assert_allclose(fit.fittedvalues.compute(), expected)
    joined = files.assign(p=fit.fittedvalues)
    for columns in (["p"], ["p", "z", "g"], list(joined.columns)):
        assert_allclose(joined[columns].compute().p, expected)


def test_a_random_frame_must_be_persisted_but_may_be_reordered(data):
    rng, parts = np.random.default_rng(0), dd.from_pandas(data, 3)
    random = parts.map_partitions(lambda d: d[next(draws)[: len(d)] < 0.8], meta=data[:0])
    draws = iter(rng.random((99, 100)))
    with pytest.raises(irls.IrlsError, match=r"persist\(\)"):
        irls.logit("y ~ x", random)
    kept = random.persist()
    assert irls.logit("y ~ x", kept).nobs == len(kept)
    shuffled = parts.map_partitions(lambda d: d.iloc[next(draws).argsort()], meta=data[:0])
    assert_allclose(irls.logit("y ~ x", shuffled).params, irls.logit("y ~ x", data).params)
