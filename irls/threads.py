"""The threads that share a pass over the rows, and the limit on BLAS's threads while they run."""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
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


class _ThreadState(threading.local):
    is_worker = False  # whether the thread is one of many workers
    depth = 0  # how many `with serial_blas` blocks the thread is inside
    limits: Sequence[int] = ()  # each BLAS library's thread limit before the outermost of those
    pool: ThreadPoolExecutor | None = None  # its workers, kept until it leaves all those blocks


_state = _ThreadState()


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
    """Holds BLAS to one thread.

    Some libraries keep a limit for each thread, which that thread restores. The others have one
    for the process, which the last thread to finish restores.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.libraries: list[Any] | None = None
        self.first_limits: Sequence[int] = ()

    def __enter__(self) -> None:
        if not _state.depth:
            with self.lock:
                self._limit_to_one()
        _state.depth += 1

    def __exit__(self, *error: object) -> None:
        if _state.depth == 1:
            with self.lock:
                self.users -= 1
                self._restore()
        _state.depth = max(_state.depth - 1, 0)  # a fork has already set it to 0
        if not _state.depth and _state.pool:
            pool, _state.pool = _state.pool, None
            pool.shutdown()

    def _limit_to_one(self) -> None:
        if self.libraries is None:
            self.libraries = self._prepare()
        found = [library.num_threads for library in self.libraries]
        if not self.users:
            self.first_limits = found
        _state.limits = [
            own if _limits_each_thread(library) else first
            for library, own, first in zip(self.libraries, found, self.first_limits, strict=True)
        ]
        for library, limit in zip(self.libraries, found, strict=True):
            if limit != 1:
                _set_limit(library, 1)
        self.users += 1

    def _restore(self) -> None:
        for library, limit in zip(self.libraries or (), _state.limits, strict=True):
            if limit != 1 and (not self.users or _limits_each_thread(library)):
                _set_limit(library, limit)

    def _prepare(self) -> list[Any]:
        """Find the libraries. This waits for the first work, so that importing changes nothing."""
        # glibc returns freed memory to the system until it has seen one large array freed. After
        # this one, which is never touched, each block's scratch arrays reuse the last block's.
        np.empty(24 * 2**20, np.uint8)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self.lock.acquire,
                after_in_parent=self.lock.release,
                after_in_child=self._release_in_child,
            )
        return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)

    def _release_in_child(self) -> None:
        """A forked process has none of the threads that would have restored the limits."""
        if self.users:
            limits = _state.limits if _state.depth else self.first_limits
            for library, limit in zip(self.libraries or (), limits, strict=True):
                if _state.depth or not _limits_each_thread(library):
                    _set_limit(library, limit)
        self.users, _state.depth, _state.pool = 0, 0, None
        self.lock.release()


def _limits_each_thread(library: Any) -> bool:
    """Whether the limit is per thread, by "Semantics of thread limiting" in threadpoolctl."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return bool(library.internal_api == "mkl")


def _set_limit(library: Any, count: int) -> None:
    # From threadpoolctl 3.8, OpenBLAS obeys only the thread that controls it. Fits start and end
    # in any thread, so each takes control and gives it up again.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


serial_blas = _SerialBlas()


def thread_count() -> int:
    """As many threads as the CPUs, the container and the user's BLAS limit all allow."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with serial_blas:
        return min(cpus or 1, cpu_quota(), MAX_THREADS, *_state.limits)


def run_alone(function: Callable[[T], R], item: T) -> R:
    """Call `function` as one of many workers: neither it nor BLAS starts threads."""
    was_worker, _state.is_worker = _state.is_worker, True
    try:
        with serial_blas, np.errstate(all="ignore"):  # results are checked for inf and NaN instead
            return function(item)
    finally:
        _state.is_worker = was_worker


def in_threads(function: Callable[[T], R], items: Sequence[T], worth: bool = True) -> Iterator[R]:
    """`map` over threads. Results come in order, so sums of them repeat to the bit."""
    if len(items) < 2 or not worth or _state.is_worker:
        return map(function, items)
    if (threads := thread_count()) == 1:
        return (run_alone(function, item) for item in items)
    return _in_pool(function, items, threads)


def in_blocks(function: Callable[[slice], Floats], n_rows: int, size: int) -> Floats:
    """An array whose last axis is the rows, which `function` computes up to `size` at a time."""
    return joined_blocks(function, chunks(n_rows, size))


def joined_blocks(function: Callable[[slice], Floats], blocks: list[slice]) -> Floats:
    n_rows, values = blocks[-1].stop, None
    for rows, part in zip(blocks, in_threads(function, blocks), strict=True):
        values = np.empty((*part.shape[:-1], n_rows)) if values is None else values
        values[..., rows] = part
    assert values is not None
    return values


def _in_pool(function: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    # A short queue bounds the memory of waiting results, and the wait after Ctrl-C.
    queue: deque[Future[R]] = deque()
    with ExitStack() as cleanup:
        pool = _state.pool or ThreadPoolExecutor(threads, "irls")
        if _state.depth:
            _state.pool = pool
        else:
            cleanup.enter_context(pool)
        cleanup.callback(wait, queue)
        for item in items:
            queue.append(pool.submit(run_alone, function, item))
            if len(queue) > 2 * threads:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
