from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import spikefast as sf

ATOMS, SKEWED = sf.Discrete([1, 6, 30], [0.5, 0.3, 0.2]), sf.TruncatedGamma(0.01, 1.0)


def log_nodes(limit, size=3000):
    """A midpoint rule in log x over the support, crowded toward its edges."""
    angles = (np.arange(size) + 0.5) * np.pi / size
    for low, high in limit.support:
        span = np.log(high / max(low, 1e-250))
        x = high * np.exp(-span * (1 + np.cos(angles)) / 2)
        yield x, x * span * np.sin(angles) * np.pi / (2 * size)


@pytest.mark.parametrize("y", [0.001, 0.3, 1, 2, 150])
@pytest.mark.parametrize("v", [1e-30, 2.5])
def test_white_noise_matches_the_closed_forms(y, v):
    limit = sf.MarchenkoPastur(sf.PointMass(v), y)
    a, b = (1 - y**0.5) ** 2, (1 + y**0.5) ** 2

    def density(x):
        return np.sqrt(np.maximum((b - x) * (x - a), 0)) / (2 * np.pi * y * x)

    np.testing.assert_allclose(limit.support, [(a * v, b * v)], rtol=1e-10)
    assert limit.mass_at_zero == pytest.approx(max(0, 1 - 1 / y))
    x = np.linspace(a / 2 + 1e-6, b + 1, 501)
    np.testing.assert_allclose(limit.pdf(x * v) * v, density(x), rtol=1e-9, atol=1e-12)
    for point in a + (b - a) * np.array([0.01, 0.5, 0.99]):
        below = limit.mass_at_zero + integrate.quad(density, a, point, epsabs=1e-11)[0]
        assert limit.cdf(point * v) == pytest.approx(below, abs=1e-9)
        assert limit.ppf(limit.cdf(point * v)) == pytest.approx(point * v, rel=1e-9)

    z = np.array([-3, 2 * b, 1j, (a + b) / 2 + 1e-3j, 1 - 2j])
    expected = (1 - y - z + np.sqrt(z - a) * np.sqrt(z - b)) / (2 * y * z)
    np.testing.assert_allclose(limit.stieltjes(z * v) * v, expected, rtol=1e-8)
    alpha = np.array([-2.0, 0.5, 50.0])
    np.testing.assert_allclose(limit.psi(alpha * v) / v, alpha + y * alpha / (alpha - 1))
    np.testing.assert_allclose(limit.psi_derivative(alpha * v), 1 - y / (alpha - 1) ** 2)


@pytest.mark.parametrize("ratio", [0.05, 1, 3.8])
@pytest.mark.parametrize("law", [ATOMS, SKEWED, sf.Discrete([0, 1]), stats.uniform(0.2, 1.6)])
def test_the_density_has_the_right_mass_and_moments(law, ratio):
    limit = sf.MarchenkoPastur(law, ratio)
    sums = sum(x ** np.arange(4)[:, None] @ (w * limit.pdf(x)) for x, w in log_nodes(limit))
    assert sums[0] + limit.cdf(1e-250) == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(sums[1:], [limit.moment(k) for k in (1, 2, 3)], rtol=1e-6)


@pytest.mark.parametrize(
    ("law", "n", "d"), [(ATOMS, 4000, 200), (ATOMS, 300, 900), (SKEWED, 300, 9000)]
)
def test_the_law_matches_a_simulated_spectrum(law, n, d):
    data = (
        np.random.default_rng(0).standard_normal((n, d)) * law.ppf((np.arange(d) + 0.5) / d) ** 0.5
    )
    values = np.linalg.svd(data, compute_uv=False)[::-1] ** 2 / n
    limit = sf.MarchenkoPastur(law, d / n)
    levels = (limit.cdf(values) - limit.mass_at_zero) / (1 - limit.mass_at_zero)
    assert abs(levels - (np.arange(len(values)) + 0.5) / len(values)).max() < 3 / len(values)


