"""Refusals of random terms whose variances the rows cannot show."""

from functools import partial

import numpy as np
import scipy

from irls.arrays import Floats
from irls.blocks.structure import EffectsOf, Structure
from irls.errors import IrlsError, SeparationError, listing
from irls.families.family import Family
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, Part
from irls.fitting.mixed.working import Working, variance_products
from irls.formatting import readable
from irls.formula.groupings import Grouping
from irls.formula.spec import Spec
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_DEPENDENT, _ABSORBED = 1e-10, 1e-7
_FAR = 100  # times a typical row's square


def require_several_groups(levels: list[Grouping]) -> None:
    for grouping in levels:
        if len(grouping.levels) < 2:
            name = grouping.name
            raise IrlsError(f"{name} has one level in the rows used. Drop (1 | {name}).")


def require_variation(spec: Spec, family: Family, levels: list[Grouping], counts: Floats) -> None:
    """Refuse groups of one row, or of one outcome, given the sums of `count_groups`."""
    is_binary, kind = family.is_probability, "an ordered" if spec.response.outcomes else "a 0/1"
    too_few = "the groups' variance cannot then be told from the rows' own"
    too_alike = "no residual variance is left"
    if is_binary:
        too_few = f"{kind} response cannot then show how groups differ"
        too_alike = "the groups' standard deviation has no finite estimate"
    for grouping, (n_large, n_mixed) in zip(levels, counts, strict=True):
        name = grouping.name
        if not n_large and (is_binary or family.extra_parameters or spec.parts):
            raise IrlsError(
                f"Every group of {name} has one row, and {too_few}. Drop its random terms."
            )
        if not n_mixed and (is_binary or family.estimates_dispersion):
            raise (SeparationError if is_binary else IrlsError)(
                f"{spec.response.factor.code} never varies within a group of {name}, so "
                f"{too_alike}. Keep one row for each group, and drop the random intercept."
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
    products = products / np.outer(sizes, sizes)
    for j, each in enumerate(structure.groupings):
        own = structure.places[:, 0] == j
        if np.linalg.eigvalsh(products[own][:, own])[0] <= _DEPENDENT:
            raise _too_many_effects(each)
    values, axes = np.linalg.eigh(products)
    if values[0] <= _DEPENDENT:
        involved = np.unique(structure.places[np.abs(axes[:, 0]) > 1e-4, 0])
        raise IrlsError(
            f"The groupings {listing(structure.groupings[j].name for j in involved)} put the same "
            "rows together, so their variances cannot be told apart. Keep one of them."
        )


def _too_many_effects(each: EffectsOf) -> IrlsError:
    names = [readable(name) for name in each.names]
    if len({*names}) < len(names):
        return IrlsError(
            f"An effect of {each.name} is in two random terms. A term has an intercept unless it "
            f"starts with 0, as in (1 | {each.name}) + (0 + x | {each.name})."
        )
    return IrlsError(
        f"The rows cannot tell apart the variances of the random effects {listing(names)} in "
        f"{each.name}. A random slope needs a variable that varies within groups, and a group "
        "needs more rows than it has random effects, besides any that the terms predict "
        f"perfectly. Drop a slope, or keep only (1 | {each.name})."
    )


def _products(family: Family, structure: Structure, part: Part) -> Sums:
    """The derivatives' products, those of their diagonals alone, their traces, and the rows."""
    design, counts = part.design, _observations(family, part.batch)
    # A far value would make the products of all the other rows look like rounding error.
    sizes = np.sum([(z**2).sum(axis=0) for z in design.values], axis=0)
    weights = 1 / np.maximum(sizes / (_FAR * (np.median(sizes) or sizes.mean() or 1)), 1)
    pairs = [z[:, None] * z * (2 - np.eye(len(z)))[:, :, None] for z in design.values]
    diagonals = structure.pack(pairs) * weights
    products = variance_products(structure, design.gram(counts * weights))
    own = (diagonals * counts) @ diagonals.T / 2
    return Sums((products, own, diagonals @ (counts * weights), counts @ weights**2))


def require_apart_from_terms(loss: MarginalLoss, levels: list[Grouping], gamma: Floats) -> None:
    """Refuse random effects that the fixed terms give each group already, as C(g) does (1 | g).

    Then Z′WZ has nothing left after X, in the ordinary fit at `gamma`.
    """
    if min(len(each.levels) for each in levels) > len(gamma):
        return
    information, between, squares = loss.sum(partial(_at_zero, loss.marginal, gamma))
    inverse = np.linalg.inv(information)
    for each, taken, total in zip(loss.marginal.structure.groupings, between, squares, strict=True):
        left = total - np.tensordot(taken, inverse)
        for term in each.terms:
            shares = scipy.linalg.eigvals(left[term, term], total[term, term])
            if np.abs(shares).min() < _ABSORBED:  # in a mixture, one may be negative
                names = listing(map(readable, each.names[term]))
                raise IrlsError(
                    f"The fixed terms can stand in for the random effects {names} of {each.name}, "
                    f"which leaves them nothing to vary by. That happens if {each.name} is a fixed "
                    "term too, or if a slope's variable is 0 in all groups but one. Drop the fixed "
                    "term or the random one."
                )


def _at_zero(marginal: MarginalLikelihood, gamma: Floats, part: Part) -> Sums:
    """X′WX, and for each grouping the sums over its groups of Z′WX·X′WZ and of Z′WZ."""
    variances = np.zeros(marginal.n_variances)
    modes = Part(part.batch).modes(marginal, np.append(gamma, variances))
    working, fixed = Working(modes, Structure(), len(gamma)), slice(len(gamma))
    squares = (modes.gram[j, j].sum(axis=-1) for j in range(len(modes.factors)))
    return Sums((working.information()[fixed, fixed], Sums(working.between()), Sums(squares)))
