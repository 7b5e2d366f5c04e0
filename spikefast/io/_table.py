"""A text file's header and format, from its first lines, and its body, from pyarrow's parser."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from itertools import islice, pairwise
from typing import Any, NamedTuple

from spikefast._runtime.extras import require
from spikefast.io import _formats as known

PROBE_LINES = 30  # enough to get past a title and to outvote a ragged row
UNIT = "\x1f"  # separates the cells of rows that have been tidied


class Line(NamedTuple):
    number: int
    end: int  # in bytes
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip(" ").startswith(("#", '"# ', "!", '"!', "track ", "browser "))

    def cells(self, separator: str) -> list[str]:
        """Without the empty cells that trailing separators make."""
        row = next(csv.reader([self.text], delimiter=separator, skipinitialspace=True))
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        return cells


def lines_of(content: bytes) -> Iterator[Line]:
    """Those that hold more than separators."""
    stream = BytesIO(content)
    for number, line in enumerate(stream, 1):
        try:
            text = line.decode().rstrip("\r\n")
        except UnicodeDecodeError:
            raise ValueError(f"line {number} is not UTF-8 text. Save the file as UTF-8") from None
        if re.search(r'[^\s,;"]', text):
            yield Line(number, stream.tell(), text)


def find_separator(probe: list[Line]) -> str:
    """A tab if the last line has one, or else what best cuts the lines into numbers alike."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = [line.cells(separator) for line in probe]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return any(map(_has_numbers, rows)), max(widths.values(), default=0)

    present = [mark for mark in "\t;," if any(mark in line.text for line in probe[-2:])] or [" "]
    return present[0] if present[0] == "\t" or len(present) == 1 else max(present, key=merit)


class Table:
    """`names` has one for each column of the body, which is the lines after `header`."""

    def __init__(self, content: bytes, workers: int = 1) -> None:
        self.content, self.workers, above, probe = content, workers, [], []
        for line in lines_of(content):
            above.append(line)
            probe += [line] * (not line.is_comment)
            if len(probe) == PROBE_LINES or (len(probe) > 3 and line.end > 2**14):
                break
        if not probe:
            is_depth = any(line.text.startswith("#CHROM") for line in above)
            raise ValueError(
                "it has a header, but no positions" if is_depth else "the file is empty"
            )
        self.separator = find_separator(probe)
        self.declared: list[int] | None = None
        self.format, self.header, self.names = self._find_header(above, probe)

    def _find_header(
        self, lines: list[Line], probe: list[Line]
    ) -> tuple[known.Format, Line, list[str]]:
        rows = [line.cells(self.separator) for line in probe]
        if re.match(known.GCT.signature, lines[0].text) and len(rows) > 1:
            self.declared = [int(size) for size in rows[0]] + [1, 0] * (len(rows[0]) == 2)
            return known.GCT, probe[1], rows[1]
        if any(re.match(known.SERIES.signature, line.text) for line in lines):
            return known.SERIES, probe[0], rows[0]
        if (width := min(map(len, [*filter(_has_numbers, rows[-3:])] or rows[-1:]))) < 2:
            raise ValueError(
                f"line {probe[-1].number} has one column: a table needs names and numbers, "
                "separated by tabs, commas or semicolons"
            )
        width = max(width, Counter(map(len, rows[::-1])).most_common(1)[0][0])
        first = next(i for i, row in enumerate(rows) if len(row) >= width)
        line, row, before = probe[first], rows[first], lines[: lines.index(probe[first])]
        follows_names = first and len(rows[first - 1]) == width - 1 > 1 and _has_numbers(row)
        if not follows_names and _is_header(row, rows[first + 1 :]):
            return _recognised(row), line, row
        # The first full line is data, so the header may be behind a "#", narrower, or missing.
        for above in reversed(before):
            names = [
                name.strip("'")
                for name in above._replace(text=above.text.lstrip("# ")).cells(self.separator)
            ]
            is_full = above.is_comment and len(names) >= width
            if is_full and known.is_a(known.CORNER, names[0]) and not names[0].endswith("!"):
                return _recognised(names), above, names
        start = before[-1] if before else Line(0, 0, "")
        if bare := _recognised_bare(rows[first:], self.content):
            samples = [f"sample{i + 1}" for i in range(len(row) - len(bare.header))]
            return (
                bare,
                probe[first - 1] if first else start._replace(number=0, end=0),
                [*bare.header, *samples],
            )
        if first and len(names := rows[first - 1]) >= min(2, width - 1):
            if len(names) == width - 1 and not known.is_a(known.CORNER, names[0]):
                return known.TABLE, probe[first - 1], ["", *names]  # as R writes it
            raise ValueError(
                f"line {probe[first - 1].number} has {len(names)} cells, but line {line.number} "
                f"has {len(row)}: give the header one name for each column, and each row one value"
            )
        raise ValueError(
            f"line {line.number} starts with {row[:3]}, which could be a header or data: add a "
            "header line, or if this is one, call its first column 'gene' or 'id'"
        )

    def parse(self, as_text: Sequence[int]) -> Any:
        """An Arrow table. Most files need no tidying, and go straight to the parser."""
        pa = require("pyarrow", extra="io")
        try:
            body = self._read(
                memoryview(self.content)[self.header.end :], self.separator, [0, *as_text]
            )
            if (
                not require("pyarrow.compute", extra="io")
                .match_substring_regex(body[0], r"^\s*([#!]|$)|\n")
                .to_numpy()
                .any()
            ):
                return body
        except pa.ArrowInvalid:
            pass
        tidy = "".join(UNIT.join(cells) + "\n" for _, cells in self._rows)
        if not tidy:
            raise ValueError(
                f"there are no rows of data after the header, line {self.header.number}"
            )
        return self._read(tidy.encode(), UNIT, [0, *as_text])

    def place(self, row: int, column: int) -> str:
        return f"line {self._rows[row][0]}, column {column + 1} ({self.names[column]!r})"

    def _read(self, body: Any, separator: str, as_text: Sequence[int]) -> Any:
        pa, parser = require("pyarrow", extra="io"), require("pyarrow.csv", extra="io")
        return parser.read_csv(
            pa.py_buffer(body),
            parser.ReadOptions(
                column_names=list(map(str, range(len(self.names)))),
                use_threads=self.workers > 1,
                block_size=min(max(2**21, 256 * len(self.names)), 2**28),
            ),
            parser.ParseOptions(delimiter=separator, quote_char=separator != UNIT and '"'),
            parser.ConvertOptions(  # "NA" is a name, or a fault to report
                column_types={str(j): pa.string() for j in as_text},
                null_values=[],
                true_values=[],
                false_values=[],
            ),
        )

    @cached_property
    def _rows(self) -> list[tuple[int, list[str]]]:
        """The line numbers and cells of the body, with no comments, and each row of full width."""
        rows, width = [], len(self.names)
        for line in lines_of(self.content):
            if line.number <= self.header.number:
                continue
            cells = line.cells(self.separator)
            if line.is_comment:
                if cells[0] == "#CHROM" and cells[1:] != self.names[1:]:
                    raise ValueError(f"line {line.number} is a second header: split the file there")
                if (
                    len(cells) == width
                    and cells[0] != "#CHROM"
                    and known.NUMBER.fullmatch(cells[-1])
                ):
                    raise ValueError(
                        f"line {line.number} starts with {cells[0]!r}, and could be a comment or "
                        "data: delete the line, or remove the '#'"
                    )
            elif line.text.count('"') % 2:
                raise ValueError(f"line {line.number} has a quote that is not closed on that line")
            elif len(cells) > width:
                raise ValueError(
                    f"line {line.number}, column {width + 1}: the row is too long, with "
                    f"{len(cells)} cells where the table has {width}"
                )
            else:
                rows.append((line.number, cells + [""] * (width - len(cells))))
        return rows


