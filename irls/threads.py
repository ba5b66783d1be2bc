"""Our threads, and BLAS held to one of its own while they run."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS before threadpoolctl looks for it)
import threadpoolctl

from irls.arrays import Floats, chunks

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8  # beyond this, threads mostly wait for the interpreter's lock
_state = threading.local()

# glibc returns freed memory to the system until it has seen one large array freed. After this
# one, which is never touched, each block's scratch arrays reuse the last block's pages.
np.empty(24 * 2**20, np.uint8)


@cache
def _blas_libraries() -> list[Any]:
    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def cpu_quota(root: Path = Path("/sys/fs/cgroup")) -> int:
    """The CPUs that a container's cgroup (version 2, or 1) allows."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((root / name).read_text() for name in names).split())
        except (OSError, ValueError):  # no such cgroup, or "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return MAX_THREADS


class _SerialBlas:
    """Holds BLAS to one thread. The setting is the process's, so the last user restores it."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.before: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.before = [library.num_threads for library in _blas_libraries()]
                self.hold()
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self._set(self.before)

    def hold(self) -> None:
        """Set the limit. Each worker does so too, as some libraries keep it by thread."""
        self._set([1] * len(_blas_libraries()))

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(_blas_libraries(), counts, strict=True):
            # In recent threadpoolctl, OpenBLAS's public setter obeys only the first thread that
            # used it. Fits start and end in any thread, and take turns by the lock here.
            getattr(library, "_real_set_num_threads", library.set_num_threads)(count)

    def reset_after_fork(self) -> None:
        if self.users:
            self._set(self.before)
        self.lock, self.users = threading.Lock(), 0


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.reset_after_fork)


def thread_count() -> int:
    """As many threads as the CPUs, the container and the user's BLAS limit all allow."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cpu_quota(), MAX_THREADS, *serial_blas.before)


def run_alone(function: Callable[[T], R], item: T) -> R:
    """Call `function` as one of many workers: it starts no threads of its own."""
    was_alone, _state.alone = getattr(_state, "alone", False), True
    try:
        with np.errstate(all="ignore"):  # results are checked for inf and NaN instead
            return function(item)
    finally:
        _state.alone = was_alone


def in_threads(function: Callable[[T], R], items: Sequence[T], worth: bool = True) -> Iterator[R]:
    """`map` over threads. Results come in order, so sums of them repeat to the bit."""
    if len(items) < 2 or not worth or getattr(_state, "alone", False):
        return map(function, items)
    return _in_pool(function, items)


def in_blocks(function: Callable[[slice], Floats], shape: tuple[int, ...], size: int) -> Floats:
    """An array whose last axis is the rows, which `function` computes up to `size` at a time."""
    values = np.empty(shape)

    def fill(rows: slice) -> None:
        values[..., rows] = function(rows)

    list(in_threads(fill, chunks(shape[-1], size)))
    return values


def _in_pool(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    with (
        serial_blas,
        ThreadPoolExecutor(threads := thread_count(), "irls", serial_blas.hold) as pool,
    ):
        # A short queue bounds the memory of waiting results, and the wait after Ctrl-C.
        queue: deque[Future[R]] = deque()
        for item in items:
            queue.append(pool.submit(run_alone, function, item))
            if len(queue) > 2 * threads:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
