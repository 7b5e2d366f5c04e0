"""The tree and the markers, as AnnData, the command, scikit-learn and the plot hand them on."""

import re
from dataclasses import replace
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.cluster.hierarchy import fcluster

import spikefast as sf
from spikefast._cli.main import main

COUNTS = sf.simulate.clustered_counts(18, 400, 3, n_informative=90, fold_change=8, rng=0).counts
FRAME = pd.DataFrame(COUNTS).add_prefix("g").add_prefix("s", axis=0)
GUIDE = Path(__file__).parents[2] / "docs/guides/single-cells.md"


@pytest.fixture(scope="module")
def result():
    return sf.ifpca(FRAME, 3)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def saved_and_read(adata):
    adata.write_h5ad("cells.h5ad")
    return anndata.read_h5ad("cells.h5ad")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("groupby", ["batch", "ifpca"])
def test_a_ranking_that_scanpy_made_is_kept(groupby):
    adata = anndata.AnnData(FRAME.astype(float))
    adata.obs["batch"] = pd.Categorical(list("ab" * 9))
    sf.tl.ifpca(adata, 3)
    assert adata.uns["ifpca"]["markers_key"] == "rank_genes_groups"
    sc.tl.rank_genes_groups(adata, groupby)
    theirs = sc.get.rank_genes_groups_df(adata, None)
    for n_clusters in 3, 2:
        sf.tl.ifpca(adata, n_clusters)
        adata = saved_and_read(adata)
        pd.testing.assert_frame_equal(sc.get.rank_genes_groups_df(adata, None), theirs)
        assert adata.uns["ifpca"]["markers_key"] == "rank_genes_groups_ifpca"
        assert len(adata.uns["rank_genes_groups_ifpca"]["names"].dtype) == n_clusters


@pytest.mark.filterwarnings("ignore")
def test_the_guides_dot_plot_shows_normalized_values():
    blocks = re.findall(r"^```python\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE)
    last = next(i for i, block in enumerate(blocks) if "dotplot" in block)
    names = {}
    exec("\n".join(block for block in blocks[: last + 1] if "neighbors" not in block), names)
    adata = names["adata"]
    drawn = sc.pl.rank_genes_groups_dotplot(adata, dendrogram=False, return_fig=True).dot_color_df
    counts = pd.DataFrame(adata.layers["counts"].toarray(), columns=adata.var_names)
    is_dominant = counts.gt(0.05 * counts.sum(axis=1), axis=0).any()
    depths = counts.loc[:, ~is_dominant].sum(axis=1)
    logs = np.log1p(counts.div(depths, axis=0) * depths.median())
    expected = logs.groupby(adata.obs["ifpca"].to_numpy()).mean()
    np.testing.assert_allclose(drawn, expected[drawn.columns], rtol=1e-4)


def test_the_stored_tree_gives_every_cut(result):
    adata = saved_and_read(sf.tl.ifpca(anndata.AnnData(FRAME), 3, key_added="types", copy=True))
    for k in 1, 3, 7:
        labels = fcluster(adata.uns["types"]["tree"], k, "maxclust")[adata.obs["types_leaf"]]
        assert sf.clustering_error(labels, result.cut(k)) == 0


def test_the_estimator_has_the_tree(result):
    fitted = sf.sklearn.IFPCA(3).fit(FRAME)
    np.testing.assert_allclose(fitted.tree_, result.tree, rtol=1e-4)
    assert np.array_equal(fitted.leaves_, result.leaves)


def test_the_command_writes_the_leaves_the_cuts_and_the_tree(result, capsys):
    FRAME.T.to_csv("counts.csv")
    command = ["cluster", "counts.csv", "-k", "3"]
    assert main([*command, "--out", "c.csv", "--cuts", "5,99", "--tree", "t.csv"]) == 0
    table = pd.read_csv("c.csv")
    assert list(table.columns[-3:]) == ["cut_5", "cut_99", "leaf"]
    assert np.array_equal(table.cut_5, result.cut(5))
    assert np.array_equal(table.leaf, result.leaves)
    assert "The tree ends at 18 clusters" in capsys.readouterr().err
    np.testing.assert_allclose(pd.read_csv("t.csv"), result.tree, rtol=1e-4)
    assert main([*command, "--tree", "t.png"]) == 0
    assert Path("t.png").read_bytes().startswith(b"\x89PNG")
    assert main([*command, "--tree", "t.png"]) == main([*command, "--tree", "t.jpg"]) == 1


@pytest.mark.parametrize("cuts", ["0", "3,x", ""])
def test_the_command_refuses_cuts_that_are_not_counts(cuts):
    with pytest.raises(SystemExit, match="2"):
        main(["cluster", "counts.csv", "--cuts", cuts])


def tick_texts(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def test_the_plot_names_few_samples_and_else_gives_sizes(result):
    ax = sf.plot.tree(result)
    assert sorted(tick_texts(ax)) == sorted(FRAME.index)
    in_order = pd.Series(result.labels, FRAME.index)[tick_texts(ax)].iloc[ax.get_xticks().argsort()]
    assert np.count_nonzero(np.diff(in_order)) == 2
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 3 + 1
    narrow = plt.subplots(figsize=(1, 3))[1]
    assert tick_texts(sf.plot.tree(result, ax=narrow)) == ["6"] * 3


def test_the_plot_draws_a_single_leaf(result):
    zeros = np.zeros(18, int)
    single = replace(result, labels=zeros, leaves=zeros, tree=np.empty((0, 4)))
    assert tick_texts(sf.plot.tree(single)) == ["18"]
