"""The test of junctions, on counts that are written out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import spikefast as sf
from spikefast._coverage.gene import Junctions
from spikefast._coverage.junctions import beta_binomial_log_tail

EXONS = np.array([[0, 300], [500, 600], [800, 1100]])
IN, OUT, SKIP, SHIFTED = (300, 500), (600, 800), (300, 800), (590, 800)


def gene(reads, fragments=None, strand="+"):
    """Even coverage that shows nothing, with these reads at each gap."""
    gaps, counts = np.array(list(reads)), np.column_stack(list(reads.values()))
    distinct = np.column_stack(list((reads | (fragments or {})).values()))
    depths = np.zeros((len(counts), 1100), int)
    for start, stop in EXONS:
        depths[:, start:stop] = 50
    positions = np.arange(1001, 2101) if strand == "+" else np.arange(2100, 1000, -1)
    first, last = np.sort([positions[gaps[:, 0]], positions[gaps[:, 1] - 1]], axis=0)
    junctions = Junctions(first, last, counts, distinct, np.zeros(len(gaps), bool))
    names = tuple(map(str, range(len(counts))))
    return sf.io.Coverage(depths, EXONS, positions, names, "G", "1", strand, junctions)


def cohort(n, depth, changed, carriers=(0,), gap=SKIP, **options):
    usual, new = np.full(n, depth), np.zeros(n, int)
    new[list(carriers)] = changed
    return gene({IN: usual - new * (gap[0] == IN[0]), OUT: usual - new, gap: new}, **options)


def flagged(coverage):
    return sorted(sf.shape_outliers(coverage, workers=1).outliers["sample"])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.floats(0, 1), st.floats(0.05, 50), st.floats(0.5, 2000))
def test_the_tail_is_scipys(n, share, a, b):
    k = round(share * n)
    ours = beta_binomial_log_tail(*np.array([[k, n, a, b], [1, 1, 1, 1]], float).T)
    theirs = np.logaddexp.reduce(stats.betabinom.logpmf(np.arange(k, n + 1), n, a, b))
    np.testing.assert_allclose(ours, [theirs, np.log(0.5)], atol=1e-8)


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.parametrize(
    ("gap", "kind", "columns"),
    [
        (SKIP, "skipped exon", (500, 600)),
        (SHIFTED, "new splice site", (590, 600)),
        ((300, 504), "new splice site", (500, 504)),
    ],
)
def test_a_row_says_what_happened(strand, gap, kind, columns):
    coverage = cohort(12, 60, 15, gap=gap, strand=strand)
    (row,) = sf.shape_outliers(coverage).outliers
    assert (row.kind, row.feature, row.evidence) == (kind, "exon 2", "junctions")
    assert (row.start, row.stop) == columns
    assert [row["first"], row["last"]] == sorted(coverage.positions[[columns[0], columns[1] - 1]])
    assert (row.observed, row.expected, row.share) == (15, 0, 0.25)


def test_exons_are_numbered_as_in_the_main_transcript():
    main = np.array([[1, 100], [1001, 1300], [1501, 1600], [1801, 2100]])
    coverage = cohort(12, 60, 15)
    assert sf.shape_outliers(replace(coverage, main_exons=main)).outliers.feature == "exon 3"
    lacking = replace(coverage, main_exons=main[[1, 3]])
    assert sf.shape_outliers(lacking).outliers.feature == "intron 1"


def test_a_sample_with_too_few_reads_for_its_coverage_is_still_tested():
    usual, new = np.r_[1, np.full(11, 40)], np.r_[4, np.zeros(11, int)]
    coverage = gene({IN: usual, OUT: usual, SKIP: new})
    coverage.depths[0] //= 12
    result = sf.shape_outliers(coverage)
    assert (result.outliers["sample"].tolist(), result.too_shallow.tolist()) == ([0], [])


def test_siblings_do_not_hide_each_other_but_a_common_variant_is_no_outlier():
    assert flagged(cohort(12, 60, 20, carriers=[0, 1, 2])) == [0, 1, 2]
    assert flagged(cohort(12, 60, 20, carriers=range(5))) == []
    assert flagged(cohort(100, 60, 20, carriers=range(15))) == []


def test_a_small_share_or_a_pair_of_stray_reads_is_no_change():
    assert flagged(cohort(30, 5000, 150)) == []
    assert flagged(cohort(500, 30, 2)) == []


def test_a_stack_of_duplicates_is_one_read():
    assert flagged(cohort(12, 60, 20, fragments={SKIP: np.r_[1, np.zeros(11, int)]})) == []


def test_a_deep_junction_that_runs_out_of_distinct_reads_keeps_its_proportion():
    rng = np.random.default_rng(0)
    depths = np.r_[30_000, rng.integers(100, 300, 19)]
    skips = rng.binomial(depths, np.r_[0.09, np.full(19, 0.03)])
    reads = {IN: depths - skips, OUT: depths - skips, SKIP: skips}
    fragments = {gap: np.rint(100 * -np.expm1(-k / 100)).astype(int) for gap, k in reads.items()}
    assert flagged(gene(reads, fragments)) == []


def test_another_genes_junctions_are_not_tested():
    new = np.r_[20, np.zeros(11, int)]
    usual = np.full(12, 60)
    assert flagged(gene({IN: usual, OUT: usual, (350, 450): usual - new, (350, 420): new})) == []


@pytest.mark.parametrize("n", [5, 10, 20])
@pytest.mark.statistical
def test_the_level_holds_for_an_exon_that_every_sample_skips_to_its_own_degree(n):
    rng, has_flag = np.random.default_rng(n), []
    for _ in range(60):
        depths = rng.poisson(rng.choice([30, 1000]) * rng.lognormal(0, 0.4, n))
        skips = rng.binomial(depths, rng.beta(3, 7, n))
        has_flag.append(bool(flagged(gene({IN: depths - skips, OUT: depths - skips, SKIP: skips}))))
    assert np.mean(has_flag) <= 0.05
