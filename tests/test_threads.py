"""Threads, processes, interrupts, the progress bar and the cost of importing."""

import contextlib
import io
import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import irls
from irls import progress, threads
from irls.families import binomial
from irls.matrix.basis import Basis
from tests.conftest import simulate


def bits(_=None):
    fit = irls.logit("y ~ x + z + g + C(cl)", simulate(150_000))
    return fit.params.to_numpy().tobytes() + fit.bse.to_numpy().tobytes()


def blas_threads():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


@pytest.mark.parametrize("count", [1, 3])
def test_the_thread_count_does_not_change_a_bit(count, monkeypatch):
    expected = bits()
    monkeypatch.setattr(threads, "thread_count", lambda: count)
    assert bits() == expected


def test_concurrent_fits_agree_and_restore_blas():
    expected = bits()
    with threadpool_limits(3):
        before = blas_threads()
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(bits, range(6))) == {expected}
        assert blas_threads() == before


def test_overlapping_work_leaves_every_thread_its_limit():
    """The first thread to start is the first to finish, while the second still needs the hold."""

    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def on(thread, call):
        return thread.submit(call).result()

    hold = threads.serial_blas
    with threadpool_limits(2), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before = [on(first, limits), on(second, limits), limits()]
        on(first, hold.__enter__)
        on(second, hold.__enter__)
        held = [on(first, limits), on(second, limits)]
        on(first, hold.__exit__)
        held.append(on(second, limits))
        on(second, hold.__exit__)
        assert held == [{1}] * 3
        assert [on(first, limits), on(second, limits), limits()] == before
        assert set(threads.in_threads(lambda _: max(limits()), range(4))) == {1}


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
def test_lazy_work_holds_blas_too(data, monkeypatch):
    def expand(basis, gamma):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return original(basis, gamma)

    fit = irls.logit("y ~ year + I(year**2) + I(year**3)", data.assign(year=1990 + data["cl"]))
    seen, original = set(), Basis.expand
    monkeypatch.setattr(Basis, "expand", expand)
    with threadpool_limits(2):
        assert repr(fit) and str(fit.summary()) and len(fit.cov_params())
    assert seen == {1}


def test_a_limit_of_one_starts_no_thread(monkeypatch):
    expected = bits()
    monkeypatch.delattr(threading.Thread, "start")
    with threadpool_limits(1):
        assert bits() == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_fits_in_a_process_pool(method):
    expected = bits()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(bits).result(timeout=60) == expected


def test_an_interrupt_stops_the_fit_and_cleans_up(monkeypatch):
    def interrupt(eta, y):
        if threading.current_thread() is not threading.main_thread():
            raise KeyboardInterrupt
        return terms(eta, y)

    bits()
    terms, before = binomial.logit_derivatives, (blas_threads(), threading.active_count())
    monkeypatch.setattr(binomial, "logit_derivatives", interrupt)
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    with pytest.raises(KeyboardInterrupt):
        bits()
    assert (blas_threads(), threading.active_count()) == before


@pytest.mark.parametrize(
    ("files", "allowed"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, threads.MAX_THREADS),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        (
            {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"},
            threads.MAX_THREADS,
        ),
    ],
)
def test_a_containers_allowance(tmp_path, files, allowed):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert threads.cpu_quota(tmp_path) == allowed


def test_the_users_blas_limit_is_ours_too():
    with threadpool_limits(1), threads.serial_blas:
        assert threads.thread_count() == 1


@pytest.mark.parametrize(
    ("wanted", "delay", "terminal", "shown"),
    [
        (True, 9, False, True),
        (False, 0, True, False),
        (None, 0, True, True),
        (None, 0, False, False),
        (None, 9, True, False),
    ],
)
def test_the_progress_bar(data, capsys, monkeypatch, wanted, delay, terminal, shown):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    irls.logit("y ~ x", data, progress=wanted)
    assert ("passes" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("wanted", [None, True])
def test_the_progress_bar_with_an_unusual_stderr(data, monkeypatch, wanted):
    written, closed = [], io.StringIO()
    closed.close()
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    for stream in (None, closed, SimpleNamespace(write=written.append)):
        monkeypatch.setattr(sys, "stderr", stream)
        assert irls.logit("y ~ x", data, progress=wanted).nobs == 300
    assert ("passes" in "".join(written)) == bool(wanted)


def test_writing_to_an_outputs_labels_changes_nothing_else(data):
    data.index = [f"row {i}" for i in data.index]
    fit = irls.logit("y ~ x", data)
    for index in (fit.params.index, fit.fittedvalues.index, fit.predict(data).index):
        with contextlib.suppress(ValueError):  # some releases of pandas make it read-only
            index.values[0] = "changed"
    assert fit.params.index[0] == irls.logit("y ~ x", data).params.index[0] == "Intercept"
    assert fit.fittedvalues.index[0] == data.index[0] == "row 0"


def test_importing_leaves_the_process_alone():
    code = """
import os, numpy, pandas, patsy, scipy.linalg, threadpoolctl, concurrent.futures.thread
import tracemalloc, uuid
hooks = []
os.register_at_fork = lambda **hook: hooks.append(hook)
tracemalloc.start()
import irls
print(len(hooks), tracemalloc.get_traced_memory()[1] < 20e6)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0 True\n"


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, pandas, patsy, scipy.linalg; before = set(sys.modules); import irls; "
        "print(*(set(sys.modules) - before))"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = ("scipy.", "matplotlib", "dask", "polars", "tqdm", "tabulate")
    assert [name for name in loaded.stdout.split() if name.startswith(heavy)] == []
