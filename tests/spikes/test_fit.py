import numpy as np
import pytest
from scipy import stats

import spikefast as sf


def spectrum_of(law, n=900, d=600, spikes=()):
    """The variances are the law's quantiles, so that only Wishart noise is left in the fit."""
    variances = np.r_[spikes, law.ppf((np.arange(d) + 0.5) / d)]
    return sf.spectrum(
        np.random.default_rng(0).standard_normal((n, len(variances))) * variances**0.5
    )


@pytest.mark.parametrize("unit", [1e-8, 1.0])
def test_a_mixture_of_point_masses(unit):
    law = sf.Discrete(np.array([1, 5]) * unit, [0.7, 0.3])
    fitted = sf.fit_noise(spectrum_of(law, spikes=[500 * unit]), 2, n_spikes=1)
    np.testing.assert_allclose(
        [fitted.values, fitted.weights], [law.values, law.weights], rtol=0.05
    )


def test_a_family_of_ones_own():
    spectrum = spectrum_of(stats.uniform(20, 160))
    fitted = sf.fit_noise(spectrum, stats.uniform, start=[1, 1])
    np.testing.assert_allclose(fitted.args, [20, 160], atol=4)


def test_named_families_agree_with_the_general_fit():
    spectrum = spectrum_of(sf.TruncatedGamma(0.5, 3))
    named, general = sf.fit_noise(spectrum), sf.fit_noise(spectrum, sf.TruncatedGamma, start=[1, 1])
    assert (named.shape, named.rate) == pytest.approx((0.5, 3), rel=0.07)
    assert general.shape == pytest.approx(named.shape, rel=0.01)
    assert sf.fit_noise(spectrum, "white").variance == pytest.approx(named.moment(1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": stats.uniform}, "start"),
        ({"family": 9}, "family"),
        ({"n_spikes": 4}, "n_spikes"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        sf.fit_noise(np.eye(5), **options)
