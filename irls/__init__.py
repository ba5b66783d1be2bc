"""Logistic regression and its GLM relatives, from a formula and a data frame.

To read the source, start with the IRLS step in `step.py`, and then the pipeline in `api.py`.
"""

import contextlib
import importlib
from typing import TYPE_CHECKING

from irls.api import (
    clogit,
    elastic_net,
    glm,
    hurdle,
    load,
    logit,
    multinomial,
    ordinal,
    probit,
    zero_inflated,
)
from irls.errors import ConvergenceError, IrlsError, IrlsWarning, SeparationError
from irls.report.plots.forest import plot_estimates
from irls.results.binomial import BinomialResult, compare_auc
from irls.results.bootstrap import bootstrap
from irls.results.categories import MultinomialResult, OrdinalResult
from irls.results.comparing import lr_test, table
from irls.results.glm import GlmResult
from irls.results.grouped import ConditionalResult
from irls.results.mixed import MixedResult
from irls.results.pooled import PooledResult, pool
from irls.results.result import Result
from irls.results.selecting import ElasticNetResult
from irls.results.two_part import TwoPartResult

__all__ = [
    "BinomialResult",
    "ConditionalResult",
    "ConvergenceError",
    "ElasticNetResult",
    "GlmResult",
    "IrlsError",
    "IrlsWarning",
    "MixedResult",
    "MultinomialResult",
    "OrdinalResult",
    "PooledResult",
    "Result",
    "SeparationError",
    "TwoPartResult",
    "bootstrap",
    "clogit",
    "compare_auc",
    "elastic_net",
    "glm",
    "hurdle",
    "load",
    "logit",
    "lr_test",
    "multinomial",
    "ordinal",
    "plot_estimates",
    "pool",
    "probit",
    "table",
    "zero_inflated",
]


if TYPE_CHECKING:
    from irls import sklearn as sklearn

    __version__: str
else:

    def __getattr__(name):
        """`irls.sklearn` is imported on first use, as scikit-learn is optional and slow to load."""
        if name == "sklearn":
            return importlib.import_module("irls.sklearn")
        if name == "__version__":  # the metadata is slow to load too
            from importlib import metadata

            with contextlib.suppress(metadata.PackageNotFoundError):
                return metadata.version("irls")
            return "0+unknown"  # a checkout that is not installed
        raise AttributeError(f"module 'irls' has no attribute {name!r}")


def __dir__() -> list[str]:
    """Tab completion offers the public names, and not the packages behind them."""
    return __all__
