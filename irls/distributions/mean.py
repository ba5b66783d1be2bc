"""A prediction with its derivatives, and the spread of random effects that it may average over."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from irls.arrays import Floats, Mask


class Mean(NamedTuple):
    """One prediction μ for each row, with its `gradient` in the row's η, which is 0 `at_limit`.

    `hessian_times` multiplies a change in η by the second derivatives of μ. If μ averages over
    random effects whose `Spread` is v, `by_variance` has dμ/dv, the derivative of the `gradient`
    in v, and d²μ/dv². Each derivative in v adds a first axis, for the parts of v.
    """

    value: Floats
    gradient: Floats
    hessian_times: Callable[[Any], Floats]
    at_limit: Mask
    by_variance: tuple[Floats, Floats, Floats] | None = None


class Spread(NamedTuple):
    """The `variance` that random effects give each row's η, of shape (parts, rows), and its
    `jacobian` in the variance parameters. Only a two-part model has more than one part.
    """

    variance: Floats
    jacobian: Floats

    def take(self, rows: Any) -> "Spread":
        return Spread(self.variance[:, rows], self.jacobian[..., rows])

    def chain(self, by_variance: Floats) -> Floats:
        """Each row's derivatives in the variance parameters, from those in its `variance`."""
        return np.asarray((self.jacobian * by_variance).sum(axis=1))
