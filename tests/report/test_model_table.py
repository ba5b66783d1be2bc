"""Several fits side by side."""

import re

import numpy as np
import pytest

import irls
from irls.results import analysis
from tests.support import TRIAL, printed_row, prose


@pytest.fixture
def fits(data):
    return [irls.logit("y ~ x", data), irls.logit("y ~ x * g + I(z**2) + z", data, cluster="cl")]


def labels(table):
    body = re.split(r"\n-+\n", str(table))[1]
    return [line.split("  ")[0] for line in body.splitlines() if not line.startswith(" ")]


def test_estimates_errors_and_stars():
    table = irls.table([irls.logit("well ~ 1", TRIAL), irls.logit("well ~ arm", TRIAL)])
    assert "-1.099** (0.2236) (0.3651) arm[T.drug] 2.197*** (0.5164)" in prose(table)
    assert printed_row(table, "Log-likelihood") == ["-55.452", "-44.987"]
    assert "* p < 0.05, ** p < 0.01, *** p < 0.001." in prose(table)
    assert "Caution" not in prose(table)


def test_stars_can_be_chosen():
    fit = irls.logit("well ~ arm", TRIAL)
    assert printed_row(irls.table([fit], stars=(0.01, 0.1, 0.05)), "Intercept") == ["-1.099***"]
    assert "*" not in str(irls.table([fit], stars=False))
    assert "*" not in str(irls.table([irls.logit("well ~ arm", TRIAL, ridge=1)]))


def test_ratios_beside_effects():
    logit = irls.logit("well ~ arm", TRIAL)
    models = {"a": logit, "b": irls.glm("well ~ arm", TRIAL, "binomial", "log")}
    table = irls.table(models | {"c": logit.marginal_effects()}, exponentiate=True)
    assert prose(table).startswith("a b c")
    assert "9.000*** 3.000*** 0.5000*** [3.271, 24.763]" in prose(table)  # Woolf's interval
    assert prose(table).count("(0.09682)") == 1  # √(2·¾·¼/40)
    assert "Estimates odds ratios risk ratios marginal effects" in prose(table)


def test_the_kind_of_errors_is_shown(fits):
    for models in (fits, [fit.marginal_effects() for fit in fits]):
        assert "Errors model-based clustered (HC2) Clusters 40" in prose(irls.table(models))


def test_effects_keep_their_settings_and_need_no_attrs(fits):
    effects = fits[1].marginal_effects(at={"z": [0, 1]}, by="g")
    effects.attrs = {}
    table = irls.table(effects, keep="x")
    assert labels(table) == [f"x (z = {z}, g = {g})" for z in (0, 1) for g in "abc"]
    assert "Rows" not in str(table)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep": ["z", "x"]}, ["z", "x"]),
        ({"keep": "g"}, ["g[T.b]", "g[T.c]"]),
        ({"keep": re.compile(r"T\.b")}, ["g[T.b]", "x:g[T.b]"]),
        ({"keep": "g", "drop": "g[T.b]"}, ["g[T.c]"]),
        ({"drop": ["Intercept", "x:g", "g"]}, ["x", "I(z ** 2)", "z"]),
    ],
)
def test_keep_and_drop(fits, options, expected):
    table = irls.table(fits, **options)
    assert labels(table) == expected
    assert "Estimates not shown belong to Intercept" in prose(table)


def test_a_column_stands_for_its_terms(data):
    assert labels(irls.table(irls.logit("y ~ x + C(w)", data), drop="w")) == ["Intercept", "x"]


def test_different_rows_are_noted(data):
    def beside(other, formula="y ~ x"):
        return prose(irls.table([irls.logit("y ~ x", data[:200]), irls.logit(formula, other)]))

    assert "(1) and (2) use different rows (200 and 300)" in beside(data)
    assert "different rows or weights, though equally many" in beside(data[100:])
    assert "different responses" in beside(data[:200], "I(z > 0) ~ x")
    assert "Caution" not in beside(data[:200][::-1])


def test_cautions_name_their_fit(data):
    with pytest.warns(irls.IrlsWarning):
        limit = irls.logit("y ~ g", data.assign(y=data.y * (data.g != "c")))
    weighted = irls.logit("y ~ x", data, weights="w", cov_type="nonrobust")
    table = irls.table([weighted, limit], names=["weighted", "limit"])
    assert printed_row(table, "g[T.c]") == ["-inf"]
    assert "For weighted: These errors take the weights" in prose(table)
    assert "For limit: Separation" in prose(table)


def test_loaded_models_give_the_same_table(data, fits, tmp_path):
    fits.append(irls.logit("y ~ x", data[1:], firth=True))
    for i, fit in enumerate(fits):
        fit.save(tmp_path / f"{i}.json")
    loaded = [irls.load(tmp_path / f"{i}.json") for i in range(len(fits))]
    assert str(irls.table(loaded, exponentiate=True)) == str(irls.table(fits, exponentiate=True))


def test_intervals_that_are_not_shown_are_not_profiled(monkeypatch):
    monkeypatch.delattr(analysis, "profile_intervals")
    table = irls.table([irls.logit("well ~ arm", TRIAL, firth=True)])
    assert printed_row(table, "arm[T.drug]") == [f"{2 * np.log(30.5 / 10.5):.3f}***"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fits: irls.table([]), "at least one"),
        (lambda fits: irls.table(*fits), "as one list"),
        (lambda fits: irls.table([fits[0].summary()]), "not Document"),
        (lambda fits: irls.table([fits[0].glance()]), "lacks the columns 'estimate'"),
        (lambda fits: irls.table(fits, names=["one"]), "1 name for 2 fits"),
        (lambda fits: irls.table(fits, keep="age"), "keep has 'age'"),
        (lambda fits: irls.table(fits, stars=[5, 1]), "stars="),
        (lambda fits: irls.table(fits[0].marginal_effects(), exponentiate=True), "differences"),
    ],
)
def test_refusals(fits, call, message):
    with pytest.raises(irls.IrlsError, match=message):
        call(fits)


def test_slopes_without_an_intercept_are_all_ratios(data):
    fit = irls.logit("y ~ 0 + x", data)
    text = str(irls.table([fit], exponentiate=True))
    assert f"{np.exp(fit.params['x']):.3f}" in text and "baseline" not in text
