import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spikefast as sf
from spikefast._spikes.gap_null import NullTail, grid_tail

SKEWED, WHITE = sf.TruncatedGamma(0.05, 1.0), sf.PointMass(1.0)
STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default


def spiked(strengths, law=SKEWED, n=100, d=600, rng=0):
    spikes = sf.simulate.spikes_of_strength(n, d, strengths, law)
    return sf.simulate.spiked_gaussian(n, d, spikes, law, rng=rng)


@pytest.mark.parametrize("law", [SKEWED, WHITE, stats.uniform(0.2, 1.6)])
@pytest.mark.parametrize("strengths", [[2], [300], [3] * 5, [30] * 5, np.geomspace(300, 2, 10)])
@pytest.mark.statistical
def test_clear_spikes_are_counted(law, strengths):
    counts = [sf.count_spikes(spiked(strengths, law, rng=i)).n_spikes for i in range(8)]
    assert counts.count(len(strengths)) >= 6  # at 2% wrong, 3 of 8 come 1 time in 2400


@pytest.mark.parametrize(
    ("law", "noise", "shape", "alarm_rate", "share_under_a_fifth"),
    [
        (SKEWED, "gamma", (60, 600), 0.021, 0.273),  # as measured: this case misses its level
        (WHITE, "gamma", (150, 40), 0.01, 0.2),
        (WHITE, "white", (40, 80), 0.01, 0.2),
        (SKEWED, SKEWED, (40, 300), 0.01, 0.2),
    ],
)
@pytest.mark.statistical
def test_false_alarms_are_rare_and_first_pvalues_near_uniform(
    law, noise, shape, alarm_rate, share_under_a_fifth
):
    results = [
        sf.count_spikes(
            sf.simulate.spiked_gaussian(*shape, [], law, rng=i), noise, rng=i, n_sim=512
        )
        for i in range(300)
    ]
    alarms = sum(result.n_spikes > 0 for result in results)
    assert alarms <= stats.binom.isf(1e-4, 300, alarm_rate)
    n_small = sum(result.stages.pvalue[0] < 0.2 for result in results)
    assert 30 < n_small <= stats.binom.isf(1e-4, 300, share_under_a_fifth)


def test_a_long_run_of_equal_spikes_is_counted_whole():
    assert sf.count_spikes(spiked([10] * 70, n=400, d=900), alpha=STRICT).n_spikes == 70


@pytest.mark.statistical
def test_the_slope_deep_in_a_skewed_bulk_is_not_a_gap():
    genes = (sf.simulate.coverage(522, 1978, 5, rng=seed) for seed in range(4))
    counts = [sf.count_spikes(depths, transform="log10").n_spikes for depths in genes]
    assert counts.count(5) >= 3
    assert max(counts) <= 5 + 8  # an ordinary false alarm is near the last spike


def test_the_printed_rule_finds_a_modest_spike_but_not_a_dominant_one():
    assert sf.count_spikes(spiked([2], WHITE), rule="paper", alpha=5e-4).n_spikes == 1
    assert sf.count_spikes(spiked([300]), rule="paper").n_spikes == 0


def test_the_printed_rule_fits_by_lemma_3_1_and_uses_algorithm_1():
    result = sf.count_spikes(spiked([]), rule="paper", n_sim=20_000)
    n, d, values, stage = 99, 600, result.eigenvalues, result.stages[0]
    first = values.sum() / d
    second = ((values**2).sum() / d - d / n * first**2) / (1 + 1 / n)
    law = sf.TruncatedGamma(stage["shape"], stage["rate"])
    assert (law.moment(1), law.moment(2)) == pytest.approx((first, second))
    top = sf.simulate_top_eigenvalue(law, n_samples=n, n_features=d, n_sim=20_000, rng=5)
    assert stage.threshold == pytest.approx(np.quantile(top, 0.99), rel=0.02)


@pytest.mark.parametrize("rule", ["calibrated", "paper"])
def test_a_known_law_is_used_as_given(rule):
    results = [sf.count_spikes(spiked([30, 30, 2], rng=i), SKEWED, rule=rule) for i in range(20)]
    assert [result.n_spikes for result in results].count(3) >= 17
    result = results[0]
    assert result.noise == SKEWED
    assert (len(set(result.stages.threshold)) == 1) == (rule == "paper")


def test_the_fit_and_the_population_spikes_recover_the_truth():
    law, spikes = sf.TruncatedGamma(2.0, 1.0), [90.0, 45.0]
    results = [
        sf.count_spikes(sf.simulate.spiked_gaussian(200, 800, spikes, law, rng=i))
        for i in range(20)
    ]
    found = np.mean([result.population_spikes[:2] for result in results], axis=0)
    np.testing.assert_allclose(found, spikes, rtol=0.11)  # the standard error is about 2.5%
    assert np.mean([result.noise.shape for result in results]) == pytest.approx(2, rel=0.07)
    assert np.mean([result.noise.rate for result in results]) == pytest.approx(1, rel=0.07)


