"""The saved document: files are small, and bad ones are refused."""

import copy
import itertools
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import irls
from irls.fitting.fit import Trace
from irls.results.analysis import Analysis
from tests.conftest import simulate
from tests.fixtures import generate
from tests.fixtures.generate import FOLDER, extended, figures, new_rows
from tests.storage.damage import REMOVED, places, refused_edits
from tests.support import assert_same_figures, kept_document, reloaded

pytestmark = pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")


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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: b"", "truncated"),
        (lambda text: pickle.dumps([1.5]), "not JSON"),
        (lambda text: text.replace(b'"ridge":0.0', b'"ridge":NaN'), "NaN is not JSON"),
        (lambda text: b"[1, 2]", "not a model saved by irls"),
        (lambda text: b"[" * 100_000, "damaged"),
        (lambda text: text.replace(b'"version":1', b'"version":9'), "version 9.*Upgrade irls"),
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


@pytest.mark.parametrize(
    "name", ["limit_with_slopes", "contrasts", "transforms", "aliased", "ill_conditioned", "firth"]
)
def test_any_damaged_field_is_refused_or_harmless(name, path):
    document, new = kept_document(name), new_rows()
    edits = itertools.product(places(document), (REMOVED, None, "text", -7, [], {}))
    refused = refused_edits(document, edits, lambda loaded: figures(loaded, new), path)
    required = [p for p in places(document) if isinstance(p[-1], str) and "fingerprint" not in p]
    assert len(refused) > 400 and all((place, REMOVED) in refused for place in required)


@pytest.mark.parametrize("name", ["logit", "gamma", "inverse_gaussian", "negative_binomial"])
def test_any_edited_number_is_refused_or_harmless(name, path):
    original, refused = kept_document(name), set()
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
    generate.LARGE["low_rank"].fit().save(path)
    saved = json.loads(path.read_text())
    saved["trace"]["iterations"] = 100_000
    path.write_text(json.dumps(saved))
    with pytest.raises(irls.IrlsError, match="iterations must be"):
        irls.load(path)
