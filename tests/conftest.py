"""Settings, data and fixtures that many tests share."""

from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import irls

ROOT = Path(__file__).parent.parent

pytest.register_assert_rewrite("tests.support")
matplotlib.use("agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def simulate(n=300, seed=0):
    """A response `y`, numbers `x`, `z` and `pos`, factors `g` and `h`, weights and clusters."""
    rng = np.random.default_rng(seed)
    x, z, g = rng.normal(size=n), rng.normal(size=n), rng.choice(list("abc"), n)
    eta = 0.2 + 0.9 * x - 0.5 * z + 0.6 * (g == "b")
    return pd.DataFrame(
        {
            "y": (rng.random(n) < 1 / (1 + np.exp(-eta))).astype(int),
            "x": x,
            "z": z,
            "pos": rng.uniform(0.5, 4, n),
            "g": g,
            "h": rng.choice(["u", "v"], n),
            "w": rng.integers(1, 5, n),
            "cl": rng.integers(0, 40, n),
            "count": rng.poisson(np.exp(0.4 * eta + rng.normal(0, 0.5, n))),
        }
    )


@pytest.fixture
def data():
    return simulate()


@pytest.fixture
def students():
    return pd.read_csv(ROOT / "data" / "admissions.csv")


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the shared material is not beside the checkout")
    return folder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def limit_fit(data):
    data.loc[data.index[data.y == 0][:15], "g"] = "none"
    with pytest.warns(irls.IrlsWarning):
        return irls.logit("y ~ x + g", data)


@pytest.fixture
def holes(data):
    data.loc[[1, 5], "x"] = np.nan
    data.loc[[5, 9], "g"] = None
    return data.assign(w=data.w.where(data.index != 20))


@pytest.fixture
def empty_level(data):
    data.loc[:5, ["g", "y", "count"]] = ["d", 0, 0]
    return data


@pytest.fixture
def dated(data):
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(data["cl"] * 29, unit="D")
    return data.assign(one=1.0, day=day)


@pytest.fixture
def logit_fit(data):
    return irls.logit("y ~ x + g", data)


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    plt.close("all")
