"""Threads, processes and interrupts change no bit, and leave BLAS as it was."""

import json
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import irls
from irls import threads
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


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_during_a_fit_gets_its_threads_back(data, tmp_path):
    seen = tmp_path / "threads.json"

    def own(values):
        if not seen.exists():
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                seen.write_text(json.dumps(pool.submit(blas_threads).result(timeout=60)))
        return values

    with threadpool_limits(2):
        irls.logit("y ~ own(x)", data, env={"own": own})
        assert json.loads(seen.read_text()) == blas_threads()
