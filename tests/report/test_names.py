"""Binned levels, long factors, and the names by which rows are picked."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import prose, refuses, reloaded

BIN = "Interval(10.0, 20.0, closed='right')"


@pytest.fixture
def binned(data):
    return data.assign(age=pd.cut(data.cl, [-1.0, 10.0, 20.0, np.inf]))


def ticks(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def test_bins_read_as_they_are_written(binned, path):
    binned.loc[binned.cl > 20, "y"] = 0
    with pytest.warns(irls.IrlsWarning, match=re.escape("age[T.(20, inf]]")):
        fit = irls.logit("y ~ age + x", binned)
    for model in (fit, reloaded(fit, path)):
        shown = [model.summary(), repr(model), model.odds_ratios().term.tolist()]
        shown += [ticks(model.plot_coefficients()), ticks(irls.plot_estimates(model.tidy()))]
        for text in map(str, shown):
            assert "age[T.(10, 20]]" in text and "Interval" not in text
        assert f"age[T.{BIN}]" in model.params and f"age[T.{BIN}]" in set(model.tidy().term)
    assert "Reference age = (-1, 10]" in prose(fit.summary())


@pytest.mark.parametrize("level", ["(10, 20]", "(10.0, 20.0]", "(10,20]", pd.Interval(10, 20), BIN])
def test_a_bin_as_the_reference(binned, level):
    odds = binned.groupby("age", observed=True).y.mean().map(lambda p: p / (1 - p))
    fit = irls.logit("y ~ age", binned, reference={"age": level})
    assert_allclose(fit.odds_ratios().odds_ratio, odds / odds.iloc[1])
    assert_allclose(np.exp(fit.predict({"age": [level]}, "linear")), odds.iloc[1])


def test_a_bin_with_other_ends_is_refused(binned):
    with refuses(re.escape('one of "(-1, 10]", "(10, 20]", "(20, inf]"')):
        irls.logit("y ~ age", binned, reference={"age": "[10, 20)"})


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_terms_takes_columns_and_both_spellings(binned, link):
    fit = irls.glm("y ~ age + log(pos) + C(w)", binned, "binomial", link)
    assert ticks(fit.plot_coefficients(terms="pos")) == ["log(pos)"]
    assert ticks(fit.plot_coefficients(terms="w")) == ticks(fit.plot_coefficients(terms="C(w)"))
    for level in (BIN, "(10, 20]", "(10.0, 20.0]"):
        assert ticks(fit.plot_coefficients(terms=f"age[T.{level}]")) == ["age[T.(10, 20]]"]


def test_hundreds_of_levels_take_one_line(data):
    fit = irls.glm("x ~ C(site) + z + g", data.assign(site=np.arange(300) % 120), "gaussian")
    for text in (prose(fit.summary()), prose(fit)):
        assert "[T.1]" not in text and "tidy()" in text
        assert text.index("g[T.c]") < text.rindex(" z ") < text.index("C(site) (119 coefficients)")
    assert len(fit.tidy()) == 123


def test_many_numbers_are_not_folded(data):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 29))).add_prefix("v")
    assert "10 more coefficients" in repr(irls.logit("y ~ .", wide.assign(y=data.y)))


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        (np.array([0.1, 0.2], "float32"), ["0.1", "0.2"]),
        (pd.to_datetime(["2020-01-01", "2020-02-01"]), ["2020-01-01", "2020-02-01"]),
        (pd.period_range("2020-01", periods=2, freq="M"), ["2020-01", "2020-02"]),
        (
            pd.IntervalIndex.from_breaks([0, 36.169000000000004, 99]),
            ["(0, 36.169]", "(36.169, 99]"],
        ),
    ],
)
def test_levels_print_as_people_write_them(data, values, printed):
    fit = irls.logit("y ~ C(level)", data.assign(level=values[np.arange(300) % 2]))
    name, table = f"C(level)[T.{printed[1]}]", irls.table(fit, layout="clinical")
    assert list(table.as_frame().index.str.strip()[1:3]) == printed
    assert name in str(fit.summary()) and fit.odds_ratios()["term"][1] == name
    assert fit.wald_test(f"{name} = 0").p_value == pytest.approx(fit.pvalues.iloc[1])
    assert all(irls.table([fit, fit.marginal_effects()], keep=name).as_frame().iloc[0])


def test_levels_that_would_look_alike_keep_their_digits_and_their_rows(data):
    levels = np.resize([0, 0.1, float(np.float32(0.1))], 300)
    fit = irls.logit("y ~ C(level)", data.assign(level=levels))
    cells = irls.table(fit, digits=5, stars=False, stats=[]).as_frame().iloc[::2, 0]
    assert cells.to_dict() == {name: f"{value:z.5f}" for name, value in fit.params.items()}
    assert irls.table(fit, layout="clinical").as_frame().index.is_unique
