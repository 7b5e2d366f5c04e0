import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import spikefast as sf

STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize("shape", [(16, 3000), (100, 2000), (300, 900), (900, 120), (800, 900)])
@pytest.mark.parametrize("law", [sf.PointMass(1.0), sf.TruncatedGamma(0.1, 1.0)])
def test_samples_that_are_alike_keep_their_plain_eigenvalues(shape, law):
    data = sf.simulate.spiked_gaussian(*shape, [3000, 900], law, rng=0)
    found = sf.spectrum(data)
    assert np.array_equal(found.eigenvalues, sf.spectrum(data, equalize=False).eigenvalues)
    assert not any("equal noise" in note for note in found.notes)


@pytest.mark.parametrize("shape", [(8, 4000), (60, 3000), (300, 3000), (1000, 200), (800, 1500)])
@pytest.mark.statistical
def test_uneven_noise_makes_no_spike_and_is_measured(shape):
    n_right = 0
    for seed in range(6):
        levels = np.exp(0.25 * normal(shape[0], seed=seed + 50))
        signal = np.outer(np.resize([1, -1], shape[0]), normal(shape[1], seed=99)) * (seed % 2)
        result = sf.pca(normal(*shape, seed=seed) * levels[:, None] + signal, alpha=1e-3).count
        n_right += result.n_spikes == seed % 2
        assert np.median(abs(result.sample_noise * np.median(levels) / levels - 1)) < 0.06
    assert n_right >= 5


@pytest.mark.parametrize("sizes", [(8, 4, 4, 4, 4), (6, 3, 3), (50, 2)])
def test_small_groups_are_not_taken_for_noisy_samples(sizes):
    n, groups = sum(sizes), np.repeat(range(len(sizes)), sizes)
    noise = normal(n, 4000) * np.exp(0.1 * normal(n, 1, seed=1).clip(-2, 2))  # none is loud
    result = sf.count_spikes(noise + normal(len(sizes), 4000, seed=2)[groups], alpha=STRICT)
    assert (result.n_spikes, result.noisy_samples) == (len(sizes) - 1, ())


def test_a_noisy_batch_counts_only_without_weights_and_loud_samples_are_named():
    frame = pd.DataFrame(normal(100, 5000)).add_prefix("s", axis=0)
    frame.iloc[:20] *= 1.3
    assert sf.count_spikes(frame, alpha=STRICT).n_spikes == 0
    assert sf.count_spikes(frame, equalize=False, alpha=STRICT).n_spikes == 20
    assert not sf.count_spikes(frame, rule="paper").spectrum.diagnostics.is_weighted
    frame.iloc[[40, 70]] *= np.repeat([[2], [50]], 5000, axis=1)
    result = sf.count_spikes(frame, alpha=STRICT)
    assert (result.n_spikes, result.noisy_samples) == (0, ("s70", "s40"))
    assert "s70, s40" in str(result)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(50, 900), (700, 60)])
def test_it_is_weighted_pca_with_scores_on_the_samples_own_scale(shape, form):
    n, d = shape
    truth, covariate = normal(n, 1, seed=1), normal(n, 1, seed=2)
    data = 5 + truth * normal(d, seed=3) + covariate * normal(d, seed=4)
    data += normal(n, d) * np.where(np.arange(n) % 3, 1, 3)[:, None]
    result = sf.pca(form(data), covariates=covariate, alpha=STRICT)
    weights, design = 1 / result.count.sample_noise[:, None], np.c_[np.ones(n), covariate]
    rest = data - design @ np.linalg.lstsq(design * weights, data * weights, rcond=None)[0]
    # The scores' own scale is sqrt(d), and the weights used are a step behind those reported.
    rest *= result.scales
    shared = np.outer(covariate, np.polyfit(covariate[:, 0], result.scores, 1, w=weights[:, 0])[0])
    residual_scores = result.scores - shared + np.average(shared, 0, weights[:, 0] ** 2)
    np.testing.assert_allclose(residual_scores, rest @ result.components.T, atol=0.035 * d**0.5)
    top = np.linalg.norm(rest * weights, 2) ** 2 / (n - 2)
    assert result.explained_variance == pytest.approx([top], rel=0.1)


def test_near_copies_and_empty_samples_do_not_take_the_weight():
    data = normal(80, 3000) * np.exp(0.2 * normal(80, 1, seed=1)) + 4
    data += np.outer(normal(80, seed=2), normal(3000, seed=3))
    data[1], data[2] = data[0] + 0.01 * normal(3000, seed=4), 0
    result = sf.count_spikes(data, alpha=STRICT)
    assert (result.n_spikes, result.empty_samples) == (1, (2,))
