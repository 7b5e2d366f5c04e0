"""What the components follow and what they move: in Python, in plots and from the command."""

from dataclasses import replace
from itertools import combinations

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats

import spikefast as sf
from spikefast._cli.main import main
from spikefast._pca.shrinkage import shrinkage

N = 24
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(sf.simulate.spiked_gaussian(N, 80, [200, 90], rng=0))
DATA = DATA.add_prefix("s", axis=0).add_prefix("g")
FIT = sf.pca(DATA, 3)
SAMPLES = pd.DataFrame({"age": RNG.normal(size=N), "site": np.resize([*"abccc"], N)}, DATA.index)


@pytest.fixture(autouse=True)
def _own_folder_and_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def assert_same(table, expected):
    np.testing.assert_allclose(table.r2, expected.r2, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(table.pvalue, expected.pvalue, rtol=1e-6)


@pytest.mark.parametrize("n_missing", [0, 5])
def test_associations_agree_with_pearsonr_and_f_oneway(n_missing):
    table = FIT.associations(SAMPLES.iloc[n_missing:].reindex(DATA.index)[::-1])
    assert table.component.tolist() == [1, 1, 2, 2, 3, 3]
    assert table.variable.tolist() == ["age", "site"] * 3
    known = SAMPLES.iloc[n_missing:]
    for k, scores in enumerate(FIT.scores[n_missing:].T):
        r, pvalue = stats.pearsonr(known.age, scores)
        assert table[2 * k].tolist()[2:] == pytest.approx((r**2, pvalue))
        f, pvalue = stats.f_oneway(*(scores[known.site == level] for level in "abc"))
        r2 = 2 * f / (2 * f + len(known) - 3)
        assert table[2 * k + 1].tolist()[2:] == pytest.approx((r2, pvalue))


@pytest.mark.parametrize("levels", [None, [*"abc"]])
def test_unrelated_variables_are_significant_one_time_in_twenty(levels):
    shape = N, 2000
    table = FIT.associations(RNG.choice(levels, shape) if levels else RNG.normal(size=shape))
    assert np.mean(table.pvalue < 0.05) == pytest.approx(0.05, abs=0.02)


DAYS = np.r_[np.nan, np.arange(N - 1) ** 2]
DATES = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"))
FLAGS = np.r_[np.nan, np.arange(N - 1) % 2]


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (DATES, DAYS),
        (DATES.to_numpy(), DAYS),
        (DATES.dt.tz_localize("UTC"), DAYS),
        (DATES.dt.date, DAYS),
        (DATES - DATES[1], DAYS),
        (DAYS * 1e200, DAYS),
        (np.nan_to_num(DAYS, nan=np.inf), DAYS),
        (np.ma.masked_invalid(DAYS), DAYS),
        (pd.Series(DAYS, dtype="Int64"), DAYS),
        (pd.Series(FLAGS).astype("boolean"), FLAGS),
        (pd.Categorical(FLAGS, [0, 1, 2]), FLAGS),
        ([None, *(FLAGS[1:] == 1)], FLAGS),
        ([" ", *FLAGS[1:].astype(str)], FLAGS),
        (np.rec.fromarrays([FLAGS], names="flag"), FLAGS),
    ],
)
def test_every_kind_of_column_gives_what_its_numbers_do(given, plain):
    assert_same(FIT.associations(given), FIT.associations(plain))


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (0.1, "constant"),
        ("same", "constant"),
        (np.nan, "fewer than 3"),
        ([1, 2] + [None] * (N - 2), "fewer than 3"),
        (DATA.index, "level of their own"),
        (["s1", *DATA.index[1:]], "level of their own"),
        ([[1, 2]] * N, "neither"),
    ],
)
def test_a_column_that_cannot_be_tested_is_left_out_and_named(column, reason):
    samples = SAMPLES.assign(odd=column)
    with pytest.warns(UserWarning, match=f"'odd' .*{reason}"):
        assert_same(FIT.associations(samples), FIT.associations(SAMPLES))
    with pytest.raises(ValueError, match=f"no variable can be tested: 'odd' .*{reason}"):
        FIT.associations(samples.odd)


