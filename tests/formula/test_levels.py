"""The levels of a factor, and its reference."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import assert_same_fit, refuses, warns


def test_reference_levels(data):
    fit = irls.logit("y ~ g + C(w)", data, reference={"g": "b", "w": 3})
    other = irls.logit("y ~ C(g, Treatment('b')) + C(w, Treatment(3))", data)
    assert list(fit.params.index[1:]) == ["g[T.a]", "g[T.c]", "C(w)[T.1]", "C(w)[T.2]", "C(w)[T.4]"]
    assert_allclose(fit.params, other.params)
    table = fit.odds_ratios().set_index("term")
    assert table.loc["g[b] (reference)", "odds_ratio"] == 1
    assert_allclose(table[["events", "total"]][:3], data.groupby("g").y.agg(["sum", "size"]))


def test_non_ascii_names_and_levels(data):
    renamed = data.rename(columns={"x": "µg", "g": "größe", "z": "年齢 (歳)"}).replace({"b": "б"})
    fit = irls.logit("y ~ µg + größe + Q('年齢 (歳)')", renamed)
    assert list(fit.params.index)[1:] == ["größe[T.c]", "größe[T.б]", "µg", "Q('年齢 (歳)')"]
    assert_allclose(fit.llf, irls.logit("y ~ x + g + z", data).llf)


def test_large_integer_labels_stay_apart(data):
    data["id"] = 2**60 + data.cl
    fit = irls.logit("y ~ x + C(big)", data.assign(big=2**60 + data.w), cluster="id")
    assert_allclose(fit.bse, irls.logit("y ~ x + C(w)", data, cluster="cl").bse)


def test_a_numpy_number_as_the_reference(data):
    fit = irls.glm("x ~ C(w)", data, "gaussian", reference={"w": np.int64(2)})
    assert fit.params["Intercept"] == pytest.approx(data["x"][data["w"] == 2].mean(), rel=1e-12)


def test_a_factor_with_one_level(data):
    with warns("site has only one level in the rows used, 'here'.*Leave it out"):
        fit = irls.logit("y ~ site + x", data.assign(site="here"))
    assert_same_fit(fit, irls.logit("y ~ x", data))
    assert_allclose(fit.anova()[["df", "statistic"]], [[0, np.nan], [1, fit.llr]], rtol=1e-9)


DOSES = ["low", "medium", "high"]


def trend(dose, term="C(dose, Poly)"):
    return irls.logit(f"e ~ {term}", {"dose": dose, "e": [20, 40, 60], "n": 200}, trials="n")


@pytest.mark.parametrize("dose", [DOSES, pd.Categorical(DOSES), ["5", "10", "20"]])
@pytest.mark.parametrize("term", ["C(dose, Poly)", "C(dose, Poly([1, 2, 4]))", "C(C(dose), Poly)"])
def test_a_trend_over_sorted_text_is_refused(dose, term):
    with refuses("order.*levels="):
        trend(dose, term)


def test_a_trend_follows_the_declared_order():
    linear = np.log((60 / 140) / (20 / 180)) / np.sqrt(2)  # contr.poly(3) is (-1, 0, 1)/√2
    for fit in (
        trend(DOSES, f"C(dose, Poly, levels={DOSES})"),
        trend(pd.Categorical(DOSES, DOSES)),
        trend(pd.Categorical([*"abc"], ordered=True)),
        trend(pd.cut([1, 5, 20], [0, 2, 10, 30])),
        trend([5, 10, 20]),
    ):
        assert_allclose(fit.params.iloc[1], linear)
