"""Values that were lost at random, and values that were too faint to see."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import spikefast as sf
from spikefast._clusters.analysis import Analysis
from spikefast._clusters.options import ClusterOptions
from spikefast._clusters.table import make_table
from spikefast._data.inputs import as_dataset
from spikefast._prepare.detection import DetectionCurve

N, D, N_CHANGED = 60, 600, 150
GROUPS = np.arange(N) % 3
both_kinds = pytest.mark.parametrize("kind", ["random", "faint"])


def table(kind, seed=0, effect=1.0):
    """Logs with three groups in the first features: as seen, whole, and without noise."""
    rng = np.random.default_rng(seed)
    signal = np.tile(rng.normal(0, 2, D), (N, 1))
    signal[:, :N_CHANGED] += effect * rng.standard_normal((3, N_CHANGED))[GROUPS]
    whole = signal + 0.5 * rng.standard_normal((N, D))
    if kind == "random":
        is_missing = rng.random((N, D)) < 0.3
    else:
        is_missing = whole + 0.7 * rng.standard_normal((N, D)) < -1.2
    return np.where(is_missing, np.nan, whole), whole, signal


def analysis_of(data, **options):
    options = ClusterOptions.from_settings(sf.ifpca(data, 3, **options).settings)
    return Analysis(make_table(as_dataset(data, options.context), options), options)


@both_kinds
@pytest.mark.parametrize(("effect", "n_spikes"), [(0, 0), (1, 2)])
def test_gaps_make_no_spike_and_hide_none(kind, effect, n_spikes):
    counts = [sf.count_spikes(table(kind, seed, effect)[0]).n_spikes for seed in range(7)]
    assert np.median(counts) == n_spikes


@both_kinds
def test_the_notes_say_what_was_missing(kind):
    data = table(kind)[0]
    data[2:, 7] = np.nan
    result = sf.pca(pd.DataFrame(data).add_prefix("p"))
    notes = " ".join(result.notes)
    assert f"{np.isnan(data).sum():,} of them" in notes
    assert ("too faint" in notes) == (kind == "faint")
    assert ("at random" in notes) == (kind == "random")
    assert "Left out for too many missing values" in notes
    assert result.scales[7] == 0


def test_a_feature_of_one_group_is_kept_and_a_spike_that_follows_gaps_is_named():
    data = table("faint", effect=0)[0]
    is_in_group = np.arange(N) < N // 5
    data[:, :60] = np.where(
        is_in_group[:, None], np.random.default_rng(0).normal(2, 0.5, (N, 60)), np.nan
    )
    result = sf.pca(data)
    assert result.scales[:60].all()
    assert abs(np.corrcoef(result.scores[:, 0], is_in_group)[0, 1]) > 0.9
    assert "Spike 1 follows the share" in " ".join(result.notes)


def test_the_law_of_a_missing_value_is_that_of_a_simulation():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(400_000)
    is_faint = 1 + 0.8 * noise < 0.5 + 0.6 * rng.standard_normal(len(noise))
    missing = noise[is_faint | (rng.random(len(noise)) < 0.1)]
    shift, narrowing = DetectionCurve(0.5, 0.6, 0.1).given_missing(np.ones((1, 1)), np.array([0.8]))
    assert shift.item() == pytest.approx(missing.mean(), abs=0.02)
    assert 1 - narrowing.item() == pytest.approx(missing.var(), abs=0.02)


@both_kinds
def test_denoised_is_nearer_the_hidden_values_than_the_mean(kind):
    data, whole, _ = table(kind)
    result = sf.pca(data)
    is_gap = np.isnan(data) & (result.scales > 0)
    means = np.ma.masked_invalid(data).mean(axis=0).filled(0)
    assert np.isfinite(result.denoised()).all()
    errors = [np.square(guess - whole)[is_gap].mean() for guess in (result.denoised(), means)]
    assert errors[0] < 0.8 * errors[1]


def test_denoised_has_no_batch_in_the_gaps():
    data, _, signal = table("random")
    is_late = np.arange(N) < N // 2
    shifted = data + np.outer(is_late - 0.5, np.random.default_rng(1).normal(0, 4, D))
    result = sf.pca(shifted, covariates=np.where(is_late, "late", "early"))
    assert np.std((result.denoised() - signal)[np.isnan(data)]) < 0.3


@both_kinds
@pytest.mark.parametrize("options", [{}, {"center": False}, {"covariates": np.arange(N) ** 2.0}])
def test_projecting_the_same_data_gives_the_scores(kind, options):
    data = table(kind)[0]
    result = sf.pca(data, 2, **options)
    scores = result.project(data, covariates=options.get("covariates"), correct=False)
    assert scores == pytest.approx(result.scores, abs=1e-6)


def test_a_complete_fit_scores_new_samples_from_what_they_have():
    data, whole, _ = table("random")
    result = sf.pca(whole[:45], 2)
    with_gaps, complete = result.project(data[45:]), result.project(whole[45:])
    assert np.std(with_gaps - complete) < 0.1 * np.std(complete)


@both_kinds
def test_order_unit_and_workers_change_nothing(kind):
    data = table(kind)[0]
    data.flags.writeable = False
    rng = np.random.default_rng(0)
    moved = 1000 * data[rng.permutation(N)][:, rng.permutation(D)]
    values = sf.spectrum(data, workers=1).eigenvalues
    assert sf.spectrum(moved, transform=None).eigenvalues == pytest.approx(1e6 * values, rel=5e-3)
    long = np.hstack([data, data + 0.1])
    assert np.array_equal(sf.pca(long, workers=1).scores, sf.pca(long, workers=3).scores)


def test_masks_and_pandas_na_are_missing():
    data = table("random")[0]
    masked = np.ma.array(np.nan_to_num(data), mask=np.isnan(data))
    frame = pd.DataFrame(data).astype("Float64")
    for form in masked, frame, frame.to_numpy():
        assert sf.pca(form).scores == pytest.approx(sf.pca(data).scores, abs=1e-3)
    for form in masked, frame, frame.astype(object):
        assert sf.sklearn.SpikePCA().fit_transform(form) == pytest.approx(
            sf.pca(data).scores, abs=1e-3
        )


def test_copies_stay_copies():
    data = table("random")[0]
    data[5] = data[2]
    data[5, np.isnan(data[5])] = -np.nan
    spectrum = sf.spectrum(data)
    assert spectrum.diagnostics.duplicated_samples == ((2, 5),)
    assert spectrum.rank == N - 2


def test_what_cannot_be_filled_is_refused():
    data = table("random")[0]
    with pytest.raises(ValueError, match="only a dense array in memory"):
        sf.pca(sparse.csr_array(data))
    with pytest.raises(ValueError, match="papers' screens"):
        sf.ifpca(data, 3, screen="ks")
    for infinity in np.inf, -np.inf:
        data[3, 4] = infinity
        with pytest.raises(ValueError, match=r"infinite.*sample 3, feature 4"):
            sf.pca(data)
    data[3] = np.nan
    with pytest.raises(ValueError, match=r"every value is missing.*'s3'"):
        sf.pca(pd.DataFrame(data).add_prefix("s", axis=0))


def test_a_gene_is_tested_as_by_least_squares_on_its_observed_samples(monkeypatch):
    unmoderated = "spikefast._clusters.contrasts.moderated_variances"
    monkeypatch.setattr(unmoderated, lambda squares, df, _: (squares / df, df))
    data = table("random")[0]
    data *= np.linspace(1, 2, N)[:, None] ** 0.5
    data[GROUPS == 0, 0] = np.nan
    ages = np.random.default_rng(0).standard_normal(N)
    analysis = analysis_of(data, covariates=ages)
    tests, weights = analysis.tests, analysis.operator.design.weights
    contrast = tests.one_against_rest(tests.project(GROUPS), slice(None))
    assert tests.genes[0] == 0
    assert contrast.pvalues[0, 0] == 1
    for place in range(1, 6):
        values = data[:, tests.genes[place]] * weights
        is_seen = ~np.isnan(values)
        design = (np.column_stack([GROUPS == 0, np.ones(N), ages]) * weights[:, None])[is_seen]
        coefficients, *_ = np.linalg.lstsq(design, values[is_seen], rcond=None)
        with_every_group = np.column_stack([design, ((GROUPS == 1) * weights)[is_seen]])
        _, (squares,), *_ = np.linalg.lstsq(with_every_group, values[is_seen], rcond=None)
        variance = squares / (is_seen.sum() - 4) * np.linalg.inv(design.T @ design)[0, 0]
        assert contrast.statistics[place, 0] == pytest.approx(coefficients[0] / variance**0.5)


@both_kinds
def test_markers_keep_their_false_discovery_rate(kind):
    results = [sf.ifpca(table(kind, seed)[0], 3) for seed in range(3)]
    assert all(sf.clustering_error(result.labels, GROUPS) == 0 for result in results)
    genes = np.concatenate([result.markers.gene for result in results])
    assert len(genes) > N_CHANGED
    assert np.mean(genes >= N_CHANGED) < 0.08


@both_kinds
def test_the_screen_is_uniform_without_groups(kind):
    result = sf.ifpca(table(kind, effect=0)[0], 3)
    pvalues = result.pvalues[result.tested]
    assert stats.kstest(pvalues, "uniform", alternative="greater").pvalue > 1e-4


def test_a_fold_is_filled_without_its_held_out_genes():
    data = table("faint")[0]
    is_used = np.arange(D) % 4 > 0
    other = np.where(is_used, data, data[::-1])
    first, second = (analysis_of(x).prepared.gaps.using(is_used) for x in (data, other))
    filled = [gaps.expected.data.values[:, is_used] for gaps in (first, second)]
    assert filled[0] == pytest.approx(filled[1], abs=1e-3)
