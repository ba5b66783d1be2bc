"""Which value of the response is the event."""

import numpy as np
import pytest

import irls
from tests.support import assert_same_labelled_fit


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (False, True),
        ("No", "YES"),
        ("n", "y"),
        ("F", "T"),
        ("false", "True"),
        ("0", "1"),
        (0.0, 1.0),
    ],
)
@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_responses_with_an_obvious_event(data, no, yes, dtype):
    y = data.y.map({0: no, 1: yes})
    fit = irls.logit("y ~ x", data.assign(y=y.astype(dtype) if dtype else y))
    assert_same_labelled_fit(fit, irls.logit("y ~ x", data))
    assert fit.event == yes


def test_a_response_typed_in_several_ways(data):
    typed = np.where(data.y, np.resize(["Yes", "yes ", "YES"], 300), np.resize(["no", " No"], 300))
    assert_same_labelled_fit(irls.logit("y ~ x", data.assign(y=typed)), irls.logit("y ~ x", data))


@pytest.mark.parametrize(("no", "yes"), [(1, 2), (2, 1), ("no cancer", "cancer"), (0.5, -1.5)])
def test_event_chooses_what_is_modelled(data, no, yes):
    fit = irls.logit("y ~ x", data.assign(y=data.y.map({0: no, 1: yes})), event=yes)
    assert_same_labelled_fit(fit, irls.logit("y ~ x", data))
