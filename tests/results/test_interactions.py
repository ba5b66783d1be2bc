"""Notes and labels say what the figures are, which each test also computes another way."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.support import prose, table_rows

pytestmark = pytest.mark.filterwarnings("ignore:Aliased")


@pytest.fixture(scope="module")
def panel():
    data = simulate(900)
    return data.assign(t=data.w, treated=data.cl % 2, b=1 * (data.h == "v"), size=np.sin(data.cl))


def note(fit):
    return " ".join(fit.odds_ratios().attrs["irls"]["cautions"])


@pytest.mark.parametrize(
    ("term", "root"),
    [
        ("ns(pos, 3)", lambda d: d.pos.min()),
        ("bs(pos, df=4)", lambda d: d.pos.min()),
        ("center(pos)", lambda d: d.pos.mean()),
        ("scale(pos)", lambda d: d.pos.mean()),
        ("log(pos)", lambda d: 1),
    ],
)
def test_a_main_effect_holds_where_the_note_says(panel, term, root):
    fit = irls.logit(f"y ~ b * {term}", panel)
    said = re.search(r"ratios of b hold where [^.]* is zero \(at pos = ([\d.]+)\)", note(fit))
    assert_allclose(float(said[1]), root(panel), rtol=1e-3)
    linear = fit.predict({"b": [0, 1], "pos": root(panel)}, "linear")
    assert_allclose(linear.diff().iloc[1], fit.params["b"])


def test_a_basis_that_is_never_zero_names_no_place(panel):
    fit = irls.logit("y ~ b * poly(pos, 2)", panel)
    for text in (
        note(fit),
        prose(irls.table(fit, layout="clinical")),
        prose(fit.summary(exponentiate=True)),
    ):
        assert "may be nowhere" in text and "reference level or zero" not in text
    assert "reference level or zero" in note(irls.logit("y ~ b * poly(pos, 2, raw=True)", panel))


@pytest.mark.parametrize("effects", ["| cl + t", "+ C(cl) + C(t)"])
def test_an_event_study_is_measured_from_its_base_period(panel, effects):
    fit = irls.logit(f"y ~ C(t):treated {effects}", panel)
    assert "C(t):treated is measured from C(t)[1]:treated" in note(fit)
    assert "within each level" not in note(fit)
    crossed = irls.logit("y ~ C(t) * treated | cl + t", panel)
    assert_allclose(fit.params["C(t)[3]:treated"], crossed.params["C(t)[T.3]:treated"])
    assert note(crossed) == "An interaction's figure is a ratio of ratios."


@pytest.mark.parametrize("term", ["b:x", "x:b", "I(b * x)"])
def test_a_product_without_its_main_effect_is_a_plain_slope(panel, term, tmp_path):
    fit = irls.logit(f"y ~ b + {term}", panel)
    fit.save(tmp_path / "fit.json")
    assert_allclose(fit.params[term], irls.logit("y ~ x", panel.query("b == 1")).params["x"])
    for text in (
        note(fit),
        prose(irls.elastic_net(f"y ~ b + {term}", panel, penalty=1e-4).summary(exponentiate=True)),
        note(irls.load(tmp_path / "fit.json")),
        prose(fit.summary(exponentiate=True)),
        prose(irls.table(fit, layout="clinical")),
    ):
        assert "gives the ratio for x where b is 1" in text and "ratio of ratios" not in text


@pytest.mark.parametrize(
    "terms", ["x + b:x", "b + ns(x, 2) + b:x", "b + b:size | cl", "b + b:t | t", "x + x:z"]
)
def test_a_product_is_a_ratio_of_ratios_if_there_is_a_ratio_to_compare_with(panel, terms):
    assert note(irls.logit(f"y ~ {terms}", panel)).endswith("is a ratio of ratios.")


def test_a_conditional_logit_has_slopes_by_level_only_of_what_varies_in_a_group(panel):
    assert "g:size is measured from g[a]:size" in note(
        irls.clogit("y ~ g / size", panel, group="cl")
    )
    assert "for x within each level of g" in note(irls.clogit("y ~ g / x", panel, group="cl"))


def test_a_main_effect_is_not_placed_in_a_cell_without_rows(panel):
    fit = irls.logit("y ~ g * b", panel.query("g != 'a' or b == 0"))
    assert "ratios of b hold with the aliased g[T.c]:b" in note(fit)
    assert_allclose(fit.params["b"], irls.logit("y ~ b", panel.query("g == 'c'")).params["b"])


def test_a_conditional_logit_is_credited_with_its_groups(panel):
    matched = irls.clogit("y ~ x", panel, group="cl")
    fits = [
        irls.logit("y ~ x | cl", panel),
        matched,
        matched.odds_ratios(),
        irls.logit("y ~ x", panel),
    ]
    assert table_rows(irls.table(fits), 1) == [["cl fixed effects", "Yes", "Yes", "Yes", "No"]]


def test_an_axis_names_the_scale_of_its_estimates(panel):
    fit = irls.glm(
        "count ~ g + (1 | cl)", panel.assign(count=panel.y + 3 * panel.treated), "poisson"
    )
    for frame, ending in (
        (fit.margins("g"), "predictions, E(count)"),
        (fit.group_effects(alpha=0.05), "effects, E(count) on the log scale"),
        (fit.margins("g", which="linear", hypothesis="pairwise"), "E(count) on the log scale"),
        (fit.estimate("exp(g[T.b])"), "Estimates"),
    ):
        assert irls.plot_estimates(frame).get_xlabel().endswith(f"{ending} (95% CI)")


def test_a_level_that_is_named_like_a_remark_keeps_its_figure(panel):
    fit = irls.logit("y ~ h", panel.replace({"h": {"v": "v (curve)"}}))
    (row,) = (row for row in table_rows(irls.table(fit.margins("h"))) if "(curve)" in row[0])
    assert_allclose(float(row[1]), panel.y[panel.h == "v"].mean(), rtol=0.01)
