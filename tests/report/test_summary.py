"""What the summary and the repr say."""

import numpy as np
import pytest

import irls
from irls.fitting.fit import Fit
from irls.results import analysis
from tests.support import TRIAL, html_texts, printed_row, prose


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
    assert printed_row(summary, "arm[T.drug]")[0] == ratio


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
        ("y ~ x", "binomial", {"cluster": "cl"}, ["by cl (40 clusters)", "97.5% df"], [" z "]),
        ("y ~ x + z + pos", "binomial", {"cluster": "g"}, ["(3 clusters)"], ["Overall"]),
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
    assert printed_row(summary, "Theta") == ["inf"]
    assert "reduces to Poisson" in prose(summary)


def test_two_way_clusters_given_as_arrays(data):
    fit = irls.logit("y ~ x", data, cluster=[data.cl.to_numpy(), np.arange(300) % 50])
    assert "by an array (40 clusters) and an array (50 clusters)" in prose(fit.summary())


def test_aliased_and_separated_coefficients(data):
    data = data.assign(y=data.y * (data.g != "c"), twice=2 * data.x)
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ x + twice + g", data)
    for printed in (fit.summary(), fit):
        assert (printed_row(printed, "twice"), printed_row(printed, "g[T.c]")) == (
            ["NaN"],
            ["-inf"],
        )
        assert "NaN: twice" in prose(printed)
        assert f"predicts {(data.g == 'c').sum()} rows perfectly" in prose(printed)
    assert printed_row(fit.summary(method="profile", exponentiate=True), "g[T.c]")[:2] == ["0", "0"]


def test_repr_is_short_and_never_profiles(data, monkeypatch):
    fit = irls.logit("y ~ x + C(cl)", data, firth=True)
    monkeypatch.delattr(analysis, "profile_intervals")
    monkeypatch.delattr(Fit, "loss_without")
    monkeypatch.delattr(Fit, "profile_losses")
    assert "C(cl) (39 coefficients)" in repr(fit)
    assert "P(y = 1)" in html_texts(fit._repr_html_())


def test_a_condition_is_its_own_event(data):
    assert "P(count > 0)\n" in str(irls.logit("count > 0 ~ x", data).summary())
