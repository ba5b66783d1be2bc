"""The fit that the plots draw."""

import pytest

import irls


@pytest.fixture
def fit(data):
    return irls.logit("y ~ x + z + g", data)
