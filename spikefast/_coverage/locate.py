"""Where a change in one sample's coverage lies, how large it is, and of what kind."""

import numpy as np

from spikefast._coverage import change
from spikefast._coverage.change import HALF_READ, Change
from spikefast._coverage.cohort import Cohort
from spikefast._coverage.gene import Gene, overlap
from spikefast._coverage.scan import Scan
from spikefast._coverage.windows import EXON_BIN, RARELY_USED, Windows
from spikefast._runtime.arrays import Floats, Ints

# An intron is kept if this much of it has this part of the rise that the scan found in it.
MOST_OF_AN_INTRON = 0.7
RAISED = 0.2
SMALLEST_FOLD = 1.25  # a smaller change, before the shapes are taken out, was made by their fit


def locate_change(
    gene: Gene, cohort: Cohort, windows: Windows, scan: Scan, sample: int
) -> Change | None:
    """The change behind the score of a sample of the cohort, unless it is slight."""
    bins = cohort.bins
    scanned = start, stop = scan.best_windows[sample]
    candidates = [scanned]
    if start < bins.n_exonic:
        neighbours = _windows_sharing_an_edge(windows.every, start, stop, bins.n_exonic)
        candidates.insert(0, _best_refit(cohort, neighbours, sample, scan.weights[:, sample]))
    else:
        candidates.insert(0, _raised_part(cohort, sample, start, stop))
    for start, stop in candidates:
        found = _measure(gene, cohort, sample, *_changed_end(cohort, sample, start, stop))
        if abs(found.log2_fold) >= np.log2(SMALLEST_FOLD):
            return found
    return None


def _raised_part(cohort: Cohort, sample: int, start: int, stop: int) -> Ints:
    """An intronic window without its idle ends. The scan may have found only one of its edges."""
    rises = (cohort.depths[:, sample] - cohort.expected_depths(sample))[start:stop]
    if rises.mean() <= 0:
        return np.array([start, stop])
    raised = start + np.flatnonzero(rises > RAISED * rises.max())
    return np.array([raised[0], raised[-1] + 1])


def _windows_sharing_an_edge(windows: Ints, start: int, stop: int, n_exonic: int) -> Ints:
    """The exonic windows that have one of these edges. The gene's ends are no edges."""
    inner_edges = list({start, stop} - {0, n_exonic})
    shares_an_edge = np.isin(windows, inner_edges).any(axis=1)
    is_exonic = windows[:, 1] <= n_exonic
    return windows[shares_an_edge & is_exonic]


def _best_refit(cohort: Cohort, candidates: Ints, sample: int, weights: Floats) -> Ints:
    """The candidate window whose step, beside a straight line, best fits the sample's log ratios.

    One edge of the scan's window is sure, but the trend and the components may have taken up the
    rest of a long change. So the log ratios y are fitted again, by weighted least squares. With
    y and a step s both weighted, and the line projected out of each, z is y's / |s|.
    """
    bins = cohort.bins
    end = bins.n_exonic
    index = np.arange(end)[:, None]
    steps = (index >= candidates[:, 0]) & (index < candidates[:, 1])
    line = np.column_stack([np.ones(end), bins.transcript_positions[:end]])
    line_basis = np.linalg.qr(line * weights[:end, None])[0]

    def without_line(columns: Floats) -> Floats:
        weighted = columns * weights[:end, None]
        return weighted - line_basis @ (line_basis.T @ weighted)

    response = without_line(cohort.log_ratios[:end, [sample]])[:, 0]
    predictors = without_line(steps.astype(float))
    z = response @ predictors / np.linalg.norm(predictors, axis=0)
    return candidates[abs(z).argmax()]


