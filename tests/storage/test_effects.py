"""Fixed effects in saved files."""

import json

import numpy as np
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


CALLS = {
    "slope": lambda fit, data: fit.marginal_effects(data=data),
    "difference": lambda fit, data: fit.margins("h", data=data, hypothesis="pairwise"),
    "ratio": lambda fit, data: fit.marginal_effects(data=data, scale="ratio"),
    "linear": lambda fit, data: fit.margins("h", data=data, which="linear", hypothesis="pairwise"),
    "margin": lambda fit, data: fit.margins(data=data),
    "groups": lambda fit, data: fit.margins(by="h", data=data, hypothesis="pairwise"),
}


@pytest.mark.parametrize("cluster", [None, "cl"])
@pytest.mark.parametrize(
    ("response", "family", "kept", "advised"),
    [
        ("pos", "gaussian", ["slope", "difference", "linear"], r"marginal_effects\(\)"),
        ("pos", "quasipoisson", ["ratio", "linear"], "scale='ratio'"),
        ("I(pos / (1 + pos))", "quasibinomial", ["linear"], "odds_ratios"),
    ],
)
def test_the_errors_that_a_loaded_panel_keeps(
    data, tmp_path, response, family, kept, advised, cluster
):
    fit = irls.glm(f"{response} ~ x + h | cl + w", data, family, cluster=cluster)
    fit.save(tmp_path / "panel.json")
    loaded = irls.load(tmp_path / "panel.json")
    for name, call in CALLS.items():
        if name in kept:
            np.testing.assert_allclose(
                call(loaded, data).std_error, call(fit, data).std_error, equal_nan=False
            )
            continue
        with pytest.warns(irls.IrlsWarning, match=advised) as caught:
            assert call(loaded, data).std_error.isna().all()
        assert ("use the fit itself" in str(caught[0].message)) == (cluster is None)
        assert cluster or call(fit, data).std_error.notna().all()
