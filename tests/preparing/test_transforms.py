import anndata
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special, stats
from sklearn.datasets import load_breast_cancer

import spikefast as sf
from spikefast._runtime.chunk import Chunk

STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default
RNG = np.random.default_rng(0)
COUNTS = sf.simulate.clustered_counts(40, 900, 3, depth_range=20, rng=0).counts
DEPTHS = sf.simulate.coverage(40, 900, 2, rng=0)
BACKENDS = pytest.mark.parametrize("loops", [sf.kernels._loops, sf.reference._loops])


def logs(loops, counts, share):
    return loops.log_normalize(Chunk.of(np.array([counts], float)), np.array([share], float))


@BACKENDS
@pytest.mark.parametrize("share", [1e-5, 0.003, 0.2, 1.0])
def test_the_log_is_the_expected_harmonic_number_after_thinning(loops, share):
    counts = [0, 1, 2, 7, 130, 4095, 4096, 60_000]
    kept = np.arange(max(counts) + 1)
    harmonic = special.digamma(kept + 1) + np.euler_gamma
    expected = [stats.binom.pmf(kept, count, share) @ harmonic for count in counts]
    np.testing.assert_allclose(logs(loops, counts, share), expected, rtol=1e-6, atol=1e-15)


@pytest.mark.parametrize("mean", [0.05, 2, 300])
def test_its_mean_is_the_same_at_every_depth(mean):
    counts = np.arange(200_000)
    means = [
        stats.nbinom.pmf(counts, 3, 3 / (3 + mean / share)) @ logs(sf.kernels._loops, counts, share)
        for share in (1.4, 1, 0.3, 0.02)
    ]
    np.testing.assert_allclose(means, means[0], rtol=1e-6)


@settings(max_examples=12)
@given(st.lists(st.floats(0, 9) | st.floats(0, 1e15), min_size=1, max_size=9), st.floats(1e-4, 30))
def test_the_backends_agree_on_the_logs_and_on_the_share_that_gives_them(counts, share):
    expected = logs(sf.reference._loops, [*counts, 1], share)
    np.testing.assert_allclose(logs(sf.kernels._loops, [*counts, 1], share), expected, 1e-6, 1e-12)
    for loops in sf.kernels._loops, sf.reference._loops:
        found = loops.solve_shares(Chunk.of(np.array([[*counts, 1.0]])), np.ones(1), expected.sum())
        assert found == pytest.approx(share, rel=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (COUNTS, "log-normalize"),
        (COUNTS // 300, "log-normalize"),
        (COUNTS * 0.731, "log-normalize"),
        (COUNTS[:, np.argsort(COUNTS.sum(axis=0))], "log-normalize"),
        (COUNTS[:, :60], "log-normalize"),
        (DEPTHS, "log10"),
        (DEPTHS.astype(np.float32), "log10"),
        (sf.simulate.coverage(30, 5000, 4, depth=20, rng=0), "log10"),
        (np.log1p(COUNTS), None),
        (np.log10(DEPTHS + 1), None),
        (RNG.binomial(2, RNG.uniform(0, 0.5, 900), (40, 900)), None),
        (COUNTS > 50, None),
        (RNG.integers(1, 6, (200, 40)), None),
        (np.rint(RNG.normal(170, 10, (100, 50))), None),
        (RNG.lognormal(0, 1, (40, 300)) * np.geomspace(1, 1e4, 300), None),
        (COUNTS - 1, None),
    ],
)
def test_auto_tells_counts_and_coverage_from_other_data(data, expected, form):
    result = sf.count_spikes(form(data))
    assert result.settings["transform"] == expected
    assert expected is None or f'transform="{expected}"' in str(result)


@pytest.mark.parametrize("values", [np.log1p(COUNTS * 0.3), np.log2(COUNTS + 0.5) - 3])
def test_logged_values_are_refused_with_the_remedy(values):
    with pytest.raises(ValueError, match="raw counts, or pass transform=None"):
        sf.count_spikes(values, transform="log-normalize")


def test_log10_and_standardize_match_numpy():
    for transform, values in (
        ("log10", np.log10(DEPTHS + 1)),
        ("standardize", stats.zscore(DEPTHS, ddof=1)),
    ):
        found = sf.spectrum(np.c_[DEPTHS, [7] * 40], transform=transform, equalize=False)
        np.testing.assert_allclose(found.eigenvalues, np.linalg.eigvalsh(np.cov(values.T))[:-40:-1])


