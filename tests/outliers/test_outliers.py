import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import spikefast as sf
from spikefast.kernels._loops import scan_windows
from spikefast.reference._loops import scan_windows as reference_scan


@pytest.fixture
def gene():
    return sf.simulate.gene_coverage(60, 8, rng=3)


def deepest(depths):
    return int(depths.sum(axis=1).argsort()[-5])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 19), st.integers(2, 30), st.integers(0, 2**32))
def test_scan_is_generalised_least_squares(n, m, seed):
    rng = np.random.default_rng(seed)
    residuals, weights = 3 * rng.normal(size=(m, n)), rng.uniform(0.5, 2, (m, n))
    correlation = rng.uniform(0, 0.95)
    links = np.r_[0, np.full(m - 1, correlation), 0]
    windows = np.stack(np.triu_indices(m + 1, 1), axis=1)
    options = rng.uniform(0, 2), 2.5, 0.98
    arguments = residuals, weights, links, windows, *options
    np.testing.assert_allclose(scan_windows(*arguments)[:2], reference_scan(*arguments)[:2])

    covariance = correlation ** abs(np.subtract.outer(range(m), range(m))) / (1 - correlation**2)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    steps = [whiten[:, a:b] @ weights[a:b, 0] for a, b in windows]
    z = [step @ whiten @ residuals[:, 0] / np.linalg.norm(step) for step in steps]
    unscaled = scan_windows(*arguments[:4], 0.0, 2.5, np.inf)
    assert unscaled[0, 0] == pytest.approx(np.abs(z).max())


@pytest.mark.parametrize("kind", ["exon", "intron", "deletion", "end"])
def test_each_kind_of_change_is_found_placed_and_sized(gene, kind):
    (depths, exons), row = gene, deepest(gene[0])
    start, stop, feature = {
        "exon": (*exons[3], "exon 4"),
        "intron": (exons[3, 1], exons[4, 0], "intron 4"),
        "deletion": (exons[3, 0] + 30, exons[3, 0] + 70, "exon 4"),
        "end": (exons[5, 0], exons[-1, 1], "exons 6-8"),
    }[kind]
    if kind == "intron":
        depths[row, start:stop] += depths[row, start - 1] // 2
    else:
        depths[row, start:stop] //= 4
    (found,) = sf.shape_outliers(depths, exons).outliers
    assert (found.sample, found.feature, found.evidence) == (row, feature, "coverage")
    assert found.kind == {"exon": "skipped exon", "intron": "kept intron"}.get(kind, "loss")
    assert found.share == pytest.approx(0.5 if kind == "intron" else 0.75, abs=0.15)
    assert np.log2(found.observed / found.expected) == pytest.approx(found.log2_fold, abs=0.3)
    assert (found.start, found.stop) == pytest.approx((start, stop), abs=5)
    assert found.log2_fold > 3 if kind == "intron" else abs(found.log2_fold + 2) < 0.8
    assert found.pvalue < 1e-3


def test_a_change_that_a_tenth_share_does_not_hide_itself():
    depths, exons = sf.simulate.gene_coverage(100, depth=400, rng=5)
    depths[:10, slice(*exons[4])] //= 3
    assert sorted(sf.shape_outliers(depths, exons).outliers.sample) == list(range(10))


@pytest.mark.parametrize(("n", "n_genes"), [(20, 40), (100, 20), (500, 10)])
@pytest.mark.statistical
def test_few_genes_with_no_change_have_a_flag(n, n_genes):
    cohorts = (
        sf.simulate.gene_coverage(n, 5, depth=20 * 10 ** (s % 3), rng=s) for s in range(n_genes)
    )
    assert np.mean([len(sf.shape_outliers(*cohort).outliers) > 0 for cohort in cohorts]) <= 0.1


def test_the_published_outliers_of_toy(data_folder):
    with np.load(data_folder / "TOY_with_introns.npz") as toy:
        found = sf.shape_outliers(toy["depths"], toy["exons"]).outliers
    assert sorted(found.sample[:8]) == list(range(8))
    deletion = found[found.sample == 7][0]
    assert (deletion.start, deletion.stop) == pytest.approx((150, 200), abs=6)


def test_shallow_samples_are_named_and_not_flagged(gene):
    depths, exons = gene
    depths[2], depths[5] = 0, np.arange(depths.shape[1]) // 50 % 3
    result = sf.shape_outliers(pd.DataFrame(depths, [f"s{i}" for i in range(60)]), exons)
    assert result.too_shallow.tolist() == [2, 5]
    assert "Too few reads to test: s2, s5" in str(result)
    assert not len(result.outliers)
    assert "Nothing was tested" in str(sf.shape_outliers(0 * depths, exons))


