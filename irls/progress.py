"""The setting in which every computation runs, with a progress bar that counts its passes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from irls.threads import serial_blas

DELAY_SECONDS = 2.0
_current: ContextVar["Progress | None"] = ContextVar("progress", default=None)


@contextmanager
def working(label: str, progress: bool | None) -> Iterator[None]:
    """Hold BLAS to one thread, count passes on a bar, and silence NumPy: results are checked."""
    with serial_blas, np.errstate(all="ignore"), Progress(label, progress):
        yield


class Progress:
    """While open, every pass over the rows advances its bar.

    `wanted` is True (always), False (never) or None (after a delay, where someone is watching).
    """

    def __init__(
        self, label: str, wanted: bool | None, unit: str = " passes", total: int | None = None
    ) -> None:
        self.look: dict[str, Any] = {"desc": label, "unit": unit, "total": total}
        self.wanted, self.passes = wanted, 0
        self.bar: Any = None

    def __enter__(self) -> "Progress":
        self.started, self.token = time.monotonic(), _current.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _current.reset(self.token)
        if self.bar is not None:
            self.bar.close()

    def advance(self) -> None:
        if self.bar is None and self._is_due():
            from tqdm.auto import tqdm

            self.bar = tqdm(**self.look, initial=self.passes, leave=bool(self.wanted))
        self.passes += 1
        if self.bar is not None:
            self.bar.update()

    def _is_due(self) -> bool:
        if self.wanted is None and time.monotonic() - self.started < DELAY_SECONDS:
            return False
        # A service may close stderr, or put None or an object that only writes in its place.
        if self.wanted is False or sys.stderr is None or getattr(sys.stderr, "closed", False):
            return False
        is_terminal = getattr(sys.stderr, "isatty", lambda: False)
        return bool(self.wanted or "ipykernel" in sys.modules or is_terminal())


def count_pass() -> None:
    """Tell the open progress bar, if any, that a pass over the rows has ended."""
    if progress := _current.get():
        progress.advance()
