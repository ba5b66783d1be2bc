"""Tests between two results."""

from irls.errors import IrlsError
from irls.inference import comparison
from irls.inference.distributions import Test
from irls.results.base import Base


def fingerprint(result: Base) -> dict[str, int]:
    """Hashes that tell whether two results were fitted on the same rows."""
    if result._keepsakes is not None:
        return result._keepsakes.fingerprint
    return result._once(
        "Comparing rows", lambda: comparison.fingerprint(result._rows_for("Comparing fits"))
    )


def lr_test(smaller: Base, larger: Base) -> Test:
    """The likelihood-ratio test of a model against a larger one that contains it.

    It is an F test where the dispersion is estimated. Fits on different rows are refused.

    Parameters
    ----------
    smaller, larger : Result

    Returns
    -------
    Test
        With `statistic`, `df` and `p_value`.

    Examples
    --------
    >>> irls.lr_test(irls.logit("admitted ~ exam1", students), fit).df
    1
    """
    if not (isinstance(smaller, Base) and isinstance(larger, Base)):
        raise IrlsError("lr_test takes two results of irls.logit, probit or glm.")
    hashes, fits = (fingerprint(smaller), fingerprint(larger)), (smaller._fit, larger._fit)
    differing = comparison.differing_columns(*hashes)
    with larger._working("Comparing fits"):
        comparison.check_comparable(smaller._record, larger._record, differing)
        test = comparison.compare(smaller._record, larger._record)
        comparison.check_nested(smaller._record, larger._record, fits, hashes)
    return test
