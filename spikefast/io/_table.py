"""A table's header, and its columns as pyarrow parses them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from spikefast._runtime.extras import require
from spikefast.io import _formats as known
from spikefast.io import _lines as lines
from spikefast.io._header import find_header
from spikefast.io._load import Text

MISSING = sorted({case(word) for word in known.MISSING for case in (str, str.upper)} | {"NaN"})
# With any marks between its digits, and a sign such as < or $, but not an EC number like 1.2.3.4.
NUMBER_LIKE = re.compile(r"(?!(.*\.){3})\W?\d([\d.,'\x1f]|\s\d{3})*([eE]\W?\d+)?\s?%?")


class Row(NamedTuple):
    line: int
    n_cells: int
    text: str


class Table:
    """`names` has one name for each column. `parse` reads the rows into `body`."""

    def __init__(self, text: Text, workers: int = 1) -> None:
        self.source, self.workers = text, workers
        content, announced = _section(text.content)
        self.separator, separators_in_row = lines.find_separator(content)
        self.content = lines.unquote(content, self.separator, separators_in_row)
        self.header = find_header(self.content, self.separator, True if announced else text.header)
        self.format = announced or self.header.format
        self.names = self.header.names
        self.short_rows: dict[int, int] = {}  # the number of cells in each

    def parse(self, as_text: Sequence[int]) -> None:
        """Most files go straight to the parser. The others first get rows of one width."""
        pa, compute = require("pyarrow", extra="io"), require("pyarrow.compute", extra="io")
        self._bytes: Any = memoryview(self.content)[self.header.line.end :]
        self._block_size = min(max(2**21, 256 * len(self.names)), 2**28)
        try:
            self.body = self._read([0, *as_text])
            is_odd = compute.match_substring_regex(self.body[0], rf"^({lines.COMMENT}|\s*$)")
            if len(self.body) and not compute.any(is_odd).as_py():
                return
        except pa.ArrowInvalid:
            pass
        if not self._rows:
            raise ValueError(f"there are no rows of data after line {self.header.line.number}")
        width = len(self.names)
        self.short_rows = {i: r.n_cells for i, r in enumerate(self._rows) if r.n_cells < width}
        self._bytes = "".join(row.text + "\n" for row in self._rows).encode()
        self._block_size += 4 * max(len(row.text) for row in self._rows)
        self.body = self._read([0, *as_text])

    def as_text(self, columns: Sequence[int]) -> list[Any]:
        """The columns as they are written, in arrays of strings."""
        if all(self.types[j] == "string" for j in columns):
            chosen = self.body.select(columns)
        else:
            chosen = self._read(columns, only=True)
        return [self._restored(column).to_numpy() for column in chosen.columns]

    def text(self, column: int) -> list[str]:
        return self.as_text([column])[0].tolist()

    def cells(self, row: int) -> list[str]:
        """The cells of one row that are not blank."""
        return [cell for cell in self._rows[row].text.split(self.separator) if cell.strip()]

    def has_numbers(self, row: int) -> bool:
        return lines.has_numbers(self.cells(row))

    def is_numeric(self, column: int) -> bool:
        """A column of mostly numbers is data, whose other cells are faults to report."""
        if self.types[column] != "string":
            return self.types[column] in ("int64", "double")
        cells = (cell.strip() for cell in self.body[column].slice(0, 500).to_pylist())
        filled = [cell for cell in cells if cell.lower() not in known.MISSING]
        if not filled:
            filled = [cell for cell in self.text(column) if cell.lower() not in known.MISSING]
        n_numbers = sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in filled)
        return 2 * n_numbers >= len(filled) > 0

    def is_padding(self, column: int) -> bool:
        """Whether it has no name and no values, as when every line ends in a separator."""
        if self.names[column]:
            return False
        return self.types[column] == "null" or not any(self.text(column))

    def place(self, row: int, column: int) -> str:
        return f"line {self._rows[row].line}, column {column + 1} ({self.names[column]!r})"

    def _restored(self, column: Any) -> Any:
        """As `lines.restore` does for one cell."""
        compute = require("pyarrow.compute", extra="io")
        if self.content is not self.source.content:
            column = compute.replace_substring(column, lines.INNER_SEPARATOR, self.separator)
            column = compute.replace_substring(column, lines.INNER_BREAK, "\n")
        return compute.utf8_trim_whitespace(column)

    def _read(self, as_text: Sequence[int], only: bool = False) -> Any:
        pa, csv = require("pyarrow", extra="io"), require("pyarrow.csv", extra="io")
        return csv.read_csv(
            pa.py_buffer(self._bytes),
            csv.ReadOptions(
                column_names=[str(j) for j in range(len(self.names))],
                use_threads=self.workers > 1,
                block_size=self._block_size,
            ),
            csv.ParseOptions(delimiter=self.separator, quote_char=False),
            csv.ConvertOptions(
                column_types={str(j): pa.string() for j in as_text},
                include_columns=[str(j) for j in as_text] if only else None,
                null_values=MISSING,
                true_values=[],
                false_values=[],
                check_utf8=False,  # that was done on loading
            ),
        )

    @cached_property
    def types(self) -> list[str]:
        return [str(kind) for kind in self.body.schema.types]

    @cached_property
    def _rows(self) -> list[Row]:
        """Each at the header's width. A comment of that width may be data, and so is a row."""
        rows, width, separator = [], len(self.names), self.separator
        for line in lines.lines_of(self.content):
            if line.number <= self.header.line.number:
                continue
            text, n_cells = line.text, line.text.count(separator) + 1
            if line.is_comment:
                cells = line.cells(separator)
                if cells[0] == "#CHROM" and cells[1:] != self.names[1:]:
                    raise ValueError(f"line {line.number} is a second header: split the file there")
                if n_cells < width or not 1 < len(cells) <= width or cells[0] == "#CHROM":
                    continue
            if n_cells > width:
                text, *surplus = text.rsplit(separator, n_cells - width)
                if any(cell.strip() for cell in surplus):
                    raise ValueError(
                        f"line {line.number}, column {width + 1}: the row is too long, with "
                        f"{n_cells} cells where the table has {width}"
                    )
            rows.append(Row(line.number, n_cells, text + separator * (width - n_cells)))
        return rows


def _section(content: bytes) -> tuple[bytes, known.Format | None]:
    """The table inside a longer file, after blank lines that keep its line numbers."""
    for opening, before, after, announced in known.SECTIONS:
        if content[:20].lstrip(b'"\r\n').startswith(opening) and before in content:
            above, _, rest = content.partition(before)
            table, closing, _ = rest.partition(after)
            if not closing:
                raise ValueError(f"it has no line {after.decode()}, and may be truncated")
            return b"\n" * above.count(b"\n") + table.strip(b'"'), announced
    return content, None
