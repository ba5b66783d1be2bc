"""What tables and plots say of subgroups, of a bootstrap, and of decision curves on other rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.support import labelled_line, prose, warns

DATA = simulate(600).assign(arm=lambda d: 1 * (d["x"] > 0))


def test_a_subgroups_test_leaves_out_another_moderator():
    fit = irls.logit("y ~ arm * g + arm * h", DATA)
    for name in "gh":
        found = fit.odds_ratios(variables="arm", by=name)["p_interaction"]
        assert_allclose(found, fit.wald_test(f"arm:{name}").p_value)


def test_a_change_to_a_value_that_no_row_has_gets_no_counts():
    found = irls.logit("y ~ arm * g", DATA).odds_ratios(variables="arm", by="g", change=0.5)
    assert found[["events", "total"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("formula", "family", "options", "heading"),
    [
        ("y ~ arm * g", "binomial", {"weights": "pos"}, "Events/total, weighted"),
        ("count ~ arm * g + offset(log(pos))", "quasipoisson", {}, "Events/exposure"),
    ],
)
def test_a_forest_plot_says_what_its_counts_are(formula, family, options, heading):
    frame = irls.glm(formula, DATA, family, **options).odds_ratios(variables="arm", by="g")
    assert heading in [text.get_text() for text in irls.plot_estimates(frame).texts]


def test_a_table_of_a_bootstrap_has_its_interval():
    frame = irls.bootstrap(lambda rows: rows[["pos"]].mean(), DATA, repeats=40, alpha=0.1)
    text = prose(irls.table(frame, digits=3))
    assert "[{conf_low:.3f}, {conf_high:.3f}]".format(**frame.iloc[0]) in text
    assert "90%" in text and "bootstrap percentile" in text


def test_a_bootstrap_that_reads_outside_its_frame_warns():
    with warns("not resampled with its rows"):
        irls.bootstrap(lambda rows: np.mean(rows["x"] * DATA["x"].to_numpy()), DATA, repeats=40)


def test_other_rows_get_their_own_benefit_of_treating_all():
    fit, other = irls.logit("y ~ x", DATA), DATA[DATA["x"] < 0]
    ax = fit.plot_net_benefit(label="a")
    fit.plot_net_benefit(DATA, ax=ax, label="same")
    fit.plot_net_benefit(other, ax=ax, label="b")
    assert [line.get_label() for line in ax.lines].count("Treat all, same") == 0
    assert_allclose(labelled_line(ax, "Treat all, b").get_ydata(), fit.net_benefit(other)["all"])