def _changed_end(cohort: Cohort, sample: int, start: int, stop: int) -> tuple[int, int]:
    """A high head is also a low tail, as the sample's depth is unknown. Choose between the two.

    Reads are more often lost than gained. But an end that is off in most samples was switched on.
    """
    end = cohort.bins.n_exonic
    if start > 0 and stop != end:
        return start, stop
    cut = stop if start == 0 else start
    depths, curve = cohort.depths[:end, sample], cohort.curve[:end]
    low, high = sorted(
        [slice(0, cut), slice(cut, end)], key=lambda part: depths[part].sum() / curve[part].sum()
    )
    changed = high if curve[high].max() < RARELY_USED else low
    return changed.start, changed.stop


def _measure(gene: Gene, cohort: Cohort, sample: int, start: int, stop: int) -> Change:
    """The change in a run of bins, at the depth that the other exonic bins show."""
    bins = cohort.bins
    depths = cohort.depths[:, sample]
    if start == 0 or stop == bins.n_exonic:  # the trend may be a part of the change
        expected = cohort.curve * cohort.levels[sample]
    else:
        expected = cohort.expected_depths(sample)
    index = np.arange(len(depths))
    is_inside = (index >= start) & (index < stop)
    is_outside = ~is_inside & (index < bins.n_exonic)
    scale = (depths[is_outside].mean() + HALF_READ) / (expected[is_outside].mean() + HALF_READ)
    expected = scale * expected

    stretch = int(bins.starts[start]), int(bins.stops[stop - 1])
    means = depths[is_inside].mean(), expected[is_inside].mean()
    kind, first, last = _classify(gene, int(cohort.rows[sample]), *stretch, *means)
    if kind == change.KEPT_INTRON:
        is_inside = (bins.starts < last) & (bins.stops > first)
    observed_depth, expected_depth = depths[is_inside].mean(), expected[is_inside].mean()
    if observed_depth < expected_depth:
        transcripts = expected_depth
    else:
        transcripts = max(
            observed_depth, scale * cohort.transcript_depths(sample)[is_inside].mean()
        )
    return Change(
        kind=kind,
        evidence="coverage",
        start=first,
        stop=last,
        log2_fold=change.log2_fold(observed_depth, expected_depth),
        observed=observed_depth,
        expected=expected_depth,
        share=abs(observed_depth - expected_depth) / transcripts,
    )


def _classify(
    gene: Gene, row: int, start: int, stop: int, observed: float, expected: float
) -> tuple[str, int, int]:
    """The kind of a change in one row's mean depth over a stretch, and the stretch that it has."""
    exons = gene.main_exons
    if exons is None or gene.exons is None:
        return change.GAIN if observed > expected else change.LOSS, start, stop

    if observed < expected:
        inner = np.concatenate([exons[1:-1], gene.exons[1:-1]])
        misses = abs(inner - [start, stop]).min(axis=0, initial=stop - start)
        is_whole = (misses <= EXON_BIN).all()
        return change.SKIPPED_EXON if is_whole else change.LOSS, start, stop

    introns = np.column_stack([exons[:-1, 1], exons[1:, 0]])
    overlaps = overlap(introns, start, stop)
    if 2 * overlaps.max(initial=0) <= stop - start:
        return change.GAIN, start, stop
    first, last = introns[overlaps.argmax()].tolist()
    places = gene.some_places(first, last)
    is_raised = gene.depths_at(places)[row] > expected + RAISED * (observed - expected)
    if is_raised.mean() >= MOST_OF_AN_INTRON:
        return change.KEPT_INTRON, first, last

    # An exon's extension has reads all the way from the exon, and not just some stray ones.
    ways = is_raised[places < stop], is_raised[places >= start][::-1]
    extends = any(len(way) and way[0] and way.mean() >= MOST_OF_AN_INTRON for way in ways)
    # An annotated exon that reaches the main ones is a kept intron or an extension: no exon here.
    others = gene.exons[(gene.exons[:, 0] > first) & (gene.exons[:, 1] < last)]
    if extends or 2 * overlap(others, start, stop).sum() > stop - start:
        return change.GAIN, start, stop
    return change.PSEUDO_EXON, start, stop