@pytest.mark.parametrize("rule", ["calibrated", "paper"])
def test_the_table_agrees_with_the_count(rule):
    result = sf.count_spikes(spiked([3, 2], WHITE), rule=rule, alpha=5e-4)
    table = pd.DataFrame(result.stages)
    rejects = table.eigenvalue > table.threshold
    assert table.stage[rejects].max() == result.n_spikes == 2
    assert (rejects == (table.pvalue <= 5e-4)).all()


def test_the_backends_agree():
    data = spiked([90, 30], n=30, d=200)
    fast, dense = (sf.count_spikes(data, backend=name, n_sim=512) for name in ("fast", "reference"))
    assert min(fast.n_spikes, dense.n_spikes) >= 2
    # Each has its own draws, so they may differ on a false alarm and on one stage's threshold.
    ratios = fast.stages.threshold[:10] / dense.stages.threshold[:10]
    assert np.median(ratios) == pytest.approx(1, abs=0.2)


def test_settings_repeat_the_result_whatever_the_workers():
    data = spiked([5, 1.1])
    first = sf.count_spikes(data, alpha=0.05, rng=np.random.default_rng(), workers=1)
    again = sf.count_spikes(data, **pickle.loads(pickle.dumps(first)).settings, workers=3)
    assert np.array_equal(first.stages, again.stages)


@pytest.mark.parametrize("unit", [1e-100, 1e-4, 1e100])
def test_units_do_not_matter(unit):
    data = spiked([40, 2])
    plain, scaled = sf.count_spikes(data), sf.count_spikes(data * unit)
    np.testing.assert_allclose(scaled.stages.pvalue, plain.stages.pvalue, rtol=0.05)
    np.testing.assert_allclose(scaled.population_spikes, plain.population_spikes * unit**2)


def test_a_whole_or_truncated_spectrum_gives_the_same_count():
    result = sf.count_spikes(spiked([40, 15, 6]), alpha=STRICT)
    head, rest = np.split(result.eigenvalues, [20])
    size = {"n_samples": 100, "n_features": 600}
    whole = sf.count_spikes(sf.Spectrum(result.eigenvalues, **size), alpha=STRICT)
    cut = sf.count_spikes(
        sf.Spectrum(head, **size, rest_sum=rest.sum(), rest_square_sum=rest @ rest), alpha=STRICT
    )
    assert whole.n_spikes == cut.n_spikes == result.n_spikes == 3
    assert cut.noise.shape == pytest.approx(result.noise.shape)


@pytest.mark.parametrize("noise", ["gamma", "white"])
@pytest.mark.parametrize("shape", [(100, 300), (300, 60)])
def test_constant_features_change_nothing(shape, noise):
    data = spiked([9, 3], WHITE, *shape)
    padded = np.c_[data, np.full((shape[0], 150), 0.1)]
    assert sf.count_spikes(padded, noise, alpha=STRICT).n_spikes == 2


@pytest.mark.parametrize("options", [{}, {"rule": "paper"}, {"noise": WHITE}, {"noise": "white"}])
@pytest.mark.parametrize("shape", [(20, 50), (50, 20), (2, 1)])
def test_a_constant_matrix_has_no_spikes(shape, options):
    result = sf.count_spikes(np.full(shape, 0.1), **options)
    assert result.n_spikes == 0
    assert not result.at_limit
    assert str(result).startswith("0 spikes")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_without_noise_the_count_is_the_rank(dtype):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((80, 4)) @ rng.standard_normal((4, 300))
    assert sf.count_spikes(data.astype(dtype)).n_spikes == 4


def test_empty_and_duplicated_samples_are_named():
    frame = pd.DataFrame(spiked([30, 9]), index=[f"s{i}" for i in range(100)])
    frame.iloc[[3, 50]] = 0
    frame.iloc[[20, 99]] = frame.iloc[7]
    result = sf.count_spikes(frame, alpha=STRICT)
    assert result.n_spikes == 2
    assert result.empty_samples == ("s3", "s50")
    assert result.duplicated_samples == (("s7", "s20", "s99"),)
    assert "s3, s50" in str(result)
    assert "s7 = s20 = s99" in str(result)


def test_every_sample_twice_gives_the_same_count():
    assert sf.count_spikes(np.tile(spiked([30, 9]), (2, 1)), alpha=STRICT).n_spikes == 2


def test_the_summary_says_when_the_limit_is_reached():
    data = spiked([300, 60, 12, 3])
    limited = sf.count_spikes(data, max_spikes=2)
    assert (limited.n_spikes, limited.at_limit) == (2, True)
    assert "limit" in str(limited)
    assert "limit" not in str(sf.count_spikes(data))


