"""Calls leave the host as they found it."""

import ctypes
import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import spikefast as sf
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.threads import resolve_workers

DATA = sf.simulate.spiked_gaussian(150, 1200, [90, 40], rng=0)
COUNTS = sf.simulate.clustered_counts(30, 300, rng=0).counts
MILD = sf.TruncatedGamma(2.0, 1.0)


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_overlapping_calls_agree_and_restore_the_host():
    expected = sf.count_spikes(DATA).stages
    with threadpool_limits(2):
        before = blas_threads(), threading.active_count(), np.geterr()
        with ThreadPoolExecutor(6) as pool:
            results = list(pool.map(sf.count_spikes, [DATA] * 18))
        assert (blas_threads(), threading.active_count(), np.geterr()) == before
    assert all(np.array_equal(result.stages, expected) for result in results)


def test_the_hosts_limit_sets_the_default_workers():
    with threadpool_limits(1):
        assert resolve_workers(None) == 1


def test_the_global_random_state_is_untouched():
    generator = np.random.get_bit_generator()
    before = str(generator.state)
    sf.count_spikes(DATA, rng=None)
    assert str(generator.state) == before


def test_the_floating_point_mode_is_untouched():
    def mode():
        tiny = np.array([1e-310]), np.array([1e-40], np.float32)
        return [(x * 0.5)[0] > 0 for x in tiny], ctypes.CDLL(None).fegetround()

    with np.errstate(all="ignore"):
        before = mode()
        sf.count_spikes(DATA), sf.nb_goodness_of_fit(COUNTS)
        assert mode() == before == ([True, True], 0)


@pytest.mark.parametrize("setting", ["raise", "warn"])
def test_a_host_that_traps_numpys_errors_gets_the_same_answers(setting):
    skewed = sf.simulate.coverage(60, 600, 2, rng=0)
    with np.errstate(all=setting):
        assert sf.count_spikes(skewed, transform="log10").population_spikes.shape == (2,)
        assert sf.psi_envelope(skewed, transform="log10", n_sim=19).n_spikes == 2
        assert not sf.methods.compare(skewed, transform="log10").failures
        assert len(sf.ifpca(COUNTS, 2).labels) == len(COUNTS)


def answers(_=None):
    stages = sf.count_spikes(DATA, workers=2).stages
    return stages.pvalue.tolist(), sf.nb_goodness_of_fit(COUNTS).pvalues.tolist(), blas_threads()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_gets_the_same_answers_and_the_hosts_threads(method):
    expected, inside, release = answers(), threading.Event(), threading.Event()

    def hold():  # as another thread would, in the middle of a call
        with serial_blas():
            inside.set()
            release.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    inside.wait()
    try:
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply_async(answers).get(timeout=120) == expected
    finally:
        release.set()
        holder.join()


@pytest.mark.parametrize(
    "job",
    [
        lambda: sf.simulate_top_eigenvalue(MILD, n_samples=500, n_features=2000, n_sim=10**8),
        lambda: sf.simulate_top_eigenvalue(MILD, n_samples=10**6, n_features=10**6, n_sim=10**5),
        lambda: sf.nb_goodness_of_fit(np.tile(COUNTS[:, :4], (300, 1)), 10**7),
        lambda: sf.psi_envelope(DATA, n_sim=10**5),
        lambda: sf.count_spikes_many(dict.fromkeys(range(10**5), DATA), rule="paper", n_sim=10**8),
    ],
    ids=["replicates", "one long replicate", "one long gene", "envelope", "batch"],
)
def test_ctrl_c_stops_a_job_of_many_minutes_and_leaves_the_library_usable(job):
    expected, n_threads = answers(), threading.active_count()
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # Hypothesis has a callback there, in which Python would swallow the interrupt
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            job()
    finally:
        timer.join()
        gc.enable()
        signal.signal(signal.SIGINT, handler)
    assert threading.active_count() == n_threads
    assert answers() == expected


def test_importing_loads_nothing_heavy_and_sets_nothing():
    program = (
        "import os, sys; before = dict(os.environ); import spikefast;"
        "print(os.environ == before, {'numpy', 'scipy', 'threadpoolctl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True set()\n"