def _has_numbers(row: list[str]) -> bool:
    return any(map(known.NUMBER.fullmatch, row[1:]))


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """It is if it starts as one, or has a name where the next line has a number."""

    def is_name(cell: str) -> bool:  # no program pads a quantity with zeros
        is_value = known.NUMBER.fullmatch(cell) or cell.lower() in known.MISSING
        return not is_value or re.fullmatch(r"0\d+", cell) is not None

    is_corner = known.is_a(known.CORNER, row[0]) and row[0].lower() != "x"  # or a chromosome
    if (is_corner and not _is_sites([row, *below])) or all(map(is_name, row[1:])):
        return True
    pairs = list(zip(row[1:], below[0][1:] if below else [], strict=False))
    named = sum(is_name(name) and not is_name(cell) for name, cell in pairs)
    return (
        named > 0
        and not _is_sites([row, *below])
        and named >= sum(not is_name(name) for name, _ in pairs) / 2
    )


def _recognised(names: list[str]) -> known.Format:
    start = ",".join(map(known.letters, names[:8]))
    return next((f for f in known.FORMATS if re.match(f.signature, start)), known.TABLE)


def _is_sites(rows: list[list[str]]) -> bool:
    """A chromosome may have any name, but it repeats while its positions rise."""
    if not all(len(row) > 2 and re.fullmatch(r"\d+(\.0)?", row[1]) for row in rows):
        return False
    rises = [float(b[1]) > float(a[1]) for a, b in pairwise(rows) if a[0] == b[0]]
    is_named = re.fullmatch(r"chr\w+", rows[0][0]) is not None
    return is_named or (len(rises) > (len(rows) - 1) / 3 and sum(rises) > 0.75 * len(rises))


def _recognised_bare(rows: list[list[str]], content: bytes) -> known.Format | None:
    if (found := _recognised(rows[0])).header:
        return found
    if _is_sites(rows):
        ends = [float(row[2]) - float(row[1]) if row[2].isdecimal() else 0 for row in rows]
        steps = [float(b[1]) - float(a[1]) for a, b in pairwise(rows)]
        # Near a contig's start a depth can exceed its position, but then positions go one by one.
        is_by_base = 2 * steps.count(1) > len(steps) > 0 and ends.count(1) < steps.count(1)
        is_bed = len(rows[0]) > 3 and min(ends) > 0 and not is_by_base
        return known.BARE_INTERVALS if is_bed else known.BARE_DEPTHS
    is_pairs = len(rows[0]) == 2 and not any(
        known.NUMBER.fullmatch(row[0]) for row in islice(rows, 3)
    )
    return known.HTSEQ if is_pairs or b"no_feature" in content[-(2**16) :] else None
