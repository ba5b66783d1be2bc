"""What stands below a table's estimates, and the cells as a frame."""

import numpy as np
import pytest

import irls
from tests.support import TRIAL, prose, refuses, table_rows


@pytest.fixture
def fits(data):
    return [irls.logit("y ~ x", data), irls.probit("y ~ x", data, cluster="cl")]


def test_what_all_share_is_in_the_note(fits):
    table = irls.table(fits)
    assert [row[0] for row in table_rows(table, 2)][:4] == ["Link", "Errors", "Clusters", "Rows"]
    assert "Modelled: P(y = 1). Family: binomial." in prose(table)


def test_stats_decide_the_footer_and_the_note_has_the_rest(fits):
    table = irls.table(fits, stats=["nobs", "link"])
    assert table_rows(table, 2) == [["Rows", "300", "300"], ["Link", "logit", "probit"]]
    rest = "binomial. Errors: model-based for (1); clustered (HC2) for (2). Clusters: 40 for (2)."
    assert rest in prose(table)
    assert table_rows(irls.table(fits, stats=[]), 2) == []


@pytest.mark.parametrize("formula", ["pos ~ x + z", "pos ~ 0 + x + z", "pos ~ x + z | cl"])
def test_adjusted_r_squared_and_the_mean(data, formula):
    columns = [data.x, data.z, *[np.ones(300)] * ("0" not in formula)]
    columns += [data.cl == level for level in data.cl.unique()[1:] if "|" in formula]
    squares = np.linalg.lstsq(np.column_stack(columns), data.pos, rcond=None)[1].item()
    total = (data.pos**2).mean() if "0" in formula else data.pos.var()
    table = irls.table(irls.glm(formula, data, "gaussian"), stats=["rsquared_adj", "mean"])
    assert table_rows(table, 2) == [
        ["Adjusted R-squared", f"{1 - squares / (300 - len(columns)) / total:.3f}"],
        ["Mean of response", f"{data.pos.mean():.4f}"],
    ]


def test_rows_of_ones_own(fits):
    table = irls.table(fits, rows={"Controls": ["No", "Yes"], "Waves": [None, 3]})
    assert table_rows(table, 1) == [["Controls", "No", "Yes"], ["Waves", "", "3"]]
    crude = irls.table(fits[0], rows={"Controls": ["Yes"]}, crude=True)
    assert table_rows(crude, 1) == [["Controls", "", "Yes"]]
    for wrong in ({"Controls": ["No"]}, {"Controls": "No"}, ["No", "Yes"]):
        with refuses("lists with 2 cells"):
            irls.table(fits, rows=wrong)


def test_the_response_takes_a_label(data):
    fit = irls.logit("y ~ x", data)
    both = irls.table([fit, fit.marginal_effects()], labels={"y": "Cured"})
    assert "Modelled: P(Cured = 1)." in prose(both)
    assert "Modelled: A cure." in prose(irls.table(fit, labels={"P(y = 1)": "A cure"}))
    logged = irls.glm("log(pos) ~ x", data, "gaussian")
    assert "E(log(Income))" in prose(irls.table(logged, labels={"pos": "Income"}))


def test_a_columns_label_stays_out_of_the_footer(data):
    fit = irls.logit("y ~ family", data.assign(family=data.x))
    assert "Family: binomial" in prose(irls.table(fit, labels={"family": "Family size"}))


def test_the_cells_as_a_frame():
    frame = irls.table(irls.logit("well ~ arm", TRIAL), layout="clinical").as_frame()
    assert list(frame) == ["Events/total", "OR (95% CI)", "p"]
    assert list(frame.index) == ["arm", "  control", "  drug", "Rows"]
    assert frame.loc["  drug"].tolist() == ["30/40", "9.00 (3.27–24.76)", "<0.001"]
    assert "Errors: model-based." in frame.attrs["notes"][1]


def test_outcomes_stack_in_a_clinical_table(data):
    fit = irls.multinomial("g ~ x", data)
    table = irls.table(fit, layout="clinical", labels={"g": "Grade"}, digits=3)
    for grid, outcome in zip(table.parts[:2], "bc", strict=True):
        ratio = np.exp(fit.tidy().set_index(["outcome", "term"]).estimate[outcome, "x"])
        assert grid.sections[0][0][1].startswith(f"{ratio:.3f} (")
        title = f"Grade: {outcome} against a"
        assert all(title in t for t in (str(table), table.as_html(), table.as_latex()))
        assert title in table.as_markdown()
    frame = table.as_frame()
    assert [frame.index.name, *frame.index] == [
        title.replace(" c ", " b "),
        "x",
        title,
        "x",
        "Rows",
    ]


def test_thresholds_stack_under_their_names(data):
    fit = irls.ordinal("g ~ x", data, order=list("abc"), nonparallel=["x"])
    table = irls.table(fit, layout="clinical")
    assert [grid.title for grid in table.parts[:2]] == ["a|b", "b|c"]
    assert "Modelled: higher g" in prose(table)
