"""Files of earlier versions open with the numbers that they were saved with."""

import itertools
import json

import pytest

import irls
from irls.families import FAMILIES
from irls.storage.fields import Field
from irls.storage.migration import from_version_1, from_version_2
from tests.categories import quietly
from tests.conftest import simulate
from tests.fixtures import generate
from tests.fixtures.generate import CODE, FOLDER, MODELS, extended, figures, fitted, new_rows
from tests.storage.damage import REMOVED, places, refused_edits
from tests.support import assert_same_figures, kept_document, reloaded

pytestmark = quietly


@pytest.mark.parametrize("name", MODELS)
def test_a_file_gives_its_figures_also_when_saved_again(name, path):
    loaded = irls.load(FOLDER / f"{name}.json", CODE)
    expected = json.loads((FOLDER / f"{name}.expected").read_text())
    # Another machine's BLAS rounds differently, and year³ magnifies that.
    rtol = 1e-6 if name == "ill_conditioned" else 1e-10
    for each in (loaded, reloaded(loaded, path, **CODE)):
        assert each.params.index.tolist() == expected["columns"]
        assert_same_figures(figures(each, new_rows()), expected, rtol)


@pytest.mark.parametrize("name", MODELS)
def test_the_migration_gives_what_the_writer_would(name, path):
    def assert_within(written, migrated):
        if isinstance(written, dict):
            for key, value in written.items():
                assert_within(value, migrated[key])
        else:
            assert written == migrated

    irls.load(FOLDER / f"{name}.json", CODE).save(path)
    migrated = from_version_2(from_version_1(Field(kept_document(name))))
    assert_within(json.loads(path.read_text()), migrated.value)


def test_the_files_cover_every_family():
    later = {"tweedie", "truncated_poisson"}
    assert {kept_document(name)["family"]["name"] for name in MODELS} >= {*FAMILIES} - later


@pytest.mark.parametrize("name", ["logit", "trials"])
def test_a_version_1_file_still_knows_its_rows(name):
    loaded = irls.load(generate.FOLDER / f"{name}.json")
    refit = generate.fitted(name, generate.extended(simulate()))
    assert loaded._analysis.fingerprint().items() < refit._analysis.fingerprint().items()


@pytest.mark.parametrize("name", MODELS)
def test_a_version_1_fingerprint_equals_a_new_saves(name, tmp_path):
    fitted(name, extended(simulate())).save(tmp_path / f"{name}.json")
    old, new = (json.loads((folder / f"{name}.json").read_text()) for folder in (FOLDER, tmp_path))
    assert len(old["from_rows"]["fingerprint"]) > 1
    assert new["from_rows"]["fingerprint"].items() > old["from_rows"]["fingerprint"].items()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_version_1_file_with_a_text_factor_is_on_the_same_rows(data, dtype):
    frozen, larger = irls.load(FOLDER / "logit.json"), irls.logit("y ~ x + z + g", data)
    smaller = irls.logit("y ~ g", data.astype({"g": dtype}).iloc[::-1])
    assert irls.lr_test(smaller, frozen).statistic == pytest.approx(2 * (larger.llf - smaller.llf))
    data.loc[0, "g"] = "a" if data.loc[0, "g"] != "a" else "b"
    with pytest.raises(irls.IrlsError, match=r"different rows.*differ in g\)"):
        irls.lr_test(irls.logit("y ~ g", data), frozen)


def test_a_damaged_random_intercept_of_version_2_is_refused_or_harmless(path):
    def use(loaded):
        assert str(loaded.summary()) and len(loaded.predict_interval(new)) == len(new)

    document = json.loads((generate.ROOT / "version_2" / "random_counts.json").read_text())
    new = generate.CASES["random_counts"].new_rows()
    chosen = [p for p in places(document) if {"model", "group", "random_intercept"} & {*p}]
    edits = [*itertools.product(chosen, (REMOVED, None, 1, -7, "a", [], {}))]
    assert len(refused_edits(document, edits, use, path)) > len(edits) / 2
