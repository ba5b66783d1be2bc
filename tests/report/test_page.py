"""Every kind of table fits an article's page, and loses nothing in doing so."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import irls
from irls.report.document import Document
from irls.report.parts import Grid
from tests.report.test_document import compiled

ANSWERS = ["disagrees strongly", "neither agrees nor disagrees", "agrees somewhat", "agrees wholly"]
TERMS = "household_income + highest_degree + smoker"


def people():
    random, n = np.random.default_rng(0), 600
    clinic, x = np.arange(n) % 40, random.normal(size=n)
    shift = random.normal(size=40)[clinic] / 2 + x / 2
    answer = np.digitize(shift + random.logistic(size=n), [-1, 0, 1])
    visits = random.negative_binomial(2, 2 / (2 + np.exp(1 + shift))) * (random.random(n) < 0.7)
    columns = {
        "household_income": x,
        "highest_degree": random.choice(["school", "college or university", "doctorate"], n),
        "smoker": random.integers(0, 2, n),
        "readmitted": (shift + random.logistic(size=n) > 0) * 1,
        "physician_visits": visits,
        "spending": 1000 * (shift + random.normal(size=n)),
        "answer": pd.Categorical.from_codes(answer, ANSWERS, ordered=True),
    }
    return pd.DataFrame(columns).assign(clinic=clinic, weight=random.uniform(500, 9000, n))


def documents():
    rows, event = people(), f"readmitted ~ {TERMS}"
    fits = {
        "logit": irls.logit(event, rows, cluster="clinic", cov_type="HC1"),
        "survey": irls.logit(
            event, rows, weights="weight", cluster="clinic", strata=rows.clinic % 4
        ),
        "panel": irls.glm(f"spending ~ {TERMS} | clinic", rows, "gaussian", cluster="clinic"),
        "smooth": irls.logit("readmitted ~ s(household_income) + highest_degree * smoker", rows),
        "gee": irls.logit(event, rows, cluster="clinic", correlation="exchangeable"),
        "mixed": irls.glm(f"spending ~ {TERMS} + (household_income | clinic)", rows, "gaussian"),
        "hurdle": irls.hurdle(f"physician_visits ~ {TERMS}", rows),
        "inflated": irls.zero_inflated(f"physician_visits ~ {TERMS}", rows),
        "multinomial": irls.multinomial(f"answer ~ {TERMS}", rows),
        "nonparallel": irls.ordinal(f"answer ~ {TERMS}", rows, nonparallel=["smoker"]),
        "pooled": irls.pool(
            irls.logit(event, rows.assign(smoker=np.roll(rows.smoker, k))) for k in range(3)
        ),
    }
    found = {}
    for name, fit in fits.items():
        found[f"{name} summary"] = fit.summary()
        found[f"{name} stacked"] = irls.table(fit, exponentiate=name not in ("panel", "mixed"))
        found[f"{name} clinical"] = irls.table(
            fit, layout="clinical", crude=name not in ("hurdle", "inflated")
        )
    six = [fits[name] for name in ("logit", "survey", "panel", "smooth", "gee", "mixed")]
    found["six alike"] = irls.table([fits["logit"]] * 6, digits=3)
    found["six kinds"] = irls.table(six)
    found["two parts"] = irls.table([fits["hurdle"], fits["inflated"]], exponentiate=True)
    found["three clinical"] = irls.table([six[0], six[3], six[4]], layout="clinical", crude=True)
    found["effects"] = irls.table([six[0], six[0].marginal_effects(by="smoker")])
    return found


@pytest.fixture(scope="module")
def every_kind():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irls.IrlsWarning)
        return documents()


def test_no_latex_overflows_an_article(every_kind, tmp_path):
    assert "Overfull" not in compiled("pdflatex", every_kind.values(), tmp_path)


def test_text_fits_and_keeps_every_word(every_kind):
    for name, document in every_kind.items():
        text = str(document)
        assert max(map(len, text.splitlines())) <= (80 if "summary" in name else 120), name
        cells = document.as_frame().reset_index(allow_duplicates=True)
        words = " ".join(cells.to_numpy().ravel()).split()
        assert set(words) <= set(text.split()), name


def test_six_columns_stay_side_by_side(every_kind):
    assert every_kind["six alike"].as_latex().count(r"\toprule") == 1


def test_columns_that_find_no_room_continue_below():
    figures = [f"{j}.234567***" for j in range(14)]
    grid = Grid(["", *map(str, range(14))], [[["slope", *figures]]], tuple(range(2, 15)))
    document = Document("", [grid])
    for text in (document.as_text(), document.as_latex()):
        assert re.findall(r"\d+\.234567\*+", text) == figures and text.count("slope") > 1


def test_a_long_label_ends_beside_its_figure():
    words = " ".join(f"word{j}" for j in range(20))
    lines = str(Document("", [Grid(["", "b"], [[[words, "0.5"], ["", "(0.1)"]]])])).splitlines()
    assert " ".join(lines[2:4]).split() == [*words.split(), "0.5"] and len(lines[1]) <= 80
