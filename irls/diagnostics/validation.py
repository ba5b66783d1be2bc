"""The scores to expect on new rows, by cross-validation or by the bootstrap."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints, is_nested
from irls.columns.column import gaps_in
from irls.columns.identify import identify, identify_together
from irls.columns.table import Table
from irls.diagnostics.optimism import SLOPE, figures, optimism
from irls.diagnostics.outcomes import Checked
from irls.diagnostics.scoring import calibration_slope, scores
from irls.effects.population import for_fitted_rows
from irls.errors import IrlsError, IrlsWarning, counted, listing, require_choice, warn, whole_number
from irls.fitting.fit import Fit
from irls.fitting.refits import Refit, reweighted
from irls.formula.inputs import Inputs
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch
from irls.sources.folds import by_labels, deal, strata_of

_TROUBLES = {
    "separated": (
        "refit",
        "had separation or lacked an outcome; a weak penalty kept the predictions finite",
    ),
    "failed": ("refit", "did not converge, and took a weak ridge"),
    "undetermined": (
        "prediction",
        "rested on a level or a column that the refit had not seen, and took the average effect",
    ),
    "invalid": ("prediction", "fell outside the link's range, and took the nearest fitted value"),
    "unscored": ("resample", "gave no value for some figure, which averages over the others"),
}


def validate(
    fit: Fit, checked: Checked, method: str, folds: Any, repeats: int, group: Any, seed: int
) -> pd.DataFrame:
    """The apparent and the validated scores of a `fit`, whose own rows are the `checked` ones."""
    fitted = checked.fitted
    require_choice("method", method, ("cv", "bootstrap"))
    repeats = whole_number("repeats", repeats, 1)
    rng, rows = (
        np.random.default_rng(whole_number("seed", seed, 0)),
        fit.rows.in_one_batch("validate()"),
    )
    if group is None:
        groups = _clusters(fitted.spec.inputs, rows.table)
    else:
        groups = _codes_of("group", group, rows.table)
    run = _Validation(fitted, fit.model.estimator.reweighting(fit), checked.batch, checked.eta)
    apparent = figures(fitted, checked.batch, checked.eta)
    # A refit's warnings would seem to be about the fit.
    with warnings.catch_warnings(action="ignore", category=IrlsWarning):
        if not len(fitted.parameters) and not fitted.nuisance:
            validated = apparent  # an offset alone estimates nothing, so it cannot overfit
        elif method == "cv":
            validated = run.cross_validated(_folds(fitted, rows, folds, groups, rng), groups)
        else:
            excess = run.mean_optimism(_resamples(repeats, groups, rows, rng), groups)
            validated = {name: value - excess[name] for name, value in apparent.items()}
    table = pd.DataFrame({"apparent": apparent, "validated": validated})
    table.attrs = {"method": method, "refits": run.n_refits}
    table.attrs |= {"weighting": checked.coverage.weighting}
    table.attrs |= {name: run.troubles[name] for name in _TROUBLES}
    found = [
        f"{counted(run.troubles[name], noun)} {words}."
        for name, (noun, words) in _TROUBLES.items()
        if run.troubles[name]
    ]
    if found:
        warn(f"validate() made {counted(run.n_refits, 'refit')}. {' '.join(found)}")
    if method == "cv" and math.isnan(validated.get("auc", 0)):
        warn(
            "The AUC compares rows of one fold, and no fold has both outcomes. Use fewer folds, "
            "or method='bootstrap'."
        )
    return table


@dataclass
class _Validation:
    """Refits, scored on the rows of `batch`, whose fitted η is `eta`. It counts troubles."""

    fitted: FittedModel
    refit: Refit
    batch: Batch
    eta: Floats
    n_refits: int = 0
    troubles: Counter[str] = field(default_factory=Counter)

    def _refit(self, shares: Floats, groups: Ints | None) -> tuple[FittedModel, Floats]:
        refitted = self.refit(shares, groups)
        self.n_refits += 1
        self.troubles.update(refitted.troubles)
        distribution = replace(self.fitted.distribution, family=refitted.family)
        return replace(self.fitted, distribution=distribution), refitted.eta

    def cross_validated(self, folds: Floats, groups: Ints | None) -> dict[str, float]:
        """Losses are means over all the held-out rows.

        A refit leans away from the outcomes that it lost, so predictions of different refits do
        not rank fairly (Forman and Scholz, 2010). The AUC therefore compares rows of one fold only.
        """
        by_fold, sizes, pairs, parts = [], [], [], []
        for shares in folds:
            (fitted, eta), rows = self._refit(1 - shares, groups), np.flatnonzero(shares)
            held = reweighted(self.batch.take(rows), shares[rows])
            by_fold.append(scores(fitted, held, eta[..., rows]))
            sizes.append(held.row_weights.sum())
            pairs.append(held.total(held.y) * held.total(1 - held.y) / sizes[-1])
            if eta.ndim == 1:
                level = np.average(eta, weights=self._working_weights)
                parts.append((rows, shares[rows], eta[rows], np.full(len(rows), level)))
        means = {}
        for name in by_fold[0]:
            weights, power = np.array(pairs if name == "auc" else sizes), 1 + (name == "rmse")
            values = np.where(weights > 0, [fold[name] for fold in by_fold], 0)
            means[name] = float(values**power @ weights / weights.sum()) ** (1 / power)
        if parts:
            means[SLOPE] = self._pooled_slope(*map(np.concatenate, zip(*parts, strict=True)))
        return means

    @cached_property
    def _working_weights(self) -> Floats:
        """Each row's weight in a mean of η. A far row that is predicted perfectly has none."""
        rows = self.fitted.family.derivatives(self.eta, self.batch.y, expected=True)
        return self.batch.weighted(np.nan_to_num(rows.curvature))

    def _pooled_slope(self, rows: Ints, shares: Floats, eta: Floats, levels: Floats) -> float:
        """One slope for all the folds, once the refits have the same mean η over all the rows."""
        levelled = eta - levels + levels.mean()
        eta = np.where(self.fitted.family.allows_eta(levelled), levelled, eta)
        return calibration_slope(self.fitted, reweighted(self.batch.take(rows), shares), eta)

    def mean_optimism(self, draws: Iterable[Floats], groups: Ints | None) -> dict[str, float]:
        """Efron's (1983) estimate, as Harrell, Lee and Mark (1996) apply it to any score."""
        if groups is None and self.batch.freq_weights is None:
            groups = np.arange(len(self.batch))
        gaps = []
        for shares in draws:
            fitted, eta = self._refit(shares, groups)
            gaps.append(optimism(fitted, self.batch, shares, eta))
        frame = pd.DataFrame(gaps)
        self.troubles["unscored"] = int(frame.dropna(axis=1, how="all").isna().any(axis=1).sum())
        return {name: float(frame[name].mean()) for name in gaps[0]}


