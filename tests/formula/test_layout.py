"""A model that is too large is refused before it is built."""

import re

import numpy as np
import pytest

from tests.support import refusal


@pytest.mark.parametrize(
    "right",
    [
        "C(a)",
        "C(b):C(c):C(d)",
        "(" + " + ".join(f"I(a + {i})" for i in range(40)) + ")**9",
        "*".join(f"I(a + {i})" for i in range(30)),
        "bs(a, df=200):bs(b, df=200)",
        "(" * 200 + "a" + ")" * 200,
        "a + " * 200_000 + "a",
    ],
    ids=range(7),
)
def test_models_past_the_limits(right):
    rows = np.arange(13_000)
    frame = {"y": rows % 2, "a": rows, "b": rows % 101, "c": rows % 103, "d": rows % 107}
    assert re.search("limit|deeper", refusal(f"y ~ {right}", frame))
