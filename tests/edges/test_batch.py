import os
import signal
import sys
import time
import weakref
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import spikefast as sf
from spikefast._cli.main import main

GENES = {f"g{k}": sf.simulate.coverage(40, 300 + 50 * k, k % 4, rng=k) for k in range(6)}


def assert_same(found, expected):
    assert set(found) == set(expected)
    assert all(np.array_equal(found[name].stages, expected[name].stages) for name in expected)


@pytest.fixture(scope="module")
def singly():
    return {name: sf.count_spikes(x, transform="log10", rng=7) for name, x in GENES.items()}


def test_order_workers_and_executor_do_not_matter(singly):
    many = partial(sf.count_spikes_many, transform="log10", rng=7)
    assert_same(many(GENES, workers=1), singly)
    assert_same(backwards := many(dict(reversed(GENES.items())), workers=3), singly)
    assert list(backwards) == list(GENES)[::-1]
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        assert_same(many(GENES, pool), singly)
        assert pool.submit(abs, -1).result() == 1  # it is left open


def test_paths_and_loaders_and_what_a_file_defaults_to(tmp_path, singly):
    pd.DataFrame(GENES["g1"].T).add_prefix("s").to_csv(tmp_path / "a.tsv.gz", sep="\t")
    np.save(tmp_path / "logged.npy", np.log10(GENES["g2"] + 1))
    genes = {
        "g1": tmp_path / "a.tsv.gz",
        "g2": str(tmp_path / "logged.npy"),
        "g3": lambda: GENES["g3"],
    }
    results = sf.count_spikes_many(genes, rng=7)
    assert np.array_equal(results["g1"].stages, singly["g1"].stages)
    assert [results[name].settings["transform"] for name in genes] == ["log10", None, "log10"]
    assert results["g2"].n_spikes == 2


@pytest.mark.parametrize("use_executor", [False, True])
def test_bad_genes_are_reported_and_stop_nothing(use_executor, tmp_path):
    genes = {
        "nan": np.full((5, 5), np.nan),
        "lost": tmp_path / "lost.tsv",
        "raises": lambda: 1 / 0,
        **GENES,
    }
    with ThreadPoolExecutor(2) as pool:
        results = sf.count_spikes_many(genes, pool if use_executor else None, transform="log10")
    table = results.to_frame()
    assert list(table.index) == list(genes)
    assert list(table.n_spikes.iloc[3:]) == [0, 1, 2, 3, 0, 1]
    for name, cause in ("nan", "NaN"), ("lost", "lost.tsv"), ("raises", "division"):
        assert cause in table.error[name]
        assert cause in str(results)
    with pytest.raises(KeyError, match="NaN"):
        results["nan"]


def test_a_bad_option_fails_once_before_anything_is_read():
    with pytest.raises(ValueError, match="alpha"):
        sf.count_spikes_many({"a": pytest.fail}, alpha=2)


class Lazy(Mapping):
    def __init__(self):
        self.made, self.most_alive = [], 0

    def __len__(self):
        return 60

    def __iter__(self):
        return iter(range(60))

    def __getitem__(self, name):
        matrix = np.random.default_rng(name).standard_normal((8, 9))
        self.made.append(weakref.ref(matrix))
        self.most_alive = max(self.most_alive, sum(ref() is not None for ref in self.made))
        return matrix


def test_only_a_few_matrices_are_held_at_once():
    genes = Lazy()
    assert len(sf.count_spikes_many(genes, workers=2)) == 60
    assert genes.most_alive <= 2
    with ThreadPoolExecutor(2) as pool:
        sf.count_spikes_many(genes, pool)
    assert genes.most_alive <= 20


def test_progress_shows_only_on_a_terminal(capsys, monkeypatch):
    sf.count_spikes_many({"a": np.eye(4)})
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sf.count_spikes_many({"a": np.eye(4)})
    assert "1 of 1 done" in capsys.readouterr().err


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@mock.patch.dict(os.environ)  # Dask sets thread limits there
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_answers(singly, tmp_path, capsys):
    from distributed import Client, LocalCluster

    def kill_once():
        try:
            (tmp_path / "killed").touch(exist_ok=False)
        except FileExistsError:
            return tmp_path / "g3.npy"
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)

    np.save(tmp_path / "g3.npy", GENES["g3"])
    counts = sf.simulate.clustered_counts(30, 900, rng=0).counts
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        executor = client.get_executor()
        results = sf.count_spikes_many(
            {**GENES, "g3": kill_once}, executor, transform="log10", rng=7
        )
        remote = sf.ifpca(counts, 2, "nb", executor=executor)
        status = main(["count", str(tmp_path / "g3.npy"), "--scheduler", cluster.scheduler_address])
    assert (tmp_path / "killed").exists()
    assert_same(results, singly)
    assert np.array_equal(remote.pvalues, sf.ifpca(counts, 2, "nb").pvalues)
    assert status == 0
    assert "g3\t3\t" in capsys.readouterr().out
