"""The kinds of data that "auto" tells apart, missing values under each transform, and folds."""

import anndata
import numpy as np
import pytest
from scipy import sparse, stats
from scipy.cluster import hierarchy

import spikefast as sf
from spikefast._data.inputs import as_dataset
from spikefast._prepare.choice import choose_transform
from spikefast._prepare.log_normalize import as_reads
from spikefast._runtime.context import Context

RNG = np.random.default_rng(0)
GROUPS = np.arange(60) % 2


def dataset(values):
    return as_dataset(values, Context.of())


def fitted(values, name="auto"):
    """The transform, and the values after it."""
    data = dataset(values)
    transform = choose_transform(data, name)
    return transform, transform.fit(data).read(slice(None)).toarray()


def counts(level=2.0, spread=1.8, n=60, d=800):
    means = RNG.lognormal(level, spread, d) * RNG.lognormal(0, 0.4, (n, 1))
    return RNG.poisson(means * RNG.gamma(5, 1 / 5, (n, d)))


def shares(values):
    return values / values.sum(axis=1, keepdims=True)


def hidden(values, share=0.2):
    return np.where(RNG.random(values.shape) < share, np.nan, values)


def in_heatmap_order(values):
    tree = hierarchy.linkage(np.log1p(shares(values) * 1e4).T, "ward")
    return values[:, hierarchy.leaves_list(tree)]


COUNTS = counts()
LOADINGS = RNG.normal(0, 0.5, (60, 1))
LOGS = RNG.normal(24, 2, 800) + RNG.normal(0, 0.4, (60, 800))
PROTEINS = np.where(LOGS + LOADINGS > 22.5, np.exp2(LOGS + LOADINGS), np.nan)
BETAS = RNG.beta(0.4, 0.4, 800).clip(0.02, 0.98)
KINDS = {
    "14 antibodies": (counts(3, 0.7, n=300, d=14), "log-normalize"),
    "peaks": (counts(-3, 1, d=3000) > 0, "log-normalize"),
    "proportions": (shares(COUNTS), "log-normalize"),
    "TPM": (1e6 * shares(COUNTS / RNG.lognormal(0, 0.7, 800)), "log-normalize"),
    "estimated counts": (COUNTS * RNG.uniform(0.9, 1, COUNTS.shape), "log-normalize"),
    "counts with NaN": (hidden(COUNTS), "log-normalize"),
    "heatmap order": (in_heatmap_order(COUNTS), "log-normalize"),
    "empty genes last": (np.pad(COUNTS, [(0, 0), (0, 1500)]), "log-normalize"),
    "proteins": (PROTEINS, "log-intensity"),
    "MaxQuant": (np.rint(np.nan_to_num(PROTEINS)), "log-intensity"),
    "metabolites": (np.exp2(LOGS + LOADINGS)[:, :150], "log-intensity"),
    "logged proteins": (np.log2(PROTEINS), None),
    "scanpy's X": (np.log1p(1e4 * shares(counts(-2))), None),
    "methylation": (RNG.beta(30 * BETAS, 30 * (1 - BETAS), (60, 800)), None),
    "rare events": (RNG.poisson(0.01, (200, 2000)), None),
    "an offset": (hidden(RNG.normal(100, 1, (60, 800))), None),
}


@pytest.mark.parametrize("case", KINDS)
def test_auto_is_the_same_in_any_order_and_unit_and_says_what_it_did(case):
    values, expected = KINDS[case]
    forms = [values, RNG.permutation(values, axis=1)]
    if (values % 1 > 0).any():
        forms += [values * 1000, values * 1e-6]
    for form in forms:
        transform = choose_transform(dataset(form), "auto")
        assert transform.name == expected
        assert f"transform={expected!r}".replace("'", '"') in transform.describe()


def test_a_narrow_table_of_amounts_is_left_alone_and_the_keyword_is_named():
    transform, _ = fitted(np.exp2(LOGS[:, :30]))
    assert transform.name is None
    assert 'transform="log-intensity"' in transform.describe()


@pytest.mark.parametrize("name", ["auto", None, "log10", "log-normalize", "log-intensity"])
def test_missing_values_stay_missing(name):
    values = hidden(COUNTS + 1)
    assert np.array_equal(np.isnan(fitted(values, name)[1]), np.isnan(values))


def test_standardize_uses_the_observed_values():
    values = hidden(np.column_stack([LOGS, np.full(60, 0.1)]))
    scales = fitted(values, "standardize")[0].scales
    np.testing.assert_allclose(scales[:-1], 1 / np.nanstd(values[:, :-1], axis=0, ddof=1))
    assert scales[-1] == 0


