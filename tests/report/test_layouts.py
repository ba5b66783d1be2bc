"""The options of a table of models, and its clinical layout."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy

import irls
from irls.report.provenance import Provenance
from tests.support import TRIAL, html_texts, prose, refuses, reloaded, table_rows

CLINICAL = {"layout": "clinical"}


@pytest.fixture
def rows(data):
    age = pd.cut(data.cl, [-1.0, 10.0, 20.0, 40.0])
    return data.assign(smoke=(data.z > 0.3) * 1, old=data.cl > 25, age=age)


def first_cells(table, section=0):
    return [row[0] for row in table_rows(table, section) if row[0]]


def test_a_two_by_two_table():
    fit = irls.logit("well ~ arm", TRIAL)
    table = irls.table(fit, layout="clinical", labels={"arm": "Treatment"})
    assert table.parts[0].header == ["", "Events/total", "OR (95% CI)", "p"]
    assert table_rows(table) == [
        ["Treatment", "", "", ""],
        ["control", "10/40", "reference", ""],
        ["drug", "30/40", "9.00 (3.27–24.76)", "<0.001"],  # Woolf's interval
    ]
    assert "\n  drug " in str(table) and "&emsp;drug" in table.as_markdown()
    assert r"\quad drug & 30/40 & 9.00 (3.27\textendash{}24.76)" in table.as_latex()
    assert table.as_latex().isascii()


def test_counts_are_those_of_a_crosstab(rows, path):
    fit = irls.logit("y ~ age + old + smoke * x", rows, freq_weights="w", reference={"old": True})
    expected = []
    for name in ("age", "old", "smoke"):
        crossed = pd.crosstab(rows[name], rows.y, rows.w, aggfunc="sum")
        expected += [f"{events}/{rest + events}" for rest, events in crossed.to_numpy()]
    table = irls.table(fit, **CLINICAL)
    assert [row[1] for row in table_rows(table) if row[1]] == expected
    references = [row[0] for row in table_rows(table) if row[2] == "reference"]
    assert references == ["(-1, 10]", "True", "0"] and "ratio of ratios" in prose(table)
    assert str(irls.table(reloaded(fit, path), **CLINICAL)) == str(table)


@pytest.mark.parametrize("curve", ["ns(x, 3)", "x + I(x**2)"])
def test_a_curve_has_one_row_and_a_joint_test(rows, curve):
    fit = irls.logit(f"h ~ {curve}", rows, event="u")
    beta, covariance = fit.params.iloc[1:], fit.cov_params().iloc[1:, 1:]
    p_value = scipy.stats.chi2.sf(beta @ np.linalg.solve(covariance, beta), len(beta))
    table = irls.table(fit, labels={"x": "Dose"}, **CLINICAL)
    assert table_rows(table) == [["Dose", "curve", f"{p_value:.3f}"]]


def test_firths_curve_has_firths_test(rows):
    fit = irls.logit("h ~ ns(x, 3)", rows, event="u", firth=True)
    assert table_rows(irls.table(fit, **CLINICAL))[0][-1] == f"{fit.llr_pvalue:.3f}"


@pytest.mark.parametrize(
    ("formula", "family", "link", "header"),
    [
        ("y ~ h", "binomial", "log", ["Events/total", "RR (95% CI)"]),
        ("y ~ h", "binomial", "cloglog", ["Events/total", "HR (95% CI)"]),
        ("y ~ h", "binomial", "probit", ["Events/total", "Estimate (95% CI)"]),
        ("count ~ h + offset(x)", "quasipoisson", "log", ["Events/exposure", "IRR (95% CI)"]),
        ("pos ~ h", "gamma", "log", ["Total", "MR (95% CI)"]),
        ("pos ~ h", "gaussian", "identity", ["Total", "Estimate (95% CI)"]),
    ],
)
def test_every_kind_of_figure(rows, formula, family, link, header):
    fit = irls.glm(formula, rows, family, link)
    table, figures = irls.table(fit, digits=3, **CLINICAL), fit.tidy().iloc[1, [1, 5, 6]]
    text = "{:.3f} ({:.3f} to {:.3f})".format(*figures)
    if "Estimate" not in header[1]:
        text = "{:.3f} ({:.3f}–{:.3f})".format(*np.exp(figures.astype(float)))
    assert table.parts[0].header[1:3] == header and table_rows(table)[2][2] == text


def test_narrow_and_infinite_estimates(limit_fit, data):
    assert ["none", "0/15", "0 (no interval)", ""] in table_rows(irls.table(limit_fit, **CLINICAL))
    cell = table_rows(irls.table(irls.logit("y ~ I(x * 1000)", data), **CLINICAL))[0][1]
    assert len(set(re.findall(r"[\d.]+", cell))) == 3


def test_labels(rows):
    fit = irls.logit("y ~ C(g) * x + log(pos) + age + z", rows)
    labels = {"g": "Group", "C(g)[T.c]": "Third", "x": "Dose", "pos": "Income"}
    labels |= {"age[T.(20.0, 40.0]]": "Old", "Intercept": "Constant"}
    assert first_cells(irls.table(fit, labels=labels)) == [
        *("Constant", "Group: b", "Third", "age[T.(10, 20]]", "Old", "Dose"),
        *("Group: b × Dose", "Group: c × Dose", "log(Income)", "z"),
    ]


@pytest.mark.parametrize("layout", ["stacked", "clinical"])
def test_a_users_text_stays_text(rows, layout):
    text, fit = "<b>50% & $x_1$ | *y*</b>", irls.logit("y ~ x + g", rows)
    table = irls.table(fit, labels={"x": text}, indicate={text: "g"}, layout=layout)
    assert str(table).count(text) == html_texts(table.as_html()).count(text) == 2
    assert table.as_latex().count(r"50\% \& \$x\_1\$ \textbar{}") == 2
    assert table.as_markdown().count(r"&lt;b&gt;50% &amp; &#36;x_1&#36; &#124; \*y\*") == 2


def test_digits_and_stats(rows):
    fit = irls.logit("y ~ x", rows)
    table = irls.table(fit, digits=1, stars=False, stats=["deviance", "nobs"], labels={"nobs": "N"})
    assert table_rows(table)[2:] == [["x", f"{fit.params.x:.1f}"], ["", f"({fit.bse.x:.1f})"]]
    assert table_rows(table, 2)[-2:] == [["Deviance", f"{fit.deviance:.3f}"], ["N", "300"]]
    assert "AIC" not in str(table)
    everything = irls.table(fit, stats=list(fit.glance()))
    assert all(row[1] for row in table_rows(everything, 2))


def test_indicator_rows(rows):
    fits = [irls.logit(f"y ~ x{more}", rows) for more in ("", " + w", " + C(w) + g")]
    table = irls.table(fits, indicate={"Wave": "w", "Controls": ["w", "g"]})
    assert first_cells(table) == ["Intercept", "x"] and "not shown" not in str(table)
    assert table_rows(table, 1) == [
        ["Wave", "No", "Yes", "Yes"],
        ["Controls", "No", "Partly", "Yes"],
    ]


def test_hundreds_of_levels_fold_unless_they_are_kept(rows):
    sites = rows.assign(site=np.arange(300) % 120)
    fits = [irls.glm(f"x ~ z{more}", sites, "gaussian") for more in ("", " + C(site)")]
    assert first_cells(irls.table(fits)) == ["Intercept", "z"]
    assert table_rows(irls.table(fits), 1) == [["site effects", "No", "Yes"]]
    assert len(first_cells(irls.table(fits, keep="site"))) == 119


def test_a_coefficient_and_its_effect_share_a_row(rows):
    """In a linear model they are the same number."""
    formula, reference = "pos ~ x + g + C(w) + age + old + smoke", {"g": "b", "age": "(10, 20]"}
    fit = irls.glm(formula, rows, "gaussian", reference=reference)
    body = table_rows(irls.table([fit.marginal_effects(), fit], drop="Intercept"))
    assert len(body) == 2 * fit.df_model and all(row[1] == row[2] for row in body)


def test_other_comparisons_do_not(rows):
    fit, other = irls.logit("y ~ g", rows), irls.logit("y ~ g", rows, reference={"g": "b"})
    assert first_cells(irls.table([fit, other.marginal_effects()]))[3:] == ["g: a - b", "g: c - b"]
    assert "measure g from different reference levels" in prose(irls.table([fit, other]))
    assert "different reference" not in prose(irls.table([fit, fit.marginal_effects(), fit]))


def test_frames_of_ratios_and_of_levels():
    figures = {"estimate": 2.0, "std_error": 0.35, "statistic": 2.0, "p_value": 0.04}
    figures |= {"conf_low": 1.0, "conf_high": 4.0}
    ratios = Provenance({}, [], "ratios", 1, 0.1).attach(pd.DataFrame([{"term": "r"} | figures]))
    levels = Provenance({}, [], "risks", None).attach(pd.DataFrame([figures]))
    table = irls.table([ratios, levels], digits=2)
    expected = [["r", "2.00*", ""], ["", "[1.00, 4.00]", ""], ["Overall", "", "2.00"]]
    assert table_rows(table)[:3] == expected and "90% intervals" in prose(table)
    ratios.attrs = {}
    assert table_rows(irls.table(ratios, digits=2))[1] == ["", "[1.00, 4.00]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stats": ["r2"]}, "stats has 'r2'.*'nobs'.*'aic'"),
        ({"labels": {"X": "Dose"}}, "labels has 'X'"),
        ({"labels": ["Dose"]}, "labels must be a dict"),
        ({"indicate": "g"}, "indicate must be a dict"),
        ({"indicate": {"Years": "year"}}, "indicate has 'year'"),
        ({"indicate": {"Years": []}}, "no term for 'Years'"),
        ({"digits": -1}, "digits=-1"),
        ({"layout": "wide"}, "layout='wide'"),
    ],
)
def test_refusals(logit_fit, options, message):
    with refuses(message):
        irls.table(logit_fit, **options)
