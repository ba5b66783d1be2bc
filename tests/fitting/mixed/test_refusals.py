"""Random terms that the rows cannot show, and those past a limit."""

import numpy as np
import pytest

import irls
from tests.fitting.mixed.data import linear, visits
from tests.support import refuses

DATA = visits()
LEVELS = np.random.default_rng(0).normal(size=40)[DATA.g]

REFUSALS = [
    ("has one row", "y ~ t + (t | row)", DATA),
    ("has one row", "y ~ t + (t | g)", DATA[DATA.t == DATA.g % 8]),
    ("more rows than it has random effects", "y ~ t + (t | g)", DATA[DATA.t < 2]),
    ("more rows than it has random effects", "y ~ t + (C(t) | g)", DATA),
    ("varies within groups", "y ~ t + (arm | g)", DATA),
    ("varies within groups", "y ~ t + (I(site % 2) | site/g)", DATA),
    ("in two random terms", "y ~ t + (1 | g) + (t | g)", DATA),
    ("put the same rows together", "y ~ t + (1 | g) + (1 | g:site)", DATA),
    ("combination of the term's other columns", "y ~ t + (t + I(2 * t) | g)", DATA),
    ("nothing to vary by", "y ~ C(site) + (1 | site)", DATA),
    ("nothing to vary by", "y ~ C(site) + (1 | site/g)", DATA),
    ("nothing to vary by", "y ~ t * C(site) + (0 + t | site)", DATA),
    ("never varies", "y ~ t + (1 | g)", DATA.assign(y=LEVELS)),
    ("fit every row exactly", "y ~ t + (1 | g)", DATA.assign(y=LEVELS + DATA.t)),
    ("fit every row exactly", "y ~ t + (t | g)", DATA.assign(y=LEVELS * DATA.t)),
    ("could mean two things", "y ~ t + (t | flag)", DATA.assign(flag=DATA.x > 0)),
    ("over the limit of 250", "y ~ t + (C(g) | item)", DATA),
]


@pytest.mark.parametrize(("words", "formula", "data"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_a_linear_model_is_refused(words, formula, data):
    with refuses(words):
        linear(formula, data)


def test_a_factor_and_a_slope_of_one_grouping_can_be_fixed_and_random():
    assert linear("y ~ t + C(site) + (0 + t | site)", DATA).group_sd.iloc[0] > 0


def test_slopes_that_predict_every_row_have_no_finite_variance():
    with refuses("no finite estimate"):
        irls.logit("event ~ x + (x | g)", DATA.assign(event=DATA.x * LEVELS > 0))


def test_too_many_crossed_effects():
    data = visits(7000, 4).assign(item=lambda d: d.row * 7 % 6500)
    with refuses("over the limit of 6,000"):
        linear("y ~ x + (1 | g) + (1 | item)", data)


def test_crossed_effects_have_no_independent_clusters():
    with refuses("tie all the rows together"):
        linear("y ~ x + (1 | g) + (1 | item)", DATA, cluster="g")


def test_quadrature_is_for_one_grouping():
    with refuses("drop quadrature="):
        irls.logit("event ~ x + (1 | site/g)", DATA, quadrature=5)


def test_dask_says_what_to_do_with_each_kind_of_grouping():
    dd = pytest.importorskip("dask.dataframe")
    shuffled = dd.from_pandas(DATA.sample(frac=1, random_state=0).reset_index(drop=True), 3)
    with refuses(r"crossed.*\.compute\(\)"):
        linear("y ~ x + (1 | g) + (1 | item)", shuffled)
    with refuses(r"shuffle\(on=\['site'\]\)"):
        linear("y ~ x + (1 | site/g)", shuffled)
    fit = linear("y ~ x + (1 | site/g)", shuffled.shuffle(on=["site"]).persist())
    assert fit.llf == pytest.approx(linear("y ~ x + (1 | site/g)", DATA).llf)


@pytest.mark.parametrize("errors", [{"cluster": "g"}, {"cov_type": "HC0"}, {"cov_type": "HC3"}])
@pytest.mark.parametrize("family", [("gaussian",), ("gamma", "log")])
def test_sampling_weights_are_refused_where_a_dispersion_would_hide_them(family, errors):
    data = DATA.assign(y=np.exp(DATA.y / 4), w=1 + DATA.x**2)
    with refuses(r"drop \(1 \| group\).*inverse variances"):
        irls.glm("y ~ t + (1 | g)", data, *family, weights="w", **errors)
    summary = irls.glm("y ~ t + (1 | g)", data, *family, weights="w").summary()
    assert "need a model without the random terms" in " ".join(str(summary).split())
