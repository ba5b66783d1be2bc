"""The current version: every model comes back whole, and every key has a page and a kept file."""

import ast
import contextlib
import io
import itertools
import json
import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from irls.families import FAMILIES
from irls.storage.document import MODELS, VERSION
from tests.categories import quietly
from tests.conftest import ROOT
from tests.fixtures import generate
from tests.fixtures.generate import CASES, CODE, LARGE, keeps_only_some_df, kept_by_a_file, outputs
from tests.storage.damage import places, refused_edits

pytestmark = quietly
FOLDER = generate.ROOT / f"version_{VERSION}"
FIRST_VERSIONS = dict.fromkeys(
    [
        "truncated_poisson",
        "nonparallel",
        *generate.MIXED,
        *generate.TWO_PART,
        *generate.SMOOTHS,
        *generate.GEE,
    ],
    3,
)
every_case = pytest.mark.parametrize("name", CASES)


def assert_outputs(found, expected, rtol):
    assert found.keys() >= expected.keys() >= {"tidy: estimate", "glance: nobs"}
    for key, values in expected.items():
        assert_allclose(found[key], values, rtol=rtol, atol=1e-14, err_msg=key)


@cache
def fit_of(name):
    return CASES[name].fit()


def text_of(fit):
    fit.save(file := io.StringIO())
    return file.getvalue()


@cache
def saved(name):
    return text_of(fit_of(name))


def kept(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, v) for name in CASES for v in range(FIRST_VERSIONS.get(name, 2), VERSION + 1)],
)
def test_a_kept_file_gives_the_numbers_of_its_fit(name, version):
    file = generate.ROOT / f"version_{version}" / f"{name}.json"
    loaded, expected = irls.load(file, CODE), json.loads(file.with_suffix(".expected").read_text())
    assert json.loads(json.dumps(loaded.params.index.tolist())) == expected.pop("columns")
    # Another machine's BLAS rounds differently, and year³ magnifies that.
    rtol = 1e-6 if name == "ill_conditioned" else 1e-9
    for each in (loaded, irls.load(io.StringIO(text_of(loaded)), CODE)):
        assert_outputs(outputs(each, CASES[name].new_rows()), expected, rtol)


def printed(fit):
    texts = [repr(fit), str(fit.summary()), str(irls.table([fit]))]
    with contextlib.suppress(irls.IrlsError):  # the link gives no ratios
        texts.append(str(fit.summary(exponentiate=True)))
        texts.append(str(irls.table([fit], layout="clinical")))
    return texts


@every_case
def test_a_loaded_model_is_whole(name):
    fit, new = fit_of(name), CASES[name].new_rows()
    loaded = irls.load(io.StringIO(saved(name)), CODE)
    assert type(loaded) is type(fit) and printed(loaded) == printed(fit)
    assert text_of(loaded) == saved(name)
    expected, rtol = outputs(fit, new), 1e-6 if name == "ill_conditioned" else 1e-9
    assert_outputs(outputs(pickle.loads(pickle.dumps(fit)), new), expected, rtol)
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert_outputs(outputs(copy, new), kept_by_a_file(fit, expected), rtol)


@pytest.mark.parametrize(
    "name", sorted(CASES.keys() - {"only_offset", "types", "variables", *LARGE})
)
def test_a_loaded_model_has_the_same_effects_and_wald_tests(name):
    fit, loaded = fit_of(name), irls.load(io.StringIO(saved(name)), CODE)
    calls = [lambda each: each.marginal_effects(data=CASES[name].table())]
    if name.startswith("conditional"):
        calls = [lambda each: each.estimate("2 * x")]
    if name.startswith("pooled") or {"cluster", "strata"} & CASES[name].options.keys():
        calls.append(lambda each: each.anova())
    for call in calls:
        found, expected = call(loaded), call(fit)
        if name.startswith("absorbed") and "estimate" in found:  # their errors need the rows
            found, expected = found[["estimate"]], expected[["estimate"]]
        elif "estimate" in found and keeps_only_some_df(fit):
            found, expected = (each.loc[:, :"statistic"] for each in (found, expected))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


def test_the_kept_files_cover_every_model():
    documents = [kept(name) for name in CASES]
    fits = [document for document in documents if document["model"] != "pooled"]
    assert {file.stem for file in FOLDER.iterdir()} == CASES.keys()
    assert {document["model"] for document in documents} == {*MODELS, "pooled"}
    assert {fit["family"]["name"] for fit in fits} >= {*FAMILIES}
    assert [kept(name)["estimate"]["covariance"]["kind"] for name in LARGE] == [*LARGE]


# The members of these are named by the user's columns and variables.
BY_NAME = {
    "missing",
    "variables",
    "types",
    "fingerprint",
    "indicators",
    "unweighted",
    "level_weights",
}


def keys(node, trail=()):
    """The way to every key, and whether the key holds anything."""
    if isinstance(node, list):
        for entry in node:
            yield from keys(entry, trail)
    elif isinstance(node, dict):
        trail = () if node.keys() == {"positions", "values"} else trail  # any part has binary rows
        for key, value in node.items():
            way = (*trail, "*" if trail and trail[-1] in BY_NAME else key)
            yield way, bool(value)
            yield from keys(value, () if way == ("fits",) else way)


