"""What the rows show of the random terms: their groups, nesting and scales."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from irls.arrays import Floats
from irls.blocks.structure import EffectsOf, Structure, term_sizes
from irls.columns.column import example_rows
from irls.distributions.likelihood import Likelihood
from irls.errors import IrlsError
from irls.formatting import readable
from irls.formula.encode import Encoder
from irls.formula.groupings import Grouping
from irls.formula.spec import Spec
from irls.matrix.design import Design
from irls.matrix.explicit import triangular_root
from irls.matrix.random_design import RandomColumns
from irls.sources.batch import Batch
from irls.sources.grouped import in_runs, require_whole_groups
from irls.sources.rows import Rows, Sums

MAX_VARIANCES = 250
MAX_CROSSED_EFFECTS = 6000
_COLLINEAR = 1e-11


@dataclass(frozen=True)
class Groupings:
    """The `structure` of the random terms, and each grouping's `levels`, in the same order.

    The `rows` have the terms' own columns, in the formula's order.
    """

    spec: Spec
    structure: Structure
    levels: list[Grouping]
    is_nested: bool
    rows: Rows

    @classmethod
    def of(cls, spec: Spec, rows: Rows, fitted: Structure | None = None) -> "Groupings":
        """Those of these rows. The columns are whitened anew, or as in a `fitted` structure."""
        names = spec.inputs.random
        _require_few_variances(spec)
        learned = rows.partitions.apply(partial(_learned, spec))
        found, straddles, roots = learned.reduce(_summary)
        levels = [
            Grouping(name, each[0].append(each[1:]))
            for name, each in zip(names, found, strict=True)
        ]
        known = {each.columns: each for each in fitted.groupings} if fitted else {}
        pairs = zip(names, roots, strict=True)
        effects = [
            known.get(name) or _whitened(spec, name, own, rows.n_rows) for name, own in pairs
        ]
        counts = np.array([len(each.levels) for each in levels])
        order = np.argsort(-counts, kind="stable")
        is_nested = not straddles[order[:-1], order[1:]].any()
        if not is_nested:
            sizes = counts * [len(each.names) for each in effects]
            order = np.argsort(-sizes, kind="stable")
            _require_room([effects[j].name for j in order], sizes[order], rows.partitions.in_memory)
        tables = rows.partitions.apply(Batch.get_table)
        for j in order[::-1]:
            require_whole_groups(replace(spec.inputs, group=names[j]), tables)
        spec = replace(
            spec, inputs=replace(spec.inputs, group=names[order[-1]] if is_nested else ())
        )
        structure = Structure(tuple(effects[j] for j in order))
        rows = replace(rows, partitions=learned.apply(_first))
        return cls(spec, structure, [levels[j] for j in order], is_nested, rows)

    def scaled(self, unit: float) -> "Groupings":
        """The same, with effects that are measured in this `unit` of η."""
        groupings = (replace(g, whitening=g.whitening * unit) for g in self.structure.groupings)
        return replace(self, structure=Structure(tuple(groupings)))

    def arranged(self, rows: Rows, likelihood: Likelihood) -> Rows:
        """Rows that came from `rows`, with whitened columns, and sorted by group."""
        order = [self.spec.inputs.random.index(each.columns) for each in self.structure.groupings]
        rows = replace(rows, sample=None).apply(
            partial(_in_order, self.structure, order, self.is_nested)
        )
        parts = [each.parts for each in self.structure.groupings]
        rows = rows.apply(partial(likelihood.with_one_predictor, parts=parts))
        return in_runs(self.spec.inputs, rows) if self.is_nested else rows.apply(_by_first_grouping)


def _learned(spec: Spec, batch: Batch) -> tuple[Batch, list[Grouping]]:
    encoder = Encoder(spec, batch.table)
    levels, cells = zip(
        *(Grouping.learn(encoder.table, g) for g in spec.inputs.random), strict=True
    )
    values = [*map(encoder.random_columns, spec.inputs.random)]
    return replace(batch, random=RandomColumns([c.codes for c in cells], values, False)), [*levels]


def _first(learned: tuple[Batch, list[Grouping]]) -> Batch:
    return learned[0]


def _summary(learned: tuple[Batch, list[Grouping]]) -> Sums:
    """By grouping: the levels, whether a group straddles those of each other grouping, and the
    columns' triangular factor, in which far rows weigh little.
    """
    batch, groupings = learned
    assert batch.random is not None
    codes, straddles = batch.random.codes, np.zeros((len(groupings),) * 2, int)
    for j, grouping in enumerate(groupings if codes[1:] else ()):
        examples = example_rows(codes[j], len(grouping.levels))[codes[j]]
        straddles[j] = [
            k != j and (other != other[examples]).any() for k, other in enumerate(codes)
        ]
    roots: list[list[tuple[Floats, Floats]]] = []
    for z in batch.random.values:
        if (z == 1).all():
            roots.append([(np.full((1, len(z)), np.sqrt(len(batch))), np.zeros(len(z)))])
            continue
        weights = np.sqrt(Design.of(z).equilibrating())
        far = np.abs(z[:, weights < 1]).max(axis=1, initial=0)
        roots.append([(triangular_root((z * weights).T), far)])
    return Sums((Sums([each.levels] for each in groupings), straddles, Sums(roots)))


def _whitened(
    spec: Spec, grouping: tuple[str, ...], parts: list[tuple[Floats, Floats]], n_rows: int
) -> EffectsOf:
    stacked, far = (
        np.concatenate([root for root, _ in parts]),
        np.max([f for _, f in parts], axis=0),
    )
    width = stacked.shape[1]
    effects = EffectsOf.of(spec, grouping, np.zeros((width, width)))
    for term in effects.terms:
        columns = np.pad(stacked[:, term], ((0, width), (0, 0))) / np.sqrt(n_rows)
        root, sizes = triangular_root(columns), np.linalg.norm(columns, axis=0)
        if (dependent := np.abs(root.diagonal()) <= _COLLINEAR * sizes).any():
            name = readable(effects.names[term][int(dependent.argmax())])
            raise IrlsError(
                f"The random slope of {name} in {effects.name} cannot be estimated: its column is "
                "zero, or a combination of the term's other columns. Drop it."
            )
        whitening = scipy.linalg.solve_triangular(
            root * np.sign(root.diagonal())[:, None], np.eye(len(root))
        ).T
        # Only Λ's first column is not mixed into the others, whose digits a far value would swamp.
        is_far = far[term] > 100 * sizes
        effects.whitening[term, term] = whitening[np.argsort(~is_far, kind="stable")]
    return effects


def _in_order(structure: Structure, order: list[int], is_nested: bool, batch: Batch) -> Batch:
    assert batch.random is not None
    codes, values = batch.random.codes, batch.random.values
    whitened: list[Floats] = [
        each.whitening @ values[j] for j, each in zip(order, structure.groupings, strict=True)
    ]
    return replace(batch, random=RandomColumns([codes[j] for j in order], whitened, is_nested))


def _by_first_grouping(batch: Batch) -> Batch:
    assert batch.random is not None
    codes, batch = batch.random.codes[0], replace(batch, groups=[], source=None)
    is_sorted = np.count_nonzero(np.diff(codes)) == codes.max()
    return batch if is_sorted else batch.take(np.argsort(codes, kind="stable"))


def _require_few_variances(spec: Spec) -> None:
    sizes = [size for grouping in spec.inputs.random for size in term_sizes(spec, grouping)]
    if (count := sum(size * (size + 1) // 2 for size in sizes)) > MAX_VARIANCES:
        raise IrlsError(
            f"The random terms have {count:,} variances and correlations, over the limit of "
            f"{MAX_VARIANCES}. For a factor f with many levels, write (1 | group/f) in place of "
            "(f | group)."
        )


def _require_room(names: list[str], sizes: Floats, in_memory: bool) -> None:
    if not in_memory:
        raise IrlsError(
            f"The groupings {' and '.join(names)} are crossed, so they are solved for over all the "
            "rows at once, and irls does not collect them from Dask. Call .compute() on the "
            "columns that the model uses."
        )
    if (count := int(sizes[1:].sum())) > MAX_CROSSED_EFFECTS:
        raise IrlsError(
            f"The groupings are crossed, and beside those of {names[0]} they have {count:,} random "
            f"effects, over the limit of {MAX_CROSSED_EFFECTS:,}. Drop a grouping or some slopes. "
            "If the labels of one grouping start again in each group of another, write (1 | "
            "outer/inner)."
        )
