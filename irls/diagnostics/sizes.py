"""Whether a fit's response has a distribution, and what its weights mean for that."""

from functools import partial

import numpy as np

from irls.arrays import Floats, count_fractions
from irls.columns.table import Table
from irls.errors import IrlsError
from irls.fitting.fit import Fit
from irls.formula.inputs import OptionColumn
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_AS_COUNTS = "Fit the counts themselves, with trials= or offset(log(exposure))."


def size_column(fitted: FittedModel, fit: Fit | None, what: str) -> OptionColumn | None:
    """The column of each row's trials, exposure or precision, if the response has a distribution.

    Other weights say how much a row counts, and leave its distribution alone.
    """
    family, inputs, sums = fitted.family, fitted.spec.inputs, fitted.statistics
    needs = f"{what} needs the response's whole distribution"
    fitted.block.require("distribution", what=what)
    if family.with_distribution:
        raise IrlsError(
            f"{needs}, and the {family.name} family fits only its mean and variance. Use "
            f"{family.with_distribution}."
        )
    if family.estimates_dispersion:
        if inputs.weights and fitted.needs_sandwich:
            raise IrlsError(
                f"{needs}, whose spread is not known if the weights may be a sample's. If they "
                "are inverse variances, refit without cov_type=, cluster= and strata=."
            )
        return inputs.weights
    if not family.counts_events or fitted.distribution.is_categorical:
        return None
    if sums.is_indicator and family.name == "poisson" and not fitted.spec.has_offset:
        raise IrlsError(f"{needs}, and one of 0s and 1s is not Poisson's. Use irls.logit.")
    weights = None if inputs.trials or sums.is_indicator or not family.fractions else inputs.weights
    if fit is not None:
        as_given, weighted = fit.rows.sum(partial(_fractions, inputs.trials, weights))
    elif weights:
        raise IrlsError(
            f"{needs}, and a loaded model does not record whether its weights are totals or a "
            f"sample's. {_AS_COUNTS} Or keep the result with pickle."
        )
    else:
        as_given = weighted = family.is_probability and not (inputs.trials or sums.is_indicator)
    if as_given and weighted:
        raise IrlsError(f"{needs}, and the {family.name} one has only whole counts. {_AS_COUNTS}")
    return weights if as_given else inputs.trials


def _fractions(trials: OptionColumn | None, weights: OptionColumn | None, batch: Batch) -> Sums:
    """The rows whose response is not a whole count: as it was given, and times the `weights`."""
    return Sums(
        count_fractions(batch.y * (batch.table.numbers(column.key) if column else 1))
        for column in (trials, trials or weights)
    )


def row_sizes(fitted: FittedModel, column: OptionColumn | None, table: Table) -> Floats:
    if column is None:
        return np.ones(table.n_rows)
    if column.key not in table.columns:
        raise IrlsError(
            f"Each row's distribution depends on its {column.option} ({column.label}), which these "
            f"rows lack. Give {column.option}= to the fit as a column's name, and add that column."
        )
    sizes, are_trials = table.numbers(column.key), fitted.family.is_probability
    if (sizes <= 0).any() or (are_trials and count_fractions(sizes)):
        raise IrlsError(
            f"{column.option} ({column.label}) must be {'whole numbers ' * are_trials}above zero "
            "to give each row a distribution. Correct or drop the other rows."
        )
    return np.rint(sizes) if are_trials else sizes
