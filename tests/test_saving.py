"""save, load and pickle: the same model comes back, and a bad file is a clear refusal."""

import copy
import itertools
import json
import os
import pickle
import subprocess
import sys
import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import irls
from irls.families import FAMILIES
from irls.fitting import cones
from irls.inference.fitted import Trace
from irls.results.analysis import Analysis
from tests.conftest import ROOT, simulate
from tests.fixtures import generate
from tests.fixtures.generate import (
    CODE,
    FOLDER,
    MODELS,
    extended,
    figures,
    fitted,
    halved,
    new_rows,
)

pytestmark = pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(scope="module")
def fits():
    data = extended(simulate(seed=2))
    return {name: fitted(name, data) for name in MODELS}


def reloaded(fit, path, **env):
    fit.save(path)
    return irls.load(path, env)


def document(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def assert_same_figures(found, expected, rtol=1e-12):
    for name, values in found.items():
        assert_allclose(values, expected[name], rtol=rtol, atol=1e-300, err_msg=name)


def in_new_process(code, folder):
    prelude = "import json, pathlib, pickle, sys, irls\nfrom tests.fixtures.generate import *\n"
    command = [sys.executable, "-c", f"{prelude}folder = pathlib.Path(sys.argv[1])\n{code}", folder]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


# The same model comes back


def assert_gives_its_figures(file):
    loaded, name = irls.load(file, CODE), file.stem
    expected = json.loads(file.with_suffix(".expected").read_text())
    assert loaded.params.index.tolist() == expected["columns"]
    # Another machine's BLAS rounds differently, and year³ magnifies that.
    rtol = 1e-6 if name == "ill_conditioned" else 1e-10
    is_large = name in generate.LARGE
    found = generate.large_figures(loaded, name) if is_large else figures(loaded, new_rows())
    assert_same_figures(found, expected, rtol)


@pytest.mark.parametrize(
    "name", sorted(f"{file.parent.name}/{file.stem}" for file in generate.ROOT.glob("*/*.json"))
)
def test_kept_files_still_give_their_figures(name):
    assert_gives_its_figures(generate.ROOT / f"{name}.json")


def test_the_generator_writes_each_form_of_a_large_covariance(tmp_path, monkeypatch):
    monkeypatch.setattr(generate, "MODELS", {})
    generate.write(tmp_path)
    for name in generate.LARGE:
        assert_gives_its_figures(file := tmp_path / f"{name}.json")
        form = json.loads(file.read_text())["estimate"]["covariance"]
        assert (form["kind"] if form else "no_covariance") == name


def test_version_1_files_cover_every_family():
    assert {document(name)["family"]["name"] for name in MODELS} >= {*FAMILIES}


def test_a_new_process_gives_the_same_figures_from_json_and_pickle(fits, tmp_path):
    for name, fit in fits.items():
        fit.save(tmp_path / f"{name}.json")
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(fit))
    code = """
both = lambda name: [
    irls.load(folder / f"{name}.json", CODE), pickle.loads((folder / f"{name}.pickle").read_bytes())
]
print(json.dumps({name: [figures(fit, new_rows()) for fit in both(name)] for name in MODELS}))"""
    for name, copies in in_new_process(code, tmp_path).items():
        for found in copies:
            assert_same_figures(found, figures(fits[name], new_rows()))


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


def test_a_loaded_model_tests(fits, data, path):
    loaded = reloaded(fits["logit"], path)
    assert loaded.wald_test("x = z") == fits["logit"].wald_test("x = z")
    assert loaded.odds_ratios().equals(fits["logit"].odds_ratios())
    smaller = irls.logit("y ~ x", simulate(seed=2))
    assert irls.lr_test(smaller, loaded) == irls.lr_test(smaller, fits["logit"])
    with pytest.raises(irls.IrlsError, match="different rows"):
        irls.lr_test(irls.logit("y ~ x", data), loaded)
    assert reloaded(fits["trials"], path).anova().equals(fits["trials"].anova())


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


