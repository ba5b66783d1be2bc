"""anova and profile intervals, whose refits take short cuts, against independent fits."""

import numpy as np
import pytest
import scipy.stats

import irls
from tests.conftest import simulate

MODELS = {
    "logit": ("y", "binomial", None, {}),
    "weighted probit": ("y", "binomial", "probit", {"freq_weights": "w"}),
    "poisson": ("count", "poisson", None, {"cov_type": "nonrobust"}),
    "gamma": ("pos", "gamma", None, {}),
}


@pytest.fixture(scope="module", params=["plain", "rare level", "far outlier", "years"])
def many(request):
    data = simulate(24_000, seed=3)
    data["rare"] = (data.h == "u") * 1.0
    if request.param == "rare level":
        data["rare"] = 0.0
        data.loc[:4, ["rare", "y", "count"]] = [[1, y, 3 * y] for y in (0, 0, 0, 0, 1)]
    elif request.param == "far outlier":
        data.loc[0, ["x", "y", "count"]] = -60, 0, 0
    elif request.param == "years":
        data["z"] += 20_000
    return data


@pytest.mark.parametrize("model", MODELS)
def test_anova_is_the_rise_in_deviance_without_each_term(many, model):
    response, family, link, options = MODELS[model]
    terms = ["g", "x", "z", "rare"]

    def fitted(kept):
        return irls.glm(f"{response} ~ {' + '.join(kept)}", many, family, link, **options)

    fit = fitted(terms)
    table = fit.anova()
    for term in terms:
        rise = fitted([other for other in terms if other != term]).deviance - fit.deviance
        per_df = table.df[term] if family == "gamma" else 1
        assert table.statistic[term] * per_df == pytest.approx(rise / fit.scale, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_the_deviance_at_a_profile_bound_has_risen_by_the_critical_value(many, model):
    response, family, link, options = MODELS[model]
    fit = irls.glm(f"{response} ~ x + z + rare", many, family, link, **options)
    critical = scipy.stats.f.isf(0.05, 1, fit.df_resid) if family == "gamma" else 3.841458820694124
    bounds = fit.conf_int(method="profile")
    for held, free in (("x", "z + rare"), ("rare", "x + z")):
        assert bounds.conf_low[held] < fit.params[held] < bounds.conf_high[held]
        for bound in bounds.loc[held]:
            offset = bound * np.asarray(many[held])
            refit = irls.glm(f"{response} ~ {free}", many, family, link, offset=offset, **options)
            assert (refit.deviance - fit.deviance) / fit.scale == pytest.approx(critical, rel=1e-7)
