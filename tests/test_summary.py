"""The summary and the repr: what they say, and that every form says the same."""

import math
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import irls
from irls import formatting
from irls.fitting.fit import Fit
from irls.results import analysis

AWKWARD = ["<b>5% & $x_1$|", "a\\|b\\", "[x](y)", "*y* _z_ `q` ~~s~~", "1e5", "θ χ² é#{^}", "&lt;"]

# 30 of 40 treated and 10 of 40 controls recover, so every figure has a closed form.
TRIAL = pd.DataFrame(
    {
        "arm": ["drug"] * 40 + ["control"] * 40,
        "well": ["yes"] * 30 + ["no"] * 10 + ["yes"] * 10 + ["no"] * 30,
    }
)


def prose(document):
    return " ".join(str(document).split())


def row(document, label):
    line = next(line for line in str(document).splitlines() if line.startswith(label + "  "))
    return line.removeprefix(label).split()


def html_texts(html):
    texts, parser = [], HTMLParser()
    parser.handle_data = texts.append
    parser.feed(html)
    return texts


def test_a_two_by_two_table_in_full():
    assert str(irls.logit("well ~ arm", TRIAL).summary()).splitlines() == [
        "Logistic regression",
        "===================",
        "Formula     well ~ arm",
        "Modelled    P(well = yes)",
        "Family      binomial, logit link",
        "Rows        80 used",
        "Events      40 of 80 (50.0%)",
        "Reference   arm = control",
        "Errors      model-based",
        f"Iterations  {irls.logit('well ~ arm', TRIAL).n_iter}, converged",
        "",
        "             estimate  std err      z  p-value     2.5%    97.5%",
        "----------------------------------------------------------------",
        "Intercept     -1.0986   0.3651  -3.01  0.0026   -1.8143  -0.3829",  # log 1/3, √(2/15)
        "arm[T.drug]    2.1972   0.5164   4.25  2.1e-05   1.1851   3.2093",  # log 9, √(4/15)
        "----------------------------------------------------------------",
        "",
        "Log-likelihood    -44.987 (null model: -55.452)",
        "Deviance          89.974 on 78 df (null model: 110.904 on 79 df)",
        "AIC               93.974",
        "BIC               98.738",
        "Pseudo R-squared  0.1887 (McFadden)",
        "Overall test      Likelihood ratio chi2(1) = 20.930, p = 4.8e-06",
    ]


@pytest.mark.parametrize(
    ("family", "link", "name", "ratio"),
    [
        ("binomial", "logit", "odds ratio", "9.0000"),
        ("binomial", "log", "risk ratio", "3.0000"),
        ("binomial", "cloglog", "hazard ratio", "4.8188"),  # log(1/4) / log(3/4)
        ("poisson", "log", "risk ratio", "3.0000"),
    ],
)
def test_ratios_carry_their_name(family, link, name, ratio):
    fit = irls.glm("y ~ arm", TRIAL.assign(y=1 * (TRIAL.well == "yes")), family, link)
    summary = fit.summary(alpha=0.1, exponentiate=True)
    assert f"{name} z p-value 5% 95%" in prose(summary)
    assert row(summary, "arm[T.drug]")[0] == ratio


def test_a_probit_has_no_ratios():
    with pytest.raises(irls.IrlsError, match="no ratio"):
        irls.probit("well ~ arm", TRIAL).summary(exponentiate=True)


def test_figures_that_are_not_ratios_are_pointed_out():
    summary = irls.logit("well ~ 0 + arm", TRIAL).summary(exponentiate=True)
    assert "figures for arm are baselines" in prose(summary)
    assert "Reference" not in prose(summary)


def test_dropped_rows_are_accounted_for(data):
    data.loc[:4, "x"], data.loc[3:9, "g"], data.loc[20:22, "w"] = np.nan, None, 0
    text = prose(
        irls.logit(
            "y ~ x + C(g)", data, weights="w", cov_type="nonrobust", reference={"g": "b"}
        ).summary()
    )
    assert "287 used; 10 dropped for missing values; 3 dropped for zero weight" in text
    assert "Missing g (7 rows), x (5 rows)" in text
    assert "Reference g = b" in text


