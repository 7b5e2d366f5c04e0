"""`read_coverage`: one gene's depths in many samples."""

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from spikefast._coverage.gene import Junctions, oriented
from spikefast._coverage.introns import IntronDepths
from spikefast._runtime.arrays import Ints
from spikefast._runtime.checks import check_choice, check_count, check_dense_size
from spikefast._runtime.text import plural, some_of
from spikefast._runtime.threads import resolve_workers, run_tasks
from spikefast.io._annotation import Locus, match_chromosome, parse_region, read_annotation
from spikefast.io._files import listed
from spikefast.io._tracks import (
    SUFFIXES,
    USUALLY_EXCLUDED,
    Filters,
    NoSuchChromosome,
    Reads,
    Track,
    no_reads,
)

FilePath = str | os.PathLike[str]
INTRON_ENDS = 100
# Files that stay open from gene to gene. A CRAM file takes two handles, and macOS allows 256.
MOST_OPEN = 64


@dataclass(frozen=True, eq=False, repr=False)
class Coverage:
    """One gene's depths, which `shape_outliers`, `count_spikes` and `pca` take as they are.

    Attributes
    ----------
    depths
        Samples x positions, in the direction of transcription. Whole numbers, unless from bigWig.
    exons
        Each exon's start and stop columns, the stop excluded. None for a region.
    positions
        Each column's place on the chromosome, counted from 1. They descend on the minus strand.
    samples
        Each row's name.
    gene, chromosome, strand
        As the annotation or the region has them. An unknown strand is ".".
    junctions
        The spliced gaps with an end in the gene. `first` and `last` are each gap's bases, counted
        from 1, and `reads` is samples x junctions. `fragments` counts two mates or a stack of
        identical reads as one, and `is_annotated` marks the gene's known introns. It is None if a
        file is bigWig.
    main_exons
        The first and last base of each exon of the main transcript, or None if none is known.
    introns
        The depths in the middles of the introns, in a compact form for `shape_outliers`.

    Examples
    --------
    >>> g = sf.io.read_coverage("bams/", "ABI1", "genes.gtf")  # doctest: +SKIP
    >>> first_exon = g.depths[:, slice(*g.exons[0])]  # doctest: +SKIP
    """

    depths: NDArray[Any]
    exons: Ints | None
    positions: Ints
    samples: tuple[str, ...]
    gene: str
    chromosome: str
    strand: str
    junctions: Junctions | None = None
    main_exons: Ints | None = None
    introns: IntronDepths | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.depths, dtype) if copy else np.asarray(self.depths, dtype)

    def __repr__(self) -> str:
        n, d = self.depths.shape
        exons = "" if self.exons is None else f", {plural(len(self.exons), 'exon')}"
        if self.junctions is not None:
            exons += f", {plural(len(self.junctions), 'junction')}"
        return (
            f"Coverage of {self.gene} ({self.chromosome}, strand {self.strand}): "
            f"{plural(n, 'sample')}, {plural(d, 'position')}{exons}"
        )


def read_coverage(
    files: FilePath | Iterable[FilePath],
    gene: str | None = None,
    annotation: FilePath | None = None,
    *,
    region: str | None = None,
    reference: FilePath | None = None,
    stranded: Literal["forward", "reverse"] | None = None,
    min_mapq: int = 0,
    exclude_flags: int = USUALLY_EXCLUDED,
    intron_ends: int = INTRON_ENDS,
    samples: Sequence[str] | None = None,
    workers: int | None = None,
) -> Coverage:
    """Read one gene's depths, as samtools counts them, and the reads at its junctions.

    Parameters
    ----------
    files
        Indexed BAM or CRAM files, or bigWig files, one for each sample; or a folder of them.
    gene
        A name or an id, with or without its version.
    annotation
        A GTF or GFF3 file, gzipped or not. The exons of all the gene's transcripts are joined.
    region
        Instead of those two: "chr10:1001-2000", counted from 1 with both ends included. Add ":+"
        or ":-" for a strand.
    reference
        The FASTA file of any CRAM files. None is ever downloaded.
    stranded
        Count only the reads from the gene's own strand. "forward" if a single read or a first
        mate has the transcript's sequence, and "reverse" if its complement, as in dUTP libraries.
    min_mapq
        The least mapping quality of a read that counts.
    exclude_flags
        A read with any of these SAM flags does not count. By default they are unmapped,
        secondary, failed and duplicate. 0x304 keeps the duplicates.
    intron_ends
        How many bases at each end of an intron have a column. A short intron has one for every
        base. `shape_outliers` searches the rest too.
    samples
        A name for each file. By default the files' names or, if those repeat, their folders'.
    workers
        How many files to read at once. By default, as many as BLAS may use threads.

    Returns
    -------
    Coverage
        With `depths` (samples x positions), `exons`, `positions`, `samples` and `junctions`.

    Examples
    --------
    >>> import pyBigWig
    >>> import spikefast as sf
    >>> with pyBigWig.open("a.bw", "w") as track:
    ...     track.addHeader([("chr1", 1000)])
    ...     track.addEntries("chr1", 100, values=[3.0, 5.0, 8.0], span=1, step=1)
    >>> print(sf.io.read_coverage(["a.bw"], region="chr1:101-103").depths.sum() == 16)
    True
    >>> g = sf.io.read_coverage(["a.bam", "b.bam"], "ABI1", "genes.gtf")  # doctest: +SKIP
    >>> g = sf.io.read_coverage("bams/", region="chr10:27035522-27037674:-")  # doctest: +SKIP
    """
    if [gene is None, annotation is None] != [region is not None] * 2:
        raise ValueError("give either a gene and an annotation, or a region")
    filters = Filters(stranded, min_mapq, exclude_flags)
    cohort = Cohort.of(files, reference, filters, intron_ends, samples)
    workers = resolve_workers(workers)
    locus: Any = gene if region is None else parse_region(region)
    if annotation is not None:
        locus = read_annotation(annotation).find(locus)
    return cohort.read(locus, workers, keep_open=False)


