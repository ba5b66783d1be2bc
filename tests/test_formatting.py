"""Numbers and p-values as they are printed."""

import math

from hypothesis import given
from hypothesis import strategies as st

from irls import formatting


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_numbers_keep_four_digits_and_stay_short(value):
    assert math.isclose(float(formatting.number(value)), value, rel_tol=5.001e-4)
    assert len(formatting.number(value)) <= 11


@given(st.floats(0, 1))
def test_no_p_value_reads_as_zero(value):
    assert float(formatting.p_value(value).lstrip("<")) > 0
    assert not formatting.p_value(value).startswith("0.000")


def test_ratios_near_one_and_beyond_floats():
    assert formatting.ratio(2e-6, error=3e-7) == "1.0000020"
    shown = [formatting.ratio(log) for log in (1e4, -1e4, math.inf, -math.inf, math.nan)]
    assert shown == [">1e+300", "<1e-300", "inf", "0", "NaN"]
