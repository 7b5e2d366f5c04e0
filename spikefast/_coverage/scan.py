"""The search of what the shared shapes leave: each sample's score, and where its change is."""

import numpy as np
from scipy import special

from spikefast._coverage.cohort import CUT, KEPT, PSEUDOCOUNT, Cohort, spread
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.threads import run_tasks

EXTRA_VARIANCE = 0.01  # however deep the reads, a bin's depth varies by about a tenth
LONGEST_MEMORY = 0.95  # the cap on neighbours' correlation, past which a slow change is unseen
# Deep reads show small changes to no purpose, and one stack of duplicates makes such a step. So a
# change must be in a quarter of the transcripts, and in a fifth even after the pseudocount.
SMALLEST_SHARE, SMALLEST_STEP = 0.25, -np.log(0.8)
SMALLEST_BROAD = np.log(3)  # with no edges to show for it, a change must be threefold
SMALLEST_RETAINED = np.log(1.75)  # after its pseudocount, an intron in a fifth of the transcripts
EXON_GAIN = 0.75  # such stacks skew the noise upward, so a gain in an exon counts for less
# The scores' far tail is taken as Student's, with as many degrees as hold the level when reads come
# in stacks, as in `simulate.coverage`.
TAIL_DEGREES = 30
FEWEST_WINDOWS = 30  # the largest z of fewer says nothing of the tails
HALF_READ = 0.5  # keeps a fold finite where there are no reads
PLACING_MEMORY = 0.7  # less than the noise has, so that the level counts beside the edges


class Scan:
    """Neighbouring bins share reads, so the noise drifts, while a true change has sharp edges.

    One scan takes the noise as AR(1), and so looks mostly at edges. A gross change makes its own
    sample look noisy to that one, so a second looks at the levels of whole exons and introns.
    """

    def __init__(self, cohort: Cohort, fitted: Floats) -> None:
        self.cohort, windows = cohort, cohort.windows
        self.weights = 1 / np.sqrt(cohort.variances(fitted) + EXTRA_VARIANCE)
        residuals = (cohort.logs - fitted) * self.weights
        self.links, noise = windows.is_joined.astype(float), np.zeros(1)
        levels = np.empty_like(residuals)
        for part in slice(windows.n_exonic), slice(windows.n_exonic, len(residuals)):
            before, after = residuals[part][:-1], residuals[part][1:]
            if len(before):
                steps = spread(after - before, axis=0)
                memory = (
                    (1 - (steps / spread(after, axis=0)) ** 2 / 2).clip(0, LONGEST_MEMORY).mean()
                )
                self.links[part] *= memory
                # An intron that is empty by chance is no quieter than the sample's exons.
                noise = np.maximum(spread(after - memory * before, axis=0), noise)
            levels[part] = noise
            if part.start is None:
                drift = np.maximum(steps, np.median(steps))

        kept = cohort.levels * (1 - SMALLEST_SHARE) + PSEUDOCOUNT
        smallest = np.log((cohort.levels + PSEUDOCOUNT) / kept).clip(SMALLEST_STEP)
        end = windows.n_exonic
        exons, introns = np.split(windows.broad, [np.searchsorted(windows.broad[:, 0], end)])
        plans = [
            (slice(0, None), levels, self.links, windows.bounds, smallest),
            (slice(0, end), drift, 0 * self.links, exons, 0 * smallest + SMALLEST_BROAD),
            (slice(end, None), drift, 0 * self.links, introns, 0 * smallest + SMALLEST_RETAINED),
        ][: 3 if len(introns) else 2]
        found = run_tasks(
            lambda plan: self._search(residuals, *plan), plans, cohort.context.workers
        )
        scores, bounds = map(np.array, zip(*found, strict=True))
        self.scores = scores.max(axis=0)
        self.bounds = bounds[scores.argmax(axis=0), np.arange(len(self.scores))]
        self._n_tests = (len(windows.bounds) + len(windows.broad)) * len(self.scores)

    @property
    def pvalues(self) -> Floats:
        """Bonferroni's, over the windows and the samples."""
        return (self._n_tests * special.stdtr(TAIL_DEGREES, -self.scores)).clip(max=1)

    def threshold(self, alpha: float) -> float:
        return -float(special.stdtrit(TAIL_DEGREES, alpha / self._n_tests))

    def _search(
        self,
        residuals: Floats,
        part: slice,
        noise: Floats,
        links: Floats,
        bounds: Ints,
        smallest: Floats,
    ) -> tuple[Floats, Ints]:
        """Each sample's score and best window.

        Real noise has longer tails than a normal's. As in genomic control, z is divided by what
        makes the median sample's largest z that of normal noise.
        """
        gains = np.where(bounds[:, 0] < self.cohort.windows.n_exonic, EXON_GAIN, 1)
        largest, scores, best = self.cohort.context.loops.scan_windows(
            residuals[part] / noise,
            self.weights[part] / noise,
            links,
            bounds - part.start,
            gains,
            smallest,
            CUT,
            KEPT,
        )
        usual = -special.ndtri(1 - 0.5 ** (1 / max(len(bounds), FEWEST_WINDOWS)))
        return scores / max(np.median(largest) / usual, 1), bounds[best.astype(np.intp)]

    def place(self, sample: int, depths: Floats) -> tuple[int, int, float]:
        """The first bin of a sample's change, the one after its last, and its log2 fold.

        One edge of the best window is sure, but the trend and the shapes may have taken up the
        rest of a long change. So the windows that share an edge are fitted again beside a line.
        """
        windows, (first, last) = self.cohort.windows, self.bounds[sample]
        end, bins = windows.n_exonic, np.arange(len(depths))
        usual = self.cohort.curve * self.cohort.levels[sample]
        if first < end:
            edges = [edge + k for edge in {first, last} - {0, end} for k in (-1, 0, 1)]
            bounds = windows.bounds[np.isin(windows.bounds, edges).any(axis=1)]
            bounds = bounds[bounds[:, 1] <= end]
            weights = self.weights[:end, sample, None]
            steps = (bins[:end, None] >= bounds[:, 0]) & (bins[:end, None] < bounds[:, 1])
            # Any line may be added, which leaves a step as it is.
            columns = np.c_[
                np.ones(end), windows.places[:end], self.cohort.logs[:end, sample], steps
            ]
            columns *= weights
            columns[1:] -= PLACING_MEMORY * columns[:-1]
            line = np.linalg.qr(columns[:, :2])[0]
            columns = columns[:, 2:] - line @ (line.T @ columns[:, 2:])
            z = columns[:, 0] @ columns[:, 1:] / np.linalg.norm(columns[:, 1:], axis=0)
            best = abs(z).argmax()
            first, last = bounds[best]
            # A high head is a low tail, as depth is unknown. Reads are more often lost than gained.
            if z[best] > 0 and (first == 0 or last == end):
                first, last = (last, end) if first == 0 else (0, first)
        if first > 0 and last != end:  # the trend is then no part of the change
            usual = self.cohort.typical[:, sample] - self.cohort.pseudocounts[:, sample]
        is_inside = (bins >= first) & (bins < last)
        is_outside = ~is_inside & (bins < end)
        level = (depths[is_outside].mean() + HALF_READ) / (usual[is_outside].mean() + HALF_READ)
        fold = (depths[is_inside].mean() + HALF_READ) / (
            level * usual[is_inside].mean() + HALF_READ
        )
        return int(first), int(last), float(np.log2(fold))
