"""What a GLM's result has if its formula has random terms, for type checkers alone.

They cannot read a formula. Declaring these lets ``fit.group_sd`` pass while ``fit.parms`` still
fails. `MixedResult` implements and documents them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack, overload

from irls.results.result import Result

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    import polars as pl
    from matplotlib.axes import Axes

    from irls.inference.distributions import Test
    from irls.results.predicting import InMemory, Prediction, PredictKeywords, Scale

    class _How(PredictKeywords, total=False):
        marginal: bool

    class MaybeMixed(Result):
        @property
        def n_groups(self) -> int: ...
        @property
        def group_sd(self) -> Any: ...
        @property
        def icc(self) -> Any: ...
        @property
        def quadrature(self) -> int: ...
        @property
        def group_covariance(self) -> dict[str, pd.DataFrame]: ...
        def variance_components(self, alpha: float = 0.05) -> pd.DataFrame: ...
        def group_sd_interval(self, alpha: float = 0.05) -> Any: ...
        def group_test(self, grouping: str | None = None, term: str | None = None) -> Test: ...
        def plot_group_effects(
            self,
            grouping: str | None = None,
            term: str | None = None,
            *,
            alpha: float = 0.05,
            ax: Axes | None = None,
        ) -> Axes: ...
        def group_effects(self, *, alpha: float | None = None) -> Any: ...

        @overload
        def predict(
            self, new: InMemory = None, which: Prediction = "mean", **how: Unpack[_How]
        ) -> pd.Series[float]: ...
        @overload
        def predict(
            self, new: pl.DataFrame, which: Prediction = "mean", **how: Unpack[_How]
        ) -> pl.Series: ...
        @overload
        def predict(
            self, new: dd.DataFrame, which: Prediction = "mean", **how: Unpack[_How]
        ) -> dd.Series: ...
        def predict(self, *args: Any, **how: Any) -> Any: ...

        @overload
        def predict_interval(
            self,
            new: InMemory = None,
            alpha: float = 0.05,
            which: Scale = "mean",
            **how: Unpack[_How],
        ) -> pd.DataFrame: ...
        @overload
        def predict_interval(
            self, new: pl.DataFrame, alpha: float = 0.05, which: Scale = "mean", **how: Unpack[_How]
        ) -> pl.DataFrame: ...
        @overload
        def predict_interval(
            self, new: dd.DataFrame, alpha: float = 0.05, which: Scale = "mean", **how: Unpack[_How]
        ) -> dd.DataFrame: ...
        def predict_interval(self, *args: Any, **how: Any) -> Any: ...

else:
    MaybeMixed = Result