def test_a_wrong_table_is_refused():
    with pytest.raises(ValueError, match="no row for the sample 's0'"):
        FIT.associations(SAMPLES[1:])
    with pytest.raises(ValueError, match="each of the 24 samples"):
        FIT.associations([1, 2, 3])
    with pytest.raises(TypeError, match="not its name"):
        FIT.associations("age")


def test_a_component_past_the_rank_follows_nothing():
    table = sf.pca(DATA, N).associations(SAMPLES)
    assert table[-1].tolist() == (N, "site", 0, 1)


def test_no_components_give_empty_tables():
    fit = sf.pca(DATA, 0)
    assert len(fit.associations(SAMPLES)) == len(fit.top_features(5)) == 0
    with pytest.raises(ValueError, match="no rows"):
        sf.plot.associations(fit.associations(SAMPLES))


def test_a_lazy_obs_gives_covariates_and_variables():
    pytest.importorskip("xarray")
    pytest.importorskip("anndata.experimental.backed")
    anndata.AnnData(DATA, SAMPLES.copy()).write_h5ad("cells.h5ad")
    lazy = anndata.experimental.read_lazy("cells.h5ad")
    assert_same(FIT.associations(lazy.obs), FIT.associations(SAMPLES))
    expected = sf.pca(DATA, 2, covariates=SAMPLES.site).explained_variance
    for names in "site", ["site"]:
        found = sf.pca(lazy, 2, covariates=names).explained_variance
        np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_an_effect_is_the_slope_of_the_transformed_feature_on_the_standardized_score():
    counts = sf.simulate.clustered_counts(30, 400, 3, fold_change=8, rng=0).counts
    counts[:, 7] = 0
    fit = sf.pca(counts, 2, transform="standardize", equalize=False)
    assert np.ptp(fit.scales[fit.scales > 0]) > 0
    transformed = fit._model.residuals(counts, None)
    table = fit.top_features(10**6)
    for k, scores in enumerate(stats.zscore(fit.scores, ddof=1).T, 1):
        rows = table[table.component == k]
        assert sorted(rows.feature) == np.flatnonzero(fit.scales).tolist()
        slopes = np.polyfit(scores, transformed[:, rows.feature] / fit.scales[rows.feature], 1)[0]
        np.testing.assert_allclose(rows.effect, slopes, atol=1e-5)
        assert (np.diff(abs(rows.effect)) <= 0).all()
    with pytest.raises(ValueError, match="n must be"):
        fit.top_features(0)


def test_krt5_is_near_the_top_in_mammary(data_folder):
    with np.load(data_folder / "designs/mammary.npz") as file:
        fit = sf.pca(pd.DataFrame(file["counts"], columns=file["genes"]))
    table = fit.top_features(20)
    assert "110308" in table.feature[table.component == 1]


def test_the_heatmap_shows_each_share_and_stars_the_sure_ones():
    table = FIT.associations(SAMPLES.assign(**{"$x^$": FIT.scores[:, 1]}))
    ax = sf.plot.associations(table)
    ax.figure.canvas.draw()
    np.testing.assert_array_equal(ax.images[0].get_array().T.ravel(), table.r2)
    assert ax.texts[5].get_text() == "1.00*"


def test_a_small_score_plot_names_its_samples_with_no_overlap():
    tight_groups = np.repeat(10 * np.eye(3, N), 8, axis=0) + RNG.normal(0, 0.01, (N, N))
    names = ["$a^$", *(f"sample {i}" for i in range(1, N))]
    ax = sf.pca(pd.DataFrame(tight_groups, names), 2).plot()
    ax.figure.canvas.draw()
    labels = [text for text in ax.texts if text.get_text()]
    assert [text.get_text() for text in labels] == [r"\$a^\$", *names[1:]]
    boxes = [Text.get_window_extent(text) for text in labels]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert not sf.pca(pd.DataFrame(RNG.normal(size=(31, 9))), 2).plot().texts


