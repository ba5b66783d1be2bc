"""A result's methods that use the response's whole distribution, and not only its mean."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.output import Coded, Names, labelled, shape_of
from irls.diagnostics.goodness import Observed, frequencies, quantiles
from irls.diagnostics.outcomes import Checked
from irls.diagnostics.predictive import Predictive
from irls.diagnostics.residuals import fitted_eta
from irls.diagnostics.sizes import size_column
from irls.effects.new_rows import for_each_row, in_kind_of
from irls.effects.prediction import Predicted
from irls.effects.unseen import Choice, Unseen
from irls.errors import IrlsError, require_choice, whole_number
from irls.formula.encode import Encoder
from irls.formula.inputs import OptionColumn
from irls.inference.fitted import FittedModel
from irls.report.plots.goodness import draw_quantiles, draw_rootogram
from irls.results.predicting import Predicting
from irls.results.scoring import Scoring
from irls.sources.batch import Batch
from irls.sources.on_dask import is_dask

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Simulating(Predicting, Scoring):
    def simulate(
        self,
        repeats: int = 1,
        *,
        data: Any = None,
        seed: int = 0,
        unseen: Literal["raise", "nan"] = "raise",
    ) -> pd.DataFrame:
        """Responses drawn from the fit, as R's `simulate`. The estimates are taken as true.

        Random effects are drawn anew in each repeat, and shared by the rows of a group. Fixed
        effects keep their estimates. A row at a limit under separation always gets that outcome.
        A row gets one draw, whatever its frequency or sampling weight.

        Parameters
        ----------
        repeats : int
        data : data frame, optional
            By default, the fitted rows. It needs no response, but does need any groups and trials,
            and weights that are totals, exposures or inverse variances.
        seed : int
        unseen : {"raise", "nan"}
            As for `predict`.

        Returns
        -------
        DataFrame
            The columns 0, 1, ... have the response as it was given: labels, counts out of trials,
            shares or rates. A row that has no finite prediction is missing.

        Examples
        --------
        >>> fit.simulate(3).shape
        (80, 3)
        """
        size, fitted = self._size_column("simulate()"), self._fitted.in_new_groups
        repeats, response = whole_number("repeats", repeats, 1), fitted.spec.response
        require_choice("unseen", unseen, ("raise", "nan"))
        labels = response.outcomes
        if response.other is not None and not fitted.spec.inputs.trials:
            labels = response.other, response.event
        names: Names = Coded(range(repeats), labels) if labels else range(repeats)
        draw = partial(_responses, repeats, _generator(seed))
        if is_dask(data):
            raise IrlsError("simulate() needs all the rows at once. Call .compute() on the frame.")
        with self._analysis.working("Simulating"):
            if data is not None:
                found = _for_new_rows(fitted, size, draw, names, data, None, Unseen(unseen))
                return cast(pd.DataFrame, found)
            rows = self._checked("simulate()", None, unseen, True, with_effects=False)
            values = draw(Predictive.of(fitted, size, rows.eta, rows.batch.table))
        return cast(pd.DataFrame, labelled(values, rows.batch.table.index, names))

    def predict_distribution(
        self, new: Any = None, *, up_to: int, offset: Any = None, unseen: Choice = "raise"
    ) -> pd.DataFrame:
        """Each row's P(y = 0), ..., P(y = `up_to`), for a response of counts.

        As in `predict`, a known group has its estimated random effects, and those of a new one
        are averaged over. For shares or rates that have their totals as weights, y is the count.

        Parameters
        ----------
        new
            As for `predict`. It needs any trials, totals or exposures too.
        up_to : int
            The largest count. What a row's probabilities lack of 1 is that of a larger one.
        offset
            As for `predict`.
        unseen
            As for `predict`.

        Examples
        --------
        >>> visits = irls.glm("n ~ 1", {"n": [0, 1, 1, 2]}, "poisson")
        >>> visits.predict_distribution(up_to=2).iloc[0].round(3).to_dict()
        {0: 0.368, 1: 0.368, 2: 0.184}
        """
        size = self._size_of_counts("predict_distribution()", "predict()")
        names = range(whole_number("up_to", up_to, 0) + 1)
        pmf, rule = partial(Predictive.pmf, up_to=names[-1]), self._analysis.unseen(unseen)
        if new is None:
            found = self._per_row(names, partial(_on_fitted_rows, size, pmf), offset)
        else:
            found = _for_new_rows(self._fitted, size, pmf, names, new, offset, rule)
        return cast(pd.DataFrame, found)

    def quantile_residuals(self, seed: int = 0, *, data: Any = None) -> pd.Series[float]:
        """Residuals that are standard normal if the model is right (Dunn and Smyth, 1996).

        Each is the normal quantile of the response's place in its fitted distribution. A count
        or a category covers a range of places, from which one is drawn.

        With random terms they are marginal, as in DHARMa, though by integration and so with no
        noise of simulation. Those of one group are then correlated, and one beyond ±6 may be
        overstated. A response whose probability underflows, beyond about ±38, gets ±inf. With
        frequency weights, a residual is that of one copy.

        Parameters
        ----------
        seed : int
        data : data frame, optional
            Rows with the response. By default, the fitted rows.

        Examples
        --------
        >>> bool(0.7 < fit.quantile_residuals().std() < 1.3)
        True
        """
        with self._analysis.working("Computing rows"):
            rows, observed = self._observed("quantile_residuals()", data)
            values = observed.model.quantile_residuals(observed.y, _generator(seed))
        table, name = rows.batch.table, "quantile_residual"
        if data is None:
            return cast("pd.Series[float]", labelled(values, table.index, name))
        return cast("pd.Series[float]", in_kind_of(data, table, values, name))

    def plot_quantiles(self, *, data: Any = None, seed: int = 0, ax: Axes | None = None) -> Axes:
        """The `quantile_residuals` against normal quantiles. Too steep a line is overdispersion.

        If the model is right, all the points lie in the band in at least 95% of data sets. With
        random terms, the band allows for the rows of a group straying together. There is none
        with `cluster=`, or with over 2√n parameters, which make the residuals too small.

        At most 200 of the ordered residuals are shown, the extremes among them. Of over a million
        rows, or 20,000 with random terms, a random sample is used.

        Parameters
        ----------
        data : data frame, optional
            As for `quantile_residuals`. The band takes the estimates as true, and so is too narrow
            for held-out rows, unless they are far fewer than the fitted ones.
        seed : int
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_quantiles().get_xlabel()
        'Normal quantile'
        """
        with self._analysis.working("Plotting"):
            table, remark = quantiles(self._observed("plot_quantiles()", data)[1], _generator(seed))
        kind = "Marginal quantile" if self._fitted.block.random else "Quantile"
        label = f"{kind} residual of {self._fitted.spec.response.factor.code}"
        return draw_quantiles(ax, table, remark, label)

    def plot_rootogram(
        self, *, up_to: int | None = None, data: Any = None, seed: int = 0, ax: Axes | None = None
    ) -> Axes:
        """How often each count occurs, hung from how often the fit expects it.

        A bar that ends below zero is a count that is commoner than expected (Kleiber and Zeileis,
        2016). If the model is right, the bars end in the band, of which `plot_quantiles` says more.
        With random terms, the expected frequencies are means over simulated groups.

        Parameters
        ----------
        up_to : int, optional
            By default the 99th percentile. Higher counts share the last bar, and beyond 30 bars,
            neighbouring counts share one.
        data
            As for `plot_quantiles`.
        seed : int
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> visits = irls.glm("n ~ 1", {"n": [0, 1, 1, 2]}, "poisson")
        >>> [label.get_text() for label in visits.plot_rootogram().get_xticklabels()]
        ['0', '1', '2', '3+']
        """
        what = "plot_rootogram()"
        self._size_of_counts(what, "plot_quantiles(), or for categories confusion_matrix()")
        up_to = None if up_to is None else whole_number("up_to", up_to, 0)
        with self._analysis.working("Plotting"):
            table, remark = frequencies(self._observed(what, data)[1], up_to, _generator(seed))
        response, weights = self._fitted.spec.response.factor.code, self._fitted.spec.inputs.weights
        return draw_rootogram(
            ax, table, remark, response + (f" × {weights.label}" if weights else "")
        )

    def _size_column(self, what: str) -> OptionColumn | None:
        if self._analysis.members:
            raise IrlsError(f"{what} is not pooled. Ask each of the result's `fits` for it.")
        return size_column(self._fitted, self._analysis.fit, what)

    def _size_of_counts(self, what: str, instead: str) -> OptionColumn | None:
        size, family = self._size_column(what), self._fitted.family
        is_one_event = family.is_probability and size is None
        if is_one_event or self._fitted.distribution.is_categorical or not family.counts_events:
            raise IrlsError(f"{what} is for a response of counts. Use {instead}.")
        return size

    def _observed(self, what: str, data: Any) -> tuple[Checked, Observed]:
        size, weights = self._size_column(what), self._fitted.spec.inputs.weights
        if self._fitted.distribution.kind == "multinomial":
            raise IrlsError(
                f"{what} needs outcomes that have an order, and a multinomial's have none. Use "
                "confusion_matrix() or simulate()."
            )
        if weights and weights is not size:
            raise IrlsError(
                f"{what} counts the rows equally, but the fit weights them ({weights.label}), so "
                "a true model could fail. If a weight counts identical rows, pass it as "
                "freq_weights=. For a sample, check an unweighted fit."
            )
        rows = self._checked(what, data, "raise", True, with_effects=False)
        return rows, Observed.of(rows, size)


def _generator(seed: int) -> np.random.Generator:
    # A stream of its own: data that were simulated with the same seed would be tied to its draws.
    return np.random.default_rng([whole_number("seed", seed, 0), *b"irls"])


def _responses(repeats: int, rng: np.random.Generator, rows: Predictive) -> Floats:
    """Draws, as shares or rates if the response was given so."""
    are_totals = rows.fitted.family.counts_events and not rows.fitted.spec.inputs.trials
    return rows.draws(repeats, rng) / (rows.sizes if are_totals else 1)


def _on_fitted_rows(
    size: OptionColumn | None,
    values: Callable[[Predictive], Floats],
    fitted: FittedModel,
    batch: Batch,
) -> Floats:
    return values(Predictive.of(fitted, size, fitted_eta(fitted, batch), batch.table))


def _for_new_rows(
    fitted: FittedModel,
    size: OptionColumn | None,
    values: Callable[[Predictive], Floats],
    names: Names,
    new: Any,
    offset: Any,
    unseen: Unseen,
) -> Any:
    fitted = fitted.for_rows

    def compute(encoder: Encoder) -> Floats:
        eta = Predicted.of(fitted, encoder.design(), encoder.offset(), encoder.table).eta
        return values(Predictive.of(fitted, size, eta, encoder.table))

    each = partial(unseen.values, fitted, compute, shape_of(names, 0)[:-1])
    return for_each_row(
        fitted.spec, new, offset, each, names, fitted.spec.inputs.group_columns, weights=size
    )
