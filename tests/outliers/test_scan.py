"""What real coverage does to a scan. `make needed` checks that each constant has a test."""

import numpy as np
import pytest

import spikefast as sf
from spikefast._coverage.change import KEPT_INTRON, PSEUDO_EXON
from spikefast._coverage.cohort import Cohort


def genes(count, n=20, n_exons=6, **options):
    """Each with the row of a deep sample."""
    for seed in range(count):
        depths, exons = sf.simulate.gene_coverage(n, n_exons, rng=seed, **options)
        yield depths, exons, int(depths.sum(axis=1).argsort()[-n // 3])


def flags(depths, exons):
    return sf.shape_outliers(depths, exons, workers=1).outliers


def own(found, row, *fields):
    return [tuple(flag[field] for field in fields) for flag in found if flag["sample"] == row]


@pytest.fixture(scope="module")
def real(data_folder):
    def load(path):
        with np.load(path) as saved:
            return saved["depths"], saved["exons"]

    return {path.stem: load(path) for path in data_folder.glob("*genes/*.npz")}


@pytest.fixture(scope="module")
def real_flags(real):
    return {name: flags(*gene) for name, gene in real.items()}


def test_real_genes_have_their_known_changes_and_few_others(real_flags):
    assert not len(real_flags["MUC16"])
    assert own(real_flags["GNAS"], 12, "kind", "feature") == [("gain", "exon 1")]
    strongest = real_flags["MET"][:3]
    assert sorted(strongest["sample"]) == [21, 47, 67]
    assert {(row.kind, row.start, row.stop) for row in strongest} == {("skipped exon", 8765, 8906)}
    folds = np.concatenate([found.log2_fold for found in real_flags.values()])
    assert abs(folds).min() >= np.log2(1.25)
    assert len(folds) <= 3 * len(real_flags)


@pytest.mark.parametrize("name", ["CALR", "COPG1", "HSP90B1"])
def test_a_real_gene_reversed_and_shuffled_has_the_same_flags(real, real_flags, name):
    (depths, exons), expected = real[name], real_flags[name]
    order = np.random.default_rng(0).permutation(len(depths))
    found = flags(depths[order, ::-1], depths.shape[1] - exons[::-1, ::-1])
    assert order[found["sample"]].tolist() == expected["sample"].tolist()
    assert (depths.shape[1] - found.stop).tolist() == expected.start.tolist()
    np.testing.assert_allclose(found.score, expected.score)


@pytest.mark.parametrize("has_exons", [True, False])
def test_reversing_a_gene_changes_no_score(has_exons):
    for depths, exons, row in genes(4):
        depths[row, exons[2, 0] + 17 :] //= 3
        mirrored = depths.shape[1] - exons[::-1, ::-1]
        forward = sf.shape_outliers(depths, exons if has_exons else None)
        backward = sf.shape_outliers(depths[:, ::-1], mirrored if has_exons else None)
        np.testing.assert_allclose(backward.scores, forward.scores, atol=1e-6)


@pytest.mark.parametrize("length", [400, 5000])
@pytest.mark.parametrize("height", [8, 300])
def test_stacks_in_a_gene_that_is_off_are_not_tested(length, height):
    rng = np.random.default_rng(0)
    depths = np.zeros((20, length), int)
    for row, start in enumerate(rng.integers(0, 150, 20)):
        depths[row, start : start + 100] = height
    result = sf.shape_outliers(depths)
    assert (result.n_tested, len(result.outliers)) == (0, 0)


def test_a_gene_of_a_few_reads_is_not_tested():
    depths, exons = sf.simulate.gene_coverage(20, depth=1, rng=0)
    assert sf.shape_outliers(depths, exons).n_tested == 0


def with_unused_exon(depths, exons, length):
    """A first exon that no sample has."""
    unused = np.zeros((len(depths), length + 200), int)
    return np.hstack([unused, depths]), np.vstack([[0, length], exons + length + 200])


def test_an_exon_that_is_switched_on_is_a_gain_and_not_a_loss_of_the_rest():
    for depths, exons, row in genes(4):
        level = np.median(depths[row, slice(*exons[2])])
        depths, exons = with_unused_exon(depths, exons, 600)
        depths[row, :600] = level
        assert own(flags(depths, exons), row, "kind", "feature") == [("gain", "exon 1")]


def test_a_trace_of_an_unused_exon_or_an_intron_is_not_a_change():
    for depths, exons, row in genes(3, depth=3000):
        level = np.median(depths[row, slice(*exons[2])])
        depths, exons = with_unused_exon(depths, exons, 600)
        depths[row, 200:400] = 0.03 * level
        depths[row, exons[3, 1] : exons[4, 0]] += int(0.03 * level)
        assert not len(flags(depths, exons))


def test_a_gene_that_is_mostly_unused_exons_is_judged_by_the_rest():
    for depths, exons, row in genes(3):
        depths[row, slice(*exons[3])] //= 4
        (found,) = flags(*with_unused_exon(depths, exons, 8000))
        assert (found["sample"], found.feature) == (row, "exon 5")
        assert found.share == pytest.approx(0.75, abs=0.1)


def test_a_small_change_in_very_deep_reads_is_not_flagged():
    for depths, exons, row in genes(3, depth=50_000):
        depths[row, slice(*exons[3])] = depths[row, slice(*exons[3])] * 0.79
        assert not len(flags(depths, exons))


def test_stacks_of_duplicates_hold_the_level():
    rng, n_flagged = np.random.default_rng(0), 0
    for depths, exons, _ in genes(20, depth=25):
        for row in depths:
            for start in rng.integers(0, len(row) - 75, 6):
                row[start : start + 75] += rng.geometric(0.6)
        n_flagged += len(flags(depths, exons)) > 0
    assert n_flagged <= 2


@pytest.mark.parametrize("first", [1, 2, 4])
def test_the_loss_of_all_reads_after_an_exon(first):
    for depths, exons, row in genes(3):
        depths[row, exons[first + 1, 0] :] = 0
        ((start, stop, share),) = own(flags(depths, exons), row, "start", "stop", "share")
        assert (start, stop, share) == (exons[first + 1, 0], exons[-1, 1], 1)


def test_a_run_of_exons_is_lost_together():
    for depths, exons, row in genes(4, n_exons=10):
        depths[row, exons[3, 0] : exons[5, 1]] //= 5
        assert own(flags(depths, exons), row, "kind", "feature") == [("skipped exon", "exons 4-6")]


def test_a_gross_change_with_blurred_edges_is_found():
    for depths, exons, row in genes(4, depth=60):
        along = np.arange(depths.shape[1])
        middle, width = exons[3].mean(), np.diff(exons[3])[0]
        depths[row] = depths[row] * (1 - np.exp(-(((along - middle) / width) ** 4)))
        assert own(flags(depths, exons), row, "feature") == [("exon 4",)]


def test_a_kept_intron_is_told_from_a_pseudo_exon():
    for depths, exons, row in genes(4, depth=300):
        start, stop = exons[2, 1], exons[3, 0]
        rise = depths[row, start - 1] // 2
        kept, inserted = depths.copy(), depths.copy()
        kept[row, start:stop] += (rise * np.linspace(0.4, 1.6, stop - start)).astype(int)
        inserted[row, start + 50 : start + 150] += rise
        assert own(flags(kept, exons), row, "kind") == [(KEPT_INTRON,)]
        assert own(flags(inserted, exons), row, "kind") == [(PSEUDO_EXON,)]


def test_a_common_isoform_is_a_shared_shape_but_far_more_of_it_is_a_change():
    rng = np.random.default_rng(0)
    for depths, exons, row in genes(3, n=60, depth=500):
        uses = rng.lognormal(0, 0.2, (60, 1))
        depths[:, slice(*exons[2])] = depths[:, slice(*exons[2])] * uses
        assert "exon 3" not in flags(depths, exons).feature
        depths[row, slice(*exons[2])] //= 20
        assert own(flags(depths, exons), row, "feature") == [("exon 3",)]


def test_a_change_that_three_of_twenty_share_is_kept_out_of_the_shapes():
    for depths, exons, _ in genes(4, depth=400):
        depths[:3, slice(*exons[3])] //= 3
        assert {0, 1, 2} <= set(flags(depths, exons)["sample"])


def test_in_a_quiet_real_gene_nearly_every_sample_shapes_the_components(real, monkeypatch):
    used, components = [], Cohort.components
    monkeypatch.setattr(
        Cohort, "components", lambda *given: used.append(given[1].mean()) or components(*given)
    )
    flags(*real["CYBB"])
    assert used[0] > 0.9


def test_what_the_shapes_fit_wrongly_is_not_reported_as_a_slight_change(real):
    for name in "CYBB", "EEF2", "HSP90B1":
        found = sf.shape_outliers(*real[name], alpha=0.99).outliers
        assert abs(found.log2_fold).min() >= np.log2(1.25)


def test_a_lost_head_with_a_blurred_edge_is_placed():
    rng, is_placed = np.random.default_rng(0), []
    for cut in rng.integers(260, 760, 40):
        starts = rng.poisson(0.85, (14, 960))
        starts[3, :cut] = 0
        depths = np.array([np.convolve(row, np.ones(60, int), "valid") for row in starts])
        places = own(flags(depths, None), 3, "start", "stop")
        is_placed += [start == 0 and abs(stop - cut + 30) < 50 for start, stop in places]
    assert np.mean(is_placed) >= 0.75
