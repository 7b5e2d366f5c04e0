import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

import spikefast as sf
from spikefast._data.inputs import as_dataset
from spikefast._prepare.prepare import Preparation, prepare
from spikefast._runtime.context import Context

PLAIN = {"transform": None, "equalize": False}
SKEWED, WHITE = sf.TruncatedGamma(0.2, 1.0), sf.PointMass(1.0)
STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default


def factors(n, d, strengths, law=WHITE, seed=0, n_new=0):
    """Signal, its true scores, and the data. Strengths are multiples of the weakest visible."""
    rng = np.random.default_rng(seed)
    deviations = np.sqrt(law.ppf(rng.random(d)))
    noise = rng.standard_normal((n + n_new, d)) * deviations
    weakest = np.sqrt(np.sum(deviations**4) / n) + (deviations**2).max() * (law is SKEWED)
    scores = rng.standard_normal((n + n_new, len(strengths)))
    loadings = np.linalg.qr(rng.standard_normal((d, len(strengths))))[0]
    signal = scores * np.sqrt(weakest * np.array(strengths)) @ loadings.T
    return signal, scores, signal + noise


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csc_array])
@pytest.mark.parametrize("shape", [(60, 900), (900, 60), (300, 310), (800, 1100), (1100, 800)])
def test_with_no_preparation_it_is_scikit_learns_pca(shape, form):
    data = factors(*shape, [900, 40, 20, 9])[2]
    data = np.where(abs(data) > 1, data + 3, 0).astype(np.float32).astype(float)
    ours, theirs = sf.pca(form(data), 7, **PLAIN), PCA(7, svd_solver="full").fit(data)
    np.testing.assert_allclose(ours.explained_variance, theirs.explained_variance_, rtol=2e-6)
    np.testing.assert_allclose(
        ours.explained_variance_ratio, theirs.explained_variance_ratio_, rtol=1e-5
    )
    np.testing.assert_allclose(ours.components, theirs.components_, atol=5e-5)
    np.testing.assert_allclose(ours.scores, theirs.transform(data), atol=2e-3)
    np.testing.assert_allclose(ours.project(form(data), correct=False), ours.scores, atol=2e-3)
    np.testing.assert_allclose(ours.mean, theirs.mean_)


@pytest.mark.parametrize("shape", [(6, 9), (9, 6), (40, 40)])
def test_every_component_can_be_had(shape):
    data = np.random.default_rng(0).standard_normal(shape)
    result = sf.pca(data, min(shape), **PLAIN)
    np.testing.assert_allclose(
        result.components @ result.components.T, np.eye(min(shape)), atol=1e-9
    )
    np.testing.assert_allclose(result.scores @ result.components + result.mean, data, atol=1e-9)


def test_pure_noise_has_no_components():
    data = factors(50, 80, [])[2]
    result = sf.pca(data, alpha=STRICT)
    assert result.scores.shape == result.project(data).shape == (50, 0)
    np.testing.assert_allclose(result.denoised(), np.tile(data.mean(axis=0), (50, 1)))
    assert not sf.pca(data, 3, alpha=STRICT).reliability.any()


@pytest.mark.parametrize("law", [WHITE, SKEWED])
@pytest.mark.parametrize("shape", [(150, 900), (600, 200), (750, 1500)])
@pytest.mark.statistical
def test_denoising_beats_truncation_and_reliability_is_right(shape, law):
    errors, misses = [], []
    for seed in range(4):
        signal, scores, data = factors(
            *shape, [8, 5, 3.2] if law is WHITE else [8, 6, 4.5], law, seed
        )
        result = sf.pca(data)
        truth = signal - signal.mean(axis=0)
        u, s, vt = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)
        ranks = 3, sf.methods.screenot(data).n_spikes
        guesses = [result.denoised() - result.mean, *(u[:, :k] * s[:k] @ vt[:k] for k in ranks)]
        errors.append([np.square(guess - truth).sum() for guess in guesses])
        true_space = np.linalg.qr(scores - scores.mean(axis=0))[0]
        found = np.square(true_space.T @ u[:, : result.n_components]).sum(axis=0)
        misses.extend(abs(found - result.reliability)[:3])  # a false alarm has no true scores
    ratios = [ours / min(theirs) for ours, *theirs in errors]
    assert np.median(ratios) < (0.9 if shape[0] < shape[1] and law is WHITE else 1)
    assert np.mean(misses) < 0.04


