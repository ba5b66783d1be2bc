"""Refusals of random terms whose variances the rows cannot show."""

from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.blocks.structure import Structure
from irls.errors import IrlsError, SeparationError, listing
from irls.families.family import Family
from irls.fitting.mixed.likelihood import MarginalLoss, Part
from irls.fitting.mixed.working import variance_products
from irls.formatting import readable
from irls.formula.groupings import Grouping
from irls.formula.spec import Spec
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_DEPENDENT = 1e-10


def require_several_groups(levels: list[Grouping]) -> None:
    for grouping in levels:
        if len(grouping.levels) < 2:
            name = grouping.name
            raise IrlsError(f"{name} has one level in the rows used. Drop (1 | {name}).")


def require_variation(spec: Spec, family: Family, levels: list[Grouping], counts: Floats) -> None:
    """Refuse groups of one row, or of one outcome, given the sums of `count_groups`."""
    response, is_binary = spec.response, family.is_probability
    for grouping, (n_large, n_mixed) in zip(levels, counts, strict=True):
        name = grouping.name
        if not n_large and (is_binary or family.extra_parameters):
            why = (
                f"{'an ordered' if response.outcomes else 'a 0/1'} response cannot then show how groups differ"
                if is_binary
                else "the groups' variance cannot then be told from the rows' own"
            )
            raise IrlsError(
                f"Every group of {name} has one row, and {why}. Drop the random terms of {name}."
            )
        if not n_mixed and (is_binary or family.estimates_dispersion):
            what = (
                "the groups' standard deviation has no finite estimate"
                if is_binary
                else "no residual variance is left"
            )
            raise (SeparationError if is_binary else IrlsError)(
                f"{response.factor.code} never varies within a group of {name}, so {what}. Keep one "
                "row for each group, and drop the random intercept."
            )


def count_groups(family: Family, batch: Batch) -> Floats:
    """By grouping: the groups of more than one observation, and those whose response varies."""
    assert batch.random is not None
    counts, found = _observations(family, batch), []
    is_inside = (batch.y > 0) & (batch.y < 1) & family.is_probability
    for codes in batch.random.codes:
        example = np.empty(codes.max() + 1)
        example[codes] = batch.y
        varies = np.bincount(codes, (batch.y != example[codes]) | is_inside)
        found.append([np.count_nonzero(np.bincount(codes, counts) > 1), np.count_nonzero(varies)])
    return np.array(found)


def _observations(family: Family, batch: Batch) -> Floats:
    """How many observations each row stands for. A binomial row has one for each trial."""
    if family.is_probability:
        return batch.row_weights
    return np.ones(len(batch)) if batch.freq_weights is None else batch.freq_weights


def require_identified(loss: MarginalLoss) -> None:
    """Refuse variances that can change without changing the covariance of the rows' η.

    That covariance is linear in the effects' covariances, so its derivatives must be linearly
    independent. A dispersion adds the identity to them. A 0/1 or ordered response shows nothing of
    a row's own variance, so there the diagonal is left out.
    """
    family, structure = loss.marginal.family, loss.marginal.structure
    if len(structure) == 1:
        return
    products, own, traces, count = loss.sum(partial(_products, family, structure))
    sizes = np.sqrt(products.diagonal()).clip(min=1e-300)
    if family.is_probability:
        products = products - own
    elif loss.marginal.kind.has_dispersion:
        products = products - np.outer(traces, traces) / count / 2
    values, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    if values[0] > _DEPENDENT:
        return
    involved = np.abs(axes[:, values <= _DEPENDENT]).max(axis=1) > 1e-4
    groupings = [structure.groupings[j] for j in np.unique(structure.places[involved, 0])]
    if groupings[1:]:
        raise IrlsError(
            f"The groupings {listing(each.name for each in groupings)} put the same rows together, "
            "so their variances cannot be told apart. Keep one of them."
        )
    (each,) = groupings
    names = [readable(name) for name in each.names]
    raise IrlsError(
        f"The rows cannot tell apart the variances of the random effects {listing(names)} in "
        f"{each.name}. A random slope needs a variable that varies within groups, with more rows in "
        "a group than it has random effects, and each effect must be in one term only. Drop a "
        f"slope, or keep only (1 | {each.name})."
    )


def _products(family: Family, structure: Structure, part: Part) -> Sums:
    """The derivatives' products, those of their diagonals alone, their traces, and the rows' count."""
    design = part.design
    counts = _observations(family, part.batch)
    # A far value would make the products of all the other rows look like rounding error.
    shrinkage = 1 / np.maximum(
        sum(
            (z**2).sum(axis=0)
            / len(z)
            / np.median(z[0] ** 2 + (z**2).mean(axis=0)).clip(min=1e-300)
            for z in design.values
        )
        / 100,
        1,
    )
    diagonals = (
        structure.pack([z[:, None] * z * (2 - np.eye(len(z)))[:, :, None] for z in design.values])
        * shrinkage
    )
    products = variance_products(structure, design.gram(counts * shrinkage))
    return Sums(
        (
            products,
            (diagonals * counts) @ diagonals.T / 2,
            diagonals @ (counts * shrinkage),
            counts @ shrinkage**2,
        )
    )