@pytest.mark.parametrize(("n", "divisor"), [(6, 1), (24, 1), (150, 200)])
@pytest.mark.statistical
def test_depth_leaves_no_trace_and_groups_are_counted(n, divisor):
    def count(n_clusters, seed):
        counts = sf.simulate.clustered_counts(
            n, 2500, n_clusters, n_informative=250 * (n_clusters > 1), depth_range=30, rng=seed
        ).counts
        return sf.count_spikes(np.random.default_rng(seed).binomial(counts, 1 / divisor)).n_spikes

    assert sum(count(k, seed) == k - 1 for k in (1, 2) for seed in range(10)) >= 17


def test_under_a_mask_depths_come_from_all_genes():
    rng = np.random.default_rng(0)
    levels = rng.lognormal(4, 1, 3000)
    levels[:60] = rng.uniform(80, 120, 60)  # among so few, one noisy gene would be a spike
    means = np.outer(rng.lognormal(0, 0.5, 40), levels)
    means[:20, :60] *= 3  # the masked genes all rise together, which is no change in depth
    adata = anndata.AnnData(rng.poisson(means))
    sf.tl.count_spikes(adata, mask_var=np.arange(3000) < 60, alpha=STRICT)
    assert adata.uns["spikes"]["n_spikes"] == 1
    assert sf.count_spikes(adata.X[:, :60], transform="log-normalize", alpha=STRICT).n_spikes == 0


def test_a_real_negative_control_counts_at_most_one(data_folder):
    with np.load(data_folder / "cells" / "ctrl_rna.npz") as saved:
        assert sf.count_spikes(saved["counts"]).n_spikes <= 1


@pytest.mark.parametrize(
    ("name", "options", "count", "note"),
    [
        ("gene_counts_no_groups", {}, 0, "gene counts"),
        ("few_samples_no_groups", {"transform": "log-normalize"}, 0, "log-normalized"),
        ("exact_rank5", {}, 5, "no noise"),
        ("unscaled_independent", {"transform": "standardize"}, 0, "variance 1"),
        ("unscaled_independent", {}, None, "single feature, in brackets: 1 (m"),
    ],
)
def test_small_files_that_are_easy_to_miscount(name, options, count, note, data_folder):
    result = sf.count_spikes(sf.io.read_matrix(data_folder / "intake" / f"{name}.tsv"), **options)
    assert count in (None, result.n_spikes)
    assert note in " ".join(result.notes)


def test_ordinary_tables_are_not_gene_counts():
    rng = np.random.default_rng(0)
    age, price = rng.integers(18, 90, 300), rng.lognormal(5, 1, 300)
    sizes = np.geomspace(5, 2000, 80)
    for table in (
        load_breast_cancer().data,
        np.c_[rng.integers(1, 6, (300, 30)), age],
        np.c_[rng.integers(1, 6, (300, 120)), age],
        np.c_[np.eye(100)[np.arange(300) % 100], price.round()],
        np.c_[np.eye(250)[np.arange(300) % 250], price],
        np.rint(rng.normal(sizes, sizes / 20, (300, 80))),
    ):
        assert sf.spectrum(table).settings["transform"] is None


def test_fractional_counts_are_counts():
    rng = np.random.default_rng(1)
    counts = rng.poisson(np.exp(rng.normal(6, 1.5, 2000)) * rng.lognormal(0, 0.3, (60, 1)))
    cpm = counts / counts.sum(axis=1, keepdims=True) * 1e6
    for values in counts * rng.uniform(0.98, 1, counts.shape), cpm:
        result = sf.count_spikes(values, alpha=STRICT)
        assert (result.settings["transform"], result.n_spikes) == ("log-normalize", 0)


@pytest.mark.parametrize("least", [0.98, 0.5])
def test_shallow_fractional_counts_are_not_taken_for_logs(least):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(-4, 1.6, 2000), (200, 2000)).clip(0, 15)
    counts[0, 0] = 22
    sf.spectrum(counts * rng.uniform(least, 1, counts.shape), transform="log-normalize")
    logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    with pytest.raises(ValueError, match="log scale"):
        sf.spectrum(logged, transform="log-normalize")


def test_genes_listed_by_their_pattern_are_not_coverage():
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(60, 20)).repeat(25, axis=1)
    counts = rng.poisson(np.exp(rng.normal(4, 2, 500) + patterns))
    assert sf.spectrum(counts).settings["transform"] == "log-normalize"