def test_depth_is_not_biased_by_which_genes_are_missing():
    is_large = COUNTS.mean(axis=0) > np.median(COUNTS.mean(axis=0))
    values = np.where(np.outer(GROUPS, is_large), np.nan, COUNTS)
    whole, whole_logs = fitted(COUNTS, "log-normalize")
    transform, logs = fitted(values, "log-normalize")
    shifts = np.nanmean((logs - whole_logs)[:, ~is_large], axis=1)
    assert abs(shifts[GROUPS == 1].mean() - shifts[GROUPS == 0].mean()) < 0.03
    again = transform.apply(dataset(values)).read(slice(None)).toarray()
    np.testing.assert_allclose(again, logs, rtol=1e-6)
    as_new = whole.apply(dataset(values)).read(slice(None)).toarray()
    assert abs(np.nanmean(as_new - whole_logs)) < 0.03


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("total", [1, 100, 1e6])
def test_proportions_are_turned_back_into_reads(total, form):
    values = form(total * shares(COUNTS))
    np.testing.assert_allclose(as_reads(dataset(values)).read(slice(None)).toarray(), COUNTS)
    np.testing.assert_allclose(fitted(values, "log-normalize")[1], fitted(COUNTS)[1], atol=1e-5)


def test_proportions_are_refused_where_reads_are_needed():
    with pytest.raises(ValueError, match="proportions or percentages"):
        sf.ifpca(100 * shares(COUNTS), 2, screen="nb")


def test_intensities_lose_their_loading_and_their_unit():
    transform, logs = fitted(PROTEINS)
    assert np.nanmean(logs - LOGS, axis=1).std() < 0.04
    np.testing.assert_allclose(fitted(np.nan_to_num(PROTEINS) * 1e-6)[1], logs, atol=1e-9)
    again = transform.apply(dataset(PROTEINS[:5] * 7)).read(slice(None)).toarray()
    np.testing.assert_allclose(again, logs[:5], atol=1e-9)


def test_sparse_data_are_never_intensities():
    values = sparse.csr_array(np.nan_to_num(PROTEINS))
    assert fitted(values)[0].name is None
    with pytest.raises(ValueError, match="needs a dense array"):
        fitted(values, "log-intensity")


def two_levels(low, high, noise):
    """The first 40 features are high in one group."""
    values = low + noise * RNG.standard_normal((60, 400))
    values[GROUPS == 1, :40] += high - low
    return values


@pytest.mark.parametrize(
    ("values", "transform", "fold"),
    [
        (two_levels(0.2, 0.66, 0.02), "auto", 1.72),
        (two_levels(200, 800, 20), "standardize", 2),
        (two_levels(200, 800, 90) * np.where(np.arange(400) < 399, 1, -1), None, 2),
        (np.rint(two_levels(50, 200, 3)), "log10", 2),
        (two_levels(28, 30, 0.3), "auto", 2),
        (np.exp2(two_levels(20, 22, 0.3) + RNG.normal(0, 2, 400) + LOADINGS), "auto", 2),
    ],
)
def test_the_fold_is_the_one_that_was_planted(values, transform, fold):
    markers = sf.ifpca(values, 2, transform=transform).markers
    assert np.median(abs(markers.log2_fold[markers.gene < 40])) == pytest.approx(fold, abs=0.25)
    assert np.array_equal(markers.difference > 0, markers.direction == "up")


@pytest.mark.parametrize("axis", [0, 1])
def test_z_scores_have_no_fold(axis):
    values = stats.zscore(two_levels(5, 8, 1) + RNG.normal(0, 3, 400), axis=axis)
    result = sf.ifpca(values, 2)
    assert np.isnan(result.markers.log2_fold).all()
    assert "z-scored" in " ".join(result.notes)
    gene, cluster, *_, difference = result.markers[0]
    is_inside = result.labels == cluster
    expected = values[is_inside, gene].mean() - values[~is_inside, gene].mean()
    assert difference == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("base", [None, 2])
def test_the_fold_of_logged_x_is_scanpys(base):
    scanpy = pytest.importorskip("scanpy")
    adata = anndata.AnnData(sf.simulate.clustered_counts(60, 400, rng=0).counts // 20 * 1.0)
    scanpy.pp.normalize_total(adata, target_sum=1e4)
    scanpy.pp.log1p(adata, base=base)
    sf.tl.ifpca(adata, 2)
    ours = scanpy.get.rank_genes_groups_df(adata, "0").set_index("names").logfoldchanges
    scanpy.tl.rank_genes_groups(adata, "ifpca", method="t-test")
    theirs = scanpy.get.rank_genes_groups_df(adata, "0").set_index("names").logfoldchanges
    np.testing.assert_allclose(ours, theirs[ours.index], atol=1e-3)
    markers = sf.ifpca(adata.X, 2).markers
    markers = markers[markers.cluster == 0]
    np.testing.assert_allclose(markers.log2_fold, theirs[markers.gene.astype(str)], atol=1e-3)
