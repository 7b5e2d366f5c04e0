"""The test of each junction's reads, in each sample, against the cohort's.

A junction's *rivals* are those that share one of its ends. Its k reads, among the n that it and its
rivals have, are taken as beta-binomial, with a mean and a spread that the other samples give.
k / n is the intron Jaccard index of FRASER 2 (Scheller et al. 2023), without the unspliced reads,
which the scan of the coverage looks at.

Each junction is tested for a rise, and so are its rivals together. That finds a splice site whose
reads went several ways, and pools the two junctions of a pseudo-exon.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._coverage.gene import Gene
from spikefast._runtime.arrays import Floats, Ints, Mask

SMALLEST_SHARE = 0.05  # of the transcripts: one faulty allele, of which nine in ten have decayed
STRAY_RATE = 0.001  # any one site is spliced wrongly about so often, though the cohort shows none
# A junction's log odds vary between samples with this variance, until the cohort shows otherwise.
# The weight, in samples, keeps a cohort of five from seeming quieter than it is.
PRIOR_VARIANCE = 1.0
PRIOR_WEIGHT = 2.0
# So many samples may share a change, as siblings or repeated libraries do, without hiding it.
MOST_CARRIERS = 5
LARGEST_CARRIER_SHARE = 0.25
# Reads can be identical by chance only once a junction has about so many distinct ones.
CROWDED_FRAGMENTS = 20


class Finding(NamedTuple):
    """A sample's least likely junction."""

    junction: int
    is_rise: bool
    """Of the junction itself, and not of its rivals."""
    is_reference: Mask
    """The samples that it was compared with."""


class JunctionTest(NamedTuple):
    log_pvalues: Floats
    """Each sample's smallest, for one test. It is 0 if chance would give one as small."""
    n_tests: int
    findings: dict[int, Finding]


class _Tests(NamedTuple):
    """Each array is tests x samples."""

    k: Floats
    n: Floats
    shares: Floats
    """Of the transcripts."""


def compare_junctions(gene: Gene) -> JunctionTest:
    """Find the junction at which each sample is least like the others."""
    tested, tests = _count(gene)
    n_samples = len(gene.samples)
    # A junction that hardly any sample uses is one more way for a common one to go wrong.
    is_common = tests.k[: len(tested)].sum(axis=1) >= SMALLEST_SHARE * tests.n[: len(tested)].sum(1)
    n_tests = 2 * n_samples * max(int(is_common.sum()), 1)

    n_carriers = int(np.clip(LARGEST_CARRIER_SHARE * n_samples, 1, MOST_CARRIERS))
    suspects = _most_raised(tests, n_carriers)
    log_pvalues = _log_pvalues(tests, suspects)
    # If the third suspect stands out from the rest, so do the first two (Rosner 1983).
    last_suspects = _first_minimum_from(log_pvalues)
    log_pvalues = np.take_along_axis(log_pvalues, last_suspects, axis=1)

    best = np.zeros(n_samples)
    findings = {}
    for test, rank in np.argwhere(log_pvalues < -np.log(n_tests)):
        sample = int(suspects[test, rank])
        is_reference = np.ones(n_samples, bool)
        is_reference[suspects[test, : last_suspects[test, rank] + 1]] = False
        own = log_pvalues[test, rank]
        if last_suspects[test, rank] > rank:
            own = _log_tails(tests, np.array([test]), np.array([sample]), is_reference[None])[0]
        if own < best[sample]:
            best[sample] = own
            findings[sample] = Finding(tested[test % len(tested)], test < len(tested), is_reference)
    return JunctionTest(best, n_tests, findings)


def site_totals(counts: Floats, sites: Ints) -> Floats:
    """Junctions x samples: the counts of all the junctions that have the same site as each."""
    order = np.argsort(sites, kind="stable")
    _, firsts, own = np.unique(sites[order], return_index=True, return_inverse=True)
    totals = np.empty_like(counts)
    totals[order] = np.add.reduceat(counts[order], firsts)[own]
    return totals


def _count(gene: Gene) -> tuple[Ints, _Tests]:
    """The junctions to test, and the tests: of each of them, and then of each one's rivals."""
    assert gene.junctions is not None
    own = np.flatnonzero(_is_own(gene))
    starts, stops = gene.gaps[own].T
    reads = gene.junctions.reads.T[own].astype(float)
    fragments = gene.junctions.fragments.T[own].astype(float)
    at_starts, at_stops = site_totals(reads, starts), site_totals(reads, stops)
    rival_reads = at_starts + at_stops - 2 * reads
    rival_fragments = site_totals(fragments, starts) + site_totals(fragments, stops) - 2 * fragments
    shares = reads / np.maximum(at_starts, at_stops).clip(min=1)

    is_tested = fragments.max(axis=1, initial=0) > 1
    k, rest = _independent_reads(
        np.stack([reads[is_tested], rival_reads[is_tested]]),
        np.stack([fragments[is_tested], rival_fragments[is_tested]]),
    )
    shares = shares[is_tested]
    n = k + rest
    return own[is_tested], _Tests(
        np.vstack([k, rest]), np.vstack([n, n]), np.vstack([shares, 1 - shares])
    )


