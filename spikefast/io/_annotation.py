"""Where a gene lies: from a GTF or GFF3 file, or from a region that is written out."""

import gzip
import io
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spikefast._runtime.arrays import Ints
from spikefast._runtime.checks import LARGEST_SIZE
from spikefast._runtime.text import some_of
from spikefast.io._chromosomes import match_chromosome as match_chromosome
from spikefast.io._features import NOT_FEATURES
from spikefast.io._genes import Gene, Span, separate_copies
from spikefast.io._gff3 import parse_gff3
from spikefast.io._gtf import parse_gtf

# An id's number, version and GENCODE's count of mappings to GRCh37, as in ENSG00000141510.18_12.
# The 12 of MSTRG.12 is no version.
VERSIONED_ID = re.compile(r"((.*\d)\.\d+)(?:_\d+)?")
GFF3_ATTRIBUTE = re.compile(rb'\s*[^\s";=]+=')
REGION = re.compile(r"(.+):(\d[\d,]*)-(\d[\d,]*)(?::([-+]))?")


class Locus(NamedTuple):
    """A gene or a region. Its coordinates are 0-based and half-open."""

    name: str
    chromosome: str
    strand: str
    """One of "+", "-" and, if it is not known, "."."""
    stretches: Ints
    """Sorted and apart: a gene's exons, or the one stretch of a region."""
    is_gene: bool = True
    main_exons: Ints | None = None
    """The sorted exons of the gene's main transcript, if it has a tagged one or only one."""
    introns: Ints | None = None
    """The distinct introns of all the gene's transcripts, sorted. A region has None."""

    def windows(self, intron_ends: int) -> Ints:
        """The stretches, with so many bases at each end of each gap between them."""
        wider = self.stretches + np.array([-intron_ends, intron_ends])
        return _union(wider.clip(self.stretches[0, 0], self.stretches[-1, 1]))

    def exon_columns(self, positions: Ints) -> Ints:
        """The half-open runs of these 1-based positions that lie in one exon."""
        edges_passed = np.searchsorted(self.stretches.ravel(), positions)
        cuts = np.flatnonzero(np.diff(edges_passed, prepend=-1, append=-1))
        runs = np.column_stack([cuts[:-1], cuts[1:]])
        return runs[edges_passed[cuts[:-1]] % 2 == 1]


class Annotation:
    """The genes of a GTF or GFF3 file."""

    def __init__(self, path: Path, genes: list[Gene]) -> None:
        self.path, self._genes = path, genes
        self._by_name: dict[str, list[int]] = {}
        for k, gene in enumerate(genes):
            for name in {*_names(gene), *_shorter_ids(gene.id), gene.alias} - {""}:
                self._by_name.setdefault(name, []).append(k)

    def find(self, gene: str) -> Locus:
        """By name or id. An id's version may be missing here or in the file."""
        if not isinstance(gene, str):
            raise TypeError(f"gene must be one name or id, not {gene!r}")
        found = self._called(gene)
        for shorter in _shorter_ids(gene):
            found = found or [other for other in self._called(shorter) if other.id == shorter]
        if not found:
            alike = [name for name in self._by_name if name.lower() == gene.lower()]
            hint = f". Did you mean {alike[0]!r}?" if alike else ""
            raise ValueError(f"there is no gene {gene!r} in {self.path}{hint}")
        if len(found) > 1:
            raise ValueError(
                f"{gene!r} is ambiguous: {len(found)} genes in {self.path} have that name. "
                f"Give one of {some_of([self._own_name(other) for other in found])}"
            )
        return _locus(found[0], self._own_name(found[0]))

    def every_gene(self) -> list[Locus]:
        """In the file's order, each under a name that is its alone."""
        return [_locus(gene, self._own_name(gene)) for gene in self._genes]

    def _called(self, name: str) -> list[Gene]:
        """RefSeq's HLA-A has its name as its id, and goes before HLA-A_1 on another haplotype."""
        genes = [self._genes[k] for k in self._by_name.get(name, [])]
        return [gene for gene in genes if gene.id == gene.name == name] or genes

    def _own_name(self, gene: Gene) -> str:
        *short_names, full_name = _names(gene)
        for name in short_names:
            called = self._called(name)
            if len(called) == 1 and called[0] is gene:
                return name
        return full_name


