"""A table's figures are what its labels and notes say that they are."""

import numpy as np
import pandas as pd
import pytest

import irls
from irls.report.frames import read_estimates


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 400
    columns = {name: rng.integers(0, 2, n) for name in ("y", "a", "b")}
    frame = pd.DataFrame(columns).assign(x=rng.normal(size=n), k=rng.integers(1, 4, n))
    return frame.assign(
        g=rng.choice([*"pqr"], n), h=rng.choice(["no", "yes"], n), z=frame.x.where(frame.k > 1)
    )


def words(fits, **options):
    return " ".join(str(irls.table(fits, **options)).split())


@pytest.mark.parametrize(
    ("term", "beside"),
    [("I(x > 0)", "x"), ("x", "I(x > 0)"), ("z.isna()", "z.fillna(0)"), ("I((x > 0) * 1)", "x")],
)
def test_a_crude_figure_is_of_its_term_alone(data, term, beside):
    alone = irls.logit(f"y ~ {term}", data).params.iloc[1]
    fit = irls.logit(f"y ~ {term} + {beside}", data)
    assert f"{np.exp(alone):.6f} (" in words(fit, layout="clinical", crude=True, digits=6)


def test_a_filled_number_has_no_crude_figure(data):
    fit = irls.logit("y ~ z.isna() + z.fillna(0)", data)
    assert "none for z.fillna(0)" in words(fit, crude=True)


@pytest.mark.parametrize("options", [{"layout": "clinical"}, {"exponentiate": True}])
@pytest.mark.parametrize(
    ("terms", "note"),
    [
        ("g + g:a", "ratio for a within each level of g"),
        ("h / g", "ratio for g within each level of h"),
        ("g:h", "ratio for h at the reference level of g"),
    ],
)
def test_nested_terms_are_not_ratios_of_ratios(data, terms, note, options):
    text = words(irls.logit(f"y ~ {terms}", data), **options)
    assert note in text and "ratio of ratios" not in text


def test_a_heading_names_the_whole_term(data):
    assert "g × h" in words(irls.logit("y ~ g:h", data), layout="clinical")


@pytest.mark.parametrize("term", ["I(a * b)", "I((a == 1) & (b == 1))"])
def test_a_product_is_an_interaction(data, term):
    fit, usual = (irls.logit(f"y ~ a + b + {last}", data) for last in (term, "a:b"))
    ours = words(fit, layout="clinical", labels={term: "Both"})
    theirs = words(usual, layout="clinical", labels={"a:b": "Both"})
    assert ours.count("reference") == theirs.count("reference")
    assert ours.split("Both")[1].split()[:3] == theirs.split("Both")[1].split()[:3]
    assert "ratio of ratios" in ours


def test_ratio_frames_answer_to_their_columns(data):
    fit = irls.logit("y ~ C(k) * h + np.exp(x)", data)
    text = words(fit.odds_ratios(), labels={"k": "Stage", "h": "Ill"}, drop="x")
    assert "Stage: 1 reference" in text and "Stage: 2 × Ill: yes" in text
    text = words(fit.odds_ratios(variables=["k", "h"]), labels={"k": "K", "h": "H"}, keep="k")
    assert "K: 2 vs 1 (H = no)" in text and "yes vs no" not in text


def test_rows_are_told_apart_or_refused(data):
    fit = irls.logit("y ~ a * g", data)
    ratios = fit.odds_ratios(variables="a", by="g").drop(columns="term")
    assert read_estimates(ratios).names[0].label.startswith("g = p")
    nameless = fit.odds_ratios().drop(columns="term")
    with pytest.raises(irls.IrlsError, match="no label"):
        irls.plot_estimates(nameless)
    nameless.insert(0, "row", range(len(nameless)))
    assert "row = 1" in words(nameless)
    frames = [fit.margins("g"), fit.marginal_effects(variables="a")]
    for order in (frames, frames[::-1]):
        with pytest.raises(irls.IrlsError, match="mixes"):
            irls.table(pd.concat(order))


def test_columns_that_never_change_alone_are_noted(data):
    fit = irls.logit("y ~ x + I(x**2)", data)
    assert "odds_ratios(variables=...)" in words(fit, exponentiate=True)
    assert "odds_ratios(variables=...)" in str(fit.summary(exponentiate=True))
    assert fit.odds_ratios(variables="x")["odds_ratio"].notna().all()


def test_a_curves_note_goes_with_its_row(data):
    fit = irls.logit("y ~ a + ns(x, 3)", data)
    for options in ({"layout": "clinical"}, {"exponentiate": True}):
        assert "curve" in words(fit, **options)
        assert "curve" not in words(fit, indicate={"Spline": "x"}, **options)
    assert "not estimable" not in words(fit.odds_ratios(), layout="clinical")
    assert "For Adjusted" not in words(fit, layout="clinical", crude=True)


def test_labels_of_levels_and_of_one_column_interactions(data):
    fit = irls.logit("y ~ C(k) + x * h", data)
    for layout in ("stacked", "clinical"):
        text = words(fit, layout=layout, labels={"k[2]": "Second", "x:h": "Both"})
        assert "Second" in text and "Both: yes" not in text and "Both yes" not in text


@pytest.mark.parametrize("layout", ["stacked", "clinical"])
def test_all_that_a_frame_says_is_printed(data, layout):
    frame = irls.logit("y ~ g", data).margins("g")
    frame.attrs["irls"]["footer"]["Adjustment"] = "Holm"
    frame.attrs["irls"]["cautions"].append("Take care.")
    text = words(frame, layout=layout)
    assert "Adjustment: Holm" in text and "Take care." in text


def test_notes_on_sum_contrasts_and_on_indicators_of_one_column(data):
    def words(formula):
        return " ".join(
            str(irls.table(irls.logit(formula, data), layout="clinical", crude=True)).split()
        )

    assert "C(g, Sum) has no reference level" in words("y ~ C(g, Sum) * a")
    assert "without any confounding" in words("y ~ I(k == 2) + I(k == 3)")
    assert not {"confounding.", "contrasts"} & {*words("y ~ g * a").split()}
