"""Fixed effects in saved files."""

import json

import pytest

import irls
from irls.storage.fields import Field
from irls.storage.migration import from_version_2
from tests.conftest import simulate
from tests.fitting.absorbed.panels import quietly
from tests.fixtures.generate import CASES, ROOT, absorbed_rows
from tests.support import warns

pytestmark = quietly
KEPT = ROOT / "version_2" / "absorbed.json"


def test_a_loaded_model_has_no_errors_for_averages():
    with warns("loaded model does not have"):
        found = irls.load(KEPT).marginal_effects(variables="x", data=absorbed_rows())
    expected = CASES["absorbed"].fit().marginal_effects(variables="x")
    assert found["std_error"].isna().all()
    assert found["estimate"][0] == pytest.approx(expected["estimate"][0])


def test_an_infinite_level_decides_a_row_only_in_a_model_of_version_2(path):
    data = simulate().assign(ban=lambda d: 1 * (d["z"] > 1))
    data["y"] = data["y"].where(data["ban"] == 0, 1).where(data["cl"] != 0, 0)
    data.loc[data["cl"] == 0, "ban"] = 0
    opposed = data[data["cl"] == 0].assign(ban=1)
    irls.logit("y ~ x + ban | cl", data).save(path)
    assert irls.load(path).predict(opposed).isna().all()

    old = json.loads(KEPT.read_text())
    document = json.loads(path.read_text())
    key = "infinite_levels_decide"
    document["fixed_effects"][key] = from_version_2(Field(old)).value["fixed_effects"][key]
    path.write_text(json.dumps(document))
    assert (irls.load(path).predict(opposed) == 0).all()
