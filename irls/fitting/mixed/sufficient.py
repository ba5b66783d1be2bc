"""A few rows for each group that give a linear mixed model the likelihood of all its rows.

A rotation of a group's rows leaves their distribution as it is. One rotation gives all but a few of
them no random effects, and those count only through their sums of squares (Pinheiro and Bates,
2000, section 2.2.2). The search for the variances then takes no time in the number of rows.
"""

import numpy as np

from irls.arrays import Floats, Ints
from irls.fitting.mixed.likelihood import MarginalLoss, Part
from irls.matrix.design import Design
from irls.matrix.explicit import triangular_root
from irls.matrix.random_design import RandomColumns
from irls.sources.batch import Batch
from irls.threads import in_threads

_DEPENDENT = 1e-10  # the share of a column's length that rounding may leave of it


def with_fewer_rows(loss: MarginalLoss) -> MarginalLoss:
    if not loss.marginal.kind.is_linear:
        return loss
    return MarginalLoss(loss.marginal, loss.parts.apply(_each_rotated))


def _each_rotated(parts: list[Part]) -> list[Part]:
    return [*in_threads(_rotated, parts)]


def _rotated(part: Part) -> Part:
    batch, runs, z = part.batch, part.design.runs, np.concatenate(part.design.values)
    if not part.design.is_nested or 2 * (len(runs) * len(z) + batch.design.n_columns) > len(batch):
        return part
    columns = np.vstack([z, batch.design.by_row().T, batch.y - batch.row_offsets])
    columns *= np.sqrt(batch.row_weights)
    floors = _DEPENDENT**2 * runs.sums(columns[: len(z)] ** 2)
    rows = np.zeros((len(runs), len(z), len(columns)))
    for a in range(len(z)):  # Gram and Schmidt's method, in every group at once
        squares = runs.sums(columns[a] ** 2)
        unit = columns[a] * runs.spread(np.where(squares > floors[a], squares, np.inf) ** -0.5)
        sums = runs.sums(columns[a:] * unit)
        columns[a:] -= runs.spread(sums) * unit
        rows[:, a, a:] = sums.T
    is_kept = rows.any(axis=2) | (np.arange(len(z)) == 0)
    rest = np.pad(triangular_root(columns[len(z) :].T), ((0, 0), (len(z), 0)))
    examples = np.append(runs.starts.repeat(is_kept.sum(axis=1)), [len(batch) - 1] * len(rest))
    return Part(_standing_for(batch, np.vstack([rows[is_kept], rest]).T, examples))


def _standing_for(batch: Batch, columns: Floats, examples: Ints) -> Batch:
    """Rows with these `columns` of Z, X and y, in the groups of some `examples` from a batch.

    Their weights give the likelihood the constant of the batch's own rows.
    """
    assert batch.random is not None
    copies = np.full(len(examples), batch.nobs / len(examples))
    logs = np.log(batch.per_copy(batch.row_weights))
    weights = copies * np.exp(np.average(logs, weights=batch.freq_weights))
    ends = np.cumsum([len(each) for each in batch.random.values])
    *z, others = np.split(np.ascontiguousarray(columns / np.sqrt(weights)), ends)
    random = RandomColumns([each[examples] for each in batch.random.codes], z, True)
    return Batch(Design.of(others[:-1]), others[-1], weights, None, copies, random=random)
