"""The BLAS guard, whether the limit is the process's or each thread's. `make mkl` runs it too."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  it may bring a BLAS of its own
from threadpoolctl import ThreadpoolController, threadpool_limits

import spikefast as sf
from spikefast._runtime.blas import host_threads, serial_blas
from spikefast._runtime.threads import run_tasks, team

LIBRARIES = ThreadpoolController().select(user_api="blas").lib_controllers
PATIENCE = 60  # seconds, after which a deadlock fails the test


def limits():
    """As the calling thread sees them."""
    return {library.get_num_threads() for library in LIBRARIES}


@pytest.fixture(autouse=True)
def _two_threads():
    if max(limits(), default=1) < 2:
        pytest.skip("BLAS has one thread anyway")
    with threadpool_limits(2, "blas"):
        yield


def limits_of_workers(workers):
    everyone, seen = threading.Barrier(workers, timeout=PATIENCE), []

    def look(_):
        everyone.wait()  # so that each thread takes one task
        seen.append(limits())

    run_tasks(look, range(workers), workers)
    return seen


@contextmanager
def held_elsewhere():
    """Another thread's hold. Yields what ends it and gives its limits before and after."""
    inside, release = threading.Event(), threading.Event()

    def hold():
        before = limits()
        with serial_blas():
            inside.set()
            release.wait(PATIENCE)
        return before, limits()

    def end():
        release.set()
        return holder.result()

    with ThreadPoolExecutor(1) as pool:
        holder = pool.submit(hold)
        try:
            assert inside.wait(PATIENCE)
            yield end
        finally:
            release.set()


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("hold", [serial_blas, lambda: threadpool_limits(1), nullcontext])
def test_every_worker_is_held(hold, workers):
    with hold():
        assert limits_of_workers(workers) == [{1}] * workers
    assert limits() == {2}


def test_helpers_that_started_before_the_hold_are_held():
    with team(3):
        limits_of_workers(3)
        with serial_blas():
            assert limits_of_workers(3) == [{1}] * 3


def test_the_helpers_of_helpers_are_held():
    both, seen = threading.Barrier(2, timeout=PATIENCE), []

    def nest(_):
        both.wait()
        seen.extend(limits_of_workers(2))

    with serial_blas(), team(4):
        run_tasks(nest, range(2), 2)
    assert seen == [{1}] * 4


def test_the_first_of_two_holds_may_end_first():
    with held_elsewhere() as end, serial_blas():
        assert (limits(), host_threads()) == ({1}, 2)
        end()
        assert limits() == {1}
    assert limits() == {2}


def test_a_hold_that_ends_during_another_is_given_back():
    first = serial_blas()
    first.__enter__()
    with held_elsewhere() as end:
        first.__exit__(None, None, None)
        before, after = end()
    assert limits() == {2}
    assert min(after) >= max(*before, 2)


def test_an_inner_hold_does_not_end_the_outer():
    with serial_blas():
        with serial_blas():
            assert host_threads() == 2
        assert limits() == {1}
    assert limits() == {2}


def test_an_error_ends_the_hold():
    with pytest.raises(ZeroDivisionError), serial_blas():
        run_tasks(lambda task: 1 / task, [1, 0, 1, 1], 2)
    assert limits() == {2}


def test_mkl_still_follows_its_global_limit_afterwards():
    mkl = next((library.dynlib for library in LIBRARIES if library.internal_api == "mkl"), None)
    if mkl is None:
        pytest.skip("BLAS is not MKL")

    def in_a_thread_with_no_limit_of_its_own():
        before = mkl.MKL_Get_Max_Threads()
        with serial_blas():
            pass
        mkl.MKL_Set_Num_Threads(1)
        try:
            return limits()
        finally:
            mkl.MKL_Set_Num_Threads(before)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(in_a_thread_with_no_limit_of_its_own).result() == {1}


def test_scipys_blas_is_held_though_it_loads_after_the_first_hold():
    program = (
        "import numpy, threadpoolctl; from spikefast._runtime.blas import serial_blas\n"
        "with serial_blas(): pass\n"
        "import scipy.linalg\n"
        "with serial_blas(): pools = threadpoolctl.threadpool_info()\n"
        "print({pool['num_threads'] for pool in pools if pool['user_api'] == 'blas'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{1}\n"


@pytest.mark.parametrize("shape", [(60, 20_000), (300, 4000), (3000, 150), (900, 1000)], ids=str)
def test_workers_change_no_bit(shape):
    data = np.random.default_rng(0).standard_normal(shape)
    first, *others = (sf.spectrum(data, workers=workers).eigenvalues for workers in (1, 2, 4))
    assert all(np.array_equal(first, other) for other in others)


def test_overlapping_counts_agree_and_restore_each_caller():
    data = np.random.default_rng(0).standard_normal((150, 1200))
    expected = sf.count_spikes(data, workers=1).eigenvalues
    everyone = threading.Barrier(4, timeout=PATIENCE)

    def count(_):
        before = limits()
        everyone.wait()
        found = [sf.count_spikes(data, workers=2).eigenvalues for _ in range(4)]
        everyone.wait()
        return limits() == before, all(np.array_equal(each, expected) for each in found)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [(True, True)] * 4
    assert limits() == {2}


def test_tasks_within_tasks_share_the_workers_and_keep_their_order():
    def inner(task):
        return task, threading.get_ident()

    def outer(first):
        return run_tasks(inner, range(first, first + 50), 3)

    tasks, threads = zip(
        *(pair for part in run_tasks(outer, range(0, 400, 50), 3) for pair in part), strict=True
    )
    assert tasks == tuple(range(400))
    assert len(set(threads)) <= 3
