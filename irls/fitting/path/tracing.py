"""The path over falling penalties, with glmnet's grid, and the choice among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats, Mask
from irls.distributions.likelihood import Likelihood
from irls.errors import ConvergenceError, IrlsError, warn
from irls.fitting.path.descent import Descent
from irls.fitting.path.losses import Losses, MultinomialLosses, condensed
from irls.fitting.path.ties import least_norms, tied_signs
from irls.matrix.design import Design
from irls.penalties.elastic_net import ElasticNet, Path, choose
from irls.sources.batch import Batch

_STEPS = 100
_LARGE, _MANY_ROWS = 10**5, 20_000  # the first counts rows × coefficients
# The optimality conditions hold to these multiples of the null model's root mean square score.
# The looser ones are far below the sampling error of the data that gets them.
_EXACT, _WITH_MANY_ROWS, _IN_FOLDS, _IN_LARGE_FOLDS = 1e-9, 1e-5, 1e-6, 1e-4
_ROUNDING = 1e-15
_PATIENCE = 10


@dataclass(frozen=True)
class Net:
    """What is to be fitted. `start` has the null model's intercepts, if the first column is one."""

    likelihood: Likelihood
    rows: Batch
    penalty: ElasticNet
    is_penalised: Mask
    start: Floats | None


def trace_path(net: Net, held: Floats) -> tuple[ElasticNet, Floats]:
    """The penalty with its path, and the model's coefficients at it.

    `held`, of shape (folds, rows), has the share of each row that each fold holds out.
    """
    net, shift = _centred(net)
    penalty, rows = net.penalty, net.rows
    held = np.vstack([np.zeros(len(rows)), held])  # the first fit has all the rows
    weights, held = rows.row_weights * (1 - held), rows.row_weights * held
    kind: type[Losses] = MultinomialLosses if rows.n_outcomes else Losses
    losses = kind(net.likelihood, rows, weights / weights.sum(axis=1, keepdims=True), held)
    columns = _Standardised.of(rows.design, losses.weights, net.start is not None)
    null = np.zeros((losses.n_sets, rows.design.n_columns))
    null[:, 0] = 0 if net.start is None else net.start
    unit = losses.typical_score(null, columns.design) or 1.0
    every_row = columns.design
    losses, design = condensed(losses, every_row)
    columns = replace(columns, design=design)
    descent = _descent_from(null, net, losses, columns, unit)
    null_loss = descent.loss[0]
    is_large = len(rows) * descent.beta[0].size > _LARGE
    tolerances = np.full(len(held), _IN_LARGE_FOLDS if is_large else _IN_FOLDS)
    tolerances[0] = _WITH_MANY_ROWS if len(rows) >= _MANY_ROWS else _EXACT
    descent.move_to(np.inf, np.minimum(tolerances, tolerances[0]))

    grid, betas, signs, sums = _grid(net, descent), [], [], []
    for _ in _walk(descent, grid, tolerances, null_loss, penalty.rule is not None):
        betas.append(descent.beta[0].copy())
        signs.append(tied_signs(descent, tolerances[0]))
        sums.append(descent.held_out[1:].copy())
        if is_large and penalty.rule and _is_past_minimum(_deviances(sums, held[1:])):
            break
    deviances = _deviances(sums, held[1:]) if penalty.rule else None
    step = len(betas) - 1 if deviances is None else choose(penalty.rule, deviances)

    alone = replace(losses, weights=losses.weights[:1], held=losses.held[:1])
    final = _descent_from(betas[step], net, alone, columns, unit)
    final.move_to(grid[step], np.array([_EXACT]))
    betas[step], signs[step] = final.beta[0], tied_signs(final, _EXACT)
    original = columns.original(least_norms(final, every_row, np.array(betas), np.array(signs)))
    original[..., 0] += shift
    flat = losses.reported(original).reshape(len(betas), -1)
    nonzero = np.flatnonzero(flat.any(axis=0))
    sds = (columns.sds[0] * columns.scales)[nonzero % rows.design.n_columns]
    path = Path(grid[: len(betas)], nonzero, flat[:, nonzero], sds, deviances, len(held) - 1)
    return replace(penalty, strength=float(grid[step]), path=path), flat[step]


def _centred(net: Net) -> tuple[Net, float]:
    """For least squares, the response less the null model's, so that a large mean costs no digits.

    The second result is what that takes off the intercept.
    """
    if not net.likelihood.family.is_least_squares:
        return net, 0.0
    shift = 0.0 if net.start is None else float(net.start[0])
    rows = replace(net.rows, y=net.rows.y - net.rows.row_offsets - shift, offset=None)
    return replace(net, rows=rows, start=None if net.start is None else np.zeros(1)), shift


