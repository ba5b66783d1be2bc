"""The setting in which every computation runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from irls.progress import Progress
from irls.threads import serial_blas


@contextmanager
def working(label: str, progress: bool | None) -> Iterator[None]:
    """Our own threads, a progress bar, and no warnings from NumPy: results are checked instead."""
    with serial_blas, np.errstate(all="ignore"), Progress(label, progress):
        yield
