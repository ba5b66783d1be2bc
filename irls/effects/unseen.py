"""New rows with a level that the fit never saw: refused, left as NaN, or averaged over."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from irls.arrays import Floats, Ints, Mask, chunks
from irls.errors import IrlsError, counted, listing, warn
from irls.formula.encode import Encoder
from irls.formula.levels import UnseenLevel
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

Choice: TypeAlias = Literal["raise", "nan", "average"]
CHOICES = ("raise", "nan", "average")
Compute: TypeAlias = Callable[[Encoder], Floats]
MAX_COMBINATIONS = 1_000_000
_CHUNK_VALUES = 2**21


class UnseenRows(IrlsError):
    """The refusal of unseen levels. Its `finding` says which and where, without the advice."""

    finding = ""


class Mixture(NamedTuple):
    """Combinations of levels: their place in each of some factors, and their weights."""

    places: dict[str, Ints]
    weights: Floats

    def crossed(self, other: "Mixture") -> "Mixture":
        count = len(self.weights) * len(other.weights)
        if count > MAX_COMBINATIONS:
            raise IrlsError(
                f"Averaging over {listing([*self.places, *other.places], show=str)} takes "
                f"{count:,} predictions a row, over the limit of {MAX_COMBINATIONS:,}. Pass "
                "unseen='nan'."
            )
        mine, theirs = np.divmod(np.arange(count), len(other.weights))
        places = _taken(self.places, mine) | _taken(other.places, theirs)
        return Mixture(places, self.weights[mine] * other.weights[theirs])


@dataclass(frozen=True)
class Unseen:
    """What to do with an unseen level, and the `weights` of the levels that have no tallies."""

    choice: Choice = "raise"
    weights: Mapping[str, Floats] = field(default_factory=dict)

    def values(
        self,
        fitted: FittedModel,
        compute: Compute,
        shape: tuple[int, ...],
        encoder: Encoder,
        are_eta: bool = False,
    ) -> Floats:
        """`compute` on each row, whose value has this `shape`.

        If the values `are_eta`, an average is the η that gives the average of the means.
        """
        try:
            return compute(encoder)
        except UnseenLevel as error:
            places = encoder.places()
            is_unseen = np.array([each < 0 for each in places.values()])
            rows = np.flatnonzero(is_unseen.any(axis=0))
            if self.choice == "raise":
                raise _refusal(error, encoder.table.index[rows].tolist()) from None
        values = np.full((*shape, encoder.table.n_rows), np.nan)
        known = np.flatnonzero(~is_unseen.any(axis=0))
        if len(known):
            values[..., known] = compute(encoder.take(known, _taken(places, known)))
        if self.choice == "nan":
            return values
        of_rows = partial(_means, fitted, compute) if are_eta else compute
        patterns, which = np.unique(is_unseen[:, rows], axis=1, return_inverse=True)
        for number, pattern in enumerate(patterns.T):
            mixture = self._mixture(
                fitted, [key for key, new in zip(places, pattern, strict=True) if new]
            )
            size = _CHUNK_VALUES // (len(mixture.weights) * len(fitted.parameters) + 1)
            alike = rows[which.ravel() == number]
            for some in (alike[part] for part in chunks(len(alike), max(size, 1))):
                found = _average(fitted, of_rows, encoder, places, some, mixture)
                if found is not None:
                    values[..., some] = fitted.distribution.eta_of(found) if are_eta else found
        if lost := np.count_nonzero(np.isnan(values[..., rows]).reshape(-1, len(rows)).any(axis=0)):
            warn(
                f"The fit does not determine the average over its levels for {counted(lost, 'row')}"
                ", given as NaN. Check their other columns."
            )
        return values

    def _mixture(self, fitted: FittedModel, keys: list[str]) -> Mixture:
        """The levels of some factors: jointly where a term has them, and otherwise crossed."""
        spec, mixture = fitted.spec, Mixture({}, np.ones(1))
        recodings = _recodings(spec, keys)
        left = [key for key in keys if key not in recodings]
        tables = {(key,): weights for key, weights in self.weights.items()} | _tallied(fitted)
        while left:
            factors = max(tables, key=lambda own: len({*own} & {*left}), default=())
            taken = [key for key in factors if key in left]
            sizes = tuple(len(spec.levels_of(key)[1]) for key in factors)
            if not taken or tables[factors].size != math.prod(sizes):
                raise IrlsError(
                    f"The model's file does not say how common each level of {left[0]} was, so "
                    "they cannot be averaged. Fit and save it again, or pass unseen='nan'."
                )
            others = tuple(axis for axis, key in enumerate(factors) if key not in taken)
            weights = tables[factors].reshape(sizes, order="F").sum(axis=others)
            cells = np.nonzero(weights > 0)
            mixture = mixture.crossed(Mixture(dict(zip(taken, cells, strict=True)), weights[cells]))
            left = [key for key in left if key not in taken]
        followers = {key: order[mixture.places[first]] for key, (first, order) in recodings.items()}
        return Mixture(mixture.places | followers, mixture.weights)


REFUSED = Unseen()


def level_weights(spec: Spec, rows: Rows) -> dict[str, Floats]:
    """The weight of each level of the factors that have no tallies.

    Under fixed effects that is every factor, as the tallies leave out the rows that are removed.
    """
    tallied = {code for term in spec.factor_terms for code in term.factors if not spec.absorbed}
    keys = [key for key in spec.level_keys if key not in tallied]
    if not (keys and all(factor.rowwise for factor in spec.factors.values())):
        return {}
    return dict(zip(keys, rows.sum_partitions(partial(_level_sums, spec, keys)), strict=True))


def _level_sums(spec: Spec, keys: list[str], batch: Batch) -> Sums:
    encoder = Encoder(spec, batch.table)
    return Sums(encoder.cells((key,)).sums(batch.weights) for key in keys)


def _tallied(fitted: FittedModel) -> dict[tuple[str, ...], Floats]:
    """The weight of each cell of each term that is made of factors alone."""
    pairs = zip(fitted.spec.factor_terms, fitted.statistics.tallies, strict=True)
    return {} if fitted.spec.absorbed else {term.factors: tally[1] for term, tally in pairs}


def _recodings(spec: Spec, keys: list[str]) -> dict[str, tuple[str, Ints]]:
    """Factors that code one column twice, as `g` and `C(g, Sum)` do, must take the same level.

    Each later one maps to the first, and to its own place for each of the first's levels.
    """
    firsts: dict[Any, str] = {}
    recodings = {}
    for key in keys:
        columns, levels = spec.levels_of(key)
        first = firsts.setdefault((columns, frozenset(levels)), key)
        if first != key:
            place = {level: i for i, level in enumerate(levels)}
            recodings[key] = first, np.array([place[level] for level in spec.levels_of(first)[1]])
    return recodings


def _average(
    fitted: FittedModel,
    compute: Compute,
    encoder: Encoder,
    places: dict[str, Ints],
    rows: Ints,
    mixture: Mixture,
) -> Floats | None:
    """The weighted mean for each of some rows, over the levels that give it a prediction."""
    owner, level = np.divmod(np.arange(len(rows) * len(mixture.weights)), len(mixture.weights))
    places = _taken(places, rows[owner]) | _taken(mixture.places, level)
    repeated = encoder.take(rows[owner], places)
    is_known = _have_means(fitted, repeated)
    if not is_known.any():
        return None
    if not is_known.all():
        kept = np.flatnonzero(is_known)
        repeated = repeated.take(kept, _taken(places, kept))
    found, weights = compute(repeated), (mixture.weights[level] * is_known).reshape(len(rows), -1)
    values = np.zeros((*found.shape[:-1], len(owner)))
    values[..., is_known] = found
    sums = (values.reshape(*found.shape[:-1], *weights.shape) * weights).sum(axis=-1)
    return np.asarray(sums / weights.sum(axis=1))


def _have_means(fitted: FittedModel, encoder: Encoder) -> Mask:
    eta = fitted.eta(encoder.design(), encoder.offset())
    return np.asarray(np.atleast_2d(fitted.family.allows_eta(eta)).all(axis=0))


def _means(fitted: FittedModel, eta: Compute, encoder: Encoder) -> Floats:
    return fitted.distribution.mean(eta(encoder))


def _taken(places: dict[str, Ints], rows: Ints) -> dict[str, Ints]:
    return {key: each[rows] for key, each in places.items()}


def _refusal(error: UnseenLevel, labels: list[Any]) -> IrlsError:
    finding = f"{error} Unseen levels are in {counted(len(labels), 'row')}: {listing(labels)}."
    refusal = UnseenRows(
        f"{finding} To go on without them pass unseen='nan', or unseen='average' for the mean "
        "prediction over the fitted levels."
    )
    refusal.finding = finding
    return refusal
