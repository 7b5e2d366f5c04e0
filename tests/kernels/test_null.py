import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spikefast as sf
from spikefast import kernels, reference

LAWS = {
    "shape 1e-4": sf.TruncatedGamma(1e-4, 1e-20),
    "shape 0.02": sf.TruncatedGamma(0.02, 1.4),
    "shape 2, uncut": sf.TruncatedGamma(2, 1, quantile=1),
    "shape 1e4": sf.TruncatedGamma(1e4, 3e7),
    "white": sf.PointMass(3.0),
    "atoms": sf.Discrete([0, 1, 5], [0.2, 0.7, 0.1]),
    "scipy": stats.uniform(0.2, 1.6),
}


def top(law, n, d, n_sim, **options):
    return sf.simulate_top_eigenvalue(law, n_samples=n, n_features=d, n_sim=n_sim, **options)


def dense_spectra(law, n, d, n_sim):
    rng = np.random.default_rng(n * d)
    data = rng.standard_normal((n_sim, n, d)) * np.sqrt(law.ppf(rng.random((n_sim, 1, d))))
    return np.linalg.svd(data, compute_uv=False) ** 2 / n


@pytest.mark.parametrize("size", [(2, 2), (2, 90), (90, 2), (12, 150), (70, 10)], ids=str)
@pytest.mark.parametrize("law", LAWS)
def test_top_eigenvalue_follows_the_dense_simulation(law, size):
    dense = dense_spectra(LAWS[law], *size, 1500)[:, 0]
    assert stats.ks_2samp(top(LAWS[law], *size, 20_000), dense).pvalue > 1e-4


@pytest.mark.parametrize(("law", "n", "d"), [("shape 0.02", 30, 900), ("scipy", 150, 90)])
@pytest.mark.statistical
def test_leading_eigenvalues_and_their_ratios_follow_the_reference(law, n, d):
    dense = reference.null_sampler(LAWS[law], n, d, 4)(1000, 1, 2)
    fast = kernels.null_sampler(LAWS[law], n, d, 4)(20_000, 1, 2)
    for pick in lambda x: x[:, 0], lambda x: x[:, 3], lambda x: x[:, 0] / x[:, 1]:
        assert stats.ks_2samp(pick(fast), pick(dense)).pvalue > 1e-4


@pytest.mark.parametrize("law", ["shape 0.02", "white", "atoms"])
def test_each_instruction_set_follows_the_dense_simulation(law, instruction_set):
    dense = dense_spectra(LAWS[law], 10, 120, 2000)[:, 0]
    assert stats.ks_2samp(top(LAWS[law], 10, 120, 20_000), dense).pvalue > 1e-4


def test_one_feature_is_chi_square():
    draws = top(sf.PointMass(2.0), 30, 1, 20_000)
    assert stats.kstest(draws * 30 / 2, stats.chi2(30).cdf).pvalue > 1e-4


def test_large_white_noise_has_the_tracy_widom_moments():
    n, d = 3000, 8000
    a, b = (n - 0.5) ** 0.5, (d - 0.5) ** 0.5
    scaled = (n * top(sf.PointMass(1), n, d, 40_000) - (a + b) ** 2) / (a + b)
    scaled /= (1 / a + 1 / b) ** (1 / 3)
    assert scaled.mean() == pytest.approx(-1.2065, abs=0.03)
    assert scaled.var() == pytest.approx(1.6078, rel=0.04)


@pytest.mark.parametrize("law", ["shape 0.02", "shape 2, uncut", "atoms", "scipy"])
@pytest.mark.statistical
def test_groups_stand_in_for_the_variances_they_replace(law, monkeypatch):
    grouped = top(LAWS[law], 80, 300, 60_000)
    monkeypatch.setattr(kernels._reduction, "FEWEST_INDIVIDUAL", 300)
    single = top(LAWS[law], 80, 300, 30_000, rng=1)
    assert abs(grouped.mean() - single.mean()) < 0.03 * single.std()
    assert grouped.std() == pytest.approx(single.std(), rel=0.025)


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e200])
def test_units_only_scale_the_result(unit):
    scaled = top(sf.TruncatedGamma(0.05, 1 / unit), 50, 400, 200) / unit
    np.testing.assert_allclose(scaled, top(sf.TruncatedGamma(0.05, 1), 50, 400, 200), rtol=1e-3)


@pytest.mark.parametrize(("backend", "n_sim"), [("fast", 5001), ("reference", 21)])
def test_workers_change_no_bit(backend, n_sim):
    runs = [top(LAWS["scipy"], 40, 200, n_sim, workers=w, backend=backend) for w in (1, 2, 7)]
    assert len(runs[0]) == n_sim
    assert all(np.array_equal(runs[0], run) for run in runs)


def test_the_seed_decides_the_draws():
    first = top(LAWS["white"], 9, 9, 50)
    assert np.array_equal(first, top(LAWS["white"], 9, 9, 50))
    for rng in 1, None, np.random.default_rng(0), [1, 2], np.random.SeedSequence(3):
        assert not np.array_equal(first, top(LAWS["white"], 9, 9, 50, rng=rng))


@given(
    log_shape=st.floats(-4, 4),
    quantile=st.sampled_from([0.3, 0.995, 1.0]),
    n=st.integers(1, 3000),
    d=st.integers(1, 30_000),
)
def test_any_law_and_size_gives_ordered_finite_eigenvalues(log_shape, quantile, n, d):
    law = sf.TruncatedGamma.from_mean(10**log_shape, 1.0, quantile)
    leading = kernels.null_sampler(law, n, d, 3)(32, 0)
    assert np.isfinite(leading).all()
    assert (leading >= 0).all()
    assert (leading[:, 1:] <= 1.02 * leading[:, :-1]).all()


class Backwards:
    def ppf(self, q):
        return 2 - q


@pytest.mark.parametrize(
    ("law", "options", "cause"),
    [
        ("gamma", {}, "ppf"),
        (stats.norm(), {}, ">= 0"),
        (Backwards(), {}, "decrease"),
        (sf.PointMass(1e308), {}, "overflow"),
        (sf.PointMass(1), {"n_sim": 0}, "n_sim"),
        (sf.PointMass(1), {"n_samples": 2.5}, "n_samples"),
        (sf.PointMass(1), {"n_features": 2**31}, "n_features"),
        (sf.PointMass(1), {"workers": 0}, "workers"),
        (sf.PointMass(1), {"rng": -1}, "rng"),
        (sf.PointMass(1), {"backend": "gpu"}, "backend"),
    ],
)
def test_bad_arguments_are_named(law, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sf.simulate_top_eigenvalue(law, **{"n_samples": 5, "n_features": 50, **options})


@pytest.mark.statistical
def test_rough_draws_have_the_gaps_of_the_fine_ones():
    law = sf.TruncatedGamma(1, 1)
    logs = [
        np.log(kernels.null_sampler(law, 300, 3000, 4, rough=r)(20_000, 1, 2))
        for r in (False, True)
    ]
    fine, rough = (draws[:, 0] - draws[:, 1:].mean(axis=1) for draws in logs)
    assert not np.array_equal(fine, rough)
    assert stats.ks_2samp(fine, rough).pvalue > 0.001
