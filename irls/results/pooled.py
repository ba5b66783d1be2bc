"""The fits of several imputed data sets as one result."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.effects.estimand import Scale, estimate_columns
from irls.errors import IrlsError, IrlsWarning, warn
from irls.inference.fitted import CachedInference
from irls.inference.poolable import check_poolable, warn_of_copies
from irls.inference.pooling import Pooled, complete_df, pooled
from irls.report.provenance import Provenance
from irls.results import description
from irls.results.analysis import Analysis, IntervalMethod
from irls.results.result import Result
from irls.storage.saving import File


def pool(fits: Iterable[Result]) -> PooledResult:
    """Combine the fits of multiply imputed data by Rubin's rules, as R's `mice::pool`.

    Each coefficient gets Barnard and Rubin's degrees of freedom, and its fraction of missing
    information. Any of the models, with any kind of errors, can be pooled.

    Parameters
    ----------
    fits : list of Result
        The same model, fitted to each of two or more imputed data sets.

    Returns
    -------
    PooledResult

    Examples
    --------
    >>> guesses = (students.replace({"exam2": {students["exam2"][0]: v}}) for v in (50, 65, 80))
    >>> pooled = irls.pool(irls.logit("admitted ~ exam1 + exam2", each) for each in guesses)
    >>> list(pooled.tidy())[-2:]
    ['df', 'fmi']
    """
    members = list(fits) if isinstance(fits, Iterable) and not isinstance(fits, Mapping) else []
    if len(members) < 2 or not all(isinstance(fit, Result) for fit in members):
        raise IrlsError(
            "irls.pool takes a list of two or more fits, one for each imputed data set."
        )
    result = combined(members)
    warn_of_copies([fit._fitted for fit in members])
    return result


def combined(members: list[Result]) -> PooledResult:
    """The pooled result. The fits may be identical, as those of a variable with no gaps are."""
    models = [fit._fitted for fit in members]
    check_poolable(models, [fit._analysis.fingerprint() for fit in members])
    fitted = pooled(models)
    cached = CachedInference(
        {},
        indicators=_mean_tallies([fit._analysis.indicators() for fit in members]),
        unweighted=_mean_tallies([fit._analysis.unweighted() for fit in members]),
        absorbed=members[0]._analysis.absorbed(),
    )
    analysis = Analysis(fitted, cached=cached)
    return PooledResult(replace(analysis, members=tuple(fit._analysis for fit in members)), members)


def _mean_tallies(tallies: list[dict[str, Floats]]) -> dict[str, Floats]:
    shared = (name for name in tallies[0] if all(name in each for each in tallies))
    return {name: np.mean([each[name] for each in tallies], axis=0) for name in shared}


class PooledResult(Result):
    """The fits of several imputed data sets, as `irls.pool` combines them.

    It has no likelihood, so `llf` and the figures that rest on it are NaN. Joint tests are D1's F.

    In the examples of its methods, `pooled` is that of the example of `irls.pool`.
    """

    _members: list[Result]

    def __init__(self, analysis: Analysis, members: list[Result]) -> None:
        super().__init__(analysis)
        vars(self).update(_members=members)

    def _why_not(self, name: str) -> str | None:
        if not hasattr(type(self._members[0]), name):
            return self._members[0]._why_not(name)
        return f"{name} is not pooled. Ask each of the result's `fits` for it."

    @property
    def fits(self) -> list[Result]:
        """The fit of each data set."""
        return list(self._members)

    @property
    def fmi(self) -> pd.Series[float]:
        """Each coefficient's fraction of missing information."""
        shares = self._pooled.degrees.shares(self._fitted.estimate.picking().T)
        return self._by_column(shares + (1 - shares) * 2 / (self._fitted.df_coefficients + 3))

    @property
    def df(self) -> pd.Series[float]:
        """Each coefficient's degrees of freedom."""
        return self._by_column(np.array(self._fitted.df_coefficients))

    @property
    def _pooled(self) -> Pooled:
        return cast(Pooled, self._fitted.covariance)

    @property
    def _names(self) -> pd.Index[Any]:
        return self._members[0]._names

    def tidy(self, alpha: float = 0.05, method: IntervalMethod = None) -> pd.DataFrame:
        """The coefficient table, with the columns `df` and `fmi` too.

        Examples
        --------
        >>> bool(pooled.tidy()["fmi"].between(0, 1).all())
        True
        """
        return super().tidy(alpha, method).assign(fmi=self.fmi.to_numpy())

    def margins(self, variables: Any = None, **options: Any) -> pd.DataFrame:
        """A fit's `margins`, computed on each data set and then pooled.

        Examples
        --------
        >>> len(pooled.margins(at={"exam1": [30, 45]}))
        2
        """
        are_means = options.get("which", "mean") == "mean" and options.get("hypothesis") is None
        return self._pooled_frames(
            lambda fit, **own: fit.margins(variables, **own), options, are_means
        )

    def marginal_effects(
        self, at: Any = None, by: Any = None, alpha: float = 0.05, **options: Any
    ) -> pd.DataFrame:
        """A fit's `marginal_effects`, computed on each data set and then pooled.

        Ratios are pooled as logarithms.

        Examples
        --------
        >>> len(pooled.marginal_effects())
        2
        """
        return self._pooled_frames(
            lambda fit, **own: fit.marginal_effects(at, by, **own),
            options | {"alpha": alpha},
            False,
        )

    def _pooled_frames(
        self, frame_of: Callable[..., pd.DataFrame], options: dict[str, Any], are_means: bool
    ) -> pd.DataFrame:
        p_adjust = options.pop("p_adjust", None)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", IrlsWarning)
            frames = [frame_of(fit, **options) for fit in self._members]
        for message in dict.fromkeys(str(each.message) for each in caught):
            warn(message)
        source, n_labels = Provenance.of(frames[0]), list(frames[0]).index("estimate")
        labels, has_df = frames[0].iloc[:, :n_labels], list(frames[0])[-1] == "df"
        for number, frame in enumerate(frames, 1):
            if not frame.iloc[:, :n_labels].equals(labels):
                raise IrlsError(
                    f"Fits 1 and {number} give different rows, as their quartiles, standard "
                    "deviations or groups differ. Give the values yourself, in at= or change=."
                )
        are_ratios, rules = source.null == 1, self._pooled.degrees.rules
        values, errors = (np.array([f[name] for f in frames]) for name in ("estimate", "std_error"))
        complete = [
            complete_df(fit._fitted, frame["df"].to_numpy() if has_df else None)
            for fit, frame in zip(self._members, frames, strict=True)
        ]
        with self._analysis.working("Pooling"):
            values = np.log(values) if are_ratios else values
            within = (errors**2).mean(axis=0)
            total = rules.total(within, values.var(axis=0, ddof=1))
            df = rules.df(np.where(total == 0, 0, 1 - within / total), np.min(complete, axis=0))
            scale = Scale.LOG if are_ratios else Scale.LINK if are_means else Scale.PLAIN
            figures = estimate_columns(
                self._fitted, values.mean(axis=0), np.sqrt(total), df, scale, source.alpha, p_adjust
            )
        footer = source.footer | {"Errors": description.provenance(self._fitted).footer["Errors"]}
        footer |= {"Adjustment": p_adjust.capitalize()} if p_adjust else {}
        return replace(source, footer=footer).attach(labels.assign(**figures))

    def predict(self, new: Any = None, which: Any = "mean", **options: Any) -> Any:
        """The mean of the fits' predictions for `new` rows.

        Examples
        --------
        >>> len(pooled.predict(students))
        80
        """
        if new is None or which == "class":
            raise IrlsError(
                "A pooled result averages the probabilities or means of new rows. Pass those rows, "
                "and take the likeliest outcome from the result if you need it."
            )
        each = (fit.predict(new, which, **options) for fit in self._members)
        return functools.reduce(operator.add, each) / len(self._members)

    def predict_interval(self, *args: Any, **options: Any) -> NoReturn:
        """Refused, as `margins` pools a prediction with its interval."""
        raise IrlsError("For a pooled prediction with its interval, use margins(at={...}).")

    def plot_effect(self, variable: str, *args: Any, **options: Any) -> Any:
        """The pooled comparisons of a fit's `plot_effect`, which needs `reference`.

        Examples
        --------
        >>> pooled.plot_effect("exam1", reference=40).get_yscale()
        'log'
        """
        if options.get("reference") is None:
            raise IrlsError(
                "A pooled result draws comparisons with a reference=. For its predictions, use "
                "irls.plot_estimates(pooled.margins(...))."
            )
        return super().plot_effect(variable, *args, **options)

    def score(self, *args: Any, **options: Any) -> NoReturn:
        """Refused, as each data set has scores of its own."""
        raise IrlsError("Scores are not pooled. Ask each of the result's `fits` for its score().")

    def plot_cost(self, **options: Any) -> NoReturn:
        """Refused, as each of the `fits` has its own."""
        raise IrlsError("A pooled result has no descent of its own. Ask one of its `fits`.")

    def save(self, path: File, *, covariance: bool = True) -> None:
        """Write all the `fits` to one file, which `irls.load` pools again.

        Examples
        --------
        >>> pooled.save("pooled.json")
        >>> irls.load("pooled.json").fmi.equals(pooled.fmi)
        True
        """
        if not covariance:
            raise IrlsError("Pooling needs each fit's covariance. Save without covariance=False.")
        super().save(path, covariance=covariance)