def test_levels_keep_their_types(data, path):
    data["odd"] = data["g"].map({"a": 1.5, "b": np.inf, "c": -2})
    data["naïve µ"] = data["h"].map({"u": "nan", "v": '<b>"é\\'})
    formula = "I(y == 1) ~ C(odd) + C(Q('naïve µ')) + I(x > 0) + pd.cut(z, [-9, 0, 9]) + C(w)"
    fit = irls.logit(formula, data)
    loaded = reloaded(fit, path)
    assert loaded.event is True
    assert loaded.params.equals(fit.params)
    assert loaded.predict(data).equals(fit.predict(data))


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


def test_a_limit_with_no_finite_coefficient(data, path):
    data["y"] = np.where(data["g"] == "c", 0, data["y"])
    data["in_c"] = 1.0 * (data["g"] == "c")
    fit = irls.logit("y ~ 0 + in_c", data)
    assert_array_equal(reloaded(fit, path).predict(data), 0.5 * (1 - data["in_c"]))


# Size


@pytest.mark.parametrize("response", ["y", "pure"])
def test_ten_coefficients_take_under_20_kb(response, path):
    fit = irls.logit(f"{response} ~ g * (x + z) + pos", extended(simulate(30_000)))
    loaded, new = reloaded(fit, path), simulate(2000, seed=5)
    assert len(fit.params) == 10 and path.stat().st_size < 20_000
    assert_same_figures(figures(loaded, new), figures(fit, new))


def test_a_long_trace_is_abridged(data, path):
    record = irls.logit("y ~ g * (x + z) + pos", data)._fitted
    costs, steps = np.linspace(2, 1, 1001) / 3, np.random.default_rng(0).normal(size=(1001, 10))
    loaded = reloaded(
        irls.Result(Analysis(replace(record, trace=Trace(costs, steps)), cached=kept())), path
    )
    assert path.stat().st_size < 20_000 and loaded.n_iter == 1000
    assert_array_equal(loaded.cost_trace, [*costs[:99], *[np.nan] * 901, costs[-1]])
    assert_array_equal(loaded.param_trace.dropna(), steps[[*range(19), 1000]])


def kept():
    return irls.load(FOLDER / "logit.json")._analysis.cached


def test_a_limit_that_would_hold_the_rows_is_refused(path):
    fit = irls.logit("pure ~ g * (x + I(x**2))", extended(simulate(3000)))
    with pytest.raises(irls.IrlsError, match=r"a file holds no rows.*firth=True"):
        fit.save(path)
    assert not path.exists()


@pytest.mark.parametrize("size", [2, 3, 4])
def test_extreme_rays_are_the_corners_of_the_convex_hull(size):
    points = np.random.default_rng(size).normal(size=(500, size))
    normals = cones.unit_rows(np.column_stack([np.ones(500), points]))
    corners = np.sort(scipy.spatial.ConvexHull(points).vertices)
    assert_array_equal(cones.extreme_rays(normals, np.eye(size + 1)[0]), normals[corners])


