import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import spikefast as sf
from spikefast import kernels, reference
from spikefast.kernels._nb_test import nb_replicates
from spikefast.reference._negative_binomial import nb_residuals

BACKENDS = pytest.mark.parametrize("backend", [kernels, reference], ids=["fast", "reference"])


def nb_law(mean, dispersion):
    return (
        stats.nbinom(1 / dispersion, 1 / (1 + mean * dispersion))
        if dispersion
        else stats.poisson(mean)
    )


@BACKENDS
@pytest.mark.parametrize(
    ("counts", "dispersion"),
    [
        ([0, 0, 1, 3, 0, 7, 2, 0, 0, 12, 1, 4], 2.01973556),
        ([105, 98, 230, 187, 64, 151, 342, 120, 99, 176], 0.20719218),
        ([51200, 48800, 77100, 39000, 120400, 66000, 58100, 91000], 0.118022391),
        ([3, 4, 5, 4], 0),
        ([0, 0, 0], 0),
    ],
)
def test_the_fit_matches_r_mass(backend, counts, dispersion):
    np.testing.assert_allclose(
        backend.nb_fit([counts]), [[np.mean(counts)], [dispersion]], rtol=1e-7
    )


@given(st.lists(st.integers(0, 10**4) | st.integers(0, 3), min_size=2, max_size=30))
def test_the_fit_maximises_scipys_likelihood(counts):
    (mean,), (dispersion,) = kernels.nb_fit([counts])
    np.testing.assert_allclose(dispersion, reference.nb_fit([counts])[1], rtol=1e-4)
    if mean:
        best = optimize.minimize_scalar(
            lambda x: -nb_law(mean, np.exp(x)).logpmf(counts).sum(), bounds=(-12, 9)
        )
        assert -nb_law(mean, dispersion).logpmf(counts).sum() <= best.fun + 1e-5


@pytest.mark.parametrize("dispersion", [0, 0.01, 0.3, 5])
@pytest.mark.parametrize("mean", [0.05, 0.4, 5, 80, 3e5, 1e10])
def test_replicates_follow_scipy_and_are_refitted_as_in_the_reference(
    mean, dispersion, instruction_set
):
    counts, residuals = nb_replicates(50, mean, dispersion, 250, key=int(mean))
    assert (np.diff(counts) >= 0).all()
    law = nb_law(mean, dispersion)
    for values, cdf in (counts.ravel(), law.cdf), (counts[:, -1], lambda y: law.cdf(y) ** 50):
        points = np.quantile(values, np.linspace(0.001, 0.999, 60), method="lower")
        shares = np.searchsorted(np.sort(values), points, side="right") / len(values)
        assert abs(shares - cdf(points)).max() < 2.2 / len(values) ** 0.5  # Kolmogorov, at 1e-4
    exact = nb_residuals(counts[:48])
    assert abs(residuals[:48] - exact).mean() < 0.003 * abs(exact).mean()


@pytest.mark.parametrize("n", [20, 300])
@pytest.mark.parametrize("dispersion", [0, 0.2, 5])
@pytest.mark.parametrize("mean", [0.4, 10, 3e5])
@pytest.mark.statistical
def test_the_size_is_near_nominal(mean, dispersion, n):
    counts = nb_law(mean, dispersion).rvs((n, 2500), random_state=0)
    size = np.mean(sf.nb_goodness_of_fit(counts, 199).pvalues <= 0.05)
    assert (0.03 if mean >= 10 and dispersion == 0.2 else 0) <= size <= 0.068


def test_the_backends_agree_within_monte_carlo_error(instruction_set):
    counts = np.c_[*(nb_law(m, 0.4).rvs((15, 10), random_state=1) for m in (0.3, 4, 900))]
    fast, plain = (sf.nb_goodness_of_fit(counts, 999, backend=b) for b in ("fast", "reference"))
    # At low counts a median can fall on either side of a jump, so a few genes differ by more.
    assert np.quantile(abs(fast.pvalues - plain.pvalues), 0.8) < 0.06
    assert abs((fast.pvalues - plain.pvalues).mean()) < 0.035  # four standard errors
    assert np.median(abs(fast.statistic / plain.statistic - 1)) < 0.06


@pytest.mark.parametrize("backend", ["fast", "reference"])
def test_ties_are_not_split(backend):
    """One read in 30 samples. Over a third of the replicates are that very sample."""
    counts = np.eye(30, 1)
    assert sf.nb_goodness_of_fit(counts, 999, backend=backend).pvalues[0] > 0.98


@pytest.mark.parametrize(("dispersion", "least"), [(0.05, 0.03), (0, 0)])
@pytest.mark.statistical
def test_the_size_holds_where_counts_lie_on_a_coarse_lattice(dispersion, least):
    counts = nb_law(10, dispersion).rvs((1000, 2500), random_state=0)
    assert least <= np.mean(sf.nb_goodness_of_fit(counts, 99).pvalues <= 0.05) <= 0.068
