import numpy as np
import pytest

import spikefast as sf


@pytest.mark.parametrize("rotate", [True, False])
def test_spiked_gaussian_has_the_covariance_asked_for(rotate):
    data = sf.simulate.spiked_gaussian(40_000, 5, [9, 4], sf.PointMass(0.5), rotate=rotate, rng=0)
    np.testing.assert_allclose(np.linalg.eigvalsh(np.cov(data.T)), [0.5] * 3 + [4, 9], rtol=0.04)


def test_strength_is_a_multiple_of_the_noises_top():
    spikes = sf.simulate.spikes_of_strength(400, 100, [3.0])
    tops = [sf.spectrum(sf.simulate.spiked_gaussian(400, 100, spikes, rng=i)) for i in range(30)]
    edge = (1 + 0.25**0.5) ** 2
    assert np.mean([top.eigenvalues[0] for top in tops]) == pytest.approx(3.1 * edge, rel=0.05)


@pytest.mark.parametrize("n_spikes", [0, 1, 4, 12])
def test_coverage_has_its_count_and_skewed_noise(n_spikes):
    depths = [sf.simulate.coverage(120, 1500, n_spikes, rng=i) for i in range(6)]
    results = [sf.count_spikes(matrix, transform="log10") for matrix in depths]
    assert depths[0].dtype.kind == "i"
    assert [result.n_spikes for result in results].count(n_spikes) >= 4
    assert results[0].noise.shape < 0.1


def test_each_call_draws_afresh_unless_seeded():
    make = sf.simulate.coverage
    assert not np.array_equal(make(5, 300), make(5, 300))
    assert np.array_equal(make(5, 300, rng=1), make(5, 300, rng=1))
