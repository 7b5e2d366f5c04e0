"""One sample's depths, from a BAM, CRAM or bigWig file."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Ints
from spikefast._runtime.extras import require
from spikefast._runtime.threads import checkpoint
from spikefast.io._annotation import Locus, match_chromosome

BIGWIG_SUFFIXES = (".bw", ".bigwig")
SUFFIXES = (".bam", ".cram", *BIGWIG_SUFFIXES)
UNMAPPED, REVERSED, SECOND_MATE = 0x4, 0x10, 0x80
USUALLY_EXCLUDED = 0x704  # unmapped, secondary, failed and duplicate reads, as in samtools depth
# Flag, chromosome, position, mapping quality and CIGAR. As it need not restore the bases, htslib
# never looks for a sequence that the user's reference lacks, which it might do on the network.
CRAM_FIELDS = b"required_fields=0x3e"
READS_AT_ONCE = 2048  # bounds the memory that a deep gene takes


class Filters(NamedTuple):
    stranded: str | None = None
    min_mapq: int = 0
    exclude_flags: int = USUALLY_EXCLUDED


class Track:
    """A file that is opened when first needed. Threads take turns, so one handle serves all."""

    def __init__(self, path: Path, reference: Path | None, filters: Filters) -> None:
        self.path, self.reference, self.filters = path, reference, filters
        self._file: Any = None
        self._lengths: dict[str, int] = {}
        self._lock = threading.Lock()

    def check(self) -> None:
        """Raise now what every gene would."""
        with self._opened():
            pass

    def close(self) -> None:
        with self._lock:
            self._close()

    def depths(self, locus: Locus, windows: Ints, positions: Ints) -> NDArray[Any]:
        """At the positions of the windows: 0-based and ascending."""
        with self._opened() as file:
            chromosome = match_chromosome(locus.chromosome, self._lengths)
            if windows[-1, 1] > (length := self._lengths[chromosome]):
                raise ValueError(
                    f"{locus.name} ends at {windows[-1, 1]:,}, but {chromosome} has only "
                    f"{length:,} bases. Are they from the same assembly?"
                )
            if is_bigwig(self.path):
                parts = [file.values(chromosome, *window) for window in windows.tolist()]
                return np.nan_to_num(np.concatenate(parts), nan=0)  # NaN is where no read lies
            reads = file.fetch(chromosome, int(windows[0, 0]), int(windows[-1, 1]))
            reads = _chosen(reads, self.filters, locus.strand)
            return _pile_up(reads, self.filters.exclude_flags | UNMAPPED, positions)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._lock:
            try:
                if self._file is None:
                    self._open()
                yield self._file
            except ValueError as error:
                raise ValueError(f"{self.path}: {error}") from error
            except (OSError, RuntimeError) as error:
                self._close()  # a handle that has failed cannot be trusted with the next gene
                if getattr(error, "filename", None):  # missing, forbidden, or too many open
                    raise
                raise ValueError(f"{self.path} is truncated or damaged ({error})") from error

    def _open(self) -> None:
        with self.path.open("rb") as file:  # the libraries would take a URL too
            is_cram = file.read(4) == b"CRAM"
            file.seek(max(file.seek(0, os.SEEK_END) - 38, 0))
            ending = file.read()
        if is_bigwig(self.path):
            if self.filters != Filters():
                raise ValueError("a bigWig file has no reads to choose by strand, quality or flag")
            self._file = require("pyBigWig", extra="alignments").open(str(self.path))
            self._lengths = self._file.chroms()
            return
        if is_cram and b"EOF" not in ending:  # pysam looks for the end marker only in BAM
            raise OSError("it has no end marker")
        if is_cram and self.reference is None:
            raise ValueError("a CRAM file needs its reference: give the FASTA file as `reference`")
        options = {"reference_filename": str(self.reference), "format_options": [CRAM_FIELDS]}
        pysam = require("pysam", extra="alignments")
        file = pysam.AlignmentFile(str(self.path), **(options if is_cram else {}))
        if not file.has_index():
            file.close()
            raise ValueError("it has no index. Sort it by position, and run samtools index on it")
        self._file, self._lengths = file, dict(zip(file.references, file.lengths, strict=True))

    def _close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):  # it repeats the error of a failed read
                file.close()


def is_bigwig(path: Path) -> bool:
    return path.suffix.lower() in BIGWIG_SUFFIXES


def _chosen(reads: Iterator[Any], filters: Filters, strand: str) -> Iterator[Any]:
    """By quality and strand. Each test costs time for every read, so it is made only if asked."""
    if least := filters.min_mapq:
        reads = (read for read in reads if read.mapping_quality >= least)
    if filters.stranded:
        # A second mate lies on the other strand than the first.
        is_reversed = (strand == "-") == (filters.stranded == "forward")
        wanted = (REVERSED, SECOND_MATE) if is_reversed else (0, REVERSED | SECOND_MATE)
        reads = (read for read in reads if read.flag & (REVERSED | SECOND_MATE) in wanted)
    return reads


def _pile_up(reads: Iterator[Any], excluded: int, positions: Ints) -> NDArray[np.int32]:
    """The depth rises by one where an aligned block starts, and falls where it stops."""
    first, size = positions[0], positions[-1] - positions[0] + 2
    steps = np.zeros(size, np.int32)
    for leader in reads:
        checkpoint()
        edges: list[int] = []
        for read in chain([leader], islice(reads, READS_AT_ONCE)):
            if not read.flag & excluded:
                for block in read.get_blocks():
                    edges += block
        # struct converts a list of integers faster than numpy does.
        offsets = np.frombuffer(struct.pack(f"{len(edges)}q", *edges), np.int64) - first
        offsets = offsets.clip(0, size - 1)
        np.add.at(steps, offsets[::2], np.int32(1))
        np.subtract.at(steps, offsets[1::2], np.int32(1))
    return steps.cumsum(dtype=np.int32)[positions - first]
