import numpy as np
import pytest
from scipy import stats

import spikefast as sf
from spikefast import methods

# The most false alarms expected of each: its own level, or what its rule comes to.
RIVALS = {
    methods.kritchman_nadler: 0.005,
    methods.passemier_yao: 0.04,
    methods.onatski: 0.03,
    methods.bema: 0.1,
    methods.parallel_analysis: 0.1,
    methods.screenot: 0.0,
}
EACH = pytest.mark.parametrize("rival", RIVALS, ids=lambda rival: rival.__name__)


def white(seed, spikes=(40, 25, 14), shape=(100, 200)):
    return sf.simulate.spiked_gaussian(*shape, spikes, rng=seed)


@EACH
@pytest.mark.parametrize("shape", [(100, 200), (300, 80)])
def test_clear_spikes_in_white_noise_are_found_at_the_nominal_rate(rival, shape):
    trials = 5 if rival is methods.bema else 50
    misses = sum(rival(white(seed, shape=shape)).n_spikes != 3 for seed in range(trials))
    assert stats.binom.sf(misses - 1, trials, RIVALS[rival]) > 5e-4  # the chance of so many


@EACH
def test_units_do_not_matter_and_settings_repeat(rival):
    first = rival(white(0))
    scaled = rival(white(0) * 1e-40, **first.settings)
    assert isinstance(first, sf.SpikeCount)
    assert scaled.n_spikes == first.n_spikes
    np.testing.assert_allclose(scaled.stages.threshold, first.stages.threshold * 1e-80, rtol=1e-3)
    assert first.method in str(first)


@EACH
def test_a_constant_matrix_has_no_spikes(rival):
    assert rival(np.full((20, 30), 0.3)).n_spikes == 0


def test_kritchman_nadler_estimates_the_variance_without_bias():
    fits = [methods.kritchman_nadler(white(seed, shape=(20, 30))) for seed in range(300)]
    variances = [fit.noise.variance for fit in fits if fit.n_spikes == 3]
    assert np.mean(variances) == pytest.approx(1, abs=0.02)


def test_the_passemier_yao_limit_is_the_published_one():
    stage = methods.passemier_yao(data := white(0, (), (200, 256))).stages[0]
    assert stage.threshold - sf.spectrum(data).eigenvalues[1] == pytest.approx(0.37, abs=0.02)


def test_screenot_has_the_known_threshold_in_square_white_noise():
    result = methods.screenot(white(0, (), (600, 600)), max_spikes=3)
    assert result.stages.threshold[0] ** 0.5 == pytest.approx(4 / 3**0.5, rel=0.01)


def test_bema_recovers_a_gamma_law():
    law = sf.TruncatedGamma(2.0, 4.0, quantile=1)
    data = white(0, (), (300, 600)) * law.ppf((np.arange(600) + 0.5) / 600) ** 0.5
    fitted = methods.bema(data).noise
    assert (fitted.shape, fitted.rate) == pytest.approx((2, 4), rel=0.12)


@pytest.mark.parametrize(
    ("gene", "count"),
    {
        "CDKN2A": 7,
        "EGFR": 7,
        "FAT1": 7,
        "KEAP1": 6,
        "GAPDH": 7,
        "MET": 7,
        "FTL": 11,
        "TOY": 9,
    }.items(),
)
def test_real_genes_match_pypi_screenot_and_swamp_kritchman_nadler(gene, count, real_table):
    spectrum = sf.spectrum(real_table(f"coverage/{gene}"), transform="log10", equalize=False)
    assert methods.screenot(spectrum).n_spikes == count
    assert methods.kritchman_nadler(spectrum).n_spikes > 60


def test_compare_gives_what_each_call_gives():
    depths = sf.simulate.coverage(60, 400, 3, rng=0)
    table = methods.compare(depths, transform="log10")
    assert len(table) == 8
    for rival in RIVALS:
        alone = rival(depths, transform="log10")
        assert np.array_equal(table[alone.method].stages, alone.stages)
        assert table[alone.method].settings == alone.settings
    ours = sf.count_spikes(depths, transform="log10")
    assert table.to_frame().n_spikes["Choi-Marron (calibrated)"] == ours.n_spikes >= 3


def test_compare_shows_failures_and_runaways_in_their_rows():
    table = methods.compare(sf.Spectrum(10.0 ** -np.arange(5), n_samples=400, n_features=5))
    rows = {line.split("  ")[0]: line for line in str(table).splitlines()}
    assert set(table.failures) == {"Onatski", "Parallel analysis"}
    assert "failed: Onatski needs at least 6" in rows["Onatski"]
    assert "calls everything a spike" in rows["Kritchman-Nadler"]
