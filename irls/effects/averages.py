"""Averages of predictions or slopes: over a population's groups, or at its typical row."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.effects.absorbed import in_few_coordinates
from irls.effects.changes import values_to_show
from irls.effects.counterfactuals import (
    GRADIENT,
    LIMITS,
    VALUE,
    Counterfactual,
    Measure,
    Setting,
)
from irls.effects.estimand import (
    FIXED_EFFECTS,
    Estimand,
    Label,
    Scale,
    joined,
    require_few,
)
from irls.effects.grid import ReferenceGrid
from irls.effects.identifiability import Unidentified
from irls.effects.means import Predictions
from irls.effects.new_rows import require_rowwise
from irls.effects.population import Population
from irls.effects.prediction import AT_CHOSEN_VALUES, has_additive_effects, warn_of_risks_above_one
from irls.effects.variables import describer, read_at, read_names, require_not_absorbed
from irls.errors import counted, require_choice, warn
from irls.formula.encode import Encoder
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch
from irls.sources.rows import Sums


@dataclass(frozen=True)
class Averages:
    """One measure's `sums` over the total weight, of shape (quantities, places, sums).

    A place is one combination of `at`, a group of `by` and an outcome. `subgroup_df` has a value
    for each place. It and `unidentified` become those of the `Estimand`.
    """

    fitted: FittedModel
    places: list[Label]
    sums: Floats
    subgroup_df: Floats | None
    unidentified: dict[str, Floats] = field(default_factory=dict)

    def estimand(self, quantities: list[Label], scale: Scale = Scale.PLAIN) -> Estimand:
        """A row for each quantity in each place."""
        estimate, sums = self.fitted.estimate, self.sums.reshape(-1, self.sums.shape[2])
        gradient = sums[:, GRADIENT:]
        jacobian = estimate.basis.contract(gradient.T).T
        if estimate.limit is not None:
            jacobian[(sums[:, LIMITS] > 0) | ~gradient.any(axis=1)] = np.nan
        if self.fitted.spec.response.outcomes:
            quantities = [*map(_beside_outcome, quantities)]
        labels = [joined(*pair) for pair in itertools.product(quantities, self.places)]
        df = None if self.subgroup_df is None else np.tile(self.subgroup_df, len(quantities))
        return Estimand(
            self.fitted, labels, sums[:, VALUE], jacobian, scale, True, self.unidentified, df
        )


def combinations(choices: Mapping[str, list[Any]]) -> list[Label]:
    """Every way to pick one value for each name, the last varying fastest."""
    require_few(int(np.prod([float(len(values)) for values in choices.values()])), "This")
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def is_mean(at: Any) -> bool:
    return isinstance(at, str) and at == "mean"


def average(
    fitted: FittedModel, population: Population, at: Any, measures: list[Measure]
) -> list[Averages]:
    """Each measure, for each combination of `at` in each group. It takes one pass."""
    require_rowwise(fitted.spec)
    checks = [
        Unidentified(measure, population.absorbed) for measure in measures if population.absorbed
    ]
    if is_mean(at) and has_additive_effects(fitted):
        found = _at_mean_effects(fitted, population, [*measures, *checks])
    elif is_mean(at):
        fitted.block.require(
            "row errors", what="The prediction at a typical row", instead=AT_CHOSEN_VALUES
        )
        found = _at_typical_row(fitted, population, measures)
    else:
        fixed = combinations(read_at(at, fitted.spec, "'mean', or "))
        require_not_absorbed(fitted.spec, fixed[0])
        groups = population.sum(
            partial(_measure, fitted.for_passes, list(map(Setting, fixed)), [*measures, *checks])
        )
        found = [
            (joined(values, group), [sums[i] / weight for sums in measured])
            for i, values in enumerate(fixed)
            for group, (weight, *measured) in groups
        ]
    places, by_place = zip(*found, strict=True)
    sums = [np.stack(each, axis=1) for each in zip(*by_place, strict=True)]  # one for each measure
    by_group: Any = None
    if population.by:
        by_group = fitted.covariance.df_of_subgroups(lambda f: [s for _, s in population.sum(f)])
    averages = []
    for measure, own in zip(measures, sums, strict=False):
        labels = _by_outcome(fitted, measure, list(places))
        df = by_group and np.resize(by_group, len(places)).repeat(len(labels) // len(places))
        averages.append(Averages(fitted, labels, own.reshape(len(own), len(labels), -1), df))
    for m, check in enumerate(checks):
        moved = sums[len(measures) + m].reshape(-1, len(check.names))
        if not check.is_additive(fitted):  # so that no comparison of averages cancels it
            moved *= np.random.default_rng(m).uniform(1, 2, moved.shape)
        averages[m].unidentified.update(zip(check.names, moved.T, strict=True))
    return _with_effects_errors(averages, population) if fitted.block.n_levels else averages


def _with_effects_errors(averages: list[Averages], population: Population) -> list[Averages]:
    """Averages under fixed effects, with their gradients in coefficients that have a covariance."""
    fitted = averages[0].fitted
    flat = [each.sums.reshape(-1, each.sums.shape[2]) for each in averages]
    end = GRADIENT + len(fitted.parameters)
    known = (each[np.isfinite(each[:, GRADIENT:]).all(axis=1), end:] for each in flat)
    if population.fit is not None and any(gradients.any() for gradients in known):
        fitted, sums = in_few_coordinates(fitted, population.fit, np.concatenate(flat))
        parts = np.split(sums, np.cumsum([len(each) for each in flat])[:-1])
        return [
            replace(each, fitted=fitted, sums=part.reshape(*each.sums.shape[:2], -1))
            for each, part in zip(averages, parts, strict=True)
        ]
    # Without the rows, only the comparisons in which the effects cancel have errors.
    mixture = np.random.default_rng(0).uniform(1, 2, flat[0].shape[1] - end)
    return [
        replace(
            each,
            sums=each.sums[..., :end],
            unidentified=each.unidentified
            | {FIXED_EFFECTS: np.nan_to_num(sums[:, end:] @ mixture)},
        )
        for each, sums in zip(averages, flat, strict=True)
    ]


def _beside_outcome(label: Label) -> Label:
    """The column "outcome" is the model's, so a variable of that name gets an underscore."""
    return {"outcome_" if name == "outcome" else name: value for name, value in label.items()}


