import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import spikefast as sf


def null_counts(n, p):
    return np.random.default_rng(0).negative_binomial(5, 0.1, (n, p))


def test_two_groups_are_detected():
    means = np.repeat([50, 400], 50)[:, None]  # eight-fold, at dispersion 0.1
    counts = np.random.default_rng(1).negative_binomial(10, 10 / (10 + means), (100, 300))
    result = sf.nb_goodness_of_fit(counts)
    assert np.mean(result.pvalues <= 0.05) > 0.65


def test_equal_genes_get_their_own_draws():
    pvalues = sf.nb_goodness_of_fit(np.repeat(null_counts(30, 1), 200, axis=1), 999).pvalues
    binomial_error = (pvalues.mean() * (1 - pvalues.mean()) / 999) ** 0.5
    assert 0.8 * binomial_error < pvalues.std() < 2.5 * binomial_error


def test_stopping_early_leaves_the_pvalues_and_their_law():
    counts = null_counts(30, 2000)
    early, full = sf.nb_goodness_of_fit(counts).pvalues, sf.nb_goodness_of_fit(counts, 999).pvalues
    assert abs(early - full)[full < 0.02].max() < 0.01
    assert abs(np.sort(early) - np.sort(full)).max() < 0.02


def test_the_default_replicates_resolve_the_guard():
    assert 1 / (1 + sf.nb_goodness_of_fit(np.zeros((3, 20_000))).n_sim) < np.log(20_000) / 20_000


def test_workers_change_no_bit():
    counts = null_counts(40, 700)
    one, three = (sf.nb_goodness_of_fit(counts, workers=workers) for workers in (1, 3))
    assert np.array_equal(one.scores, three.scores)


def test_memory_does_not_grow_with_genes_times_replicates():
    counts = null_counts(8, 8000)
    tracemalloc.start()
    sf.nb_goodness_of_fit(counts, 1999, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 2**20  # one float for each gene and replicate would be 61 MiB


@given(
    arrays(
        np.float64,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=20),
        elements=st.sampled_from([0, 1, 2, 30.5, 2.0**33, 1e15]) | st.integers(0, 10**6).map(float),
    )
)
def test_any_counts_give_finite_results(counts):
    result = sf.nb_goodness_of_fit(counts, 39)
    assert ((result.pvalues > 0) & (result.pvalues <= 1)).all()
    assert np.isfinite([result.dispersion, result.statistic, result.scores]).all()
    assert (result.pvalues[~counts.any(axis=0)] == 1).all()
