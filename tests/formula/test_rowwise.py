"""A user's function that mixes rows, or changes after the fit, is refused."""

import ctypes
import pickle
import threading

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import refuses

SCORES = {"a": 0.0, "b": 1.0, "c": 3.0, "rare": 2.0}


def lookup(level):
    return SCORES[level]


def score(g):
    return g.map(lookup)


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_changed_function_is_refused(data, monkeypatch, on_dask):
    data.loc[101, "g"] = "rare"
    fit = irls.logit("y ~ x * score(g)", dd.from_pandas(data, 2) if on_dask else data)
    copy, before = pickle.loads(pickle.dumps(fit)), fit.predict(data)
    with monkeypatch.context() as patch:
        patch.setitem(SCORES, "rare", 2.5)
        for call in (lambda: fit.predict(data), lambda: copy.predict(data), fit.marginal_effects):
            with pytest.raises(irls.IrlsError, match=r"score\(g\): it no longer gives"):
                call()
    assert_allclose(fit.predict(data), before)


def test_a_function_may_hold_what_cannot_be_copied(data):
    lock, pointer = threading.Lock(), ctypes.pointer(ctypes.c_double(2))

    def power(x):
        with lock:
            return x ** pointer[0]

    fit = irls.logit("y ~ power(x) + I(z * held[0])", data, env={"power": power, "held": pointer})
    assert_allclose(fit.predict(data), irls.logit("y ~ I(x**2) + z", data).fittedvalues)
    pointer[0] = 4
    with pytest.raises(irls.IrlsError, match="no longer gives"):
        fit.predict(data)


@pytest.mark.parametrize("scale", [1e-99, 1e-60, 1e60, 1e99])
@pytest.mark.parametrize("term", ["x:z", "g:x:z", "x:z:pos:w"])
def test_products_beyond_the_range_of_floats(data, scale, term):
    scaled = data.assign(**{name: data[name] * scale for name in ("x", "z", "pos", "w")})
    with pytest.raises(irls.IrlsError, match="Rescale"):
        irls.logit(f"y ~ {term}", scaled)
    assert np.isfinite(irls.logit(f"y ~ {term}", data).bse).all()


@pytest.mark.parametrize(
    "own",
    [lambda x: x / np.std(x), lambda x: x if len(x) > 1 else x > 0],
    ids=["fails on one row", "changes type on one row"],
)
def test_a_function_that_mixes_rows_cannot_predict(data, own):
    fit = irls.logit("y ~ own(x)", data, env={"own": own})
    with refuses(r"own\(x\) depends on other rows.*standardize\(x\)"):
        fit.predict(data)