@cache
def written_keys():
    return {way for name in CASES for way, _ in keys(json.loads(saved(name)))}


@cache
def kept_keys():
    return {(way, is_used) for name in CASES for way, is_used in keys(kept(name))}


def test_the_writers_keys_are_those_of_the_kept_files():
    assert written_keys() == {way for way, _ in kept_keys()}


def test_each_key_holds_something_in_some_kept_file():
    """The response and the offsets have the keys of any factor."""
    used = {(way[0], way[-1]) for way, is_used in kept_keys() if is_used}
    used.add(("fixed_effects", "infinite_levels_decide"))  # only a migration sets it
    used.add(("random_effects", "takes_estimates_as_known"))  # likewise
    used.add(("family", "crossed_rows"))  # such a fit warns, so its own tests save it
    assert {(way[0], way[-1]) for way in written_keys()} == used


def test_no_record_declares_a_key_that_the_kept_files_lack():
    def calls(node, *names):
        return isinstance(node, ast.Call) and getattr(node.func, "id", "") in names

    trees = (ast.parse(file.read_text("utf-8")) for file in ROOT.glob("irls/storage/*.py"))
    nodes = [node for tree in trees for node in ast.walk(tree)]
    entries = [k for node in nodes if calls(node, "record", "_errors") for k in node.keywords]
    names = {entry.arg for entry in entries if entry.arg and not calls(entry.value, "Computed")}
    (errors,) = (node for node in nodes if getattr(node, "name", "") == "_errors")
    names |= {k.value for node in ast.walk(errors) if isinstance(node, ast.Dict) for k in node.keys}
    assert len(names) > 100 and names <= {way[-1] for way, _ in kept_keys()}


def test_the_manual_has_each_key_in_the_section_of_its_part():
    page = (ROOT / "docs" / "saved-format.md").read_text("utf-8").partition("\n## The format\n")[2]
    opening, *sections = page.split("\n### ")
    described = {(None, key) for key in re.findall(r"`(\w+)`", opening)}
    for section in sections:
        parts, names = (re.findall(r"`(\w+)`", text) for text in section.split("\n", 1))
        described |= {*itertools.product(parts, names)}
    written = {(way[0] if way[1:] else None, way[-1]) for way in written_keys()}
    assert {(part, key) for part, key in written if key != "*"} - described == set()


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("multinomial", {"model", "family", "outcomes", "outcome_weights", "limit", "indicators"}),
        ("ordinal", {"model", "family", "errors", "outcomes", "limit", "terms"}),
        ("absorbed", {"fixed_effects", "absorbed", "absorbed_variables", "explained_within"}),
        ("conditional", {"model", "group", "groups", "errors", "random_effects"}),
        ("random_intercept", {"model", "random_effects", "sd_interval", "ungrouped_loss"}),
        ("random_slope", {"random", "random_effects", "own_df", "component_intervals"}),
        ("random_nested", {"family", "group", "random", "random_effects", "own_df"}),
        ("random_crossed", {"model", "group", "random", "random_effects"}),
        ("random_ordinal", {"model", "family", "outcomes", "random_effects", "own_df"}),
        ("hurdle", {"model", "family", "parts", "zeros", "offsets"}),
        ("hurdle_random", {"model", "family", "parts", "random"}),
        ("zero_inflated", {"family", "limit"}),
        ("smooths", {"penalty", "learned"}),
        ("gee_ar1", {"model", "working_correlation", "options", "loss", "qic"}),
        ("fixed_theta", {"family", "exposure"}),
        ("tweedie", {"family", "penalty"}),
        ("survey", {"errors", "options", "rows"}),
        ("blind", {"blind", "errors"}),
        ("elastic_net", {"penalty"}),
        ("pooled", {"model", "errors", "rows", "from_rows"}),
    ],
)
def test_a_damaged_field_is_refused_or_harmless(name, parts, path):
    def use(loaded):
        assert str(loaded.summary()) and len(loaded.predict(new)) == len(new)

    document, new = kept(name), CASES[name].new_rows()
    chosen = [place for place in places(document) if parts & {*place}]
    edits = [*itertools.product(chosen, (None, 1, -7, 10**6, "a", []))]
    assert len(refused_edits(document, edits, use, path)) > len(edits) / 3


def test_a_design_needs_more_units_than_strata(path):
    edits = [(("errors", "design", key), n) for key, n in [("units", 2), ("lonely", 9)]]
    assert refused_edits(kept("survey"), edits, repr, path) == edits


def test_a_loaded_design_needs_none_of_its_columns():
    new = CASES["survey"].new_rows()
    found = irls.load(FOLDER / "survey.json").margins("g", data=new[["x", "g", "pos"]])
    for rows in (new, new.assign(inside=False)):
        assert np.allclose(found["std_error"], fit_of("survey").margins("g", data=rows).std_error)


def test_a_loaded_pooled_result_needs_rows_for_its_margins():
    with pytest.raises(irls.IrlsError, match="data="):
        irls.load(FOLDER / "pooled.json").margins("g")