def _by_outcome(fitted: FittedModel, measure: Measure, places: list[Label]) -> list[Label]:
    """Each place once for each outcome that the measure has a value for, if it has several."""
    outcomes: Iterable[Any] = fitted.spec.response.outcomes
    if isinstance(measure, Predictions) and measure.are_linear:
        outcomes = fitted.shown_predictors
    named = [{"outcome": outcome} for outcome in outcomes if outcome is not None]
    return [_beside_outcome(place) | outcome for place in places for outcome in named] or places


def _measure(
    fitted: FittedModel, settings: list[Setting], measures: list[Measure], batch: Batch
) -> Sums:
    """The rows' weight, then for each measure its sums under each setting."""
    design, weights = batch.design.widened(), batch.row_weights
    observed = Counterfactual.of(fitted, batch.table, design, batch.offset, weights)
    sums = [[m.sums(rows) for m in measures] for rows in map(observed.under, settings)]
    return Sums((weights.sum(), *map(np.array, zip(*sums, strict=True))))


def _typical_grids(
    fitted: FittedModel, population: Population, names: list[str]
) -> Iterator[tuple[Label, ReferenceGrid]]:
    """For each group, some variables held at its own means and commonest levels."""
    overall = population.variables(names)
    for group, described in population.sum(describer(fitted.spec, names)):
        variables = {
            name: replace(
                pooled,
                moments=pooled.moments and own.moments,
                counts=pooled.counts and own.counts,
                seconds=own.seconds,
            )
            for (name, pooled), own in zip(overall.items(), described, strict=True)
        }
        own_values = {key: [group[name]] for key, name in population.by.items()}
        yield group, ReferenceGrid.of(fitted, variables, (), own_values)


def _at_typical_row(
    fitted: FittedModel, population: Population, measures: list[Measure]
) -> list[tuple[Label, list[Floats]]]:
    """Each group's sums over one row, which has its means and commonest levels."""
    spec, found = fitted.spec, []
    for group, grid in _typical_grids(fitted, population, spec.used_columns):
        table = grid.table({})
        encoder = Encoder(spec, table)
        row = Counterfactual.of(fitted, table, encoder.design(), encoder.offset(), np.ones(1))
        found.append((group, [measure.sums(row) for measure in measures]))
    return found


def _at_mean_effects(
    fitted: FittedModel, population: Population, measures: list[Measure]
) -> list[tuple[Label, list[Floats]]]:
    """Each group's sums at its typical row and its mean fixed effect, in a linear model."""
    grids = _typical_grids(fitted, population, population.settable)
    settings = [Setting(grid.held) for _, grid in grids]
    groups = population.sum(partial(_measure, fitted.for_rows, settings, measures))
    return [
        (group, [sums[i] / weight for sums in measured])
        for i, (group, (weight, *measured)) in enumerate(groups)
    ]


def margins(
    fitted: FittedModel, population: Population, variables: Any, at: Any, which: str
) -> Estimand:
    """The average prediction with each combination of `variables` and `at` set on every row."""
    require_choice("which", which, ("mean", "linear"))
    spec = fitted.spec
    given = {} if is_mean(at) else read_at(at, spec, "'mean', or ")
    if isinstance(variables, Mapping):
        given, variables = read_at(variables, spec) | given, list(variables)
    names = read_names(variables, spec)
    require_not_absorbed(spec, [*names, *given])
    described = population.variables(name for name in names if name not in given)
    choices = {
        name: given.get(name) or values_to_show(population, name, described[name]) for name in names
    }
    settings = combinations(choices | given)
    measure = Predictions(list(map(Setting, settings)), which == "linear")
    (averages,) = average(fitted, population, at if is_mean(at) else None, [measure])
    estimand = averages.estimand(settings, Scale.LINK if which == "mean" else Scale.PLAIN)
    if which == "mean":
        warn_of_risks_above_one(fitted, estimand.values)
    if unknown := np.count_nonzero(np.isnan(estimand.values)):
        warn(
            f"The result has {counted(unknown, 'average')} given as NaN, as some rows have no "
            "prediction there: through aliased or separated terms, a missing value, or a mean "
            "outside the link's range. Average over rows that have one, with data= or by=."
        )
    return estimand
