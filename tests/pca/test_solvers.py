"""No answer may depend on the solver."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import spikefast as sf
from spikefast._data.inputs import as_dataset
from spikefast._linalg.lanczos import BlockLanczos
from spikefast._runtime.context import Context

N, D = 1000, 1300  # large enough for `pca` to use Lanczos


def noise(n=N, d=D, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def groups(count, size):
    return noise() + size * noise(count, seed=1)[np.arange(N) % count]


@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (lambda: noise() * np.where(np.arange(D) < 400, 30, 1), 400, 400),
        (lambda: noise() * np.where(np.arange(D) < 60, 3, 1), 60, 60),
        (lambda: noise().T * np.where(np.arange(N) < 200, 4, 1), 200, 200),
        (lambda: groups(330, 2), 329, 329),
        (lambda: groups(60, 0.35), 45, 59),
        (lambda: sf.simulate.spiked_gaussian(N, D, [9e9, 40, 9], rng=0), 3, 3),
        (
            lambda: sf.simulate.spiked_gaussian(N, D, [60] * 50, sf.TruncatedGamma(0.3, 1), rng=0),
            50,
            50,
        ),
        (lambda: noise(N, 30) @ noise(30, D, seed=1), 30, 30),
        (lambda: noise() + 1e9, 0, 0),
    ],
)
@pytest.mark.statistical
def test_lanczos_counts_as_the_whole_spectrum_does(make, low, high):
    data = make()
    assert (
        low <= sf.pca(data, 0).count.n_spikes == sf.count_spikes(sf.spectrum(data)).n_spikes <= high
    )
    assert low <= sf.pca(data, 1).count.n_spikes <= high


@pytest.mark.parametrize(("count", "size"), [(20, 0.45), (28, 0.45), (40, 0.6), (60, 0.4)])
@pytest.mark.statistical
def test_a_run_of_spikes_just_past_the_first_eigenvalues_is_not_missed(count, size):
    """The first of such a run converge in a few steps, which are too few to show its end."""
    scales = np.sqrt(np.random.default_rng(2).gamma(4, 1 / 4, 2400))
    signal = noise(900, count, seed=1) @ noise(count, 2400, seed=3)
    assert sf.pca(noise(900, 2400) * scales + size / 4 * signal, 0).count.n_spikes == count


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.statistical
def test_a_close_call_is_made_on_converged_eigenvalues(seed):
    strengths = sf.simulate.spikes_of_strength(N, D, [9, 1.12, 1.1], sf.PointMass(1.0))
    data = sf.simulate.spiked_gaussian(N, D, strengths, rng=seed)
    rough, exact = sf.pca(data, 0).count, sf.count_spikes(sf.spectrum(data))
    assert rough.n_spikes == exact.n_spikes
    np.testing.assert_allclose(rough.eigenvalues[:9], exact.eigenvalues[:9], rtol=2e-3)


def test_the_estimated_errors_cover_the_true_ones():
    diagonal = np.linalg.eigvalsh(np.cov(noise(1500, 3000)))[::-1]
    solver = BlockLanczos(lambda v: diagonal[:, None] * v, noise(1500, 16), 1500, np.float32, 2)
    solver.run(12 * 16)
    errors, true = solver.errors()[:24], 1 - solver.values()[:24] / diagonal[:24]
    assert errors.max() > true.max() / 2 > 1e-4
    assert (true < 2 * errors.max()).all()
    assert solver.n_converged(1.0) < 24 <= solver.n_converged(1.0, errors.max())


@pytest.mark.parametrize("job", [sf.pca, sf.ifpca])
def test_the_copy_in_single_precision_is_freed_without_the_collector(job):
    data = sf.simulate.spiked_gaussian(N, D, [90, 20], rng=0)
    job(data)
    gc.disable()
    tracemalloc.start()
    try:
        job(data)
        assert tracemalloc.get_traced_memory()[0] < data.nbytes / 8
    finally:
        tracemalloc.stop()
        gc.enable()


def test_covariates_may_leave_fewer_dimensions_than_lanczos_takes():
    assert sf.pca(noise(760), covariates=(np.arange(760) % 570).astype(str)).n_components == 0


def test_a_single_feature_is_named_without_centring():
    data = noise(100, 300)
    data[:, 7] += 100
    data[:, 9] *= 30
    assert "1 (7), 2 (9)" in str(sf.count_spikes(data, center=False, transform=None))


@pytest.mark.parametrize(("dtype", "order"), [(np.uint8, "C"), (np.float16, "F"), (">i8", "C")])
def test_an_array_of_mostly_zeros_is_held_as_sparse(dtype, order):
    counts = np.random.default_rng(0).poisson(0.1, (1100, 2000)).astype(dtype, order)
    counts[-1] = 0
    assert np.array_equal(as_dataset(counts, Context.of()).values.toarray(), counts)
    assert not as_dataset(counts + 1, Context.of()).is_sparse
    with pytest.raises(ValueError, match=r"infinite.*sample 3, feature 4"):
        sf.pca(np.where(np.arange(counts.size).reshape(counts.shape) == 6004, np.inf, counts))


def test_lanczos_is_used_where_it_is_enough(monkeypatch):
    monkeypatch.setattr(sf.kernels._loops, "Eigensystem", None)
    result = sf.pca(sf.simulate.spiked_gaussian(N, D, [90, 20, 9], rng=0))
    assert result.n_components == 3
    assert not result.count.spectrum.is_whole


def test_a_truncated_spectrum_says_when_it_ends_in_a_run_of_spikes():
    assert sf.count_spikes(sf.spectrum(groups(200, 2), leading=20)).at_limit
    assert not sf.count_spikes(sf.spectrum(noise(), leading=20)).at_limit


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("copies", "size"), [(15, 100), (20, 60), (40, 30), (15, 20)])
def test_repeated_eigenvalues_are_all_found(copies, size, form, instruction_set):
    block = noise(size, size + 3) + 3
    expected = np.repeat(np.linalg.svd(block, compute_uv=False)[:2] ** 2, copies)[: copies + 3]
    data = form(np.kron(np.eye(copies), block))
    result = sf.pca(data, copies + 3, transform=None, equalize=False, center=False)
    values, vectors = np.square(result.scores).sum(axis=0), result.components.T
    np.testing.assert_allclose(values, expected, rtol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(copies + 3), atol=1e-5)


def test_more_eigenvalues_cost_only_the_further_steps():
    diagonal, calls = np.geomspace(5, 0.1, 2000), []

    def operator(vectors):
        calls.append(1)
        return diagonal[:, None] * vectors

    solver = BlockLanczos(operator, noise(2000, 16), 2000, float)
    solver.run(320)
    few = solver.n_converged(1.0)
    solver.run(640)
    many = solver.n_converged(1.0)
    assert few < many
    assert len(calls) == 40
    np.testing.assert_allclose(solver.values()[:many], diagonal[:many], rtol=2e-4)
    assert solver.weights() @ solver.values() ** 2 == pytest.approx(diagonal @ diagonal, rel=0.05)


@pytest.mark.parametrize("backend", [sf.kernels, sf.reference])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(30, 50), (50, 30), (1, 4)])
def test_a_scatter_can_be_used_in_any_order(shape, form, backend):
    data = noise(*shape)
    gram = data @ data.T if shape[0] <= shape[1] else data.T @ data
    values, vectors = np.linalg.eigh(gram)
    scatter = backend.scatter(form(data), center=False)
    for _ in range(2):
        np.testing.assert_allclose(scatter.eigenvalues(), values[::-1])
        top, vector = scatter.leading(1)
        assert [top[0], abs(vector[:, 0] @ vectors[:, -1])] == pytest.approx([values[-1], 1])
        assert [scatter.trace, scatter.square_trace()] == pytest.approx(
            [values.sum(), values @ values]
        )
        scatter.eigenvalues()[:] = top[:] = vector[:] = 0


@pytest.mark.parametrize("matrix", [np.empty((0, 3)), np.empty((3, 0)), [[np.nan, 1]], "x", [1.0]])
def test_a_scatter_of_what_is_no_matrix_is_refused(matrix):
    with pytest.raises((TypeError, ValueError), match="the data"):
        sf.kernels.scatter(matrix)


@pytest.mark.parametrize("backend", [sf.kernels, sf.reference])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
@pytest.mark.parametrize("dtype", [float, np.int64])
def test_a_scatter_centres_precisely_and_keeps_its_input(shape, dtype, form, backend):
    data = np.random.default_rng(0).poisson(1.0, shape).astype(dtype)
    expected = np.linalg.svd(data - data.mean(axis=0), compute_uv=False) ** 2
    data[:, ::3] += 10**14
    matrix = form(data.copy())
    scatter = backend.scatter(matrix, workers=2)
    np.testing.assert_allclose(scatter.eigenvalues(), expected, rtol=1e-10, atol=1e-20)
    assert scatter.trace == pytest.approx(expected.sum(), rel=1e-12)
    np.testing.assert_array_equal(sparse.csr_array(matrix).toarray(), data)


@pytest.mark.parametrize("backend", [sf.kernels, sf.reference])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN"), (-np.inf, "infinite"), (1e200, "overflows"), (1e-200, "underflows")],
)
def test_a_scatter_refuses_values_that_it_cannot_square(value, message, form, backend):
    with pytest.raises(ValueError, match=message):
        backend.scatter(form(np.diag([value, 0, 0])))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "center"), [(0.1, True), (0.0, True), (0.0, False)])
def test_a_scatter_of_constant_features_is_zero(value, center, form):
    scatter = sf.kernels.scatter(form(np.full((7, 3), value)), center)
    assert scatter.trace == 0
    assert not scatter.eigenvalues().any()


@pytest.mark.parametrize("backend", [sf.kernels, sf.reference])
def test_a_scatter_that_is_too_large_is_refused(backend):
    for matrix in np.broadcast_to(1.0, (30_001, 30_001)), sparse.csr_array((30_001, 30_001)):
        with pytest.raises(ValueError, match="shorter side may be at most 30,000"):
            backend.scatter(matrix)


@pytest.mark.parametrize("shape", [(200, 50_000), (50_000, 200)])
def test_a_scatter_makes_no_dense_copy_of_a_sparse_matrix(shape):
    rng = np.random.default_rng(0)
    places = tuple(rng.integers(size, size=10_000) for size in shape)
    matrix = sparse.csr_array((np.ones(10_000), places), shape=shape)
    tracemalloc.start()
    try:
        sf.kernels.scatter(matrix).leading(2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * shape[0] * shape[1] / 10


METHODS = [
    sf.count_spikes,
    lambda x: sf.count_spikes(x, rule="paper"),
    lambda x: sf.count_spikes(x, sf.PointMass(1.0)),
    *(getattr(sf.methods, name) for name in sf.methods.__all__ if name.lower()[:4] != "comp"),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(100, 200), (200, 60)])
def test_every_method_passes_over_constant_features(shape, method):
    data = sf.simulate.spiked_gaussian(*shape, [30, 14], rng=1)
    plain, padded = method(data), method(np.c_[data, np.zeros((shape[0], 300))])
    assert plain.n_spikes == padded.n_spikes
    np.testing.assert_allclose(padded.stages.threshold, plain.stages.threshold, rtol=1e-4)
    np.testing.assert_allclose(padded.population_spikes, plain.population_spikes, rtol=1e-4)


def test_the_fits_agree_after_constant_features_are_added():
    data = np.c_[sf.simulate.spiked_gaussian(100, 200, [30, 14], rng=1), np.zeros((100, 300))]
    assert sf.fit_noise(data, n_spikes=2) == sf.count_spikes(data).noise
    assert sf.fit_noise(data, 1, n_spikes=2).values == pytest.approx(1, abs=0.03)
    assert sf.psi_envelope(data, noise=sf.PointMass(1.0)).pvalue > 0.05


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.statistical
def test_covariates_do_not_bias_the_envelope_or_the_population_spikes(told):
    pvalues, spikes = [], []
    for seed in range(30):
        data, design = sf.simulate.spiked_gaussian(100, 300, [60, 25], rng=seed), noise(100, 20, 99)
        basis = np.linalg.qr(np.c_[np.ones(100), design])[0]
        found = (
            sf.spectrum(data, covariates=design)
            if told
            else sf.spectrum(data - basis @ basis.T @ data)
        )
        pvalues.append(sf.psi_envelope(found, 2, sf.PointMass(1.0), n_sim=19, rng=seed).pvalue)
        spikes.append(sf.count_spikes(found).population_spikes[:2])
    assert np.sum(np.array(pvalues) <= 0.05) <= 5
    np.testing.assert_allclose(np.mean(spikes, axis=0), [60, 25], rtol=0.08)


def test_the_eigenvalues_of_other_features_are_refused():
    data = sf.simulate.spiked_gaussian(200, 900, [90, 60, 40], rng=0)
    with pytest.raises(ValueError, match="not this matrix's"):
        sf.spectrum(data, leading=sf.spectrum(data[:, :600]).eigenvalues[:30])


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020-01-01", periods=8),
        pd.date_range("2020-01-01", periods=8, tz="UTC"),
        pd.date_range("2020-01-01", periods=8).date,
        pd.to_timedelta(range(8), "D"),
        pd.period_range("2020-01", periods=8, freq="M"),
        pd.Categorical(list("abababab")),
    ],
)
def test_a_column_of_dates_is_no_feature(column):
    with pytest.raises(TypeError, match="column 'when' holds"):
        sf.pca(pd.DataFrame(noise(8, 5)).assign(when=column))
