"""Tell a table's title, header and body apart, from its first lines."""

import re
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import mode

from spikefast.io import _vocabulary as words
from spikefast.io._lines import PROBE_LINES, Line, find_separator


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # one for each column of the body
    header_number: int  # the body is the lines after this one

    @property
    def is_depth(self) -> bool:
        return words.is_chromosome(self.names[0]) and words.is_position(self.names[1])

    def place(self, line: Line, column: int) -> str:
        return f"line {line.number}, column {column + 1} ({self.names[column]!r})"


def find_layout(lines: list[Line]) -> Layout:
    probe = list(islice((line for line in lines if not line.is_comment), PROBE_LINES))
    separator = find_separator(probe)
    rows = [line.cells(separator) for line in probe]
    widths = [len(row) for row in rows if _has_numbers(row)] or [len(rows[-1])]
    width = mode(reversed(widths))
    if width < 2:
        raise ValueError(
            f"line {probe[-1].number} has one column: a table needs names and numbers, "
            "separated by tabs, commas or semicolons"
        )
    first = next(i for i, row in enumerate(rows) if len(row) >= width)
    line, row, below = probe[first], rows[first], rows[first + 1 :]

    if words.is_corner(row[0]) or not any(map(_is_value, row[1:])):
        return _with_header(Layout(separator, row, line.number), below)
    is_depth = _is_depth([row, *below])

    # Here the first full line looks like data, so the header may be narrower, or behind a "#".
    for comment in reversed([x for x in lines[: line.number] if x.number < line.number]):
        names = Line(0, comment.text.lstrip("# ")).cells(separator) if comment.is_comment else []
        if len(names) >= width and words.is_corner(names[0]):
            return _with_header(Layout(separator, names, comment.number), rows[first:])
    above = [i for i in range(first) if len(rows[i]) >= min(2, width - 1)]
    if above:
        i = next((i for i in reversed(above) if not _has_numbers(rows[i])), above[-1])
        # R leaves out the cell above the row names.
        is_one_short = len(rows[i]) == width - 1 and (
            len(probe[i].all_cells(separator)) < len(line.all_cells(separator))
            or probe[i].text.endswith(separator) == line.text.endswith(separator)
        )
        if is_one_short and not is_depth and not words.is_corner(rows[i][0]):
            return Layout(separator, ["", *rows[i]], probe[i].number)
        raise ValueError(
            f"line {probe[i].number} has {len(rows[i])} cells, but line {line.number} has "
            f"{len(row)}: give the header one name for each column, and each row one value"
        )
    if is_depth:
        samples = [f"sample{i}" for i in range(1, width - 1)]
        title_end = probe[first - 1].number if first else 0
        return Layout(separator, ["CHROM", "POS", *samples], title_end)
    if _names_numbers(row, below):
        return _with_header(Layout(separator, row, line.number), below)
    raise ValueError(
        f"line {line.number} starts with {row[:3]}, which could be a header or data: add a header "
        "line, or if this is one, call its first column 'gene' or 'id'"
    )


def _with_header(layout: Layout, body: list[list[str]]) -> Layout:
    """Refuse a depth table whose positions would pass for a sample."""
    steps = _steps(body)
    is_consecutive = steps.count(1) >= max(2, len(body) // 2)
    if is_consecutive and not layout.is_depth and not words.is_annotation(layout.names[1]):
        raise ValueError(
            f"line {layout.header_number}: {layout.names[:2]} seem to be a chromosome and a "
            "position. Call them 'CHROM' and 'POS', or give each row a name of its own"
        )
    return layout


def _is_value(cell: str) -> bool:
    return words.is_number(cell) or words.is_missing(cell)


def _has_numbers(row: list[str]) -> bool:
    return any(map(words.is_number, row[1:]))


def _names_numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether a line with some numbers in it is a header all the same."""
    pairs = zip(row[1:], below[0][1:] if below else [], strict=False)
    return any(
        words.is_number(cell) and (not _is_value(name) or words.is_zero_padded(name))
        for name, cell in pairs
    )


def _steps(rows: list[list[str]]) -> list[int]:
    """How far the second column moves wherever the first stays the same."""
    sites = [(row[0], int(row[1])) for row in rows if len(row) > 2 and row[1].isdecimal()]
    return [b - a for (one, a), (other, b) in pairwise(sites) if one == other]


def _is_depth(rows: list[list[str]]) -> bool:
    """A chromosome may have any name, but it repeats while its positions rise."""
    if len(rows[0]) < 3 or not rows[0][1].isdecimal():
        return False
    if re.fullmatch(r"chr(\d+|[XYM]|MT)", rows[0][0]):
        return True
    steps = _steps(rows)
    is_named = re.fullmatch(r"[1-9]\d?|[XY]|MT", rows[0][0]) is not None
    rising = sum(step > 0 for step in steps)
    return (is_named or bool(_steps(rows[:2]))) and rising > 0.75 * len(steps)