def _descent_from(
    beta: Floats, net: Net, losses: Losses, columns: "_Standardised", unit: float
) -> Descent:
    """A descent in which every fit starts from the same coefficients. `unit` is a row's score."""
    count, design = len(losses.weights), columns.design
    sds = columns.sds[:count, None]
    sizes = sds if net.penalty.standardize else np.ones_like(sds) / columns.scales
    start = np.tile(beta, (count, 1, 1))
    sizes, is_zero = sizes * net.is_penalised, columns.squares[:count, None] == 0
    # The first constant that the penalty spares is the intercept. It leaves the others no work.
    is_free = (sds == 0) & (sizes == 0) & ~is_zero
    barred = net.is_penalised & (is_zero | ((sds == 0) & (is_free.cumsum(axis=-1) > is_free)))
    # One far value sets a column's scale. Unless it sets the penalty's too, the other rows' far
    # smaller scores decide the coefficient.
    usual = unit * np.maximum(10 * columns.typical, sizes * net.penalty.standardize).clip(max=1)
    descent = Descent(
        losses, design, sizes, barred, net.penalty.l1_ratio, start, usual, unit * _ROUNDING
    )
    if not np.isfinite(descent.loss).all():
        raise net.likelihood.family.domain_error(False)
    return descent


def _grid(net: Net, descent: Descent) -> Floats:
    """From the least penalty that leaves every coefficient zero, in equal ratios."""
    is_open, penalty = (descent.sizes[0, 0] > 0) & ~descent.barred[0, 0], net.penalty
    if not is_open.any():
        raise IrlsError(
            "The model has no penalised column that varies. Add terms, or use irls.logit or "
            "irls.glm."
        )
    pulls = np.abs(descent.score[0][:, is_open]) / descent.sizes[0][:, is_open]
    largest = max(pulls.max(), 1e-100) / max(penalty.l1_ratio, 1e-3)
    ratio = 1e-2 if len(net.rows) < net.is_penalised.sum() else 1e-4
    grid = np.geomspace(largest, largest * ratio, _STEPS)
    return grid if penalty.rule else np.append(grid[grid > penalty.strength], penalty.strength)


def _walk(
    descent: Descent, grid: Floats, tolerances: Floats, null_loss: float, may_end: bool
) -> Iterator[None]:
    """Stop at each penalty, until the deviance has little left to give."""
    least = descent.losses.saturated @ descent.losses.weights[0]
    explained = []
    for step, penalty in enumerate(grid):
        try:
            descent.move_to(penalty, tolerances)
        except ConvergenceError as error:
            if not (may_end and step):
                raise
            warn(f"{error} The penalty is chosen among the {step} larger ones.")
            return
        yield
        explained.append(1 - (descent.loss[0] - least) / (null_loss - least))
        if (
            may_end
            and step >= 4
            and _has_levelled_off(descent.losses.likelihood.family.name, explained)
        ):
            return


def _has_levelled_off(family: str, explained: list[float]) -> bool:
    """glmnet's rule for ending a path, from the share of the deviance explained at each step."""
    last = explained[-1]
    rules = {"gaussian": (1, 1e-5 * last), "poisson": (4, 1e-4 * last)}
    steps, least_gain = rules.get(family, (1, 1e-5))
    return last > 0.999 or last - explained[-1 - steps] < least_gain


def _deviances(sums: list[Floats], held: Floats) -> Floats:
    """The mean held-out deviance at each step, and its standard error over the folds."""
    sizes = held.sum(axis=1)
    by_fold = 2 * np.array(sums) / sizes
    means = np.average(by_fold, 1, sizes)
    variances = np.average((by_fold - means[:, None]) ** 2, 1, sizes) / (len(sizes) - 1)
    return np.array([means, np.sqrt(variances)])


def _is_past_minimum(deviances: Floats) -> bool:
    """Whether the least deviance lies well behind, so that the costliest fits can be spared."""
    best, means = choose("cv", deviances), deviances[0]
    return bool(len(means) - best > _PATIENCE and means[-1] > deviances[:, best].sum())


@dataclass(frozen=True)
class _Standardised:
    """The `design` (X − centres)/scales and its columns' `typical` sizes, with their mean `squares`
    and standard deviations in each fit's rows.
    """

    design: Design
    centres: Floats
    scales: Floats
    typical: Floats
    squares: Floats
    sds: Floats

    @classmethod
    def of(cls, design: Design, weights: Floats, has_intercept: bool) -> "_Standardised":
        design, centres, scales = design.standardised(weights[0], has_intercept)
        squares = design.square_sums(weights.T).T
        variances = squares - design.tdot(weights.T).T ** 2
        sds = np.sqrt(np.where(variances > 1e-12 * squares, variances, 0))
        return cls(design, centres, scales, design.typical_sizes(), squares, sds)

    def original(self, beta: Floats) -> Floats:
        beta = beta / self.scales
        beta[..., 0] -= beta @ self.centres
        return beta