@pytest.mark.parametrize(
    ("formula", "family", "options", "present", "absent"),
    [
        ("y ~ x", "binomial", {"event": 0}, ["P(y = 0)", "125 of 300"], ["Weights", "Offset"]),
        ("y ~ x", "binomial", {"trials": "w"}, ["E(y / w)", "175 of 738 trials"], ["Sampling"]),
        (
            "y ~ x",
            "binomial",
            {"weights": "w", "cov_type": "nonrobust"},
            ["w (prior weights)", "Sampling weights"],
            [],
        ),
        ("y ~ x", "binomial", {"weights": "w", "cov_type": "HC1"}, ["robust (HC1)"], ["Sampling"]),
        ("y ~ x", "binomial", {"freq_weights": "w"}, ["standing for 738"], ["Sampling"]),
        ("y ~ x", "binomial", {"cluster": "cl"}, ["by cl (40 clusters)", "F(1, 39)"], ["Caution"]),
        ("y ~ x + z + pos", "binomial", {"cluster": "g"}, ["only 3 clusters"], ["Overall"]),
        ("y ~ x", "binomial", {"offset": np.zeros(300)}, ["Offset an array"], []),
        ("y ~ 1", "binomial", {}, ["AIC"], ["Overall"]),
        ("y ~ x", "binomial", {"firth": True}, ["Firth", "profile", "Penalised"], [" z "]),
        (
            "y ~ x",
            "binomial",
            {"ridge": 4},
            ["inverse penalised Hessian", "posterior standard deviations", "deviation 0.5000"],
            [" z ", "p-value 2.5%", "Overall", "AIC"],
        ),
        ("I(pos / 4) ~ x", "quasibinomial", {}, ["E(I(pos / 4))"], ["Events", "P("]),
        (
            "count ~ x + offset(log(pos))",
            "poisson",
            {"cov_type": "nonrobust"},
            ["E(count)", "Offset offset("],
            ["Events"],
        ),
        ("count ~ x", "quasipoisson", {}, [" t ", "Dispersion", "F(1, 298)"], ["AIC", "Log-lik"]),
        ("count ~ x", "negative_binomial", {}, ["Theta", "(std err"], ["reduces"]),
        ("pos ~ x", "gamma", {}, ["gamma, inverse link", "AIC"], ["Pseudo"]),
        ("pos ~ x", "inverse_gaussian", {}, ["Dispersion"], ["Pseudo"]),
        ("z ~ x", "gaussian", {"weights": "w"}, ["inverse variances"], ["Pseudo"]),
    ],
)
def test_each_kind_of_fit_says_its_part(data, tmp_path, formula, family, options, present, absent):
    fit = irls.glm(formula, data, family, **options)
    summary = fit.summary()
    assert [words for words in present if words not in prose(summary)] == []
    assert [words for words in [*absent, "NaN", "nan"] if words in prose(summary)] == []
    assert max(map(len, str(summary).splitlines())) <= 80
    assert str(summary).isascii()  # so any console can print it

    fit.save(tmp_path / "fit.json")
    loaded = irls.load(tmp_path / "fit.json")
    assert (str(loaded.summary()), repr(loaded)) == (repr(summary), repr(fit))


def test_an_infinite_theta_is_explained(data):
    with pytest.warns(irls.IrlsWarning):
        summary = irls.glm("y ~ x", data, "negative_binomial").summary()
    assert row(summary, "Theta") == ["inf"]
    assert "reduces to Poisson" in prose(summary)


def test_two_way_clusters_given_as_arrays(data):
    fit = irls.logit("y ~ x", data, cluster=[data.cl.to_numpy(), np.arange(300) % 50])
    assert "by an array (40 clusters) and an array (50 clusters)" in prose(fit.summary())


