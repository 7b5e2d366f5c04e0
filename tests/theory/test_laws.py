import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import spikefast as sf
from spikefast._theory.psi import population_spikes


@pytest.mark.parametrize(("shape", "quantile"), [(0.02, 0.995), (2, 0.5), (7, 1), (1e4, 0.995)])
def test_gamma_matches_scipy(shape, quantile):
    law, whole = sf.TruncatedGamma(shape, 3.0, quantile), stats.gamma(shape, scale=1 / 3)
    q = np.array([0.0, 0.01, 0.5, 0.99, 1.0])
    np.testing.assert_allclose(law.ppf(q), whole.ppf(q * quantile), rtol=1e-10)
    assert law.rate == pytest.approx(3.0)
    for order in 1, 2, 3:
        ends = whole.ppf(1e-14), whole.ppf(quantile - 1e-15)
        moment = integrate.quad(lambda t, k=order: t**k * whole.pdf(t), *ends)[0] / quantile
        assert law.moment(order) == pytest.approx(moment, rel=1e-6)


@given(st.floats(-7, 5), st.floats(-100, 100), st.sampled_from([0.05, 0.9, 0.995, 1.0]))
def test_moment_fit_inverts_the_moments(log_shape, log_mean, quantile):
    law = sf.TruncatedGamma.from_mean(10**log_shape, 10**log_mean, quantile)
    mean = law.moment(1)
    fitted = sf.TruncatedGamma.from_moments(mean, law.moment(2) / mean**2 - 1, quantile)
    assert mean == pytest.approx(10**log_mean, rel=1e-6)
    assert fitted.shape == pytest.approx(law.shape, rel=1e-4)


def test_a_tiny_shape_keeps_its_upper_bound_when_the_rate_underflows():
    law = sf.TruncatedGamma.from_mean(1e-6, 1.0)
    assert law.rate == 0
    assert law.upper == pytest.approx((1 + 1e-6) / 1e-6)  # the mean of U^(1/a) is a/(1 + a)
    assert eval(repr(law), vars(sf)).upper == pytest.approx(law.upper)


def test_no_dispersion_is_white_noise():
    assert sf.TruncatedGamma.from_moments(2.0, -0.1) == sf.PointMass.from_moments(2.0)


def test_discrete_sorts_merges_and_normalises():
    law = sf.Discrete([3, 1, 3, 9], [1, 2, 1, 0])
    assert law == sf.Discrete([1, 3])
    assert list(law.ppf([0, 0.4, 0.6, 1])) == [1, 1, 3, 3]


@pytest.mark.parametrize("law", [sf.PointMass(2), sf.Discrete([1, 2]), sf.TruncatedGamma(1, 2)])
def test_laws_survive_pickling(law):
    assert isinstance(law, sf.NoiseLaw)
    assert {pickle.loads(pickle.dumps(law))} == {law}


def test_atoms_are_recovered_from_their_moments():
    law = sf.Discrete([1e-9, 4e-9, 2e-8], [0.5, 0.3, 0.2])
    fitted = sf.Discrete.from_moments([law.weights @ law.values**k for k in range(1, 6)])
    np.testing.assert_allclose([fitted.values, fitted.weights], [law.values, law.weights])
    assert sf.Discrete.from_moments([2, 3.9, 8]) == sf.Discrete([2])


def test_population_spikes_invert_psi_and_stop_at_the_edge():
    law, spikes = sf.Discrete([1, 2]), np.array([500.0, 9.0, 5.0])
    limit = sf.MarchenkoPastur(law, 2)
    found = population_spikes(law, 100, 200, np.r_[limit.psi(spikes), 0.1])
    np.testing.assert_allclose(found[:3], spikes)
    assert limit.psi(found[3]) == pytest.approx(limit.support[-1][1])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: sf.PointMass(-1), "variance"),
        (lambda: sf.PointMass(np.nan), "variance"),
        (lambda: sf.TruncatedGamma(0, 1), "shape"),
        (lambda: sf.TruncatedGamma(1, np.inf), "rate"),
        (lambda: sf.TruncatedGamma(1, 1, 1.5), "quantile"),
        (lambda: sf.Discrete([1, 2], [1]), "same length"),
        (lambda: sf.Discrete([1, -2]), "values"),
        (lambda: sf.Discrete([1, 2], [0, 0]), "weights"),
    ],
)
def test_bad_parameters_are_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
