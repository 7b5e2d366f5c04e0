"""Calls leave the host as they found it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import spikefast as sf
from spikefast._base.threads import resolve_workers

DATA = sf.simulate.spiked_gaussian(150, 1200, [90, 40], rng=0)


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
