import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

import spikefast as sf

STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default


def sparse_counts(n, d, n_groups=4, seed=0, rate=0.1, spread=0.6):
    rng = np.random.default_rng(seed)
    rates = rate * rng.lognormal(0, spread, (n_groups, d))
    return rng.poisson(rates[rng.integers(n_groups, size=n)])


def wide_indices(matrix):
    matrix = sparse.csr_array(matrix)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMATS = [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, wide_indices]


@given(
    arrays(
        st.sampled_from([np.uint8, np.int64, np.float32]),
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=14),
        elements=st.sampled_from([0, 0, 1, 200]),
    ),
    st.sampled_from(FORMATS),
    st.booleans(),
    st.sampled_from([None, "log10", "log-normalize"]),
)
def test_sparse_and_dense_spectra_agree(data, make, center, transform):
    dense, lean = (sf.spectrum(x, center=center, transform=transform) for x in (data, make(data)))
    np.testing.assert_allclose(lean.eigenvalues, dense.eigenvalues, atol=1e-9)
    for name in "empty_samples", "duplicated_samples":
        assert getattr(lean.diagnostics, name) == getattr(dense.diagnostics, name)
    assert lean.redundancy == dense.redundancy


@pytest.mark.parametrize("backend", ["fast", "reference"])
@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(450, 900), (900, 450), (30, 50)])
def test_leading_eigenvalues_and_traces_match_the_whole(shape, make, backend):
    data = sparse_counts(*shape) * 1e-30
    whole = sf.spectrum(data).eigenvalues
    top = sf.spectrum(make(data), leading=8, backend=backend)
    np.testing.assert_allclose(top.eigenvalues, whole[:8], rtol=1e-7)
    assert top.rest_sum / whole[8:].sum() == pytest.approx(1)
    assert top.rest_square_sum / np.square(whole[8:]).sum() == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"rule": "paper"}, {"noise": "white"}])
def test_a_count_from_the_leading_eigenvalues_is_the_same(options, monkeypatch):
    # Less even genes may look like a crowd of spikes, for which the whole spectrum is taken.
    data = sparse_counts(1100, 900, rate=0.3, spread=0.25)
    expected = sf.count_spikes(data, transform="log10", **options)
    monkeypatch.setattr("spikefast._spikes.count.LARGEST_WHOLE", 100)
    found = sf.count_spikes(sparse.csr_array(data), transform="log10", **options)
    assert not found.spectrum.is_whole
    assert found.n_spikes == expected.n_spikes
    assert found.explained_variance_ratio == pytest.approx(expected.explained_variance_ratio, 1e-4)


def test_the_eigenvalues_of_a_truncated_pca_can_be_reused():
    from sklearn.decomposition import PCA

    data = sparse.csr_array(sparse_counts(300, 500).astype(float))
    pca = PCA(20, svd_solver="arpack", random_state=0).fit(data)
    assert (
        sf.count_spikes(sf.spectrum(data, leading=pca.explained_variance_), alpha=STRICT).n_spikes
        == 3
    )
    with pytest.raises(ValueError, match="total variance"):
        sf.spectrum(data, leading=pca.singular_values_**2)


def test_unsorted_and_repeated_entries_are_summed_and_left_alone():
    indices = np.array([2, 0, 2, 1, 0])
    matrix = sparse.csr_array(([1.0, 2, 3, 4, 5], indices.copy(), [0, 3, 4, 5]), shape=(3, 3))
    found = sf.spectrum(matrix).eigenvalues
    assert np.array_equal(matrix.indices, indices)
    np.testing.assert_allclose(found, sf.spectrum(matrix.toarray()).eigenvalues)


def test_bad_sparse_input_is_named():
    matrix = sparse.csc_array(np.arange(12.0).reshape(3, 4))
    matrix.data[3] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*sample 1, feature 1"):
        sf.count_spikes(matrix)
    matrix.indices[0] = 10**6
    with pytest.raises(ValueError, match="corrupt"):
        sf.count_spikes(matrix)


def test_an_offset_in_a_sparse_matrix_costs_no_precision():
    data = sparse_counts(40, 60).astype(float)
    expected = sf.spectrum(data, transform=None).eigenvalues
    data[:, :5] += 1e10
    np.testing.assert_allclose(
        sf.spectrum(sparse.csr_array(data), transform=None).eigenvalues, expected
    )


def test_a_memory_map_is_read_in_blocks(tmp_path):
    data = sf.simulate.spiked_gaussian(30_000, 300, [9, 5], rng=0).astype(np.float32)
    np.save(tmp_path / "x.npy", data)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    sf.count_spikes(data[:200])  # so that imports are not measured
    tracemalloc.start()
    count = sf.count_spikes(mapped, alpha=STRICT).n_spikes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2
    assert peak < data.nbytes / 2


