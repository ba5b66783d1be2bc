"""save, load and pickle: the same model comes back, and a failed write does no harm."""

import json
import os
import pickle
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import ROOT, simulate
from tests.fixtures.generate import (
    CODE,
    FOLDER,
    MODELS,
    extended,
    figures,
    fitted,
    halved,  # noqa: F401  (a formula uses it)
    new_rows,
)
from tests.reference import cases
from tests.reference.compare import (
    against_r,
    assert_attributes,
    assert_predictions,
    assert_table,
    coefficients,
    fit,
)
from tests.support import assert_same_figures, reloaded


@pytest.fixture(scope="module")
def fits():
    data = extended(simulate(seed=2))
    return {name: fitted(name, data) for name in MODELS}


def in_new_process(code, folder):
    prelude = "import json, pathlib, pickle, sys, irls\nfrom tests.fixtures.generate import *\n"
    command = [sys.executable, "-c", f"{prelude}folder = pathlib.Path(sys.argv[1])\n{code}", folder]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_a_new_process_gives_the_same_figures_from_json_and_pickle(fits, tmp_path):
    for name, model in fits.items():
        model.save(tmp_path / f"{name}.json")
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(model))
    code = """
both = lambda name: [
    irls.load(folder / f"{name}.json", CODE), pickle.loads((folder / f"{name}.pickle").read_bytes())
]
print(json.dumps({name: [figures(fit, new_rows()) for fit in both(name)] for name in MODELS}))"""
    for name, copies in in_new_process(code, tmp_path).items():
        for found in copies:
            assert_same_figures(found, figures(fits[name], new_rows()))


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_prints_and_is_saved_again_the_same(fits, name, path):
    fit, loaded = fits[name], reloaded(fits[name], path, **CODE)
    assert (str(loaded.summary()), repr(loaded)) == (str(fit.summary()), repr(fit))
    assert (loaded.event, loaded.aliased, loaded.separated) == (
        fit.event,
        fit.aliased,
        fit.separated,
    )
    assert loaded.param_trace.equals(fit.param_trace)
    first = path.read_text()
    loaded.save(path)
    assert path.read_text() == first
    assert "NaN" not in first and "Infinity" not in first


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_a_loaded_model_tests(fits, data, path):
    loaded = reloaded(fits["logit"], path)
    assert loaded.wald_test("x = z") == fits["logit"].wald_test("x = z")
    assert loaded.odds_ratios().equals(fits["logit"].odds_ratios())
    smaller = irls.logit("y ~ x", simulate(seed=2))
    assert irls.lr_test(smaller, loaded) == irls.lr_test(smaller, fits["logit"])
    with pytest.raises(irls.IrlsError, match="different rows"):
        irls.lr_test(irls.logit("y ~ x", data), loaded)
    assert reloaded(fits["trials"], path).anova().equals(fits["trials"].anova())


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
@pytest.mark.parametrize(
    "use",
    [
        lambda fit: fit.predict(),
        lambda fit: fit.resid_deviance,
        lambda fit: fit.anova(),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.conf_int(alpha=0.1),
    ],
)
def test_what_needs_the_rows_says_so(use):
    with pytest.raises(irls.IrlsError, match="needs the fitted rows"):
        use(irls.load(FOLDER / "firth.json"))


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_values_given_for_each_row_are_not_saved(data, path):
    dose, shift = data.pop("x").to_numpy(), data["z"].to_numpy()
    fit = irls.logit(
        "y ~ dose", data, offset=shift, weights=data["w"].to_numpy(), cov_type="nonrobust"
    )
    loaded = reloaded(fit, path)
    assert path.stat().st_size < 3000
    assert_allclose(loaded.predict({"dose": dose}, offset=shift), fit.fittedvalues, rtol=1e-12)
    with pytest.raises(irls.IrlsError, match="pass offset="):
        loaded.predict({"dose": dose})


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_a_failed_write_leaves_the_old_file_and_nothing_else(fits, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fits["logit"].save(path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_saving_keeps_a_link_and_the_permissions(fits, path):
    path.touch(mode=0o600)
    (link := path.with_name("latest.json")).symlink_to(path)
    fits["logit"].save(str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert irls.load(path).nobs == 300


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_bad_paths(fits, tmp_path):
    for bad in (tmp_path, tmp_path / "absent" / "model.json", 3):
        with pytest.raises(irls.IrlsError, match="file's name"):
            fits["logit"].save(bad)
    with pytest.raises(FileNotFoundError):
        irls.load(tmp_path / "absent.json")


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_pickle_keeps_the_rows_and_the_callers_names(data):
    import numpy as numeric  # noqa: F401  (the formula uses it)

    knots = [-0.5, 0.5]
    fit = irls.logit("y ~ np.log(pos) + ns(x, knots=knots) + numeric.tanh(z) + halved(w) + g", data)
    knots.clear()
    copied = pickle.loads(pickle.dumps(fit))
    assert copied.predict(data).equals(fit.predict(data))
    for use in (irls.Result.anova, irls.GlmResult.influence, irls.Result.marginal_effects):
        pd.testing.assert_frame_equal(use(copied), use(fit), rtol=1e-12)


def saved_and_loaded(model, folder):
    fit(model).save(folder / "model.json")
    return irls.load(folder / "model.json")


@against_r("fit")
def test_loaded_model(case, r, tmp_path):
    loaded = saved_and_loaded(case.model, tmp_path)
    assert_table(coefficients(loaded), r["coefficients"])
    assert_attributes(loaded, r["scalars"])
    assert_predictions(loaded, case.model, r["rows"])


@against_r("coefficients", cases.FAMILIES_ROBUST)
def test_loaded_model_keeps_its_robust_errors(case, r, tmp_path):
    assert_table(coefficients(saved_and_loaded(case.model, tmp_path)), r)
