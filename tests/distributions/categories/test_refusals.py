"""What the two models refuse, and that the advice works."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.categories import GRADES, both_models, graded
from tests.support import assert_same_solution, refuses


@pytest.fixture
def data():
    return graded().assign(text=lambda d: d.grade.astype(str))


@both_models
@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("grade ~ x", {"cov_type": "HC3"}, "Pass cluster="),
        ("grade ~ x", {"weights": "w"}, "freq_weights=.*HC0"),
        ("I(0 * rank) ~ x", {}, "only one value"),
        ("rank + y ~ x", {}, "response|left"),
        ("grade ~ x", {"start": [0.0, 1.0]}, "start"),
    ],
)
def test_both_refuse(data, model, formula, options, words):
    with refuses(words):
        model(formula, data, **options)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("grade ~ x", {"offset": "z"}, "Make the offset a term"),
        ("grade ~ x + offset(z)", {}, "Make the offset a term"),
        ("pos ~ x", {}, "300 values, over the limit of 100"),
        ("grade ~ x", {"reference": {"grade": "top"}}, "top.*low"),
    ],
)
def test_the_multinomial_refuses(data, formula, options, words):
    with refuses(words):
        irls.multinomial(formula, data, **options)


def test_an_amount_is_refused_until_it_is_grouped(data):
    with refuses("another value in almost every row"):
        irls.multinomial("pos ~ x", data[:60])
    assert len(irls.multinomial("band ~ x", data.assign(band=pd.cut(data.pos, 3))).outcomes) == 3


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("text ~ x", {}, r"no order of their own.*order=\["),
        ("text ~ x", {"order": "low"}, "order must list"),
        ("text ~ x", {"order": {*GRADES}}, "order must list"),
        ("text ~ x", {"order": [*GRADES, "low"]}, "twice"),
        ("text ~ x", {"order": GRADES[:2]}, "'high', which order does not list"),
        ("grade ~ x", {"reference": {"grade": "low"}}, "no baseline"),
        ("grade ~ x", {"link": "log"}, "link.*probit"),
    ],
)
def test_the_ordinal_refuses(data, formula, options, words):
    with refuses(words):
        irls.ordinal(formula, data, **options)


def test_every_way_to_give_an_order_is_one_fit(data):
    fit = irls.ordinal("grade ~ x", data)
    assert fit.params.index.tolist() == ["x", "low|medium", "medium|high"]
    for order in (
        ["none", *GRADES],
        np.array(GRADES),
        pd.Series(GRADES),
        data.grade.cat.categories,
    ):
        assert_same_solution(irls.ordinal("text ~ x", data, order=order), fit)
    for numbers in ("rank", "I(rank * 2.5 + 8)", "C(rank)"):
        assert_same_solution(irls.ordinal(f"{numbers} ~ x", data), fit)
    with refuses("no order of their own"):
        irls.ordinal("text ~ x", data.astype({"text": "category"}))


def test_the_baseline_is_the_first_declared_or_sorted_outcome_with_rows(data):
    assert irls.multinomial("text ~ x", data).baseline == "high"
    assert irls.multinomial("grade ~ x", data[data.grade != "low"]).baseline == "medium"
    assert irls.multinomial("rank ~ x", data, reference={"rank": 2}).baseline == 2
    assert irls.multinomial("rank ~ x", data, reference={"rank": 0}).baseline == 0


@both_models
def test_an_outcome_whose_rows_are_all_left_out_is_no_outcome(data, model):
    expected, is_kept = model("grade ~ x", data[data.grade != "medium"]), data.grade != "medium"
    assert_same_solution(model("grade ~ x", data, freq_weights=1 * is_kept), expected)
    assert_same_solution(model("grade ~ x", data.assign(x=data.x.where(is_kept))), expected)


@pytest.mark.parametrize("response", ["text", "grade", "rank"])
def test_the_logit_points_to_these_models(data, response):
    with refuses(r"irls.multinomial.*irls.ordinal"):
        irls.logit(f"{response} ~ x", data)


@both_models
def test_a_result_refuses(data, model):
    fit = model("grade ~ x", data)
    with pytest.raises(AttributeError, match=r"irls.logit\(\"I\(grade == 'high'\) ~"):
        fit.roc()
    assert_allclose(
        irls.logit("I(grade == 'high') ~ 1", data).predict()[0], np.mean(data["rank"] == 2)
    )
    with refuses("no threshold"):
        fit.confusion_matrix(0.5)
    with refuses("which"):
        fit.predict_interval(which="class")
    with refuses("top"):
        fit.confusion_matrix(data.assign(grade="top"))
    with refuses("ridge"):
        model("grade ~ x", data, ridge=1).anova()


def test_the_two_models_are_not_nested(data):
    with pytest.raises(irls.IrlsError):
        irls.lr_test(irls.ordinal("grade ~ x", data), irls.multinomial("grade ~ x + z", data))


@pytest.mark.parametrize(
    ("formula", "ridge", "words"),
    [("y ~ x", None, "three outcomes"), ("rank ~ 1", None, "a term"), ("rank ~ x", 1, "ridge")],
)
def test_brant_refuses(data, formula, ridge, words):
    with refuses(words):
        irls.ordinal(formula, data, ridge=ridge).proportional_odds_test()