def test_separated_atoms_keep_their_own_intervals_and_masses():
    limit = sf.MarchenkoPastur(ATOMS, 0.05)
    (_, first), (low, second), _ = limit.support
    np.testing.assert_allclose(limit.cdf([first, (first + low) / 2, second]), [0.5, 0.5, 0.8])
    assert limit.pdf((first + low) / 2) == 0
    assert limit.ppf(0.5) == pytest.approx(first)
    assert len(sf.MarchenkoPastur(ATOMS, 5).support) == 1


@given(
    st.lists(st.floats(0.01, 100), min_size=1, max_size=5),
    st.floats(0.01, 30),
    st.floats(0.01, 0.99),
)
def test_quantiles_invert_the_distribution_function(values, ratio, share):
    limit = sf.MarchenkoPastur(sf.Discrete(values), ratio)
    q = limit.mass_at_zero + (1 - limit.mass_at_zero) * share
    assert limit.cdf(limit.ppf(q)) == pytest.approx(q, abs=1e-8)
    assert list(limit.cdf([-np.inf, -1, np.inf])) == [0, 0, 1]


@pytest.mark.parametrize(("shape", "ratio"), [(0.019, 3.8), (0.5, 0.5), (20, 10)])
def test_gamma_edge_matches_scipy_quadrature(shape, ratio):
    law, whole = sf.TruncatedGamma(shape, 1.0), stats.gamma(shape)

    def psi(a):
        mean = integrate.quad(lambda t: t / (a - t) * whole.pdf(t), 0, law.upper, limit=200)[0]
        return a + ratio * a * mean / 0.995

    limit = sf.MarchenkoPastur(law, ratio)
    pole = limit.branches[-1][0]
    assert limit.support[-1][1] == pytest.approx(psi(pole), rel=1e-6)
    assert psi(0.999 * pole) > psi(pole) < psi(1.001 * pole)


def test_an_uncut_gamma_has_no_upper_edge():
    assert sf.MarchenkoPastur(sf.TruncatedGamma(2, 1, quantile=1), 2).support[-1][1] == np.inf


def test_lemma_3_1_gives_the_narayana_polynomials_and_inverts():
    y = 0.7
    narayana = [
        sum(comb(k, r) * comb(k - 1, r) * y**r / (r + 1) for r in range(k)) for k in range(1, 13)
    ]
    np.testing.assert_allclose(sf.spectral_moments(np.ones(12), y), narayana)
    b1, b2, b3 = moments = [2.0, 7.0, 40.0]
    expected = [b1, b2 + y * b1**2, b3 + 3 * y * b1 * b2 + y**2 * b1**3]
    np.testing.assert_allclose(sf.spectral_moments(moments, y), expected)
    np.testing.assert_allclose(sf.noise_moments(expected, y), moments)


class Steps:
    def ppf(self, q):
        return 1.0 + 5 * (q > 0.3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sf.MarchenkoPastur(ATOMS, 0), "ratio"),
        (lambda: sf.MarchenkoPastur(sf.PointMass(0), 1), "positive"),
        (lambda: sf.MarchenkoPastur(Steps(), 1), "Discrete"),
        (lambda: sf.MarchenkoPastur(ATOMS, 1).pdf(np.nan), "NaN"),
        (lambda: sf.MarchenkoPastur(ATOMS, 1).ppf(2), "from 0 to 1"),
        (lambda: sf.MarchenkoPastur(SKEWED, 1).psi(0.1), "support"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_tracy_widom_matches_published_values():
    law = sf.TracyWidom()
    assert (law.mean(), law.var()) == pytest.approx((-1.2065335746, 1.6077810346), abs=1e-9)
    np.testing.assert_allclose(law.ppf([0.9, 0.95, 0.99]), [0.4501, 0.9793, 2.0234], atol=5e-5)
    x = np.array([12.0, 30.0])
    np.testing.assert_allclose(
        law.sf(x), np.exp(-2 / 3 * x**1.5) / (4 * np.pi**0.5 * x**0.75), 0.03
    )