@pytest.mark.parametrize("make", FORMATS)
@pytest.mark.parametrize("screen", ["nb", "ks"])
def test_clustering_is_the_same_for_sparse_counts(make, screen):
    counts = sf.simulate.clustered_counts(40, 300, rng=0).counts // 20
    dense, lean = (sf.ifpca(x, 2, screen, n_sim=199) for x in (counts, make(counts)))
    assert np.array_equal(lean.pvalues, dense.pvalues)
    np.testing.assert_allclose(lean.embedding, dense.embedding, atol=1e-8)


def many_spikes(rank, signal=1.0, noise=1.0):
    rng = np.random.default_rng(0)
    data = noise * rng.normal(size=(900, 1000))
    return data + signal * rng.normal(size=(900, rank)) @ rng.normal(size=(rank, 1000))


@pytest.mark.parametrize("case", [(250,), (400,), (200, 0.2), (300, 1, 0)])
def test_a_gap_far_down_is_found_whatever_the_solver(case):
    assert sf.pca(many_spikes(*case), alpha=STRICT).count.n_spikes == case[0]


def test_a_gap_near_half_of_the_rank_is_found():
    data = many_spikes(0) * np.where(np.arange(1000) < 440, 5, 1)
    assert sf.pca(data, alpha=STRICT).count.n_spikes == 440


def test_only_a_spectrum_that_may_hide_a_gap_is_taken_whole(monkeypatch):
    assert not sf.pca(many_spikes(5)).count.spectrum.is_whole
    skewed = sf.simulate.spiked_gaussian(900, 1000, [90], sf.TruncatedGamma(0.1, 1), rng=0)
    assert sf.pca(skewed).count.spectrum.is_whole
    monkeypatch.setattr("spikefast._spikes.driver.AFFORDABLE_ORDER", 800)
    assert sf.pca(skewed).count.at_limit


@pytest.mark.statistical
def test_eigenvalues_just_over_the_edge_of_many_cells_are_no_crowd(data_folder):
    """Each cell's reads are drawn from the mean profile of one of ten sorted types."""
    with np.load(data_folder / "cells/pbmc.npz") as saved:
        counts, sorts = saved["counts"], saved["fine"]
    rng, n, d, blocks = np.random.default_rng(0), 2000, counts.shape[1], []
    for name in np.unique(sorts):
        pool = np.repeat(np.arange(d), counts[sorts == name].sum(axis=0).astype(int))
        starts = np.r_[0, np.cumsum(rng.choice(counts.sum(axis=1).astype(int), n))]
        reads = np.ones(starts[-1], np.float32), rng.choice(pool, starts[-1]), starts
        blocks.append(sparse.csr_array(reads, (n, d)))
    assert sf.count_spikes(sparse.vstack(blocks, format="csr"), alpha=STRICT).n_spikes == 9


@pytest.mark.parametrize(("d", "shape"), [(200, 20), (200, 40), (600, 40)])
def test_slightly_uneven_noise_in_many_samples_is_no_crowd(d, shape):
    data = sf.simulate.spiked_gaussian(4000, d, [], sf.TruncatedGamma(shape, shape), rng=0)
    assert sf.count_spikes(data, alpha=STRICT).n_spikes == 0  # a crowd does not heed alpha


@pytest.mark.parametrize("spread", [0.0, 0.2, 0.3, 0.6])
def test_stopping_under_a_known_edge_gives_the_whole_spectrums_count(spread):
    counts = sparse.csr_array(sparse_counts(1100, 900, spread=spread, rate=0.3))
    assert sf.count_spikes(counts).n_spikes == sf.count_spikes(sf.spectrum(counts)).n_spikes


def test_a_named_number_of_components_does_not_pay_for_a_whole_spectrum():
    law = sf.TruncatedGamma(0.019, 1.4)
    spikes = sf.simulate.spikes_of_strength(800, 800, [100, 30, 10], law)
    data = sf.simulate.spiked_gaussian(800, 800, spikes, law, rng=0)
    whole, told = sf.pca(data, alpha=STRICT), sf.pca(data, 2, alpha=STRICT)
    assert told.count.n_spikes == whole.count.n_spikes == 3
    assert (told.count.at_limit, whole.count.at_limit) == (True, False)
    assert len(told.count.eigenvalues) < 200 < len(whole.count.eigenvalues)
    np.testing.assert_allclose(told.explained_variance, whole.explained_variance[:2], rtol=1e-5)
