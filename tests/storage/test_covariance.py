"""Large models are saved compactly, and any model can be saved without its covariance."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.fixtures.generate import extended, fitted, new_rows

pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")


def panel(firms=420, rows=3000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=rows), "year": rng.integers(1990, 2020, rows)})
    data["firm"], data["town"] = np.arange(rows) % firms, rng.integers(0, 300, rows)
    data["twin"], data["region"] = data["firm"], rng.integers(0, 30, rows)
    data["y"] = 1 + rng.poisson(np.exp(1 + 0.3 * data["x"]))
    return data.assign(gappy=data["y"] * (data["firm"] % 3 != 1))


LARGE = {
    "one factor": ("y ~ x + C(firm)", {}, "low_rank"),
    "robust": ("y ~ x + C(firm)", {"cov_type": "HC1"}, "low_rank"),
    "clustered": ("y ~ x + C(firm)", {"cluster": "region"}, "low_rank"),
    "ill conditioned": ("y ~ year + I(year**2) + I(year**3) + C(firm)", {}, "low_rank"),
    "separated": ("gappy ~ x + C(firm)", {}, "low_rank"),
    "aliased": ("y ~ x + C(firm) + C(twin)", {}, "low_rank"),
    "two factors": ("y ~ x + C(firm) + C(town)", {}, "sparse_inverse"),
    "two factors, odd": ("y ~ C(firm) + C(town)", {}, "sparse_inverse"),
    "two robust": ("y ~ x + C(firm) + C(town)", {"cov_type": "HC1"}, "triangle"),
}


def large(name):
    formula, options, _ = LARGE[name]
    return irls.glm(formula, panel(), "poisson", **options)


@pytest.mark.parametrize("name", LARGE)
def test_a_large_model_comes_back(name, path):
    fit, new = large(name), panel().head(100)
    fit.save(path)
    loaded, text = irls.load(path), path.read_text()
    kind = json.loads(text)["estimate"]["covariance"]["kind"]
    assert kind == LARGE[name][2]
    assert len(text) < (6 if kind == "triangle" else 2.5) * len(fit.params) ** 2
    assert_allclose(loaded.params, fit.params, rtol=1e-13)
    assert loaded.bse.equals(fit.bse)
    scale = np.outer(fit.bse, fit.bse)
    assert_allclose(loaded.cov_params() / scale, fit.cov_params() / scale, rtol=0, atol=1e-12)
    found, expected = (each.predict_interval(new) for each in (loaded, fit))
    assert_allclose(found[["estimate", "std_error"]], expected[["estimate", "std_error"]], 1e-10)
    loaded.save(path)
    assert path.read_text() == text


def test_a_large_contrast_matrix_comes_back(path):
    fit = irls.glm("y ~ C(firm, Sum)", panel(), "poisson")
    fit.save(path)
    assert path.stat().st_size < 2.5 * 420**2
    assert_allclose(irls.load(path).predict(panel()), fit.fittedvalues, rtol=1e-12)


def test_saving_and_serving_take_less_memory_than_the_matrix(path):
    data = panel(2000, 8000)
    fit = irls.glm("y ~ x + C(firm)", data, "poisson")
    tracemalloc.start()
    try:
        fit.save(path)
        irls.load(path).predict(data)
        assert tracemalloc.get_traced_memory()[1] < 8 * 2000**2 / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("one factor", lambda form: form["weights"].pop()),
        ("one factor", lambda form: form.update(kind="banded")),
        ("two factors", lambda form: form["rows"][0].update(positions=[1])),
        ("two factors", lambda form: form["rows"][0].update(positions=[], values="")),
        ("two robust", lambda form: form["rows"].reverse()),
        ("two robust", lambda form: form["rows"].__setitem__(0, "é!")),
    ],
)
def test_a_damaged_form_is_refused(name, damage, path):
    large(name).save(path)
    document = json.loads(path.read_text())
    damage(document["estimate"]["covariance"])
    path.write_text(json.dumps(document))
    with pytest.raises(irls.IrlsError, match="damaged"):
        irls.load(path).cov_params()


@pytest.mark.parametrize("name", ["logit", "firth", "limit", "aliased", "ill_conditioned"])
def test_a_model_without_its_covariance_predicts_and_prints(name, path):
    fit = fitted(name, extended(simulate()))
    fit.save(path, covariance=False)
    loaded, text = irls.load(path), path.read_text()
    assert json.loads(text)["estimate"]["covariance"] is None
    assert loaded.predict(new_rows()).equals(fit.predict(new_rows()))
    assert (str(loaded.summary()), repr(loaded)) == (str(fit.summary()), repr(fit))
    loaded.save(path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    "use",
    [
        lambda fit: fit.cov_params(),
        lambda fit: fit.predict_interval(simulate()),
        lambda fit: fit.wald_test("x = z"),
        lambda fit: fit.anova(),
    ],
)
def test_what_needs_the_covariance_says_how_to_get_it(use, path):
    fit = irls.logit("y ~ x + z", simulate(), cov_type="HC1")
    fit.save(path, covariance=False)
    with pytest.raises(irls.IrlsError, match=r"covariance=False\. Save the fit again"):
        use(irls.load(path))
    fit.save(path)
    assert str(use(irls.load(path))) == str(use(fit))


def test_the_option_is_true_or_false(path):
    with pytest.raises(irls.IrlsError, match="True or False"):
        irls.logit("y ~ x", simulate()).save(path, covariance="no")
