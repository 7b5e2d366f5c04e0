"""The nine columns that GTF and GFF3 files have in common."""

import codecs
from collections.abc import Callable, Iterable, Iterator

from spikefast._runtime.checks import LARGEST_SIZE

STRANDS = {b"+": "+", b"-": "-", b".": ".", b"?": "."}
NOT_FEATURES = b"#", b"track ", b"browser "
CARRIAGE_RETURN = ord("\r")  # a number is found in bytes much faster than b"\r" is

Feature = tuple[int, bytes, bytes, int, int, str, bytes]
"""The line's number, chromosome, type in lower case, 0-based start, stop, strand and attributes."""


def read_features(lines: Iterable[bytes], is_wanted: Callable[[bytes], bool]) -> Iterator[Feature]:
    """The features of the wanted types. Any damaged line that might hide an exon is an error."""
    for number, line in enumerate(lines, 1):
        line = line.removeprefix(codecs.BOM_UTF8)
        try:
            chromosome, _, kind, first, last, _, sign, _, attributes = line.split(b"\t", 8)
            kind = kind.lower()
            if not is_wanted(kind):
                # A file whose lines end in a bare carriage return seems to be one long line.
                if attributes[-1:] != b"\n" and CARRIAGE_RETURN in attributes.rstrip():
                    raise ValueError
                continue
            start, stop, strand = int(first) - 1, int(last), STRANDS[sign]
            attributes = attributes.rstrip()
            if kind == b"exon" and not 0 <= start < stop <= LARGEST_SIZE:
                raise ValueError
            if CARRIAGE_RETURN in attributes:
                raise ValueError
        except (ValueError, KeyError):
            if line.startswith(b"##FASTA"):
                return
            if line.strip() and not line.startswith(NOT_FEATURES):
                raise damaged_line(number) from None
            continue
        if not chromosome.startswith(b"#"):
            yield number, chromosome, kind, start, stop, strand, attributes


def damaged_line(number: int) -> ValueError:
    return ValueError(
        f"line {number:,} is not a whole line of a GTF or GFF3 file. That is UTF-8 text with nine "
        "columns between tabs, a start from 1 up to its end, the strand +, - or ., and for an "
        'exon a gene_id "in quotes" (GTF) or a Parent= (GFF3)'
    )
