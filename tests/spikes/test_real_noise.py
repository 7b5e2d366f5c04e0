"""Noise as experiments have it, and what the result admits to."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import spikefast as sf

LEVEL = 0.01
STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default


def rare_events(rng, n, d):
    return rng.poisson(0.01, (n, d))


def standardised_genotypes(rng, n, d):
    alleles = rng.binomial(2, rng.uniform(0.001, 0.02, d), (n, d))
    alleles = alleles[:, alleles.any(axis=0)]
    return (alleles - alleles.mean(axis=0)) / alleles.std(axis=0)


def autoregressive(rng, n, d):
    return lfilter([1], [1, -0.99], rng.standard_normal((n, d + 500)))[:, 500:]


def reads(rng, n, d, skipped=False):
    rates = np.ones((n, d + 80))
    rates[: n // 4 * skipped, d // 3 : d // 2 + 80] = 0.3
    starts = rng.poisson(rates).cumsum(axis=1)
    return starts[:, 80:] - starts[:, :-80]


def count_false_alarms(draw, shape, n_trials):
    rng = np.random.default_rng(0)
    results = (sf.count_spikes(draw(rng, *shape), alpha=LEVEL, n_sim=1024) for _ in range(n_trials))
    return sum(result.n_spikes > 0 for result in results)


def most_alarms(n_trials, rate=LEVEL):
    """Alarms at this rate pass this number in under 1 run in 2000."""
    return stats.binom.isf(5e-4, n_trials, rate)


@pytest.mark.statistical
def test_false_alarms_keep_to_their_level():
    """The bound is 9 of 250 for a wide case, 5 of 67 for a tall one, and 2% of all the trials."""
    wide, tall = (40, 350), (500, 200)
    cases = [
        (rare_events, wide, 250),
        (standardised_genotypes, wide, 250),
        (autoregressive, wide, 250),
        (reads, wide, 250),
        (rare_events, tall, 67),
        (standardised_genotypes, tall, 67),
        (autoregressive, tall, 67),
        (reads, tall, 67),
    ]
    all_alarms = all_trials = 0
    for draw, shape, n_trials in cases:
        alarms = count_false_alarms(draw, shape, n_trials)
        assert alarms <= most_alarms(n_trials), (draw.__name__, shape)
        all_alarms += alarms
        all_trials += n_trials
    assert all_alarms <= most_alarms(all_trials)


@pytest.mark.statistical
def test_standardised_singletons_in_a_few_samples_raise_few_alarms():
    """Two singletons in one sample are one feature twice, so about 4% of these have a spike."""
    assert count_false_alarms(standardised_genotypes, (200, 80), 200) <= most_alarms(200, 0.04)


def test_events_so_rare_that_half_of_the_samples_have_none_can_be_counted():
    rng = np.random.default_rng(0)
    counts = [sf.count_spikes(rare_events(rng, 200, 65), n_sim=1024) for _ in range(20)]
    assert np.isfinite([result.sample_noise for result in counts]).all()


def test_signal_is_still_found_in_noise_that_carries_over():
    rng = np.random.default_rng(0)
    assert sf.count_spikes(reads(rng, 100, 600, skipped=True), alpha=STRICT).n_spikes == 1
    assert (
        sf.count_spikes(
            autoregressive(rng, 100, 400) + rng.normal(0, 60, (100, 1)), alpha=STRICT
        ).n_spikes
        == 1
    )


@pytest.mark.parametrize("shape", [1e6, 8])
def test_many_modest_groups_are_counted_without_a_gap(shape):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((300, 3000)) * rng.gamma(shape, 1 / shape, 3000) ** 0.5
    result = sf.count_spikes(noise + rng.normal(0, 0.28, (30, 3000))[np.arange(300) % 30])
    assert 23 <= result.n_spikes <= 29


@pytest.mark.parametrize("strengths", [[3] * 12, [30, 30, 30, 2], np.linspace(2, 1.3, 8)])
def test_every_spike_is_over_its_threshold_and_no_other_eigenvalue_is(strengths):
    spikes = sf.simulate.spikes_of_strength(150, 400, strengths)
    result = sf.count_spikes(sf.simulate.spiked_gaussian(150, 400, spikes, rng=0))
    assert result.n_spikes >= len(strengths) - 1
    stages, is_spike = result.stages, result.stages.stage <= result.n_spikes
    assert np.array_equal(stages.eigenvalue > stages.threshold, is_spike)
    assert np.array_equal(stages.pvalue <= 0.01, is_spike)


def test_clear_spikes_have_no_range():
    counts = [
        sf.count_spikes(sf.simulate.spiked_gaussian(100, 300, [90] * 9, rng=i), alpha=STRICT)
        for i in range(9)
    ]
    assert [result.n_spikes_range for result in counts].count((9, 9)) >= 8


@pytest.mark.statistical
def test_dropping_a_twentieth_of_real_samples_keeps_the_count_in_its_range(real_table):
    rng, inside = np.random.default_rng(0), []
    for name in [
        "coverage/CDKN2A",
        "coverage/KEAP1",
        "coverage/TOY",
        "coverage/FTL",
        "counts/kidney1000",
    ]:
        data = real_table(name)
        low, high = sf.count_spikes(data).n_spikes_range
        for _ in range(10):
            inside.append(
                low <= sf.count_spikes(data.sample(frac=0.95, random_state=rng)).n_spikes <= high
            )
    assert np.mean(inside) >= 0.8


def test_a_note_names_a_spike_that_is_one_feature():
    frame = pd.DataFrame(sf.simulate.spiked_gaussian(200, 60, [40], rng=0)).add_prefix("m")
    assert "single feature" not in str(sf.count_spikes(frame))
    frame["m7"] *= 50
    assert "in brackets: 1 (m7)." in str(sf.count_spikes(frame))


@pytest.mark.parametrize("prior", [1, 0.01])
def test_a_note_says_when_a_spike_follows_depth(prior):
    counts = sf.simulate.clustered_counts(80, 3000, n_informative=0, depth_range=30, rng=0).counts
    counts = np.random.default_rng(0).binomial(counts, 0.02)
    logged = np.log(counts / counts.sum(axis=1, keepdims=True) * 1e4 + prior)
    assert "Spike 1 follows depth" in str(sf.count_spikes(logged))
    assert "follows depth" not in str(sf.count_spikes(counts))


def test_a_note_says_when_the_noise_is_uneven():
    uneven = sf.simulate.spiked_gaussian(100, 400, [], stats.expon(), rng=0)
    assert "noise is uneven" in str(sf.count_spikes(uneven))
    for shape in (100, 400), (8, 3000):
        even = sf.simulate.spiked_gaussian(*shape, rng=0)
        assert "noise is uneven" not in str(sf.count_spikes(even))


def test_a_note_says_when_the_count_is_from_the_edge():
    fading = sf.simulate.spiked_gaussian(200, 600, np.geomspace(30, 3, 40), rng=0)
    clear = sf.simulate.spiked_gaussian(200, 600, [90, 60], rng=0)
    assert "Gaps between the eigenvalues" in str(sf.count_spikes(fading, alpha=STRICT))
    assert "Gaps between the eigenvalues" not in str(sf.count_spikes(clear))


@pytest.mark.parametrize(("d", "is_noted"), [(14, True), (60, False)])
def test_a_note_says_when_a_panel_is_too_small_to_show_its_noise(d, is_noted):
    rng = np.random.default_rng(0)
    means = np.full((300, d), 20.0)
    means[:100, :3] *= 10
    result = sf.count_spikes(rng.poisson(means), transform="log-normalize")
    assert ("noise is hard to tell from signal" in str(result)) == is_noted
