"""Where a gene lies: from a GTF file, or from a region that is written out."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spikefast._runtime.arrays import Ints
from spikefast._runtime.checks import LARGEST_SIZE
from spikefast._runtime.text import some_of

GENE_ID, GENE_NAME = (re.compile(rb'gene_%b "?([^";\r\n]+)' % key) for key in (b"id", b"name"))
STRANDS = b"+", b"-", b"."
VERSION = re.compile(r"(?<=\d)\.\d+$")  # as in ENSG00000136754.12, but not MSTRG.12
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
    """The genes of a GTF file."""

    def __init__(self, path: Path, genes: list[tuple[str, Locus]]) -> None:
        """Each gene comes with its id."""
        self.path, self._genes = path, genes
        self._by_name: dict[str, list[int]] = {}
        for k, (gene_id, _) in enumerate(genes):
            for name in {*self._names(k), VERSION.sub("", gene_id)}:
                self._by_name.setdefault(name, []).append(k)

    def find(self, gene: str) -> Locus:
        """By name or id. An id's version may be missing here or in the file."""
        if not isinstance(gene, str):
            raise TypeError(f"gene must be one name or id, not {gene!r}")
        bare = VERSION.sub("", gene)
        found = self._by_name.get(gene) or [
            k for k in self._by_name.get(bare, []) if self._genes[k][0] == bare
        ]
        if not found:
            alike = [name for name in self._by_name if name.lower() == gene.lower()]
            hint = f". Did you mean {alike[0]!r}?" if alike else ""
            raise ValueError(f"there is no gene {gene!r} in {self.path}{hint}")
        if len(found) > 1:
            raise ValueError(
                f"{gene!r} is ambiguous: {len(found)} genes in {self.path} have that name. "
                f"Give one of {some_of([self._own_name(k) for k in found])}"
            )
        return self._locus(found[0])

    def every_gene(self) -> list[Locus]:
        """In the file's order, each under a name that is its alone."""
        return [self._locus(k) for k in range(len(self._genes))]

    def _locus(self, k: int) -> Locus:
        return self._genes[k][1]._replace(name=self._own_name(k))

    def _names(self, k: int) -> tuple[str, str, str]:
        """Some files give one id to the copies of a gene, which only the last name tells apart."""
        gene_id, locus = self._genes[k]
        return locus.name, gene_id, f"{gene_id}@{locus.chromosome}{locus.strand}"

    def _own_name(self, k: int) -> str:
        return min(self._names(k), key=lambda name: len(self._by_name[name]))


def read_annotation(path: str | os.PathLike[str]) -> Annotation:
    """The last file read is remembered until it changes, so a loop over genes parses it once."""
    path = Path(path).absolute()
    stat = path.stat()
    return _read_gtf(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns))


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


def match_chromosome(name: str, known: Iterable[str]) -> str:
    """The name by which a file knows this chromosome."""
    known, bare = list(known), name.removeprefix("chr")
    spellings = ["chrM", "MT", "M", "chrMT"] if bare in ("M", "MT") else [bare, f"chr{bare}"]
    for spelling in name, *spellings:
        if spelling in known:
            return spelling
    raise ValueError(
        f"the chromosome names do not match: it has no {name!r}, but {some_of(known, most=5)}"
    )


@lru_cache(maxsize=1)
def _read_gtf(path: Path, stamp: object) -> Annotation:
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


def _parse_genes(lines: Iterable[bytes]) -> list[tuple[str, Locus]]:
    exons: dict[tuple[bytes, ...], set[tuple[int, int]]] = defaultdict(set)
    names: dict[tuple[bytes, ...], bytes] = {}
    for number, line in enumerate(lines, 1):
        cells = line.removeprefix(codecs.BOM_UTF8).split(b"\t", 8)
        if len(cells) == 9 and cells[2].lower() != b"exon" and line.endswith(b"\n"):
            continue
        if not line.strip() or cells[0].startswith((b"#", b"track ", b"browser ")):
            continue
        try:
            chromosome, _, kind, first, last, _, strand, _, attributes = cells
            if b"\r" in attributes.rstrip() or attributes.count(b'"') % 2:
                raise ValueError
            if kind.lower() != b"exon":
                continue
            start, stop, gene_id = int(first) - 1, int(last), GENE_ID.search(attributes)
            if not (gene_id and 0 <= start < stop <= LARGEST_SIZE and strand in STRANDS):
                raise ValueError
        except ValueError:
            raise ValueError(
                f"line {number:,} is not a whole line of a GTF file. That is UTF-8 text with nine "
                "columns between tabs, a start from 1 up to its end, the strand +, - or ., and a "
                'gene_id "in quotes". If the file is GFF3, convert it with gffread -T'
            ) from None
        key = gene_id[1], chromosome, strand
        exons[key].add((start, stop))
        if key not in names and (name := GENE_NAME.search(attributes)):
            names[key] = name[1]
    if not exons:
        raise ValueError("it has no exon lines, so it is not a GTF annotation")
    genes = []
    for gene, pairs in exons.items():
        label, own_id, *place = (text.decode() for text in (names.get(gene, gene[0]), *gene))
        genes.append((own_id, Locus(label, place[0], place[1], _union(np.array(sorted(pairs))))))
    return genes


def _union(pairs: Ints) -> Ints:
    """Join the intervals, sorted by their starts, that overlap or touch."""
    starts, reach = pairs[:, 0], np.maximum.accumulate(pairs[:, 1])
    is_edge = np.ones(len(pairs) + 1, bool)
    is_edge[1:-1] = starts[1:] > reach[:-1]
    return np.column_stack([starts[is_edge[:-1]], reach[is_edge[1:]]])
