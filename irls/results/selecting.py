"""The result of an elastic net: what it selected, and the path that led there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats
from irls.errors import IrlsError
from irls.fitting.path.fit import NetFit
from irls.penalties.elastic_net import RULES, ElasticNet, Path, choose
from irls.report import summary
from irls.report.document import Document
from irls.report.plots.path import draw_cv, draw_path
from irls.results import description
from irls.results.binomial import BinomialResult
from irls.results.categories import MultinomialResult
from irls.results.glm import GlmResult
from irls.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUMMARY_ROWS = 100


class ElasticNetResult(Result):
    """What `elastic_net` returns. It predicts and scores, and has no errors or tests.

    In the examples, `net` is ``irls.elastic_net("admitted ~ exam1 + exam2", students)``.
    """

    @property
    def penalty(self) -> float:
        """The penalty that was given, or chosen."""
        return self._net.strength

    @property
    def selected(self) -> list[str]:
        """The columns whose coefficient is not zero, for any outcome, without the intercept."""
        spec, beta = self._fitted.spec, self._fitted.estimate.gamma
        nonzero = np.flatnonzero(beta[self._fitted.parameters.positions].any(axis=0))
        return [spec.column_names[j] for j in nonzero if j >= spec.has_intercept]

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients, with a row for each penalty from the largest down."""
        path, names = self._path, self._names
        values = np.zeros((len(path.penalties), len(names)))
        values[:, path.columns] = path.coefficients
        return pd.DataFrame(values, self._penalties, names, copy=False)

    @property
    def cv(self) -> pd.DataFrame:
        """By penalty: the mean held-out `deviance`, its `std_error`, and `n_selected`."""
        means, errors = self._deviances
        parameters, is_nonzero = self._fitted.parameters, self.path.to_numpy() != 0
        slopes = parameters.positions[:, parameters.spec.has_intercept :]
        counts = is_nonzero[:, slopes].any(axis=1).sum(axis=1)
        columns = {"deviance": means, "std_error": errors, "n_selected": counts}
        return pd.DataFrame(columns, self._penalties, copy=True)

    def plot_path(self, *, ax: Axes | None = None) -> Axes:
        """Each coefficient against the penalty, per standard deviation of its column.

        Examples
        --------
        >>> irls.elastic_net("admitted ~ exam1 + exam2", students).plot_path().get_xlabel()
        'Penalty'
        """
        path, parameters = self._path, self._fitted.parameters
        shown = ~np.isin(path.columns, parameters.intercepts)
        names = [formatting.readable(parameters.names[j]) for j in path.columns[shown]]
        step = int(np.argmax(path.penalties == self.penalty))
        values = (path.coefficients * path.sds)[:, shown]
        with self._analysis.working("Plotting"):
            return draw_path(ax, path.penalties, values, names, step, "Coefficient × column's SD")

    def plot_cv(self, *, ax: Axes | None = None) -> Axes:
        """The held-out deviance against the penalty, with the choices of "cv" and "1se".

        Examples
        --------
        >>> irls.elastic_net("admitted ~ exam1 + exam2", students).plot_cv().get_ylabel()
        'Held-out deviance'
        """
        marks = {f'"{rule}"': choose(rule, self._deviances) for rule in RULES}
        with self._analysis.working("Plotting"):
            return draw_cv(ax, self._path.penalties, self._deviances, marks)

    def summary(
        self, alpha: float = 0.05, method: Any = None, exponentiate: bool = False
    ) -> Document:
        """What was modelled, how the penalty was chosen, and the nonzero coefficients.

        Examples
        --------
        >>> "10-fold" in str(irls.elastic_net("admitted ~ exam1 + exam2", students).summary())
        True
        """
        if method is not None:
            raise IrlsError(self._net.without_errors)
        return description.selection(self._analysis, self._net, _SUMMARY_ROWS, exponentiate)

    def __repr__(self) -> str:
        return self._overview.as_text()

    def _repr_html_(self) -> str:
        return self._overview.as_html()

    def conf_int(self, alpha: float = 0.05, method: Any = None) -> NoReturn:
        """Refused: no interval is valid after selection.

        Examples
        --------
        >>> irls.elastic_net("admitted ~ exam1 + exam2", students).conf_int()
        Traceback (most recent call last):
        irls.errors.IrlsError: An elastic net has no standard errors...
        """
        raise IrlsError(self._net.without_errors)

    def _own_split(self, folds: Any) -> tuple[Any, str | None]:
        """Keep the net's `group` whole, or else its labelled folds, which may stand for groups."""
        fit = self._fit
        labels = fit.splitting.labels
        if labels is None:
            return folds, fit.split_column
        if not isinstance(folds, int | np.integer):
            return folds, None
        return min(int(folds), len(np.unique(labels))), fit.split_column

    @property
    def _fit(self) -> NetFit:
        return cast(NetFit, self._analysis.fit_for("This"))

    @property
    def _overview(self) -> Document:
        return description.selection(self._analysis, self._net, summary.OVERVIEW_ROWS, False)

    @property
    def _net(self) -> ElasticNet:
        assert isinstance(self._fitted.penalty, ElasticNet)
        return self._fitted.penalty

    @property
    def _path(self) -> Path:
        assert self._net.path is not None
        return self._net.path

    @property
    def _penalties(self) -> pd.Index[Any]:
        return pd.Index(self._path.penalties.copy(), name="penalty")

    @property
    def _deviances(self) -> Any:
        if self._path.deviances is None:
            raise IrlsError(
                "The penalty was given, so nothing was cross-validated. Pass penalty='cv'."
            )
        return self._path.deviances


class ElasticNetGlmResult(ElasticNetResult, GlmResult):
    """An elastic net for amounts."""


class ElasticNetBinomialResult(ElasticNetResult, BinomialResult):
    """An elastic net for events."""


class ElasticNetMultinomialResult(ElasticNetResult, MultinomialResult):
    """An elastic net for several outcomes."""

    def _centres(self, values: Floats) -> Floats:
        """Each column's least-penalised centre, which L1 draws from the mean toward the median."""
        centres, sds = super()._centres(values), np.ones(values.shape[1])
        if self._net.standardize:
            sds[self._path.columns % len(centres)] = self._path.sds
        for j in np.flatnonzero(self._fit.net.is_penalised & values.any(axis=0)):
            centres[j] = _least_penalised(values[:, j], self._net.l1_ratio, sds[j] or 1.0)
        return centres


def _least_penalised(values: Floats, l1_ratio: float, spread: float) -> float:
    """The c with the least elastic-net penalty on spread·(values − c)."""
    count = len(values)
    if l1_ratio == 1:  # all between the middle two are as good, so take the one with most zeros
        middle = np.sort(values)[[(count - 1) // 2, count // 2]]
        return float(max(middle, key=lambda c: (np.sum(values == c), -abs(c - values.mean()))))
    # The minimum is at a value, or where the slope between two values is zero.
    threshold = l1_ratio / ((1 - l1_ratio) * spread)
    return float(np.median([*values, *(values.mean() + threshold * np.linspace(-1, 1, count + 1))]))
