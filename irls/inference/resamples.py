"""Frames drawn with replacement from the rows or the clusters of the user's frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Ints, is_nested
from irls.columns.frames import Frame, library_of
from irls.columns.identify import identify
from irls.columns.read import read_column
from irls.errors import IrlsError, counted


class Resampler:
    """`labels` has the codes of each column to renumber. The first has the `count` clusters."""

    def __init__(self, data: Any, cluster: str | Sequence[str] | None) -> None:
        if library_of(data) not in ("pandas", "polars") or getattr(data, "shape", ())[1:] == ():
            raise IrlsError(
                f"irls.bootstrap takes a pandas or Polars frame in memory, and the data is a "
                f"{type(data).__name__}. Convert it first, or .compute() a Dask frame."
            )
        # A copy has its columns in a few blocks, from which rows are taken faster.
        self.data = data.copy() if isinstance(data, pd.DataFrame) else data
        self.labels = {} if cluster is None else _labels(Frame(data), cluster)
        self.count = len(data)
        if self.labels:
            clusters = next(iter(self.labels.values()))
            self.order, self.sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
            self.ends, self.count = self.sizes.cumsum(), len(self.sizes)
        if self.count < 2:
            raise IrlsError(
                f"The bootstrap needs at least 2 {'clusters' if self.labels else 'rows'}, and the "
                f"data has {self.count}."
            )

    def original(self) -> Any:
        """A copy of the data, which the function is free to change."""
        return self._take(np.arange(len(self.data)), {})

    def renumbered(self, rng: np.random.Generator) -> Any:
        """The data with its clusters under other numbers."""
        labels = {name: rng.permutation(c.max() + 1)[c] for name, c in self.labels.items()}
        return self._take(np.arange(len(self.data)), labels)

    def draw(self, rng: np.random.Generator) -> Any:
        drawn = np.sort(rng.integers(self.count, size=self.count))  # in order, they copy faster
        if not self.labels:
            return self._take(drawn, {})
        sizes = self.sizes[drawn]
        turn = np.repeat(np.arange(self.count), sizes)  # the draw that each new row belongs to
        rows = self.order[np.arange(len(turn)) + (self.ends[drawn] - sizes.cumsum())[turn]]
        first, *within = self.labels
        labels = {name: turn * len(self.data) + self.labels[name][rows] for name in within}
        return self._take(rows, {first: turn} | labels)

    def _take(self, rows: Ints, labels: dict[str, Ints]) -> Any:
        if not isinstance(self.data, pd.DataFrame):
            return self.data[rows].with_columns(**labels)
        frame = self.data.take(rows)
        frame.index = pd.RangeIndex(len(rows))  # repeated labels would misalign the user's Series
        for name, values in labels.items():
            frame[name] = values
        return frame


def _labels(frame: Frame, cluster: str | Sequence[str]) -> dict[str, Ints]:
    names = list(cluster) if isinstance(cluster, list | tuple) else [cluster]
    if not (names and all(isinstance(name, str) for name in names)):
        raise IrlsError(
            "cluster must be a column's name, or a list of names, as each resample renumbers "
            "that column. Put the labels in the data."
        )
    labels: dict[str, Ints] = {}
    for name in map(str, names):
        column, gaps = read_column(name, frame[name], keep_text=True)
        if gaps is not None:
            raise IrlsError(
                f"cluster ({name}) is missing in {counted(gaps.sum(), 'row')}. Give every row a "
                "label, or drop those rows."
            )
        codes = labels[str(frame.find(name))] = pd.factorize(identify(column)[0])[0]
        if not is_nested(codes, next(iter(labels.values()))):
            raise IrlsError(
                f"Some values of {name} occur in several clusters of {names[0]}. List first the "
                "column whose clusters are drawn, and then only columns that are nested in it."
            )
    return labels