class Cohort:
    """The files of a run, whose indexes are read once for all its genes.

    Its copies in another process share their open files too, though each task brings its own copy.
    """

    def __init__(
        self,
        token: str,
        paths: tuple[Path, ...],
        samples: tuple[str, ...],
        reference: Path | None,
        filters: Filters,
        intron_ends: int,
    ) -> None:
        self._arguments = token, paths, samples, reference, filters, intron_ends
        self.paths, self.samples = paths, samples
        self.filters, self.intron_ends = filters, intron_ends
        self.tracks = [Track(path, reference, filters) for path in paths]
        _living_cohorts[token] = self

    @classmethod
    def of(
        cls,
        files: FilePath | Iterable[FilePath],
        reference: FilePath | None,
        filters: Filters,
        intron_ends: int,
        samples: Sequence[str] | None = None,
    ) -> "Cohort":
        """Check the arguments. No file is opened yet."""
        filters = Filters(
            check_choice("stranded", filters.stranded, (None, "forward", "reverse")),
            check_count("min_mapq", filters.min_mapq, 0, 255),
            check_count("exclude_flags", filters.exclude_flags, 0, 0xFFF),
        )
        intron_ends = check_count("intron_ends", intron_ends, 0)
        given = [files] if isinstance(files, str | os.PathLike) else files
        paths = tuple(
            file.absolute()
            for path in map(Path, given)
            for file in (find_tracks(path) if path.is_dir() else [path])
        )
        if not paths:
            raise ValueError("there is no BAM, CRAM or bigWig file to read")
        fasta = None if reference is None else Path(reference).absolute()
        for path in filter(None, (*paths, fasta)):
            path.stat()  # a missing file is reported before any other is read
        return cls(uuid4().hex, paths, _sample_names(paths, samples), fasta, filters, intron_ends)

    def read(self, locus: Locus, workers: int = 1, keep_open: bool = True) -> Coverage:
        if self.filters.stranded and locus.strand not in ("+", "-"):
            raise ValueError(
                f"stranded reading needs the strand of {locus.name}. End a region with :+ or :-"
            )
        windows = locus.windows(self.intron_ends)
        check_dense_size(len(self.tracks), np.diff(windows).sum())
        absences: list[ValueError] = []

        def read_track(number: int) -> Reads:
            try:
                return self.tracks[number].read(locus, windows, keep_open and number < MOST_OPEN)
            except NoSuchChromosome as absence:
                absences.append(absence)
                return no_reads(windows)

        reads = run_tasks(read_track, range(len(self.tracks)), workers)
        if len(absences) == len(reads):
            raise ValueError(min(map(str, absences)))

        direction = -1 if locus.strand == "-" else 1
        positions = np.concatenate([np.arange(*window) for window in windows]) + 1
        depths = np.stack([own.depths[::direction] for own in reads])
        return replace(
            _coverage(depths, positions[::direction], self.samples, locus),
            junctions=_junctions(reads, locus),
            introns=_intron_depths(reads, windows, direction),
        )

    def close(self) -> None:
        for track in self.tracks:
            track.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_cohort, self._arguments


