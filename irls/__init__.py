"""Logistic regression and its GLM relatives, from a formula and a data frame."""

from irls.api import glm, logit, probit
from irls.errors import ConvergenceError, IrlsError, IrlsWarning, SeparationError
from irls.results.comparing import lr_test
from irls.results.keeping import load
from irls.results.printing import table
from irls.results.result import Result

__all__ = [
    "ConvergenceError",
    "IrlsError",
    "IrlsWarning",
    "Result",
    "SeparationError",
    "glm",
    "load",
    "logit",
    "lr_test",
    "probit",
    "table",
]
