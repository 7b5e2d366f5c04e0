"""The nine columns that GTF and GFF3 files have in common."""

import codecs
from collections.abc import Callable, Iterable, Iterator

from spikefast._runtime.checks import LARGEST_SIZE

STRANDS = {b"+": "+", b"-": "-", b".": ".", b"?": "."}
NOT_FEATURES = b"#", b"track ", b"browser "

Feature = tuple[int, bytes, bytes, int, int, str, bytes]
"""The line's number, chromosome, type in lower case, 0-based start, stop, strand and attributes."""


def read_features(lines: Iterable[bytes], is_wanted: Callable[[bytes], bool]) -> Iterator[Feature]:
    """The features of the wanted types. Any damaged line that might hide an exon is an error."""
    for number, line in enumerate(lines, 1):
        cells = line.removeprefix(codecs.BOM_UTF8).split(b"\t", 8)
        if len(cells) == 9 and not is_wanted(cells[2].lower()) and line.endswith(b"\n"):
            continue
        if line.startswith(b"##FASTA"):
            return
        if not line.strip() or cells[0].startswith(NOT_FEATURES):
            continue
        try:
            chromosome, _, kind, first, last, _, sign, _, attributes = cells
            start, stop, strand = int(first) - 1, int(last), STRANDS[sign]
        except (ValueError, KeyError):
            raise damaged_line(number) from None
        kind, attributes = kind.lower(), attributes.rstrip()
        if b"\r" in attributes or (kind == b"exon" and not 0 <= start < stop <= LARGEST_SIZE):
            raise damaged_line(number)
        if is_wanted(kind):
            yield number, chromosome, kind, start, stop, strand, attributes


def damaged_line(number: int) -> ValueError:
    return ValueError(
        f"line {number:,} is not a whole line of a GTF or GFF3 file. That is UTF-8 text with nine "
        "columns between tabs, a start from 1 up to its end, the strand +, - or ., and for an "
        'exon a gene_id "in quotes" (GTF) or a Parent= (GFF3)'
    )
