"""Equal, cancelled and abandoned tasks, on Dask's executor with its defaults and on Python's."""

import os
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from tempfile import mkstemp
from unittest import mock

import numpy as np
import pytest
from distributed import Client, Event, LocalCluster

import spikefast as sf

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
DATA = sf.simulate.spiked_gaussian(40, 200, [60, 30], rng=0)
COUNTS = sf.simulate.clustered_counts(30, 900, rng=0).counts
PATIENCE = 60  # seconds, after which a hang fails the test


@pytest.fixture(scope="module")
def cluster():
    with (
        mock.patch.dict(os.environ),  # Dask sets thread limits there
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        yield client


class Meddler(Executor):
    """Passes tasks on, and calls `meddle` with the futures so far after each."""

    def __init__(self, executor, meddle):
        self.executor, self.meddle, self.futures = executor, meddle, []

    def submit(self, function, /, *args):
        self.futures.append(self.executor.submit(function, *args))
        self.meddle(self.futures)
        return self.futures[-1]


def cancelling_the_second(client):
    """Dask's executor, whose second task is cancelled on the cluster before it can run."""
    gate = Event(client=client)
    busy = client.submit(lambda name: (Event(f"{name}!").set(), Event(name).wait()), gate.name)
    assert Event(f"{gate.name}!", client=client).wait(PATIENCE)
    executor, sent = client.get_executor(), []

    def submit(*args, **options):
        sent.append(Client.submit(client, *args, **options))
        return sent[-1]

    def meddle(futures):
        if len(futures) == 2:
            client.cancel(sent[-1], force=True)
            gate.set()
            busy.result()

    client.submit = submit
    return Meddler(executor, meddle)


def without_hanging(call):
    outcome = []

    def run():
        try:
            outcome.append(call())
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    assert outcome, "it hangs"
    return outcome[0]


def test_equal_tasks_each_run(client, tmp_path):
    def load(folder):
        os.close(mkstemp(dir=folder)[0])
        return np.eye(4)

    genes = dict.fromkeys("abcde", partial(load, str(tmp_path)))
    assert len(sf.count_spikes_many(genes, client.get_executor())) == 5
    assert len(list(tmp_path.iterdir())) == 5


def test_a_file_that_changed_is_read_again(client, tmp_path):
    """Dask would answer from the first call's task, for as long as anything refers to it."""
    kept = []

    def submit(*args, **options):
        kept.append(Client.submit(client, *args, **options))
        return kept[-1]

    client.submit, path = submit, tmp_path / "gene.npy"
    for n_samples in 40, 20:
        np.save(path, DATA[:n_samples])
        found = sf.count_spikes_many({"a": path}, client.get_executor(), transform=None)["a"]
        assert found.spectrum.n_samples == n_samples


def test_a_cancelled_gene_is_one_failure_though_the_others_equal_it(client):
    executor = cancelling_the_second(client)
    results = without_hanging(lambda: sf.count_spikes_many(dict.fromkeys("abcd", DATA), executor))
    assert list(results.failures) == ["b"]
    assert "cancelled" in results.failures["b"]
    assert [results[name].n_spikes for name in "acd"] == [2, 2, 2]


def test_a_cancelled_block_of_the_nb_test_is_a_clear_error(client):
    executor = cancelling_the_second(client)
    error = without_hanging(lambda: sf.nb_goodness_of_fit(COUNTS, executor=executor))
    assert isinstance(error, RuntimeError)
    assert "cancelled" in str(error)


def test_a_client_that_closes_keeps_what_had_finished(client):
    gate = Event(client=client)

    def meddle(futures):
        if len(futures) == 1:
            futures[0].result()
        else:
            client.close()

    genes = {
        "done": DATA,
        "running": partial(lambda name: Event(name).wait(), gate.name),
        "c": DATA,
    }
    try:
        results = without_hanging(
            lambda: sf.count_spikes_many(genes, Meddler(client.get_executor(), meddle))
        )
    finally:
        with Client(client.cluster, set_as_default=False) as other:
            Event(gate.name, client=other).set()
    assert list(results.failures) == ["running", "c"]
    assert results["done"].n_spikes == 2


@pytest.mark.parametrize("job", ["batch", "nb test"])
def test_a_pool_that_drops_its_queue_does_not_hang_us(job):
    """Such futures never wake `concurrent.futures.wait`."""
    gate = threading.Event()

    def meddle(futures):
        if len(futures) == 2:
            pool.shutdown(wait=False, cancel_futures=True)
            gate.set()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(gate.wait, PATIENCE)
        executor = Meddler(pool, meddle)
        if job == "batch":
            outcome = without_hanging(lambda: sf.count_spikes_many({1: DATA, 2: DATA}, executor))
            assert ["cancelled" in cause for cause in outcome.failures.values()] == [True, True]
        else:
            outcome = without_hanging(lambda: sf.nb_goodness_of_fit(COUNTS, executor=executor))
            assert "cancelled" in str(outcome)
