"""Where a formula's names come from: the data, the caller's variables, or us."""

import builtins
import contextlib
import copy
import importlib
import math
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from irls.formula import levels, precision, splines, transforms

TRANSFORMS: dict[str, Callable[..., Any]] = {
    "center": transforms.center,
    "standardize": transforms.standardize,
    "scale": transforms.standardize,
    "poly": transforms.poly,
    "bs": splines.bs,
    "ns": splines.ns,
    "cr": splines.cr,
    "cc": splines.cc,
    "te": splines.te,
    "s": splines.s,
}
"""The functions that learn from the fitted rows. Each takes a `TransformState` first."""

CONTRASTS = ("Treatment", "Sum", "Poly", "Helmert", "Diff", "ContrastMatrix")
PROVIDED: dict[str, Any] = {
    **TRANSFORMS,
    **{name: getattr(patsy, name) for name in CONTRASTS},
    **{name: getattr(np, name) for name in ("log", "exp", "sqrt")},
    **{name: getattr(builtins, name) for name in ("abs", "bool", "float", "int", "str")},
    "C": levels.C,
    "I": lambda x: x,
    "offset": lambda x: x,
    "_widened": precision.widened,
    "np": np,
    "pd": pd,
}
"""The names that need no import."""


def caller_variables() -> Mapping[str, Any]:
    """The variables where the user called a public function such as `glm`."""
    frame = sys._getframe(4)  # above this one, `_options`, that function and its decorator
    return ChainMap(frame.f_locals, frame.f_globals)


def overrides(name: str, value: Any, called: bool) -> bool:
    """Whether the caller's variable is used for this name, in place of any that irls provides."""
    if name not in PROVIDED:
        return True
    if value is PROVIDED[name] or (called and not callable(value)):
        return False
    # Someone who imported math's log or patsy's bs wants ours, which works on whole columns.
    return not any(vars(module).get(name) is value for module in (math, np, patsy.builtins))


def freeze(value: Any) -> Any:
    """A caller's variable as it is now, in a form that pickles. A function stays itself."""
    if isinstance(value, ModuleType):
        return _Module(value.__name__)
    # An open connection, a lock or a pointer cannot be copied, and each says so in its own way.
    with contextlib.suppress(Exception):
        return copy.deepcopy(value)
    return value


def thaw(value: Any) -> Any:
    """A frozen variable, ready for use."""
    return importlib.import_module(value.name) if isinstance(value, _Module) else value


@dataclass(frozen=True)
class _Module:
    name: str