@pytest.mark.parametrize("law", [WHITE, SKEWED])
def test_new_samples_fall_where_the_fitted_ones_do(law):
    _, scores, data = factors(200, 4000, [4], law, n_new=2000)
    result = sf.pca(data[:200], equalize=False)

    def slope(found, rows):
        return np.polyfit(scores[rows, 0], found[:, 0], 1)[0]

    fitted = slope(result.scores, slice(200))
    plain = slope(result.project(data[200:], correct=False), slice(200, None)) / fitted
    corrected = slope(result.project(data[200:]), slice(200, None)) / fitted
    assert plain < min(0.92, corrected - 0.05)
    assert corrected == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("transform", ["log-normalize", "log10", "standardize"])
@pytest.mark.parametrize("shape", [(60, 400), (300, 50)])
def test_projection_repeats_the_whole_preparation(shape, transform, form):
    counts = sf.simulate.clustered_counts(*shape, 3, depth_range=30, rng=0).counts
    batch = pd.DataFrame(
        {"batch": np.resize(["a", "b", "c"], shape[0]), "age": np.arange(shape[0])}
    )
    result = sf.pca(form(counts), 3, transform=transform, covariates=batch)
    result = pickle.loads(pickle.dumps(result))
    again = result.project(form(counts[7:12]), covariates=batch[7:12], correct=False)
    np.testing.assert_allclose(again, result.scores[7:12], atol=1e-6)
    with pytest.raises(ValueError, match="covariates"):
        result.project(counts)


def test_denoised_values_are_in_the_features_own_units():
    signal, _, data = factors(300, 200, [400, 200])
    units = np.geomspace(1e-6, 1e6, 200)
    result = sf.pca((data + 5) * units, transform="standardize", alpha=STRICT)
    assert np.square(result.denoised() / units - 5 - signal).mean() < 0.05


def test_names_are_kept_and_new_features_go_by_name():
    frame = pd.DataFrame(factors(30, 40, [30, 20])[2]).add_prefix("g").add_prefix("s", axis=0)
    result = sf.pca(frame)
    assert result.to_frame().index.equals(frame.index)
    assert result.feature_names.equals(frame.columns)
    np.testing.assert_allclose(result.project(frame.iloc[:1, ::-1]), result.project(frame)[:1])
    with pytest.raises(ValueError, match="'g0' is missing"):
        result.project(frame.iloc[:, 1:])
    with pytest.raises(ValueError, match="40 features"):
        result.project(np.ones((2, 39)))


@pytest.mark.parametrize("shape", [(90, 700), (900, 1000)])
def test_workers_change_no_bit_and_the_backends_agree(shape):
    data = sparse.csr_array(sf.simulate.clustered_counts(*shape, 3, rng=0).counts // 30)
    one, three = (sf.pca(data, workers=workers) for workers in (1, 3))
    assert np.array_equal(one.scores, three.scores)
    unscaled = sf.pca(data, 3, equalize=False)
    plain = sf.spectrum(data, equalize=False, backend="reference").eigenvalues[:3]
    np.testing.assert_allclose(unscaled.explained_variance, plain, rtol=1e-4)
    # The scales come from rough vectors, so the solvers agree only within their own error.
    standard_error = (2 * shape[0]) ** -0.5
    context = Context.of(0, 1, "reference")
    with context.active():
        plain_scales = prepare(as_dataset(data, context), Preparation()).operator.scales
    np.testing.assert_allclose(one.scales, plain_scales, rtol=standard_error)


def test_a_genes_coverage_is_matched_by_its_positions_and_samples():
    depths = sf.simulate.coverage(30, 300, rng=0)
    names = [f"s{i}" for i in range(30)]
    gene = SimpleNamespace(depths=depths, positions=np.arange(300) + 1000, samples=names)
    turned = SimpleNamespace(depths=depths[:, ::-1], positions=gene.positions[::-1], samples=names)
    ages = pd.DataFrame({"age": np.arange(30.0)}, names)
    result = sf.pca(gene, 2, covariates=ages[::-1])
    np.testing.assert_allclose(result.scores, sf.pca(depths, 2, covariates=ages).scores)
    projected = result.project(turned, covariates=ages, correct=False)
    np.testing.assert_allclose(projected, result.scores, atol=1e-8)