def test_extreme_rays_with_ties_and_repeats():
    grid = np.array([(1, i, j) for i in (0, -1, 1) for j in (0, -1, 1)] * 2, dtype=float)
    rays = cones.extreme_rays(cones.unit_rows(grid), np.array([1.0, 0, 0]))
    assert sorted(map(tuple, rays[:, 1:] / rays[:, :1])) == [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    assert cones.extreme_rays(np.ones((5, 1)), np.ones(1)).tolist() == [[1.0]]


# The caller's names


def test_own_functions_and_modules_are_asked_for_by_name():
    with pytest.raises(irls.IrlsError, match=r"'halved', 'numpy'.*env=\{'halved'"):
        irls.load(FOLDER / "own_code.json")
    with pytest.raises(irls.IrlsError, match="your own 'numpy',"):
        irls.load(FOLDER / "own_code.json", {"halved": halved})
    with pytest.raises(irls.IrlsError, match="env must be a dict"):
        irls.load(FOLDER / "own_code.json", [halved])


def test_env_does_not_replace_saved_variables_or_provided_names(data, path):
    fit = irls.logit("y ~ I(x**k) + log(pos)", data, env={"k": 3})
    assert reloaded(fit, path, k=2, log=halved).predict(data).equals(fit.predict(data))


def test_data_with_behaviour_is_asked_for_too(data, path):
    scores = defaultdict(float, a=1.0)
    fit = irls.logit("y ~ g.map(scores)", data)
    with pytest.raises(irls.IrlsError, match="your own 'scores'"):
        reloaded(fit, path)
    assert reloaded(fit, path, scores=scores).predict(data).equals(fit.predict(data))


@pytest.mark.parametrize(
    "term",
    [
        "x.map(lambda v: v * 2)",
        "x.apply(abs)",
        "I([v * 2 for v in x])",
        "scipy.special.expit(x)",
        "np.vectorize(abs)(x)",
    ],
)
def test_save_refuses_what_load_would(term, data, path):
    fit = irls.logit(f"y ~ {term}", data, env={"scipy": scipy})
    with pytest.raises(irls.IrlsError, match=r"may not run.*column of the data.*env="):
        fit.save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    "code",
    [
        "open('marker', 'w')",
        "__import__('os').mkdir('marker')",
        "eval('1')",
        "x.map(eval)",
        "Q('eval')('1')",
        "ｅval('1')",
        "[Q('') if 0 else x, open('marker', 'w')][0]",
        "x.__class__",
        "x.to_csv('marker')",
        "x.agg('to_csv', 0, 'marker')",
        "x.values.tofile('marker')",
        "'{0.real}'.format(x)",
        "f'{x}'",
        "np.save('marker', x)",
        "Q('np').save('marker', x)",
        "I(np).save('marker', x)",
        "np.lib.npyio",
        "pd.read_pickle('marker')",
        "pd.eval('1')",
        "os.replace('model.json', 'marker')",
        "I(os).replace('model.json', 'marker')",
        "Q('os').replace('model.json', 'marker')",
        "[os][0].replace('model.json', 'marker')",
        "(lambda: x)()",
        "[v for v in x]",
        "(eval := eval)('1')",
        "_function('eval')('1')",
        "getattr(x, 'to_csv')('marker')",
    ],
)
@pytest.mark.parametrize("place", ["response", "offset"])
def test_load_refuses_code_outside_the_list(code, place, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    saved = document("poisson")
    factor = saved["formula"]["response"] if place == "response" else saved["formula"]["offsets"][0]
    factor.update(code=code, columns=["x"] * ("x" in code), needs=["os"])
    path.write_text(json.dumps(saved))
    with pytest.raises(irls.IrlsError, match="may not run"):
        irls.load(path, {"os": os})
    assert os.listdir() == ["model.json"]


def test_a_column_cannot_stand_in_for_a_builtin(path):
    saved = document("poisson")
    saved["formula"]["offsets"][0].update(code="offset(eval('1'))", columns=["eval"])
    path.write_text(json.dumps(saved))
    with pytest.raises(irls.IrlsError, match="uses eval"):
        irls.load(path)


# Bad files


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: b"", "truncated"),
        (lambda text: pickle.dumps([1.5]), "not JSON"),
        (lambda text: text.replace(b'"ridge":0.0', b'"ridge":NaN'), "NaN is not JSON"),
        (lambda text: b"[1, 2]", "not a model saved by irls"),
        (lambda text: b"[" * 100_000, "damaged"),
        (lambda text: text.replace(b'"version":1', b'"version":3'), "version 3.*Upgrade irls"),
        (lambda text: text.replace(b'"ridge":0.0', b'"ridge":1e999'), "method.ridge must be"),
        (lambda text: text.replace(b'"ridge":0.0', b'"ridge":1' + b"0" * 400), "damaged"),
        (lambda text: text.replace(b'"reference":0', b'"reference":3'), "reference must be"),
        (lambda text: text.replace(b'"reference":0', b'"reference":1'), "formula.columns must"),
        (lambda text: text.replace(b"[0,1,2,3,4]", b"[0,1,2,3,5]"), r"columns\[4\] must be"),
        (lambda text: text.replace(b"[0,1,2,3,4]", b"[0,1,2,3,3]"), "increasing order"),
        (lambda text: text.replace(b'"covariance":[[', b'"covariance":[[1,'), "5 by 5 finite"),
        (lambda text: text.replace(b'"link":"logit"', b'"link":"identity"'), "family.link must"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(change, message, path):
    path.write_bytes(change((FOLDER / "logit.json").read_bytes()))
    with pytest.raises(irls.IrlsError, match=f"Cannot load .*model.json: .*{message}"):
        irls.load(path)


def places(node, trail=()):
    """The way to every field, and to the last entry of every list."""
    keys = node if isinstance(node, dict) else [-1] if isinstance(node, list) and node else []
    for key in keys:
        yield trail, key
        yield from places(node[key], (*trail, key))


@pytest.mark.parametrize(
    "name", ["limit_with_slopes", "contrasts", "transforms", "aliased", "ill_conditioned", "firth"]
)
def test_any_damaged_field_is_refused_or_harmless(name, path):
    original, new, refused = document(name), new_rows(), 0
    for trail, key in places(original):
        for wrong in ("removed", None, "text", -7, [], {}):
            parent = saved = copy.deepcopy(original)
            for step in trail:
                parent = parent[step]
            if wrong == "removed":
                del parent[key]
            elif type(wrong) is type(parent[key]) and wrong == parent[key]:
                continue
            else:
                parent[key] = wrong
            path.write_text(json.dumps(saved))
            try:
                with np.errstate(all="ignore"):
                    figures(irls.load(path), new)
            except irls.IrlsError:
                refused += 1
            else:
                is_required = wrong == "removed" and isinstance(key, str)
                assert not is_required or trail[-1] == "fingerprint", (trail, key)
    assert refused > 400


@pytest.mark.parametrize("name", ["logit", "gamma", "inverse_gaussian", "negative_binomial"])
def test_any_edited_number_is_refused_or_harmless(name, path):
    original, refused = document(name), set()
    edits = [("statistics", key) for key in original["statistics"]] + [("estimate", "covariance")]
    for (part, key), wrong in itertools.product(edits, [0, -1, 1e-320, 1e308, "inf", "nan"]):
        saved = copy.deepcopy(original)
        saved[part][key] = np.full(np.shape(saved[part][key]), wrong, object).tolist()
        path.write_text(json.dumps(saved))
        try:
            with np.errstate(all="ignore"):
                loaded = irls.load(path)
                assert str(loaded.summary()) and len(loaded.glance()) and len(loaded.vif())
        except irls.IrlsError:
            refused.add((key, wrong))
    assert refused >= {("total_weight", 0), ("dispersion", 0), ("covariance", 0)}


def test_a_trace_cannot_claim_more_memory_than_a_fit_would(path):
    formula, options = generate.LARGE["low_rank"]
    with warnings.catch_warnings(action="ignore"):
        irls.glm(formula, generate.crossed(), "poisson", **options).save(path)
    saved = json.loads(path.read_text())
    saved["trace"]["iterations"] = 100_000
    path.write_text(json.dumps(saved))
    with pytest.raises(irls.IrlsError, match="iterations must be"):
        irls.load(path)


# Writing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(fits, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        fits["logit"].save(path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


def test_saving_keeps_a_link_and_the_permissions(fits, path):
    path.touch(mode=0o600)
    (link := path.with_name("latest.json")).symlink_to(path)
    fits["logit"].save(str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert irls.load(path).nobs == 300


def test_bad_paths(fits, tmp_path):
    for bad in (tmp_path, tmp_path / "absent" / "model.json", 3):
        with pytest.raises(irls.IrlsError, match="file's name"):
            fits["logit"].save(bad)
    with pytest.raises(FileNotFoundError):
        irls.load(tmp_path / "absent.json")


# Pickle


def test_pickle_keeps_the_rows_and_the_callers_names(data):
    import numpy as numeric  # noqa: F401  (the formula uses it)

    knots = [-0.5, 0.5]
    fit = irls.logit("y ~ np.log(pos) + ns(x, knots=knots) + numeric.tanh(z) + halved(w) + g", data)
    knots.clear()
    copied = pickle.loads(pickle.dumps(fit))
    assert copied.predict(data).equals(fit.predict(data))
    for use in (irls.Result.anova, irls.GlmResult.influence, irls.Result.marginal_effects):
        pd.testing.assert_frame_equal(use(copied), use(fit), rtol=1e-12)


@pytest.mark.parametrize("name", ["logit", "trials"])
def test_a_version_1_file_still_knows_its_rows(name):
    loaded = irls.load(generate.FOLDER / f"{name}.json")
    refit = generate.fitted(name, generate.extended(simulate()))
    assert loaded._analysis.fingerprint().items() < refit._analysis.fingerprint().items()