def test_aliased_and_separated_coefficients(data):
    data = data.assign(y=data.y * (data.g != "c"), twice=2 * data.x)
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ x + twice + g", data)
    for printed in (fit.summary(), fit):
        assert (row(printed, "twice"), row(printed, "g[T.c]")) == (["NaN"], ["-inf"])
        assert "NaN: twice" in prose(printed)
        assert f"predicts {(data.g == 'c').sum()} rows perfectly" in prose(printed)
    assert row(fit.summary(method="profile", exponentiate=True), "g[T.c]")[:2] == ["0", "0"]


def test_long_names_and_formulas_fit_and_points_line_up(data):
    data = data.rename(columns={"x": "household_income_in_thousands", "g": "highest_degree"})
    formula = "y ~ household_income_in_thousands * highest_degree + I(z * 1e9) + I(pos / 1e9) + h"
    lines = str(irls.logit(formula, data).summary()).splitlines()
    assert max(map(len, lines)) <= 80
    assert "household_income_in_thousands:highest_degree[T.b]" in lines
    _, top, bottom = (i for i, line in enumerate(lines) if line[:3] in ("===", "---"))
    points = [[m.start() for m in re.finditer(r"(?<=\d)\.", line)] for line in lines[top:bottom]]
    assert [len(columns) for columns in {tuple(found) for found in points if found}] == [6]


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_numbers_keep_four_digits_and_stay_short(value):
    assert math.isclose(float(formatting.number(value)), value, rel_tol=5.001e-4)
    assert len(formatting.number(value)) <= 11


@given(st.floats(0, 1))
def test_no_p_value_reads_as_zero(value):
    assert float(formatting.p_value(value).lstrip("<")) > 0
    assert not formatting.p_value(value).startswith("0.000")


def test_ratios_near_one_and_beyond_floats():
    assert formatting.ratio(2e-6, error=3e-7) == "1.0000020"
    shown = [formatting.ratio(log) for log in (1e4, -1e4, math.inf, -math.inf, math.nan)]
    assert shown == [">1e+300", "<1e-300", "inf", "0", "NaN"]


def test_repr_is_short_and_never_profiles(data, monkeypatch):
    fit = irls.logit("y ~ x + C(cl)", data, firth=True)
    monkeypatch.delattr(analysis, "profile_intervals")
    monkeypatch.delattr(Fit, "loss_without")
    monkeypatch.delattr(Fit, "profile_losses")
    assert "21 more coefficients" in repr(fit)
    assert "P(y = 1)" in html_texts(fit._repr_html_())


@pytest.fixture
def awkward(data):
    """Documents with awkward levels and headings, and the cells that each must have."""
    data["g"] = np.resize([*AWKWARD, "two\nlines"], len(data))
    fit = irls.logit("y ~ 0 + C(g)", data)
    labels = [f"C(g)[{level}]" for level in [*AWKWARD, "two\\nlines"]]
    effects = fit.marginal_effects().iloc[: len(AWKWARD)].assign(variable=AWKWARD, contrast="dY/dX")
    return [
        (fit.summary(), labels),
        (irls.table([fit] * len(AWKWARD), names=AWKWARD), labels + AWKWARD),
        (irls.table([effects]), AWKWARD),
    ]


def test_names_stay_text_in_text_and_html(awkward):
    for document, cells in awkward:
        assert [cell for cell in cells if cell not in document.as_text()] == []
        assert set(cells) <= set(html_texts(document.as_html()))
        assert document._repr_html_() == document.as_html()


def test_names_stay_text_in_markdown(awkward):
    markdown = pytest.importorskip("markdown")
    for document, cells in awkward:
        html = markdown.markdown(document.as_markdown(), extensions=["tables"])
        assert set(cells) <= set(html_texts(html))


def test_names_stay_text_in_latex(awkward):
    latex = awkward[2][0].as_latex()
    assert r"\textless{}b\textgreater{}5\% \& \$x\_1\$\textbar{} &" in latex
    assert "\n{}[x](y) &" in latex
    assert "\n{}*y*" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(awkward, tmp_path):
    body = "\n".join(document.as_latex() for document, _ in awkward)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-2000:]


def test_a_condition_is_its_own_event(data):
    assert "P(count > 0)\n" in str(irls.logit("count > 0 ~ x", data).summary())
