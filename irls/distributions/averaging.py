"""A mean averaged over a normal shift in η, as random effects give one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from irls.arrays import Floats, chunks
from irls.distributions.mean import Mean
from irls.families.normal import averaging_nodes


def averaged(
    means: Callable[[Floats], Iterable[Mean]],
    eta: Floats,
    variance: Floats,
    link: str,
    predictor: int | None = None,
) -> Iterator[Mean]:
    """E μ(η + sd·z) for each of the `means`, where the shift is in every η or in one `predictor`.

    The derivatives in the variance follow from Stein's identity.
    """
    sd, n_rows = np.sqrt(variance), eta.shape[-1]
    nodes, weights = averaging_nodes(float(sd.max(initial=0)), link)
    moments = np.array([weights, weights * nodes, weights * (nodes**2 - 1)])
    along = np.ones((1,) * eta.ndim) if predictor is None else np.eye(len(eta))[predictor, :, None]
    at_zero = list(means(eta))
    values, sums = np.empty((len(at_zero), n_rows)), np.empty((len(at_zero), 4, *eta.shape))
    for rows in chunks(n_rows, 2**16 // len(nodes) // len(at_zero) + 1):
        shifted = eta[..., None, rows] + along[..., None] * (sd[rows] * nodes[:, None])
        for k, at in enumerate(means(shifted.reshape(*eta.shape[:-1], -1))):
            second = at.hessian_times(along).reshape(shifted.shape)
            values[k, rows] = weights @ at.value.reshape(len(nodes), -1)
            sums[k, 0, ..., rows] = weights @ at.gradient.reshape(shifted.shape)
            sums[k, 1:, ..., rows] = np.moveaxis(moments @ second, -2, 0)
    per_sd = np.divide(1, sd, out=np.zeros(n_rows), where=sd > 0)
    for mean, value, (gradient, second, third, fourth) in zip(at_zero, values, sums, strict=True):
        by_v, by_v_v = ((along * each).reshape(-1, n_rows).sum(axis=0) for each in (second, fourth))
        by_variance = by_v[None] / 2, third[None] * per_sd / 2, by_v_v[None, None] * per_sd**2 / 4
        value = np.where(mean.at_limit, mean.value, value)  # the weights sum to 1 only nearly
        yield Mean(value, gradient, partial(_times, second, predictor), mean.at_limit, by_variance)


def _times(second: Floats, predictor: int | None, rise: Floats) -> Floats:
    return np.asarray(second * (rise if predictor is None else rise[predictor]))
