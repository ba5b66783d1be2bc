"""Which of several collinear columns are the ones reported as aliased.

The fit is the same for any choice, but its coefficients are not. Beside a dummy for each person, a
person's sex has no estimate, and dropping one more dummy in its place would only give it a false
one. So the term with the fewest columns loses, and within a term its reference level.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.parameters import Parameters
from irls.fitting.rank import Rank
from irls.formula.spec import Spec
from irls.formula.terms import Term

_INVOLVED = 1e-7  # a column's least share in a dependency, for it to count as part of it


class _Candidate(NamedTuple):
    """Some `columns` of a term, in the order in which they give way.

    `copies` is empty, or holds these columns again for each other level of one factor.
    """

    term: Term
    columns: Ints
    copies: list[Ints]


def choose_aliased(parameters: Parameters, rank: Rank, find: Callable[[Ints], Rank]) -> Rank:
    """The same rank and null space, with the columns that give way left out of the basis.

    `find` gives the rank of some columns.
    """
    if rank.null_space is None or parameters.spec.parts:  # two parts keep the earlier columns
        return rank
    # Every set of coefficients has the collinearities of X, so the first set decides for all.
    places = parameters.positions
    directions = rank.null_space.directions[places[0]]
    dropped = _columns_to_drop(
        parameters, directions[:, directions.any(axis=0)], rank.sizes[places[0]]
    )
    dropped = parameters.of_columns(dropped)
    if len(dropped) != len(rank.dropped) or np.array_equal(dropped, rank.dropped):
        return rank
    others = find(np.delete(np.arange(len(rank.sizes)), dropped))
    # Only in a design at the edge of the tolerance can the other columns still be collinear.
    return rank if len(others.dropped) else Rank(others.basis, dropped, rank.null_space, rank.sizes)


def _columns_to_drop(parameters: Parameters, null_space: Floats, sizes: Floats) -> Ints:
    """Go through the candidates, and drop as many of each one's columns as the null space can."""
    spec, nonparallel, empty = parameters.spec, parameters.nonparallel, sizes == 0
    directions = null_space[:, ~null_space[empty].any(axis=0)].T.copy()
    dropped = np.flatnonzero(empty).tolist()
    # A parallel slope cannot stand in for nonparallel ones, so it gives way to them.
    candidates = sorted(
        _candidates(spec), key=lambda c: (nonparallel[c.columns].any(), _precedence(spec, c))
    )
    for term, columns, copies in candidates:
        if not directions[:, columns].any():
            continue
        # A term never loses for the sake of an interaction that contains it.
        usable = directions.copy()
        for other in spec.terms:
            if {*term.factors} < {*other.factors}:
                _eliminate(usable, spec.term_columns[other], sizes)
        for copy in copies:  # the dependency must be the same at every level
            usable[:, copy] -= usable[:, columns]
            _eliminate(usable, copy, sizes)
        lost = _eliminate(usable, columns, sizes)
        dropped += _eliminate(directions, np.array(lost, np.intp), sizes)
    return np.sort(np.array(dropped, np.intp))


def _eliminate(directions: Floats, columns: Ints, sizes: Floats) -> list[int]:
    """Gaussian elimination, in place, until no direction (a row) involves any of `columns`.

    Returns the columns that used up a direction.
    """
    pivots = []
    for column in columns.tolist():
        entries = directions[:, column].copy()
        rows = np.flatnonzero(np.abs(entries) * sizes[column] > _INVOLVED)
        if len(rows):
            pivot = np.abs(entries).argmax()
            directions[rows] -= np.outer(entries[rows] / entries[pivot], directions[pivot])
            pivots.append(column)
    return pivots


def _precedence(spec: Spec, candidate: _Candidate) -> tuple[int, ...]:
    """Fewer columns lose first, then interactions, then what comes later in the formula."""
    written, factors = list(spec.factors), candidate.term.factors
    position = max((written.index(code) for code in factors), default=0)
    return len(candidate.columns), -len(factors), -position, -int(candidate.columns.max())


def _candidates(spec: Spec) -> Iterator[_Candidate]:
    """Each term, and each lower term that it holds without the formula's naming it.

    `C(year):treated` has a column for every year, and so holds `treated`. The columns of the
    reference year stand for that, and lose as a term of their own size would.
    """
    for term in spec.terms:
        columns, at_reference, start = spec.term_columns[term], [], 0
        for subterm in term.subterms:
            shape = [spec.factor_width(code, full) for code, full in subterm]
            size = int(np.prod(shape))
            grid, start = columns[start : start + size].reshape(shape, order="F"), start + size
            for axis, (code, full) in enumerate(subterm):
                levels = spec.factors[code].levels
                if size and full and levels and levels.reference is not None:
                    by_level = [part.ravel("F")[::-1] for part in np.moveaxis(grid, axis, 0)]
                    reference = by_level.pop(levels.reference)
                    at_reference += reference.tolist()
                    if len(subterm) > 1:
                        yield _Candidate(term, reference, by_level)
        if len(columns):
            order = dict.fromkeys([*at_reference, *columns[::-1].tolist()])
            yield _Candidate(term, np.array(list(order)), [])
