import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import spikefast as sf

STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default
RNG = np.random.default_rng(0)
NAMES = [f"s{i}" for i in range(60)]
SAMPLES = pd.DataFrame({"batch": np.resize(list("abc"), 60), "age": RNG.uniform(20, 80, 60)}, NAMES)
DESIGN = np.c_[pd.get_dummies(SAMPLES.batch), SAMPLES.age].astype(float)
CLEAN = sf.simulate.spiked_gaussian(60, 500, [300, 150], rng=0)
DATA = pd.DataFrame(CLEAN + DESIGN @ RNG.normal(0, 5, (4, 500)), NAMES)


def residuals(data, design):
    basis = np.linalg.qr(np.c_[np.ones(len(data)), design])[0]
    return data - basis @ (basis.T @ data)


@pytest.mark.parametrize(
    "covariates",
    [
        SAMPLES,
        pd.concat([SAMPLES[::-1], SAMPLES[:2].add_prefix("other", axis=0)]),
        SAMPLES.reset_index(drop=True),
        SAMPLES.assign(
            batch=pd.Categorical(np.resize([5, 1, 9], 60)), same="x", twice=SAMPLES.age * 2
        ),
        SAMPLES.assign(age=SAMPLES.age * 1e-30),
        SAMPLES.to_numpy(),
        DESIGN,
        DESIGN.tolist(),
    ],
)
def test_covariates_in_any_form_give_the_eigenvalues_of_the_residuals(covariates):
    expected = np.linalg.svd(residuals(CLEAN, DESIGN[:, 1:]), compute_uv=False)[:56] ** 2 / 56
    result = sf.count_spikes(DATA, covariates=covariates, alpha=STRICT)
    np.testing.assert_allclose(result.eigenvalues, expected, rtol=1e-7)
    assert result.n_spikes == 2


def test_an_anndata_takes_names_and_a_batch_takes_a_table():
    adata = anndata.AnnData(DATA.to_numpy(), SAMPLES)
    assert sf.count_spikes(adata, covariates=["batch", "age"], alpha=STRICT).n_spikes == 2
    assert sf.count_spikes(adata, covariates="batch", alpha=STRICT).n_spikes == 3
    assert (
        sf.count_spikes_many({"g": DATA[5:]}, covariates=SAMPLES, alpha=STRICT)["g"].n_spikes == 2
    )


@pytest.mark.parametrize(
    ("covariates", "cause"),
    [
        (SAMPLES[1:], "no row for the sample 's0'"),
        (pd.concat([SAMPLES, SAMPLES[:1]]), "several rows for the sample 's0'"),
        (SAMPLES.assign(age=SAMPLES.age.mask(SAMPLES.index == "s3")), "'age' is missing.*'s3'"),
        (SAMPLES.assign(batch=["a", None] * 30), "'batch' is missing.*'s1'"),
        (SAMPLES.assign(day=pd.date_range("2020", periods=60)), "'day' must hold real numbers"),
        (SAMPLES.assign(name=NAMES), "explain all 60 samples"),
        (DESIGN[1:], "one row for each"),
        (["batch"], "only for an AnnData"),
    ],
)
def test_bad_covariates_are_named(covariates, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sf.count_spikes(DATA, covariates=covariates)


@pytest.mark.parametrize("stored", [np.asarray, np.float32, lambda x: x.round(5)])
@pytest.mark.parametrize(
    ("n", "q", "spikes"), [(24, 16, []), (40, 28, [4000, 2000]), (80, 20, [900])]
)
def test_residuals_made_beforehand_are_counted_rightly(n, q, spikes, stored):
    def count(seed):
        data = sf.simulate.spiked_gaussian(n, 3000, spikes, rng=seed)
        return sf.count_spikes(
            stored(residuals(data, np.random.default_rng(seed + 9).normal(size=(n, q)))), alpha=1e-3
        )

    results = [count(seed) for seed in range(5)]
    assert [result.n_spikes for result in results].count(len(spikes)) >= 4
    assert "taken to be residuals" in str(results[0])


@pytest.mark.parametrize(
    ("n", "d", "rank"), [(100, 30, 15), (30, 100, 15), (40, 3000, 7), (50, 50, 1)]
)
def test_an_exact_low_rank_is_the_count_and_says_so(n, d, rank):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        result = sf.count_spikes(rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)))
        assert result.n_spikes == rank
    assert "If they are residuals" in str(result)


def test_shuffled_row_numbers_are_refused_as_ambiguous():
    order = np.random.default_rng(0).permutation(60)
    data, samples = DATA.reset_index(drop=True), SAMPLES.reset_index(drop=True).iloc[order]
    with pytest.raises(ValueError, match="by position or by number"):
        sf.count_spikes(pd.DataFrame(data.to_numpy()[order]), covariates=samples)
    assert sf.count_spikes(data.iloc[order], covariates=samples, alpha=STRICT).n_spikes == 2


def test_new_samples_take_their_covariates_in_any_form():
    adata, batch = anndata.AnnData(DATA.to_numpy(), SAMPLES), np.arange(60) % 3
    fit = sf.pca(adata, covariates="batch")
    for names in "batch", ["batch"]:
        found = fit.project(adata[:1], covariates=names, correct=False)
        np.testing.assert_allclose(found, fit.scores[:1])
    fit = sf.pca(DATA, covariates=pd.Categorical(batch))
    np.testing.assert_allclose(fit.project(DATA, covariates=batch, correct=False), fit.scores)
    with pytest.raises(TypeError, match="numbers as before"):
        sf.pca(DATA, covariates=batch).project(DATA, covariates=SAMPLES.batch.to_numpy())


def test_record_arrays_and_numpy_strings_are_covariates():
    assert (
        sf.count_spikes(DATA, covariates=SAMPLES.to_records(index=False), alpha=STRICT).n_spikes
        == 2
    )
    if hasattr(np.dtypes, "StringDType"):
        batch = np.array(SAMPLES.batch.tolist(), np.dtypes.StringDType())
        assert sf.count_spikes(DATA, covariates=batch, alpha=STRICT).n_spikes == 3


@pytest.mark.parametrize(
    "covariates",
    [
        list(pd.date_range("2020", periods=60).date),
        pd.Series(pd.period_range("2020", periods=60, freq="D")),
        [[1], [1, 2]] * 30,
        {"age": SAMPLES.age},
        sparse.csr_array(DESIGN),
    ],
)
def test_other_objects_are_refused_as_covariates(covariates):
    with pytest.raises(TypeError, match=r"covariate.* must"):
        sf.count_spikes(DATA, covariates=covariates)
