"""Choose the lines of a table's body that are data."""

import re

from spikefast.io import _vocabulary as words
from spikefast.io._layout import Layout
from spikefast.io._lines import Line


def data_rows(lines: list[Line], layout: Layout, features_in_rows: bool) -> list[Line]:
    """The body without comments and totals, each row as wide as the header."""
    separator, width = layout.separator, len(layout.names)
    total = re.compile(f'[ "]*(?:{words.TOTAL})"? *(?:{separator}|$)', re.IGNORECASE)
    rows = []
    for line in lines:
        if line.number <= layout.header_number or total.match(line.text):
            continue
        if line.is_comment:
            _refuse_hidden_row(line, layout)
        elif features_in_rows or not words.is_annotation(line.text.partition(separator)[0]):
            # pandas pads short rows and cuts long ones without a word.
            if line.text.rstrip(separator).count(separator) != width - 1:
                _refuse_ragged(line, layout)
            rows.append(line)
    if not rows:
        raise ValueError(f"there are no rows of data after the header, line {layout.header_number}")
    return rows


def _refuse_ragged(line: Line, layout: Layout) -> None:
    width = len(layout.names)
    filled, found = len(line.cells(layout.separator)), len(line.all_cells(layout.separator))
    if filled > width:
        raise ValueError(
            f"line {line.number}, column {width + 1}: the row is too long, with {filled} cells "
            f"where the table has {width}"
        )
    if found < width:
        refuse_open_quote(line)
        raise ValueError(
            f"{layout.place(line, found)}: the row is too short, with {found} of {width} cells"
        )


def refuse_open_quote(line: Line) -> None:
    if line.text.count('"') % 2:
        raise ValueError(f"line {line.number} has a quote that is not closed on that line")


def _refuse_hidden_row(line: Line, layout: Layout) -> None:
    cells = line.cells(layout.separator)
    if cells[0] == "#CHROM" and cells[1:] != layout.names[1:]:
        raise ValueError(
            f"line {line.number} is a second header, with other samples: split the file there"
        )
    if len(cells) == len(layout.names) and words.is_number(cells[-1]) and cells[0] != "#CHROM":
        raise ValueError(
            f"line {line.number} starts with {cells[0]!r}, and could be a comment or data: "
            "delete the line, or remove the '#'"
        )