# A forked worker finds its parent's here, with the indexes already read.
_living_cohorts: WeakValueDictionary[str, Cohort] = WeakValueDictionary()
# A worker is not told that a run has ended, so files close when later runs push theirs out.
_recent_cohort, _recent_lock = lru_cache(maxsize=2)(Cohort), threading.Lock()


def _shared_cohort(*arguments: Any) -> Cohort:
    with _recent_lock:
        return _living_cohorts.get(arguments[0]) or _recent_cohort(*arguments)


def find_tracks(path: Path) -> list[Path]:
    """The alignment and bigWig files that a path is, or directly holds."""
    paths = listed(path) if path.is_dir() else [path]
    return [file for file in paths if file.suffix.lower() in SUFFIXES]


def located(table: Any, locus: Locus | None) -> Any:
    """A table whose features are named "chr:pos", as a Coverage. Any other stays as it is."""
    places = [str(name).rpartition(":") for name in getattr(table, "columns", ())]
    chromosomes = {place[0] for place in places}
    if len(chromosomes) != 1 or "" in chromosomes or not all(p[2].isdecimal() for p in places):
        if locus is None:
            return table
        raise ValueError("to find its exons, the table's positions must be named like chr10:1001")
    positions, depths = np.array([int(place[2]) for place in places]), table.to_numpy()
    samples = tuple(map(str, table.index))
    if locus is None:
        return Coverage(depths, None, positions, samples, "", chromosomes.pop(), ".")
    match_chromosome(locus.chromosome, chromosomes)
    # Exons are numbered in the direction of transcription.
    order = np.argsort(-positions if locus.strand == "-" else positions, kind="stable")
    return _coverage(depths[:, order], positions[order], samples, locus)


def _coverage(depths: Any, positions: Ints, samples: tuple[str, ...], locus: Locus) -> Coverage:
    exons = locus.exon_columns(positions) if locus.is_gene else None
    if exons is not None and not len(exons):
        raise ValueError(f"no position is in an exon of {locus.name}. Is it the same assembly?")
    main_exons = None if locus.main_exons is None else locus.main_exons + np.array([1, 0])
    place = locus.name, locus.chromosome, locus.strand
    return Coverage(depths, exons, positions, samples, *place, main_exons=main_exons)


def _junctions(reads: list[Reads], locus: Locus) -> Junctions | None:
    """The samples' junctions in one table, if every file has them."""
    tables = [own.junctions for own in reads if own.junctions is not None]
    if len(tables) < len(reads):
        return None
    rows = np.concatenate(tables)
    samples = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    ends = rows[:, :2]
    is_in_gene = ((ends >= locus.stretches[0, 0]) & (ends <= locus.stretches[-1, 1])).any(axis=1)
    rows, samples = rows[is_in_gene], samples[is_in_gene]

    keys, firsts, columns = np.unique(_stretch_keys(rows), return_index=True, return_inverse=True)
    n_reads, n_fragments = np.zeros((2, len(tables), len(keys)), np.int32)
    n_reads[samples, columns] = rows[:, 2]
    n_fragments[samples, columns] = rows[:, 3]
    known = np.empty(0) if locus.introns is None else _stretch_keys(locus.introns)
    return Junctions(
        rows[firsts, 0] + 1, rows[firsts, 1], n_reads, n_fragments, np.isin(keys, known)
    )


def _stretch_keys(rows: Ints) -> Ints:
    """One number for each start and stop, which sorts as they do."""
    return rows[:, 0] << 32 | rows[:, 1]


def _intron_depths(reads: list[Reads], windows: Ints, direction: int) -> IntronDepths | None:
    if len(windows) == 1:
        return None
    middles = np.column_stack([windows[:-1, 1], windows[1:, 0]])
    rows = np.concatenate([own.intronic for own in reads])
    samples = np.repeat(np.arange(len(reads)), [len(own.intronic) for own in reads])
    return IntronDepths(
        oriented(middles, direction)[::direction],
        len(reads),
        samples,
        oriented(rows[:, :2], direction),
        rows[:, 2],
    )


def _sample_names(paths: Sequence[Path], given: Sequence[str] | None) -> tuple[str, ...]:
    if given is not None:
        names = tuple(map(str, [given] if isinstance(given, str) else given))
        if not len(paths) == len(names) == len(set(names)):
            raise ValueError(f"samples must be {len(paths)} different names, one for each file")
        return names
    # Aligners often give every sample's file one name, in a folder of its own.
    for name in "{0.stem}", "{0.parent.name}", "{0.name}", "{0.parent.name}/{0.name}":
        if len(set(names := tuple(map(name.format, paths)))) == len(paths):
            return names
    repeated = sorted({name for name in names if names.count(name) > 1})
    raise ValueError(f"several files would be the sample {some_of(repeated)}: give each file once")
