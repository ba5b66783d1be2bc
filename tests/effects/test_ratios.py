"""What stands beside a ratio, and what is no ratio at all."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls


def test_the_total_beside_a_rate_ratio_is_the_exposure(data, tmp_path):
    fit = irls.glm("count ~ g", data, "quasipoisson", offset=np.log(data.pos), freq_weights="w")
    fit.save(tmp_path / "m.json")
    for model in (fit, irls.load(tmp_path / "m.json")):
        table = model.odds_ratios()
        assert_allclose(table["total"], (data.pos * data.w).groupby(data.g).sum())
        rates = table["events"] / table["total"]
        assert_allclose(table["rate_ratio"], rates / rates[0])


def test_counts_are_those_of_the_stratum_in_which_the_ratio_holds(data):
    table = irls.logit("y ~ g * h", data, reference={"h": "v", "g": "b"}).odds_ratios()
    odds = table["events"] / (table["total"] - table["events"])
    assert_allclose(table["odds_ratio"][:3], odds[:3] / odds[1])
    assert_allclose(table["odds_ratio"][3:5], odds[3:5] / odds[4])
    beside_a_number = irls.logit("y ~ g * x + h", data).odds_ratios()
    assert beside_a_number["total"].notna().tolist() == [False] * 3 + [True] * 2 + [False] * 3


def test_a_curve_has_no_ratio(data):
    fit = irls.logit("y ~ ns(x, 3) + z", data)
    table = fit.odds_ratios()
    assert table["term"].tolist() == ["ns(x, 3) (curve)", "z"]
    assert table.iloc[0, 1:].isna().all()
    for text in map(str, (fit.summary(exponentiate=True), irls.table(fit, exponentiate=True))):
        assert "none has a ratio" in " ".join(text.split())
        assert f"{np.exp(fit.params['ns(x, 3)[0]']):.3f}"[:-1] not in text


def test_baselines_are_not_ratios(data):
    table = irls.logit("y ~ 0 + g + x", data).odds_ratios()
    assert table["odds_ratio"].isna().tolist() == [True, True, True, False]


def test_a_modified_poisson_gives_risk_ratios(data):
    fit = irls.glm("y ~ h", data, "poisson", cov_type="HC0")
    risks = data.groupby("h").y.mean()
    assert fit.odds_ratios()["risk_ratio"][1] == pytest.approx(risks["v"] / risks["u"])
    assert "risk ratio" in str(fit.summary(exponentiate=True))
    assert (
        "rate_ratio"
        in irls.glm("y ~ h + offset(log(pos))", data, "poisson", cov_type="HC0").odds_ratios()
    )


def test_amounts_are_not_events(data):
    table = irls.glm("pos ~ g", data, "gamma", "log").odds_ratios()
    assert table["events"].isna().all() and table["total"].sum() == len(data)


def test_an_empty_reference_stratum_has_no_ratio(data):
    with pytest.warns(irls.IrlsWarning, match="Aliased"):
        fit = irls.logit("y ~ g * h + x", data[(data.g != "a") | (data.h != "v")])
    ratios = fit.odds_ratios().set_index("term")["odds_ratio"]
    assert list(ratios.index[ratios.isna()]) == ["h[T.v]", "g[T.b]:h[T.v]", "g[T.c]:h[T.v]"]
    assert "\nh[T.v]" not in str(irls.table(fit, exponentiate=True))
