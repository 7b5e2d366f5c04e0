"""`SpikePCA.score_samples`, against scikit-learn and the dense normal density."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.decomposition import PCA

import spikefast as sf
from spikefast.sklearn import SpikePCA


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "d", "fewest"), [(60, 20, 1), (30, 80, 1), (30, 80, 6), (40, 5, 5)])
def test_new_samples_score_as_in_scikit_learn(n, d, fewest, form, whiten):
    data = sf.simulate.spiked_gaussian(n + 10, d, [40, 20], rng=0) + 3
    ours = SpikePCA(preprocess=None, equalize=False, min_components=fewest, whiten=whiten)
    ours.fit(form(data[:n]))
    theirs = PCA(ours.n_components_, whiten=whiten, svd_solver="full").fit(data[:n])
    np.testing.assert_allclose(ours.score_samples(form(data[n:])), theirs.score_samples(data[n:]))
    assert ours.score(data[-1:]) == pytest.approx(theirs.score(data[-1:]))


def test_no_components_leave_the_density_of_white_noise():
    noise = sf.simulate.spiked_gaussian(50, 20, rng=0)
    data, _ = np.linalg.qr(noise - noise.mean(axis=0))  # equal eigenvalues, so no spike
    fit = SpikePCA(equalize=False, min_components=0).fit(data)
    assert fit.n_components_ == 0
    density = stats.norm(data.mean(axis=0), np.sqrt(fit.noise_variance_))
    np.testing.assert_allclose(fit.score_samples(data), density.logpdf(data).sum(axis=1))


def test_prepared_counts_have_the_density_of_the_dense_covariance():
    counts = sf.simulate.clustered_counts(40, 200, rng=0).counts
    batch = np.resize(["a", "b"], 40)
    fit = SpikePCA(preprocess="log-normalize").fit(counts, covariates=batch)
    residuals = fit.result_._model.residuals(counts, batch)
    expected = stats.multivariate_normal(cov=fit.get_covariance()).logpdf(residuals)
    np.testing.assert_allclose(fit.score_samples(counts, batch), expected)


def test_a_fit_with_no_noise_has_no_likelihood():
    data = np.array([[1.0, 0], [1, 0], [-1, 0], [-1, 0], [0, 0]])
    fit = SpikePCA(preprocess=None, equalize=False).fit(data)
    fit.noise_variance_ = 0.0  # whatever rounding left
    with pytest.raises(ValueError, match="no noise"):
        fit.score(data)


@pytest.mark.parametrize("method", ["score", "score_samples", "transform"])
def test_memory_does_not_grow_with_the_square_of_the_features(method):
    data = sf.simulate.spiked_gaussian(40, 4000, [900], rng=0)
    fit = SpikePCA().fit(data)
    tracemalloc.start()
    try:
        getattr(fit, method)(data)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * data.nbytes  # features x features is 100 times the data
