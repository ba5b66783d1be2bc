"""The boundary's points have the threshold's probability, and no part of it is missed."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irls
from tests.conftest import simulate


def drawn(data, eta):
    return data.assign(y=np.random.default_rng(1).random(len(data)) < expit(eta))


def checked(fit, threshold=0.5, **options):
    points = fit.boundary(threshold=threshold, **options)
    assert len(points)
    np.testing.assert_allclose(fit.predict(points), threshold, rtol=0, atol=1e-9)
    return points


def test_a_linear_boundary_is_the_textbook_line(students):
    fit = irls.logit("admitted ~ exam1 + exam2", students)
    points, (a, b, c) = checked(fit), fit.params
    np.testing.assert_allclose(points.exam2, -(a + b * points.exam1) / c, rtol=1e-11)
    assert set(points.piece) == {0}
    assert points.exam1.is_monotonic_increasing or points.exam1.is_monotonic_decreasing


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * z + g",
        "y ~ bs(x, df=5) + cr(z, df=3, constraints='center')",
        "y ~ poly(x, 3) + ns(z, 3) * h",
        "y ~ x + log(pos) + C(w)",
        "y ~ x + z + offset(pos / 4)",
        "y ~ 0 + center(x) + standardize(z)",
        "y ~ I(x > 0) + z",
        "y ~ C(np.sign(x)) + z",
        "y ~ I(1 / x) + z",
        "y ~ x + np.floor(z)",
    ],
)
@pytest.mark.parametrize("threshold", [0.5, 0.62])
def test_any_formula(data, formula, threshold):
    checked(irls.logit(formula, data), threshold)


@pytest.mark.parametrize("link", ["probit", "cloglog", "cauchit", "log"])
def test_any_link(data, link):
    checked(irls.glm("y ~ x + z", drawn(data, data.x / 3 - 2), "binomial", link), 0.1)


def test_a_ring_is_one_closed_piece(data):
    fit = irls.logit("y ~ I(x**2) + I(z**2)", drawn(data, 3 - 2 * data.x**2 - 2 * data.z**2))
    points, (a, b, c) = checked(fit), fit.params
    assert set(points.piece) == {0}
    x, z = points.x.to_numpy(), points.z.to_numpy()
    area = abs(x[:-1] @ z[1:] - x[1:] @ z[:-1]) / 2
    assert area == pytest.approx(np.pi * a / np.sqrt(b * c), rel=1e-3)


@pytest.mark.parametrize("threshold", [0.7, 0.5 + 1e-7, 0.5 - 1e-7])
def test_a_hyperbola_is_two_pieces_however_close(data, threshold):
    fit = irls.logit("y ~ 0 + x:z", drawn(data, 2 * data.x * data.z))
    signs = np.sign(checked(fit, threshold)[["x", "z", "piece"]]).drop_duplicates()
    assert sorted(signs.piece) == [0, 1]


def test_one_predictor_gives_each_crossing(data):
    fit = irls.logit("y ~ x + I(x**2)", drawn(data, 2 - 2 * data.x**2))
    np.testing.assert_allclose(checked(fit).x, np.sort(np.roots(fit.params[::-1])))


def test_crossings_near_zero_of_a_variable_that_spans_magnitudes(data):
    data = drawn(data.assign(dose=np.exp(5 * data.x)), 2 - 3 * data.x**2)
    fit = irls.logit("y ~ log(dose) + I(log(dose)**2)", data)
    np.testing.assert_allclose(np.log(checked(fit).dose), np.sort(np.roots(fit.params[::-1])))


def test_a_jump_or_an_unreached_threshold_gives_no_points(data):
    assert irls.logit("y ~ I(x > 0)", data).boundary().empty
    points = irls.logit("y ~ x + z + g", data).boundary(threshold=1e-9)
    assert points.empty
    assert list(points) == ["x", "z", "g", "piece"]


@pytest.mark.parametrize("term", ["log(top - x)", "ns(sqrt(top - x), 2)"])
def test_the_formula_may_be_undefined_on_part_of_the_range(data, term):
    points = checked(irls.logit(f"y ~ x + {term}", data.assign(top=data.x + data.pos)))
    assert (points.top >= points.x).all()


def test_other_variables_are_held(data):
    fit = irls.logit("y ~ g + x + z + pos", data, freq_weights="w")
    points = checked(fit)
    assert set(points.g) == {data.groupby("g").w.sum().idxmax()}
    np.testing.assert_allclose(points.pos, np.average(data.pos, weights=data.w))
    points = checked(fit, x="pos", at={"g": "c", "x": 0.25})
    assert (set(points.g), set(points.x)) == ({"c"}, {0.25})
    assert len(checked(fit, at={"z": 0, "pos": 1})) == 1


def test_offsets_given_as_options(data):
    checked(irls.logit("y ~ x + z", data, offset="pos"))
    fit = irls.logit("y ~ x + z", data, offset=data.pos.to_numpy())
    points = fit.boundary()
    np.testing.assert_allclose(fit.predict(points, offset=points["(offset)"]), 0.5)


def test_awkward_columns(data):
    data = data.assign(piece=1.7e9 + 1e4 * data.x, g=pd.Categorical(data.g, ordered=True))
    points = checked(irls.logit("y ~ piece + z + I(g > 'a')", data))
    assert list(points) == ["piece", "z", "g", "piece_"]


def test_limit_and_aliased_fits(data):
    data.loc[data.index[data.y == 0][:15], "g"] = "none"
    with pytest.warns(irls.IrlsWarning):
        limit = irls.logit("y ~ x + z + g", data)
    checked(limit)
    assert limit.boundary(at={"g": "none"}).empty
    with pytest.warns(irls.IrlsWarning):
        aliased = irls.logit("y ~ x + twice", data.assign(twice=2 * data.x))
    with pytest.warns(irls.IrlsWarning, match="aliased"):
        assert aliased.boundary().empty


def test_dask():
    dd = pytest.importorskip("dask.dataframe")
    checked(irls.logit("y ~ x * z + g", dd.from_pandas(simulate(), npartitions=3)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "g"}, "not a number"),
        ({"x": "pos"}, "does not use"),
        ({"x": "x", "y": "x"}, "twice"),
        ({"x": "x", "at": {"x": 1}}, "twice"),
        ({"at": {"x": 1, "z": 1}}, "numeric variable"),
        ({"at": {"g": ["a", "b"]}}, "one value"),
        ({"at": {"g": "unseen"}}, "unseen"),
        ({"at": "mean"}, "dict"),
        ({"threshold": 1}, "between 0 and 1"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(irls.IrlsError, match=message):
        irls.logit("y ~ x + z + g", data).boundary(**options)


def test_a_date_is_held_at_its_mean_or_the_value_given(data):
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * data.cl, "D")
    fit = irls.logit("y ~ x + day.dt.year", data)
    assert (checked(fit)["day"] == data.day.mean().round("s")).all()
    checked(fit, at={"day": pd.Timestamp("2021-06-01")})