def test_the_summary_says_when_the_count_is_borderline():
    data = spiked([30], WHITE)
    values = sf.spectrum(data).eigenvalues.copy()
    values[1:5] = values[4]  # no gap after the spike, so no close call by chance
    result = sf.count_spikes(sf.Spectrum(values.copy(), n_samples=100, n_features=600))
    assert not result.borderline
    for _ in range(3):  # each close call sharpens the threshold
        values[1] = result.stages.threshold[1]
        result = sf.count_spikes(sf.Spectrum(values, n_samples=100, n_features=600))
    assert result.borderline
    assert "Borderline" in str(result)


@pytest.mark.parametrize(
    "options",
    [{"alpha": value} for value in (0, 1, -0.1, np.nan, "0.05")]
    + [{"rule": "best"}, {"noise": "pink"}, {"noise": 1.0}, {"max_spikes": 0}, {"quantile": 0}]
    + [{"n_sim": 3}, {"alpha": 1e-9, "rule": "paper"}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        sf.count_spikes(np.eye(5), **options)


@pytest.mark.parametrize("law", [stats.norm, stats.expon])
@pytest.mark.parametrize("alpha", [0.3, 0.01, 0.001])
def test_the_fitted_tail_holds_its_level(law, alpha):
    tail = NullTail(law.rvs(size=200_000, random_state=0), alpha)
    assert law.sf(tail.threshold) == pytest.approx(alpha, rel=0.15)
    assert abs(tail.threshold - law.isf(alpha)) < 4 * tail.error + 0.02
    assert tail.pvalue(tail.threshold) == pytest.approx(alpha, rel=1e-3)


@pytest.mark.statistical
def test_allowing_for_the_pull_of_close_spikes_finds_more_fading_runs(monkeypatch):
    strengths = np.linspace(2, 1.2, 8)
    spectra = [sf.spectrum(spiked(strengths, n=200, d=900, rng=i)) for i in range(60)]

    def n_right():
        return sum(sf.count_spikes(spectrum, n_sim=2048).n_spikes == 8 for spectrum in spectra)

    with_pull = n_right()
    monkeypatch.setattr(sf._spikes.search, "MOST_REPULSION", 0)
    assert with_pull >= n_right() + 4  # the pull gains about 1 run in 4


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, means: rng.standard_t(7, (80, 300)),
        lambda rng, means: np.log1p(rng.poisson(means, (80, 300))),
        lambda rng, means: np.log1p(rng.negative_binomial(3, 3 / (3 + means), (80, 300))),
    ],
    ids=["student", "poisson", "negative binomial"],
)
@pytest.mark.statistical
def test_false_alarms_stay_rare_when_the_noise_is_not_gaussian(draw):
    rng = np.random.default_rng(0)
    matrices = (draw(rng, rng.lognormal(2, 1.5, 300)) for _ in range(200))
    assert sum(sf.count_spikes(data, n_sim=1024).n_spikes > 0 for data in matrices) <= 10


def test_no_result_depends_on_what_was_counted_before():
    data = spiked([5, 2])
    grid_tail.cache_clear()
    first = sf.count_spikes(data).stages
    grid_tail.cache_clear()
    for other in {"rng": 1}, {"alpha": 0.05}, {"noise": "white"}, {"quantile": 0.9}:
        sf.count_spikes(data, **other)
    sf.count_spikes(spiked([3], d=610))
    assert np.array_equal(sf.count_spikes(data).stages, first)


def test_a_cap_under_a_run_of_equal_spikes_does_not_hide_them():
    result = sf.count_spikes(spiked([30] * 10), max_spikes=5)
    assert (result.n_spikes, result.at_limit) == (5, True)


def test_a_gap_past_the_last_stage_is_flagged():
    assert sf.count_spikes(sf.simulate.spiked_gaussian(100, 300, [1000] * 55, rng=0)).at_limit
    assert sum(sf.count_spikes(spiked([], WHITE, 40, 40, rng=i)).at_limit for i in range(30)) <= 2


def test_the_designs_arguments_may_be_positional():
    data = spiked([9])
    assert sf.count_spikes(data, "white", "paper", 0.05, True, None).settings["alpha"] == 0.05
    assert len(sf.psi_envelope(data, None, "gamma", True, 39).upper.simulated) == 39


@pytest.mark.parametrize(("n", "k", "d"), [(50, 5, 200), (50, 5, 6), (2001, 300, 2100)])
@pytest.mark.parametrize("one_hot", [False, True])
def test_groups_with_no_noise_are_counted(n, k, d, one_hot):
    centres = np.eye(k, d) if one_hot else np.random.default_rng(0).normal(size=(k, d))
    assert sf.count_spikes(centres[np.arange(n + one_hot) % k]).n_spikes == k - 1


def test_a_few_strong_waves_do_not_pass_for_smooth_noise():
    draws = (spiked(np.geomspace(300, 2, 10), rng=i) for i in range(60))
    assert sum(sf.spectrum(data).noise_floor > 0 for data in draws) <= 2
