import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import spikefast as sf

DEPTHS = sf.simulate.coverage(60, 400, 3, rng=0)
COUNT = sf.count_spikes(DEPTHS, transform="log10")


@pytest.fixture
def ax():
    settings = dict(plt.rcParams)
    figure, axes = plt.subplots()
    yield axes
    figure.canvas.draw()
    plt.close("all")
    assert dict(plt.rcParams) == settings


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def test_the_scree_plot_shows_spikes_and_thresholds(ax):
    assert COUNT.plot(ax) is ax
    percent = COUNT.eigenvalues.sum() / 100
    np.testing.assert_allclose(line(ax, "Spikes").get_ydata(), COUNT.eigenvalues[:3] / percent)
    np.testing.assert_allclose(line(ax, "Threshold").get_ydata(), COUNT.stages.threshold / percent)


def test_the_score_plot_shows_shares_and_two_groupings(ax):
    import pandas as pd

    result = sf.pca(pd.DataFrame(DEPTHS).add_prefix("s", axis=0))
    kinds = pd.Series(np.repeat(["$a", "b", "_c"], 20), result.sample_names, name="kind")
    result.plot(kinds[::-1], np.resize([1, 2], 60), ax=ax)
    assert f"{result.explained_variance_ratio[1]:.1%}" in ax.get_ylabel()
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), result.scores[1::2, :2])
    assert ax.collections[1].get_facecolors()[0].tolist() == list(
        plt.matplotlib.colors.to_rgba("#0072B2")
    )
    assert len(ax.get_legend().get_texts()) == 1 + 3 + 2


def test_a_constant_matrix_can_be_plotted(ax):
    assert sf.count_spikes(np.ones((5, 5))).plot(ax) is ax


def test_the_histograms_curve_has_the_same_area_as_its_bars(ax):
    white = sf.count_spikes(sf.simulate.spiked_gaussian(100, 300, [50], rng=0), "white")
    x, density = line(sf.plot.histogram(white, ax=ax), "Limit").get_data()
    assert np.diff(x) @ density[1:] == pytest.approx(1, abs=0.01)


def test_psi_shades_each_interval_of_the_support(ax):
    limit = sf.MarchenkoPastur(sf.Discrete([1, 6, 30]), 0.05)
    assert len(sf.plot.psi(limit, ax=ax).patches) == 3


def test_envelope_panels_draw_on_the_axes_given(ax):
    axes = ax.figure.subplots(1, 2)
    assert sf.plot.envelope_panels(COUNT.spectrum, [1, 3], axes=axes, n_sim=19) is axes
    assert "3 removed" in axes[1].get_title()


def test_coverage_draws_every_sample_and_keeps_names_as_text(ax):
    import pandas as pd

    frame = pd.DataFrame(DEPTHS, index=[f"$x_{{{i}$" for i in range(60)])
    sf.plot.coverage(frame, highlight=[5], ax=ax)
    np.testing.assert_allclose(ax.lines[59].get_ydata(), np.log10(DEPTHS[59] + 1))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "spikefast\[plot\]"'):
        COUNT.plot()


def test_the_example_draws_every_figure_and_the_table(tmp_path, monkeypatch, capsys):
    import pandas as pd

    pd.DataFrame(DEPTHS.T).add_prefix("s").to_csv(tmp_path / "GENE.tsv", sep="\t")
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path), str(tmp_path / "GENE.tsv")])
    runpy.run_path(Path(__file__).parents[1] / "examples" / "figures.py", run_name="__main__")
    assert len(list(tmp_path.glob("figure?.png"))) == 6
    assert "Kritchman-Nadler" in capsys.readouterr().out


def test_the_clustering_plots_show_the_result(ax):
    counts, truth, _ = sf.simulate.clustered_counts(60, 600, fold_change=30, rng=0)
    result = sf.ifpca(counts, 2)
    scatter, curve, band, errors = ax.figure.subplots(1, 4)
    assert sum(len(points.get_offsets()) for points in result.plot(scatter).collections) == 60
    assert sf.plot.markers(result, 3, ax=ax).images[0].get_array().shape == (6, 60)
    threshold = line(sf.plot.hc_curve(result, ax=curve), "Threshold")
    assert threshold.get_xdata()[0] == result.selected.sum()
    sf.plot.residuals(np.repeat([50, 400], 30) + np.arange(60), ax=band)
    assert len(line(band, "Outside").get_xdata()) > 6
    assert list(
        sf.plot.error_curve(counts, result, truth, [50, 99], ax=errors).lines[0].get_ydata()
    ) == [0, 0]


def test_the_clustering_example_prints_both_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path)])
    runpy.run_path(
        Path(__file__).parents[1] / "examples" / "cluster_tables.py", run_name="__main__"
    )
    assert (tmp_path / "clusters.png").exists()
    assert capsys.readouterr().out.count("simulated") == 2
