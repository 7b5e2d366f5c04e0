"""Features that differ in noise: when they are scaled, and what is then counted."""

import numpy as np
import pytest

import spikefast as sf

STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default
SCALED = "features were scaled to equal noise"


def factors_in_uneven_noise(strengths, spread, seed=0, n=150, d=600):
    """The strengths are multiples of the noise's largest eigenvalue."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((n, d)) * rng.lognormal(0, spread / 2, d)
    scores = np.linalg.qr(rng.standard_normal((n, len(strengths)))).Q
    loadings = np.linalg.qr(rng.standard_normal((d, len(strengths)))).Q
    return noise + np.linalg.norm(noise, 2) * (scores * np.sqrt(strengths)) @ loadings.T


@pytest.mark.parametrize(("first", "spread", "n_factors"), [(100, 0.5, 30), (4, 1.0, 15)])
def test_a_long_fading_run_is_counted_under_uneven_noise(first, spread, n_factors):
    data = factors_in_uneven_noise(np.geomspace(first, 0.5, n_factors), spread)
    result = sf.count_spikes(data)
    assert 0.9 * n_factors <= result.n_spikes <= n_factors + 1
    assert SCALED in str(result)


@pytest.mark.parametrize("noise", [sf.PointMass(1.0), sf.TruncatedGamma(2, 2)], ids=repr)
def test_spikes_along_single_features_are_not_scaled_away(noise):
    data = sf.simulate.spiked_gaussian(100, 300, [900, 300, 100], noise, rotate=False, rng=0)
    result = sf.count_spikes(data, alpha=STRICT)
    assert result.n_spikes == sf.count_spikes(data, alpha=STRICT, equalize=False).n_spikes == 3
    assert "in brackets: 1 (0), 2 (1), 3 (2)." in str(result)
    assert SCALED not in str(result)


def test_with_no_transform_and_no_equalizing_it_is_plain_pca():
    data = factors_in_uneven_noise([9, 5], spread=1.0) * np.linspace(1, 2, 150)[:, None]
    result = sf.pca(data, 2, transform=None, equalize=False)
    left, singular_values, _ = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)
    assert abs(result.scores) == pytest.approx(abs(left * singular_values)[:, :2], abs=1e-6)


def test_genes_are_scaled_only_when_equalizing():
    counts = sf.simulate.clustered_counts(30, 600, rng=0).counts
    assert SCALED in str(sf.count_spikes(counts))
    assert set(sf.pca(counts, 1, equalize=False).scales) <= {0, 1}


def test_a_spectrum_of_scaled_features_does_not_pass_for_a_plain_one():
    spectrum = sf.spectrum(factors_in_uneven_noise([9, 5], spread=1.0))
    with pytest.raises(ValueError, match="pass equalize=False to spectrum"):
        sf.count_spikes(spectrum, equalize=False)


@pytest.mark.parametrize("logged", [False, True])
def test_airway_keeps_its_treatment(data_folder, logged):
    with np.load(data_folder / "designs/airway.npz") as saved:
        data, is_treated = saved["counts"], saved["labels"] == "treated"
    if logged:
        data = np.log2(1e6 * data / data.sum(axis=1, keepdims=True) + 1)
    result = sf.pca(data)
    assert result.count.n_spikes >= 1
    assert max(abs(np.corrcoef(scores, is_treated)[0, 1]) for scores in result.scores.T) > 0.9


def test_a_panel_of_genes_shows_its_many_cell_types(data_folder):
    with np.load(data_folder / "cells/starmap.npz") as saved:
        assert sf.count_spikes(saved["counts"]).n_spikes >= 8


@pytest.mark.parametrize("total", [1, 100])
def test_microbes_are_counted_alike_as_reads_and_as_shares(data_folder, total):
    with np.load(data_folder / "assays/koren.npz") as saved:
        counts = saved["counts"]
    of_reads = sf.pca(counts)
    of_shares = sf.pca(total * counts / counts.sum(axis=1, keepdims=True))
    assert of_shares.count.n_spikes == of_reads.count.n_spikes >= 1
    assert abs(np.corrcoef(of_shares.scores[:, 0], of_reads.scores[:, 0])[0, 1]) > 0.99


def test_the_scales_of_a_real_tall_table_settle_and_no_gene_is_scaled_away(data_folder):
    with np.load(data_folder / "cells" / "cbmc.npz") as saved:
        scales = sf.pca(saved["counts"]).scales
    assert scales[scales > 0].min() > 0.05
