"""An offset under which not even the null model can be fitted."""

import irls
from tests.support import refusal, refuses


def test_an_offset_on_the_wrong_scale(data):
    with refuses("intercept and the offset cannot be fitted.*scale of the link"):
        irls.logit("y ~ x", data, offset=1e6 * data["z"])


def test_an_exposure_that_was_not_logged(data):
    assert "offset" in refusal("count ~ x", data, "poisson", offset=1e4 * data["pos"])