def test_a_gene_gives_names_and_genome_positions_on_the_minus_strand(gene):
    (depths, exons), row = gene, deepest(gene[0])
    depths[row, slice(*exons[2])] = 0
    positions, names = 9000 - np.arange(depths.shape[1]), [f"$s{i}" for i in range(60)]
    read = SimpleNamespace(
        depths=depths, exons=exons, positions=positions, samples=names, gene="G", chromosome="chr2"
    )
    result = pickle.loads(pickle.dumps(sf.shape_outliers(read)))
    (found,) = result.outliers
    assert found["name"] == names[row]
    assert (found["first"], found["last"]) == (9001 - exons[2, 1], 9000 - exons[2, 0])
    assert f"skipped exon, exon 3 (chr2:{found['first']:,}" in result.plot(names[row]).get_title(
        "left"
    )


def test_backends_layouts_and_order_agree_and_the_input_is_kept():
    depths, _ = sf.simulate.gene_coverage(20, 2, rng=1)
    row = deepest(depths)
    depths[row, 80:120] //= 5
    depths.flags.writeable = False
    scores = sf.shape_outliers(depths, n_components=1).scores
    assert scores.argmax() == row
    for other in np.asfortranarray(depths, np.float32), sparse.csr_array(depths):
        np.testing.assert_allclose(sf.shape_outliers(other, n_components=1).scores, scores)
    slow = sf.shape_outliers(depths[::-1], n_components=1, backend="reference")
    np.testing.assert_allclose(slow.scores[::-1], scores, rtol=1e-3)


def test_the_reference_backend_scans_introns_too():
    depths, exons = sf.simulate.gene_coverage(20, 3, rng=1)
    depths[deepest(depths), exons[0, 1] : exons[1, 0]] += depths.max() // 4
    fast = sf.shape_outliers(depths, exons, n_components=1)
    slow = sf.shape_outliers(depths, exons, n_components=1, backend="reference")
    assert slow.outliers.feature.tolist() == fast.outliers.feature.tolist() == ["intron 1"]
    np.testing.assert_allclose(slow.scores, fast.scores, rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.3, "n_components": 2}, {"rng": None}, {"backend": "reference"}]
)
def test_the_settings_repeat_the_call(options):
    depths, exons = sf.simulate.gene_coverage(20, 3, rng=1)
    depths[deepest(depths), slice(*exons[1])] //= 5
    result = sf.shape_outliers(depths, exons, **options)
    again = sf.shape_outliers(depths, **result.settings)
    assert set(result.settings) == {"exons", "alpha", "n_components", "rng", "backend"}
    assert isinstance(result.settings["rng"], int)
    assert again.settings == result.settings
    assert again.threshold == result.threshold
    assert again.outliers.tolist() == result.outliers.tolist()
    np.testing.assert_array_equal(again.scores, result.scores)


def test_the_settings_do_not_carry_a_genes_own_exons_to_another_gene(gene):
    read = SimpleNamespace(depths=gene[0], exons=gene[1], samples=None)
    assert sf.shape_outliers(read).settings["exons"] is None


@pytest.mark.parametrize("exons", [None, [[0, 99]], [[0, 3], [3, 4], [50, 100]], [[20, 80]]])
@pytest.mark.parametrize("noise", [0, 1])
def test_odd_genes_give_finite_scores(exons, noise):
    depths = 50 + noise * np.random.default_rng(0).poisson(20, (6, 100))
    result = sf.shape_outliers(depths, exons)
    assert np.isfinite(result.scores).all()
    assert not len(result.outliers)


@pytest.mark.parametrize(
    ("change", "exons", "message"),
    [
        (lambda x: x[:4], None, "at least 5 samples"),
        (lambda x: x[:, :9], None, "needs 50 positions"),
        (lambda x: x - 1, None, "without a logarithm"),
        (np.log1p, None, "logged or scaled"),
        (lambda x: np.log2(x + 0.5).clip(min=0).round(1), [[0, 150]], "logged or scaled"),
        (lambda x: np.log10(x + 1), None, "logged or scaled"),
        (lambda x: x / x.sum(axis=1, keepdims=True) * 1000, None, "logged or scaled"),
        (lambda x: np.where(x == 7, np.nan, x), None, "NaN"),
        (lambda x: x, [[27_000_000, 27_000_100]], "not positions in the genome"),
        (lambda x: x, [[0, 50], [40, 90]], "overlap"),
        (lambda x: x, [0, 50], "pairs"),
    ],
)
def test_bad_input_is_named(gene, change, exons, message):
    with pytest.raises(ValueError, match=message):
        sf.shape_outliers(change(gene[0]), exons)


def test_changes_are_placed_in_degraded_samples_too():
    depths, exons = sf.simulate.gene_coverage(60, 6, depth=300, rng=0)
    intron, placed = slice(exons[1, 1], exons[2, 0]), []
    for row in range(0, 60, 3):
        skipped, retained = depths.copy(), depths.copy()
        skipped[row, slice(*exons[3])] //= 5
        retained[row, intron] += depths[row, intron.start - 1] // 2
        for changed, feature in (skipped, "exon 4"), (retained, "intron 2"):
            placed.append(sf.shape_outliers(changed, exons).outliers.feature.tolist() == [feature])
    assert np.mean(placed) >= 0.9
