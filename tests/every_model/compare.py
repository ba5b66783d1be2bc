"""Whether a check's two sides agree."""

import numpy as np
from numpy.testing import assert_allclose


def differ(one, other):
    """A pair that agrees if these figures do not, as when an option was not ignored."""
    return np.nanmax(np.abs(np.asarray(one) / np.asarray(other) - 1)) > 1e-4, True


def assert_agree(found, expected, rtol=1e-5):
    """Numbers to the precision of the oracle's finite differences, and anything else exactly."""
    is_text = isinstance(found, str) or (isinstance(found, list) and str in map(type, found))
    if is_text or found is None or (isinstance(found, list) and not found):
        assert found == expected
        return
    found, expected = (np.asarray(side, dtype=np.float64).ravel() for side in (found, expected))
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=rtol, atol=rtol / 100)