def _names(gene: Gene) -> list[str]:
    """Some files give one id to the copies of a gene, which only their places tell apart."""
    placed = f"{gene.id}@{gene.chromosome}"
    return [gene.name, gene.id, placed + gene.strand, f"{placed}:{gene.start() + 1}{gene.strand}"]


def _shorter_ids(gene_id: str) -> tuple[str, ...]:
    """ENSG01.18 and ENSG01, for ENSG01.18_12."""
    found = VERSIONED_ID.fullmatch(gene_id)
    return found.groups() if found else ()


def _locus(gene: Gene, name: str) -> Locus:
    exons: set[Span] = set()
    introns: set[Span] = set()
    for transcript in gene.transcripts:
        own_exons = transcript.exons()
        exons.update(own_exons)
        introns.update(_gaps(own_exons))
    main = gene.main_transcript()
    return Locus(
        name,
        gene.chromosome,
        gene.strand,
        _union(_sorted_rows(exons)),
        main_exons=None if main is None else _union(_sorted_rows(main.exons())),
        introns=_sorted_rows(introns),
    )


def _gaps(exons: list[Span]) -> Iterator[Span]:
    """Between sorted exons, which may overlap or touch."""
    reach = exons[0][1]
    for start, stop in exons:
        if start > reach:
            yield reach, start
        reach = max(reach, stop)


def _sorted_rows(spans: Iterable[Span]) -> Ints:
    return np.array(sorted(spans), np.int64).reshape(-1, 2)


def read_annotation(path: str | os.PathLike[str]) -> Annotation:
    """The last file read is remembered until it changes, so a loop over genes parses it once."""
    path = Path(path).absolute()
    stat = path.stat()
    return _read_file(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns))


def parse_region(text: str) -> Locus:
    """As samtools writes one, 1-based and closed, and then perhaps a strand."""
    if found := isinstance(text, str) and REGION.fullmatch(text):
        first, last = (int(number.replace(",", "")) for number in found.group(2, 3))
        if 1 <= first <= last <= LARGEST_SIZE:
            return Locus(text, found[1], found[4] or ".", np.array([[first - 1, last]]), False)
    raise ValueError(
        "a region must be like 'chr10:1001-2000' or 'chr10:1001-2000:-', counted from 1 and "
        f"with the smaller position first, not {text!r}"
    )


@lru_cache(maxsize=1)
def _read_file(path: Path, stamp: object) -> Annotation:
    try:
        with path.open("rb") as file:
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            # A GzipFile's own lines are slower.
            lines = io.BufferedReader(gzip.GzipFile(fileobj=file), 2**20) if is_gzip else file
            return Annotation(path, _parse_genes(lines))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path}: the gzip data are truncated or damaged ({error})") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _parse_genes(lines: Iterator[bytes]) -> list[Gene]:
    """The first attributes tell the format, since both formats are found under the name .gff."""
    head, is_gff3 = [], False
    for line in lines:
        head.append(line)
        attributes = line.split(b"\t", 8)[-1].strip()
        is_comment = line.removeprefix(BOM_UTF8).startswith(NOT_FEATURES)
        if not is_comment and attributes not in (b"", b"."):
            is_gff3 = bool(GFF3_ATTRIBUTE.match(attributes))
            break
    parse = parse_gff3 if is_gff3 else parse_gtf
    genes = [copy for gene in parse(chain(head, lines)) for copy in separate_copies(gene)]
    if not genes:
        raise ValueError("it has no exon lines in any gene, so it is not a GTF or GFF3 annotation")
    return genes


def _union(pairs: Ints) -> Ints:
    """Join the intervals, sorted by their starts, that overlap or touch."""
    starts, reach = pairs[:, 0], np.maximum.accumulate(pairs[:, 1])
    is_edge = np.ones(len(pairs) + 1, bool)
    is_edge[1:-1] = starts[1:] > reach[:-1]
    return np.column_stack([starts[is_edge[:-1]], reach[is_edge[1:]]])