def _is_own(gene: Gene) -> Mask:
    """Whether each junction has an end at a known splice site. Others may be another gene's."""
    if gene.exons is None:
        return np.ones(len(gene.gaps), bool)
    known_starts, known_stops = gene.known_sites()
    return np.isin(gene.gaps[:, 0], known_starts) | np.isin(gene.gaps[:, 1], known_stops)


def _independent_reads(reads: Floats, fragments: Floats) -> Floats:
    """The counts of two sides, on the first axis, with a stack of duplicates as one read.

    A deep junction runs out of distinct reads, while its rare rival does not. So neither side
    counts for more than its reads over the other's mean stack, which keeps their proportion.
    """
    stacks = (reads + CROWDED_FRAGMENTS) / (fragments + CROWDED_FRAGMENTS)
    return np.minimum(fragments, np.rint(reads / stacks.max(axis=0)))


def _most_raised(tests: _Tests, count: int) -> Ints:
    """Tests x count: the samples with the largest z against the whole cohort, in order."""
    means = _mean_rates(tests.k, tests.n)
    variances = tests.n * means * (1 - means)
    z = (tests.k - tests.n * means) / np.sqrt(1 + variances + PRIOR_VARIANCE * variances**2)
    return np.argsort(-z, axis=1, kind="stable")[:, :count]


def _log_pvalues(tests: _Tests, suspects: Ints) -> Floats:
    """Of each suspect, against the samples that are less raised. A slight rise gets 0."""

    def less_raised(values: Floats) -> Floats:
        own = np.take_along_axis(values, suspects, axis=1)
        return values.sum(axis=1, keepdims=True) - own.cumsum(axis=1)

    usual_shares = less_raised(tests.shares * tests.n) / less_raised(tests.n).clip(min=1)
    rises = np.take_along_axis(tests.shares, suspects, axis=1) - usual_shares
    has_reads = np.take_along_axis(tests.k, suspects, axis=1) > 1
    rows, ranks = np.nonzero(has_reads & (rises >= SMALLEST_SHARE))

    is_reference = np.ones((len(rows), tests.k.shape[1]), bool)
    is_later = np.arange(suspects.shape[1]) > ranks[:, None]
    np.put_along_axis(is_reference, suspects[rows], is_later, axis=1)
    log_pvalues = np.zeros(suspects.shape)
    log_pvalues[rows, ranks] = _log_tails(tests, rows, suspects[rows, ranks], is_reference)
    return log_pvalues


def _first_minimum_from(values: Floats) -> Ints:
    """For each column, the one at or after it that has the row's smallest value."""
    columns = range(values.shape[1])
    return np.column_stack([j + values[:, j:].argmin(axis=1) for j in columns])


def _log_tails(tests: _Tests, rows: Ints, samples: Ints, is_reference: Mask) -> Floats:
    """log P(K >= k) for each row's sample, under the law that its reference samples give."""
    a, b = _fit_beta(tests.k[rows] * is_reference, tests.n[rows] * is_reference)
    return beta_binomial_log_tail(tests.k[rows, samples], tests.n[rows, samples], a, b)


def _mean_rates(k: Floats, n: Floats) -> Floats:
    """Jeffreys' estimate, as a column, kept from 0 and 1 by the stray reads."""
    rates = (k.sum(axis=1, keepdims=True) + 0.5) / (n.sum(axis=1, keepdims=True) + 1)
    return STRAY_RATE + (1 - 2 * STRAY_RATE) * rates


def _fit_beta(k: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The beta law of a new sample's rate, for each row.

    If the rate has the mean m and its log odds the variance s, then with v = n m (1 - m)

        E (k - n m)^2 = v + v^2 s

    Each sample so gives an estimate of s, whose weight is the square of its reliability,
    v s / (1 + v s). A junction with no reads says nothing, and keeps the prior. The error of the
    mean is added, and a beta law's log odds have about the variance 1 / a + 1 / b.
    """
    means = _mean_rates(k, n)
    v = n * means * (1 - means)
    reliabilities_over_v = PRIOR_VARIANCE / (1 + v * PRIOR_VARIANCE)
    weights = (v * reliabilities_over_v) ** 2
    weighted_estimates = ((k - n * means) ** 2 - v) * reliabilities_over_v**2
    total = weighted_estimates.sum(axis=1).clip(min=0) + PRIOR_WEIGHT * PRIOR_VARIANCE
    variances = total / (weights.sum(axis=1) + PRIOR_WEIGHT)

    information = (v / (1 + v * variances[:, None])).sum(axis=1)
    variances += 1 / (information + 0.5)
    return 1 / (variances * (1 - means[:, 0])), 1 / (variances * means[:, 0])


def beta_binomial_log_tail(k: Floats, n: Floats, a: Floats, b: Floats) -> Floats:
    """log P(K >= k), by summing C(n, j) B(j + a, n - j + b) / B(a, b) over j from k to n."""
    lengths = (n - k + 1).astype(np.intp)
    firsts = np.cumsum(lengths) - lengths
    owners = np.repeat(np.arange(len(k)), lengths)
    j = k[owners] + np.arange(len(owners)) - firsts[owners]
    rest = n[owners] - j
    terms = special.betaln(j + a[owners], rest + b[owners]) - special.betaln(j + 1, rest + 1)
    return np.logaddexp.reduceat(terms, firsts) - np.log1p(n) - special.betaln(a, b)
