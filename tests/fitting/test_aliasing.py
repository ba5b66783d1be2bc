"""Which of several collinear columns is the one reported as aliased."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate

pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")


def panel(n_states=20, n_years=6):
    data = simulate(1200)
    data["state"], data["year"] = data.index % n_states, data.index // n_states % n_years
    data["region"] = np.array(["east", "west", "north"])[data.state % 3]
    return data.assign(treated=(data.state % 2 == 0) * 1, area=data.state**1.5)


@pytest.mark.parametrize(
    ("formula", "aliased"),
    [
        ("region + C(state)", ["region[T.north]", "region[T.west]"]),
        ("C(state) + region", ["region[T.north]", "region[T.west]"]),
        ("area + 0 + C(state)", ["area"]),
        ("x + z + I(x + z)", ["I(x + z)"]),
        ("treated + I(state % 2 == 0)", ["I(state % 2 == 0)[T.True]"]),
        ("x + ns(x, 3)", ["x"]),
        ("treated * C(cl) + C(state)", ["treated"]),
        ("I(0 * x + 2) + x", ["I(0 * x + 2)"]),
    ],
)
def test_the_smaller_term_gives_way(formula, aliased):
    data = panel()
    fit = irls.glm(f"pos ~ {formula}", data, "gaussian")
    assert fit.aliased == aliased
    assert_allclose(fit.predict(data), fit.fittedvalues)


def test_the_warning_names_the_whole_dependency():
    with pytest.warns(irls.IrlsWarning, match=r"NaN: area\..*within C\(state\), area\. "):
        fit = irls.logit("y ~ area + x + C(state)", panel())
    assert_allclose(fit.params.drop("area"), irls.logit("y ~ x + C(state)", panel()).params)


def test_an_empty_cell_costs_the_interaction_and_not_a_main_effect(data):
    fit = irls.logit("y ~ g * h", data[(data.g != "a") | (data.h != "v")])
    assert fit.aliased == ["g[T.c]:h[T.v]"]


@pytest.mark.parametrize("shape", [(20, 6), (4, 15)])
@pytest.mark.parametrize("base", [0, 2, 5])
@pytest.mark.parametrize("treated", ["treated", "C(treated)"])
def test_an_event_study_is_measured_from_its_base_year(shape, base, treated):
    data, options = panel(*shape), {"family": "gaussian", "reference": {"year": base}}
    fit = irls.glm(f"pos ~ C(year):{treated} + C(state) + C(year)", data, **options)
    full = irls.glm("pos ~ C(year) * treated + C(state)", data, **options)
    assert len(fit.aliased) == 1 and fit.aliased[0].startswith(f"C(year)[{base}]:")
    ours, theirs = (f.tidy().dropna().query("term.str.contains(':')") for f in (fit, full))
    assert_allclose(ours.iloc[:, 1:], theirs.iloc[:, 1:], rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"firth": True}], ids=str)
def test_anova_of_nested_factors_does_not_depend_on_their_names(options):
    data = panel(9)
    renamed = data.assign(state=(data.state * 4 + 1) % 9, region=data.region.str[::-1])
    first, second = (
        irls.logit("y ~ region + C(state) + x", d, **options).anova() for d in (data, renamed)
    )
    assert first["df"].tolist() == [0, 6, 1]
    assert_allclose(first, second, rtol=1e-6)
