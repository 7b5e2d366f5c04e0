import numpy as np
import pytest

import spikefast as sf

SKEWED, WHITE = sf.TruncatedGamma(0.05, 1.0), sf.PointMass(1.0)


@pytest.mark.parametrize(
    ("law", "noise", "strengths"),
    [(SKEWED, "gamma", [30]), (SKEWED, SKEWED, []), (WHITE, "white", []), (WHITE, WHITE, [2] * 5)],
)
@pytest.mark.statistical
def test_a_true_law_is_rejected_at_about_the_nominal_rate(law, noise, strengths):
    n, d = 40, 400 if law is SKEWED else 60
    spikes = sf.simulate.spikes_of_strength(n, d, strengths, law)
    matrices = (sf.simulate.spiked_gaussian(n, d, spikes, law, rng=i) for i in range(150))
    pvalues = np.array(
        [
            sf.psi_envelope(x, len(spikes), noise, n_sim=19, rng=i).pvalue
            for i, x in enumerate(matrices)
        ]
    )
    assert np.mean(pvalues <= 0.05) <= 0.12  # a rate of 0.05 passes this 1 time in 5000
    assert 0.33 < np.mean(pvalues <= 0.5) < 0.65


def test_a_wrong_variance_is_rejected():
    for seed in range(5):
        data = sf.simulate.spiked_gaussian(150, 300, noise=sf.PointMass(1.2), rng=seed)
        result = sf.psi_envelope(data, noise=WHITE)
        assert result.pvalue == 1 / 101
    assert "does not fit" in str(result)


@pytest.mark.parametrize("gene", ["CDKN2A", "EGFR", "FAT1", "KEAP1", "GAPDH", "MET", "FTL", "TOY"])
@pytest.mark.statistical
def test_white_noise_is_rejected_on_real_genes(gene, real_table):
    depths = real_table(f"coverage/{gene}")
    assert sf.psi_envelope(depths, noise="white", transform="log10", n_sim=39).pvalue <= 0.05


@pytest.mark.parametrize("shape", [(60, 200), (200, 60), (61, 60)])
@pytest.mark.parametrize("noise", ["white", WHITE])
def test_both_branches_lie_along_the_theory(shape, noise):
    result = sf.psi_envelope(sf.simulate.spiked_gaussian(*shape, rng=1), 0, noise, lower=True)
    for curves in result.upper, result.lower:
        assert curves.simulated.shape == (100, len(curves.alpha))
        mean, spread = curves.simulated.mean(axis=0), curves.simulated.std(axis=0)
        np.testing.assert_allclose(mean, curves.theoretical, rtol=0.06, atol=0.06)
        # The sample is one more draw. A square matrix's lower branch is narrow but long-tailed.
        assert (abs(curves.sample - mean) < 4.5 * spread + 0.03).all()


def test_workers_and_units_do_not_matter_and_backends_agree():
    data = sf.simulate.spiked_gaussian(50, 500, [40], SKEWED, rng=0)
    first = sf.psi_envelope(data, workers=1)
    again = sf.psi_envelope(data, **first.settings, workers=3)
    assert np.array_equal(first.upper.simulated, again.upper.simulated)
    assert sf.psi_envelope(data * 1e-60).statistic == pytest.approx(first.statistic, rel=1e-3)
    dense = sf.psi_envelope(data, backend="reference")
    # The statistic counts standard deviations from the mean of 100 draws, so it is itself random.
    assert dense.statistic == pytest.approx(first.statistic, rel=0.4, abs=0.7)
    fast, plain = first.upper.simulated, dense.upper.simulated
    error = np.sqrt((fast.var(axis=0) + plain.var(axis=0)) / 100)
    assert (abs(fast.mean(axis=0) - plain.mean(axis=0)) < 4.5 * error).all()


def test_a_dominant_eigenvalue_left_in_gives_finite_curves():
    result = sf.psi_envelope(sf.simulate.spiked_gaussian(50, 2000, [1e9], rng=0), n_spikes=0)
    assert np.isfinite(result.upper.simulated).all()
    assert 0 < result.pvalue <= 1


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (np.ones((9, 9)), {}, "no noise"),
        (np.eye(9), {"n_spikes": 8}, "no noise"),
        (np.eye(9), {"n_spikes": -1}, "n_spikes"),
        (np.eye(9), {"n_sim": 5}, "n_sim"),
        (np.eye(9), {"noise": sf.PointMass(0)}, "positive"),
    ],
)
def test_bad_input_is_named(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        sf.psi_envelope(data, **options)
