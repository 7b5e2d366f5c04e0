import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spikefast as sf
from spikefast import kernels, reference

BACKENDS = pytest.mark.parametrize("backend", [kernels, reference], ids=["fast", "reference"])


@BACKENDS
def test_the_transform_is_the_trace_of_the_resolvent(backend):
    x = np.random.default_rng(0).standard_normal((9, 4))
    points = np.array([-2.0, 0.01, 3.3, 100.0])
    expected = [np.trace(np.linalg.inv(x @ x.T - u * np.eye(9))) / 9 for u in points]
    found = backend.sample_stieltjes(np.linalg.eigvalsh(x.T @ x), 9, points)
    np.testing.assert_allclose(found, expected)
    assert np.isinf(backend.sample_stieltjes([1.0, 2.0], 3, [2.0, 0.0])).all()


@given(
    st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=12),
    st.integers(0, 5),
    st.floats(1e-3, 1e4),
    st.sampled_from([1e-120, 1.0, 1e120]),
)
def test_the_inverse_solves_its_equation_on_each_side(values, n_zeros, size, unit):
    values, n = np.array(values) * unit, len(values) + n_zeros
    for alpha, upper in (size, True), (-size, False), (size, False), (-size, True):
        (u,) = kernels.sample_psi(values, n, [alpha * unit], upper)
        np.testing.assert_allclose(
            u, reference.sample_psi(values, n, [alpha * unit], upper), 1e-6, 1e-9 * unit
        )
        assert np.isnan(u) == (alpha < 0 if upper else alpha > 0 and n_zeros == 0)
        if not np.isnan(u):
            assert u > values.max() if upper else u < values.min()


@BACKENDS
def test_the_inverse_is_exact_next_to_a_pole(backend):
    alphas = np.array([1e-300, 1e-12, 5.0])
    np.testing.assert_allclose(backend.sample_psi([3.0] * 4, 4, alphas), 3 + alphas, rtol=1e-15)
    assert backend.sample_psi([1.0, 3.0], 2, [1e-12])[0] - 3 == pytest.approx(5e-13, rel=1e-2)


@pytest.mark.parametrize(("n", "d"), [(80, 200), (200, 50)])
def test_the_sample_psi_of_white_noise_nears_the_limit(n, d):
    values = sf.spectrum(sf.simulate.spiked_gaussian(n, d, rng=0), center=False).eigenvalues
    limit = sf.MarchenkoPastur(sf.PointMass(1), d / n)
    for alpha, upper in (6.0, True), (-3.0, False), (limit.branches[0][1] - 0.2, False):
        found = kernels.sample_psi(values, n, [alpha], upper)
        np.testing.assert_allclose(found, limit.psi(alpha), rtol=0.06)


@pytest.mark.parametrize(
    ("law", "n", "d"),
    [
        (sf.TruncatedGamma(0.05, 1), 40, 600),
        (sf.PointMass(0.1), 20, 90),
        (stats.uniform(), 150, 120),
    ],
)
def test_reduced_spectra_look_like_dense_ones_from_above(law, n, d):
    def summaries(backend):
        drawn = backend.spectrum_sampler(law, n, d, np.array([9.0]))(700, 1, 2)
        return np.array([np.r_[v[:2], kernels.sample_psi(v, n, [30.0])] + c for v, c in drawn])

    assert stats.ks_2samp(summaries(kernels), summaries(reference)).pvalue.min() > 1e-4
