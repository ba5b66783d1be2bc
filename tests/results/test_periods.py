import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import irls

UNIT, YEAR = np.divmod(np.arange(100), 5)
PANEL = pd.DataFrame({"unit": UNIT, "t": YEAR + 2000, "treated": UNIT % 2})
PANEL["y"] = PANEL.treated * YEAR + np.random.default_rng(0).normal(size=100)
DAYS = pd.to_datetime(PANEL.t.astype(str))


def drawn(data, **reference):
    fit = irls.glm("y ~ C(t):treated | unit + t", data, "gaussian", reference=reference)
    ax = fit.plot_coefficients(ax=Figure().subplots())
    (line,) = (line for line in ax.lines if line.get_gid() == "estimates")
    return ax.get_ylabel(), np.asarray(line.get_ydata())


@pytest.mark.parametrize(
    ("times", "base"),
    [
        (DAYS, "2002-01-01"),
        (DAYS.dt.strftime("%Y-%m-%d"), "2002-01-01"),
        (DAYS.dt.strftime("%Y-%m"), "2002-01"),
        *((DAYS.dt.to_period(unit), pd.Period("2002-01-01", unit)) for unit in "YQM"),
    ],
)
def test_every_kind_of_time_gives_the_same_path(times, base):
    assert_allclose(drawn(PANEL.assign(t=times), t=base)[1], drawn(PANEL, t=2002)[1])


def test_the_axis_says_which_group_is_measured_from_which():
    words = PANEL.assign(treated=np.where(PANEL.treated, "treated", "untreated"))
    (label, path), (plain_label, plain) = drawn(words, t=2002), drawn(PANEL, t=2002)
    assert label == plain_label + "\nuntreated less treated"
    assert_allclose(path, -plain)


@pytest.mark.parametrize(
    ("response", "family", "link", "label"),
    [
        ("y", "gaussian", None, "Difference in E(y)"),
        ("count", "quasipoisson", None, "Log rate ratio for count"),
        ("odd", "binomial", None, "Log odds ratio for odd"),
        ("odd", "binomial", "probit", "Difference in P(odd = 1) on the probit scale"),
    ],
)
def test_the_axis_names_its_scale(response, family, link, label):
    data = PANEL.assign(count=(3 * PANEL.y.abs()).round(), odd=(100 * PANEL.y).round() % 2)
    fit = irls.glm(f"{response} ~ C(t) * treated", data, family, link=link)
    ax = fit.plot_coefficients(along="t", terms="C(t):treated", ax=Figure().subplots())
    assert ax.get_ylabel() == f"{label} (95% CI)"
