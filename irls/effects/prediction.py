"""A fitted model's linear predictor and mean for each row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from irls.arrays import Floats
from irls.blocks.random_effects import RowEffects
from irls.columns.output import Names, shape_of
from irls.columns.table import Table
from irls.distributions.mean import Spread
from irls.effects.new_rows import for_each_row
from irls.effects.unseen import REFUSED, Unseen
from irls.errors import counted, warn
from irls.formula.encode import Encoder
from irls.formula.inputs import Inputs
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design
from irls.threads import in_blocks

AT_CHOSEN_VALUES = "Average over them, with at={column: value} in margins() or marginal_effects()"


class Predicted(NamedTuple):
    """Some rows with their linear predictors, of which the `offset` is a part.

    With `random` effects, both have those of the rows' known groups.
    """

    fitted: FittedModel
    design: Design
    eta: Floats
    offset: Floats | None
    random: RowEffects | None = None

    @classmethod
    def of(
        cls, fitted: FittedModel, design: Design, offset: Floats | None, table: Table
    ) -> "Predicted":
        random = None
        if block := fitted.block.random:
            random = block.of_rows(Encoder(fitted.spec, table))
            offset = block.shift(random) + (0 if offset is None else offset)
        return cls(fitted, design, determined_eta(fitted, design, offset), offset, random)

    def take(self, rows: slice) -> "Predicted":
        offset, random = (
            None if self.offset is None else self.offset[..., rows],
            self.random and self.random.take(rows),
        )
        return Predicted(self.fitted, self.design.take(rows), self.eta[..., rows], offset, random)

    @property
    def spread(self) -> Spread | None:
        """That of the effects of the groups that are not known."""
        block = self.fitted.block.random
        return block.unknown_spread(self.random) if block and self.random else None


Output: TypeAlias = Callable[[Predicted], Floats]
"""A value, or an array of them, for each row. The rows are the last axis."""


def linear(rows: Predicted) -> Floats:
    """η. Of several, those that a user is shown, with an axis for the outcome if they have one."""
    shown = rows.fitted.shown_predictors
    if not shown:
        return rows.eta
    values = [equation_values(rows.fitted, e.on(rows.design), rows.offset) for e in shown.values()]
    return values[0] if None in shown else np.array(values)


def equation_values(fitted: FittedModel, matrix: Any, offset: Floats | None) -> Floats:
    """`matrix`·β + offset: ±inf at a limit, and NaN where it is not determined."""
    finite = matrix.dot(fitted.estimate.finite_part) + (0 if offset is None else offset)
    return fitted.estimate.with_limits(finite, matrix)


def mean(rows: Predicted) -> Floats:
    means, spread = rows.fitted.distribution.mean(rows.eta), rows.spread
    if spread is not None and len(new := np.flatnonzero(spread.variance.any(axis=0))):
        averaged = rows.fitted.means(rows.eta[..., new], spread.take(new))
        means = means.copy()  # under the identity link they are η itself
        means[..., new] = np.reshape([each.value for each in averaged], means[..., new].shape)
    warn_of_risks_above_one(rows.fitted, means)
    return means


def warn_of_risks_above_one(fitted: FittedModel, means: Floats) -> None:
    is_unbounded = fitted.statistics.is_indicator and not fitted.family.is_probability
    if is_unbounded and fitted.ratio_name == "risk ratio" and (means > 1 + 1e-9).any():
        warn(
            "Some predicted risks are above 1, as the log link has no ceiling. For risks, fit "
            "irls.logit, whose marginal_effects(scale='ratio') gives risk ratios too."
        )


def has_additive_effects(fitted: FittedModel) -> bool:
    """Whether there are fixed effects, and each only adds a constant to its rows' mean."""
    return bool(fitted.block.n_levels) and fitted.family.link.name == "identity"


def predict(
    fitted: FittedModel,
    new: Any,
    offset: Any,
    output: Output,
    names: Names,
    unseen: Unseen = REFUSED,
) -> Any:
    """`output` on each row of `new`."""
    fitted = fitted.for_rows
    compute = partial(_predictions, fitted, output)
    compute = partial(unseen.values, fitted, compute, shape_of(names, 0)[:-1])
    return for_each_row(fitted.spec, new, offset, compute, names)


def design_matrix(spec: Spec, new: Any) -> Any:
    """The model's columns on each row of `new`."""
    spec = replace(spec, offsets=(), inputs=Inputs())
    return for_each_row(spec, new, None, _columns, spec.column_names)


def _columns(encoder: Encoder) -> Floats:
    return encoder.design().to_array().T


def _predictions(fitted: FittedModel, output: Output, encoder: Encoder) -> Floats:
    return in_groups(output, fitted, encoder.design(), encoder.offset(), encoder.table)


def in_groups(
    output: Output, fitted: FittedModel, design: Design, offset: Floats | None, table: Table
) -> Floats:
    """`output` on some coded rows, whose `table` has their groups."""
    rows = Predicted.of(fitted, design, offset, table)
    if design.n_rows <= design.block_rows:
        return output(rows)
    return in_blocks(lambda block: output(rows.take(block)), design.n_rows, design.block_rows)


def determined_eta(fitted: FittedModel, design: Design, offset: Floats | None) -> Floats:
    """The linear predictor of new rows, with a warning about any that it cannot be given for."""
    if design.n_rows <= design.block_rows:
        eta = fitted.eta(design, offset)
    else:
        eta = in_blocks(
            lambda rows: fitted.eta(
                design.take(rows), None if offset is None else offset[..., rows]
            ),
            design.n_rows,
            design.block_rows,
        )
    has_mean = fitted.family.allows_eta(eta)
    if has_mean.all():
        return eta
    if unknown := np.count_nonzero(np.isnan(np.atleast_2d(eta)).any(axis=0)):
        fix = fitted.description.undetermined_advice
        fix = fix or f"Drop the aliased terms, or use {fitted.family.penalties}."
        warn(
            f"The fit does not determine the prediction for {counted(unknown, 'row')}, given as "
            "NaN: a collinearity of the fitted rows is broken, or the limit under separation "
            f"is ambiguous. {fix}"
        )
    link = fitted.family.link.name
    outside = ~(has_mean | np.isnan(eta))
    if invalid := np.count_nonzero(outside):
        warn(
            f"The {link} link gives no valid mean for {counted(invalid, 'row')}, given as NaN. "
            "That happens outside the range of the fitted rows."
        )
        eta[outside] = np.nan
    return eta