@pytest.mark.parametrize(("high", "word"), [(1, "noise"), (2, "uncertain")])
def test_the_plots_the_summary_and_reliability_tell_one_story(high, word):
    count = replace(FIT.count, n_spikes=1, alternatives=(high,))
    fit = replace(FIT, count=count, _shrinkage=shrinkage(count.spectrum, high, 3))
    ax = fit.plot()
    assert ax.get_xlabel().endswith("variance)")
    assert ax.get_ylabel().endswith(f"{word})")
    assert f"variance, {word} (reliability {fit.reliability[1]:.2f}" in str(fit).splitlines()[2]
    assert (fit.reliability[1] == 0) == (word == "noise")
    (marks,) = (line for line in count.plot().lines if line.get_label() == word.title())
    assert marks.get_xdata()[0] == 2


def read(name):
    return pd.read_csv(name, sep="\t")


@pytest.mark.parametrize(
    "source",
    [["x.csv", "--samples", "s.csv"], ["x.h5ad"], ["x.h5ad", "--covariates", "c.csv"]],
)
def test_the_command_explains_the_components(source, capsys):
    samples = SAMPLES.assign(tube=DATA.index + "x")
    samples.loc["s3", ["age", "site"]] = np.nan
    DATA.T.to_csv("x.csv")
    samples[::-1].to_csv("s.csv", na_rep="NA")
    SAMPLES[["age"]].to_csv("c.csv")
    anndata.AnnData(DATA, samples.copy()).write_h5ad("x.h5ad")
    flags = "-n 2 --associations a.tsv --heatmap a.png --top-features t.tsv --n-top 4"
    assert main(["pca", *source, *flags.split()]) == 0
    assert "Left out of the associations: 'tube'" in capsys.readouterr().err
    covariates = SAMPLES.age if "c.csv" in source else None
    fit = sf.pca(DATA, 2, covariates=covariates)
    if covariates is not None:
        samples["age"] = covariates
    expected = {"a.tsv": fit.associations(samples[["age", "site"]]), "t.tsv": fit.top_features(4)}
    for name, table in expected.items():
        pd.testing.assert_frame_equal(read(name), pd.DataFrame(table), check_dtype=False, rtol=1e-3)
    assert plt.imread("a.png").size


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--associations a.tsv", "give one with --samples"),
        ("--associations x.csv --force", "given twice"),
        ("--associations a.tsv --top-features a.tsv", "given twice"),
        ("--top-features nowhere/t.tsv", "folder that exists"),
        ("--heatmap a.tsv", "must end in"),
    ],
)
def test_the_command_refuses_before_any_work(flags, complaint, capsys, monkeypatch):
    monkeypatch.setattr("spikefast._cli.pca.fit_components", None)
    DATA.T.to_csv("x.csv")
    assert main(["pca", "x.csv", *flags.split()]) == 1
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("more", [[], ["--plot", "p.png"]])
def test_a_count_of_zero_writes_two_components_and_says_that_they_are_not_signal(more, capsys):
    noise = sf.simulate.spiked_gaussian(N, 80, rng=0)
    left, values, right = np.linalg.svd(noise - noise.mean(axis=0), full_matrices=False)
    values[:8] = np.linspace(1.01, 1, 8) * values[7]  # so that no seed gives a false alarm
    pd.DataFrame(left * values @ right, DATA.index, DATA.columns).T.to_csv("x.csv")
    flags = ["--out", "o.tsv", "--loadings", "l.tsv", "--top-features", "t.tsv", *more]
    assert main(["pca", "x.csv", *flags]) == 0
    assert list(read("o.tsv"))[1:] == list(read("l.tsv"))[1:] == ["PC1", "PC2"]
    assert set(read("t.tsv").component) == {1, 2}
    assert "Not counted as signal" in capsys.readouterr().err
