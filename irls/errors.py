"""The errors and the warning that irls raises, and helpers for their wording."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np

_PACKAGE = str(Path(__file__).parent / "_")[:-1]
_HELD: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)


class IrlsError(ValueError):
    """A refusal. The message names the column or term, the cause and the fix."""


class FitError(IrlsError):
    """A fit that has no result. `cost_trace` is empty if Newton's method never started."""

    cost_trace: Any = np.empty(0)


class SeparationError(FitError):
    """The model predicts every row perfectly, so no coefficient has a finite estimate.

    Attributes
    ----------
    cost_trace : array
        The cost at the start and after each step that was taken, as in a result.
    """


class ConvergenceError(FitError):
    """The solver did not reach the optimum.

    Attributes
    ----------
    cost_trace : array
        The cost at the start and after each step that was taken, as in a result.
    """


class IrlsWarning(UserWarning):
    """The result is right, but part of what was asked for does not exist."""


def warn(message: str) -> None:
    """Issue an `IrlsWarning` that points at the first line outside this package."""
    if (held := _HELD.get()) is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and (
        frame.f_code.co_filename.startswith((_PACKAGE, "<formula"))
        or frame.f_globals.get("__name__") in ("functools", "contextlib")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, IrlsWarning, stacklevel=level)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect `warn`'s messages. Unlike `catch_warnings`, it leaves other threads alone."""
    messages: list[str] = []
    token = _HELD.set(messages)
    try:
        yield messages
    finally:
        _HELD.reset(token)


def listing(items: Iterable[Any], limit: int = 8, show: Callable[[Any], str] = repr) -> str:
    """The first `limit` items, separated by commas, and how many more there are."""
    items = list(items)
    shown = ", ".join(show(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: SupportsFloat, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{float(count):,.0f} {noun}{'' if float(count) == 1 else 's'}"


def require_choice(option: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse a value that is not one of an option's choices."""
    choices = list(choices)
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise IrlsError(f"{option}={value!r} is not known. Use one of {listing(choices, 12)}.")


def whole_number(option: str, value: Any, least: int, most: float = math.inf) -> int:
    """The value as an integer, if it is one in this range."""
    if not (
        isinstance(value, Real) and least <= float(value) <= most and float(value).is_integer()
    ):
        given = (
            f"{option}, which is a column here,"
            if hasattr(value, "iloc")
            else f"{option}={value!r}"
        )
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise IrlsError(f"{given} must be a whole number, {allowed}.")
    return int(float(value))


def require_probability(option: str, value: Any) -> None:
    """Refuse a value outside the open interval from 0 to 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise IrlsError(f"{option}={value!r} must be a number strictly between 0 and 1.")