def _resamples(
    repeats: int, groups: Ints | None, rows: Batch, rng: np.random.Generator
) -> Iterator[Floats]:
    """For each resample, how many times it has each row. Whole groups, or copies, are drawn."""
    copies, count = rows.freq_weights, len(rows) if groups is None else int(groups.max()) + 1
    if count < 2:
        raise IrlsError("The bootstrap needs at least 2 groups, and the rows have only one.")
    for _ in range(repeats):
        if groups is None and copies is not None:
            yield rng.multinomial(round(copies.sum()), copies / copies.sum()) / copies
        else:
            drawn = np.bincount(rng.integers(count, size=count), minlength=count).astype(np.float64)
            yield drawn if groups is None else drawn[groups]


def _folds(
    fitted: FittedModel, rows: Batch, folds: Any, groups: Ints | None, rng: np.random.Generator
) -> Floats:
    if not (isinstance(folds, str) or np.ndim(folds)):
        is_categorical = fitted.distribution.is_categorical or fitted.statistics.is_indicator
        strata = strata_of(rows.y, is_categorical)
        return deal(folds, strata, groups, rows.freq_weights, len(rows), rng)
    labels = _codes_of("folds", folds, rows.table)
    if groups is not None and not is_nested(groups, labels):
        raise IrlsError(
            "folds puts the rows of one group or cluster in different folds. Give each group one "
            "label, or pass a number of folds."
        )
    return by_labels(labels)


def _codes_of(option: str, values: Any, table: Table) -> Ints:
    """The fitted rows' labels as codes from 0, given a column's name or a value for each row."""
    if not isinstance(values, str):
        column = for_fitted_rows(option, values, table)
    elif values in table.columns:
        column = table.columns[values]
    else:
        raise IrlsError(
            f"{option} names {values!r}, and the fit keeps only the columns that it uses. Pass the "
            f"column itself, as in {option}=data[{values!r}], or for a combination of columns "
            f"{option}=data.groupby([...]).ngroup()."
        )
    gaps = gaps_in(column)
    if gaps is not None:
        raise IrlsError(
            f"{option} is missing in {counted(gaps.sum(), 'row')} that the fit used. Give every "
            "row a label."
        )
    return pd.factorize(identify(column)[0])[0]


def _clusters(inputs: Inputs, table: Table) -> Ints | None:
    """The fit's clusters, which in a survey lie within strata. Of nested ones, the outermost."""
    ways = [
        pd.factorize(identify_together(table.columns[k] for k in [key, *inputs.strata_columns])[0])
        for key in inputs.cluster_columns
    ]
    for outer, _ in ways:
        if all(is_nested(inner, outer) for inner, _ in ways):
            return outer
    if ways:
        raise IrlsError(
            f"The clusters {listing(c.label for c in inputs.cluster)} cross, so no split keeps "
            "them all whole. Pass the one that new rows will not share as group=."
        )
    return None
