"""Least squares needs only each fold's sums of squares and products, so its rows can be few."""

import numpy as np

from irls.arrays import Floats
from irls.fitting.path.losses import Losses
from irls.matrix.design import Design
from irls.sources.batch import Batch
from irls.threads import in_threads

_MOST_COLUMNS, _LEAST_SAVING = 300, 4


def condensed(losses: Losses, design: Design) -> tuple[Losses, Design]:
    """The same losses at every β, from p + 1 rows for each fold, or unchanged if that saves little.

    A fold's new rows are a square root of the Gram matrix of X and y. There is no offset.
    """
    rows, size = losses.rows, design.n_columns + 1
    parts = losses.held[1:] if len(losses.held) > 1 else rows.row_weights[None]
    is_worth = size <= _MOST_COLUMNS and _LEAST_SAVING * len(parts) * size < len(rows)
    if not (losses.likelihood.family.is_least_squares and is_worth):
        return losses, design

    def root(weights: Floats) -> Floats:
        own = np.flatnonzero(weights)
        x, weighted = design.take(own).widened(), (weights * rows.y)[own]
        beside, corner = x.tdot(weighted), weighted @ rows.y[own]
        gram = np.block([[x.gram(weights[own]).to_array(), beside[:, None]], [beside, corner]])
        lengths = np.sqrt(gram.diagonal())
        values, axes = np.linalg.eigh(gram / np.outer(*[np.where(lengths > 0, lengths, 1)] * 2))
        values[values < size * np.spacing(values[-1])] = 0  # collinear columns must stay so
        return np.asarray(lengths[:, None] * axes * np.sqrt(values))

    columns = np.hstack(list(in_threads(root, list(parts))))
    x, y = Design.of(columns[:-1]), columns[-1]
    held = np.eye(len(parts) + 1)[: len(losses.held), 1:]  # the first fit holds no fold out
    weights = (1 - held) / ((1 - held) @ parts.sum(axis=1))[:, None]
    return Losses(losses.likelihood, Batch(x, y), weights.repeat(size, 1), held.repeat(size, 1)), x
