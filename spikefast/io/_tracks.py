"""One sample's reads over a gene, from a BAM, CRAM or bigWig file."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Ints
from spikefast._runtime.extras import require
from spikefast.io._annotation import Locus, match_chromosome
from spikefast.io._htslib import Alignments
from spikefast.kernels._pileup import Pileup

BIGWIG_SUFFIXES = (".bw", ".bigwig")
SUFFIXES = (".bam", ".cram", *BIGWIG_SUFFIXES)
UNMAPPED = 0x4
USUALLY_EXCLUDED = 0x704  # unmapped, secondary, failed and duplicate reads, as in samtools depth


class Filters(NamedTuple):
    stranded: str | None = None
    min_mapq: int = 0
    exclude_flags: int = USUALLY_EXCLUDED


class Reads(NamedTuple):
    """What a file holds of a gene. Places are 0-based and half-open."""

    depths: NDArray[Any]
    """At each base of the windows."""
    intronic: NDArray[Any]
    """Rows of a start, a stop and a height, which add up to the depth between the windows."""
    junctions: Ints | None
    """Rows of a start, a stop, the reads, and their distinct fragments. None for bigWig."""


class NoSuchChromosome(ValueError):
    """A bigWig file leaves out a chromosome on which it has no reads."""


class Track:
    """A file that is opened when first needed. Threads take turns, so one handle serves all."""

    def __init__(self, path: Path, reference: Path | None, filters: Filters) -> None:
        self.path, self.reference, self.filters = path, reference, filters
        self._is_bigwig = path.suffix.lower() in BIGWIG_SUFFIXES
        self._file: Any = None
        self._lengths: dict[str, int] = {}
        self._lock = threading.Lock()

    def check(self) -> None:
        """Raise now what every gene would."""
        with self._opened(keep_open=False):
            pass

    def close(self) -> None:
        with self._lock:
            self._close()

    def read(self, locus: Locus, windows: Ints, keep_open: bool) -> Reads:
        with self._opened(keep_open) as file:
            chromosome = self._chromosome(locus)
            start, stop = int(windows[0, 0]), int(windows[-1, 1])
            if stop > (length := self._lengths[chromosome]):
                raise ValueError(
                    f"{locus.name} ends at {stop:,}, but {chromosome} has only "
                    f"{length:,} bases. Are they from the same assembly?"
                )
            if self._is_bigwig:
                return _bigwig_reads(file, chromosome, windows)
            pileup = _empty_pileup(windows, self.filters, locus.strand)
            file.pile_up(pileup, chromosome, start, stop)
        junctions = pileup.junctions.tally()
        return Reads(pileup.depths(), _without_stacks(pileup.between.tally(), junctions), junctions)

    def _chromosome(self, locus: Locus) -> str:
        try:
            return match_chromosome(locus.chromosome, self._lengths)
        except ValueError as error:
            raise (NoSuchChromosome if self._is_bigwig else ValueError)(error) from None

    @contextmanager
    def _opened(self, keep_open: bool) -> Iterator[Any]:
        with self._lock:
            try:
                if self._file is None:
                    self._open()
                yield self._file
            except ValueError as error:
                kind = NoSuchChromosome if isinstance(error, NoSuchChromosome) else ValueError
                raise kind(f"{self.path}: {error}") from error
            except (OSError, RuntimeError) as error:
                keep_open = False  # a handle that has failed cannot be trusted with the next gene
                if getattr(error, "filename", None):  # missing, forbidden, or too many open
                    raise
                raise ValueError(f"{self.path} is truncated or damaged ({error})") from error
            finally:
                if not keep_open:
                    self._close()

    def _open(self) -> None:
        if not self._is_bigwig:
            self._file = Alignments(self.path, self.reference)
            self._lengths = self._file.lengths
            return
        if self.filters != Filters():
            raise ValueError("a bigWig file has no reads to choose by strand, quality or flag")
        self.path.open("rb").close()  # pyBigWig gives no cause for a file that will not open
        self._file = require("pyBigWig", extra="alignments").open(str(self.path))
        self._lengths = self._file.chroms()

    def _close(self) -> None:
        if self._file is not None:
            self._file.close()
        if self._is_bigwig:  # a file of alignments reopens itself
            self._file = None


def no_reads(windows: Ints) -> Reads:
    """Of a bigWig file that lacks the chromosome."""
    return Reads(np.zeros(np.diff(windows).sum(), np.float32), np.empty((0, 3)), None)


def _empty_pileup(windows: Ints, filters: Filters, strand: str) -> Pileup:
    wrong_strand = -1
    if filters.stranded:
        first_mates_are_on_plus = (strand == "+") == (filters.stranded == "forward")
        wrong_strand = 1 if first_mates_are_on_plus else 0
    return Pileup(windows, filters.exclude_flags | UNMAPPED, filters.min_mapq, wrong_strand)


def _without_stacks(blocks: Ints, junctions: Ints) -> Ints:
    """Each block's start, stop and reads, with no stack of duplicates higher than is usual.

    One tall stack in an empty intron would look just like a pseudo-exon. The gene's junctions show
    how many reads a fragment usually has.
    """
    n_reads, n_fragments = junctions[:, 2:].sum(axis=0) + 1
    usual_stack = math.ceil(n_reads / n_fragments)
    heights = np.minimum(blocks[:, 2], usual_stack * blocks[:, 3])
    return np.column_stack([blocks[:, :2], heights])


def _bigwig_reads(file: Any, chromosome: str, windows: Ints) -> Reads:
    parts = [file.values(chromosome, *window) for window in windows.tolist()]
    depths = np.nan_to_num(np.concatenate(parts), nan=0)  # NaN is where no read lies
    gaps = np.column_stack([windows[:-1, 1], windows[1:, 0]])
    runs = [run for gap in gaps.tolist() for run in _runs_within(file, chromosome, *gap)]
    return Reads(depths, np.array(runs, float).reshape(-1, 3), None)


def _runs_within(file: Any, chromosome: str, start: int, stop: int) -> Iterator[tuple[float, ...]]:
    for first, last, depth in file.intervals(chromosome, start, stop) or ():
        if depth > 0:
            yield max(first, start), min(last, stop), depth
