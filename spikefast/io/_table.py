"""A table's header, and its columns as pyarrow parses them."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of
from spikefast.io import _formats as known
from spikefast.io import _lines as lines
from spikefast.io._header import find_header
from spikefast.io._load import Text

MISSING = sorted({case(word) for word in known.MISSING for case in (str, str.upper)} | {"NaN"})
# With any marks between its digits, and a sign such as < or $, but not an EC number like 1.2.3.4.
NUMBER_LIKE = re.compile(r"(?!(.*\.){3})\W?\d([\d.,'\x1f]|\s\d{3})*([eE]\W?\d+)?\s?%?")


class Row(NamedTuple):
    line: lines.Line
    n_cells: int


class Table:
    """`names` has one name for each column. `parse` reads the rows into `body`."""

    def __init__(self, text: Text, workers: int = 1, missing: Collection[str] = ()) -> None:
        self.source, self.workers = text, workers
        self.missing = known.MISSING | {mark.lower() for mark in missing}
        self._null_values = [*MISSING, *missing]
        content, announced = _section(text.content)
        self.separator, separators_in_row = lines.find_separator(content)
        self.content = lines.unquote(content, self.separator, separators_in_row)
        self.header = find_header(self.content, self.separator, True if announced else text.header)
        self.format = announced or self.header.format
        self.names = self.header.names
        self.odd_rows: dict[int, Row] = {}  # short, or like a comment, or with a blank first cell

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
        width, texts = len(self.names), []
        for i, (line, n_cells) in enumerate(self._rows):
            if n_cells < width or line.is_comment or line.text.startswith(self.separator):
                self.odd_rows[i] = self._rows[i]
            texts.append(line.text + self.separator * (width - n_cells) + "\n")
        self._bytes = "".join(texts).encode()
        self._block_size += 4 * max(map(len, texts))
        self.body = self._read([0, *as_text])

    def as_text(self, columns: Sequence[int]) -> list[Any]:
        """The columns as they are written, in Arrow arrays of strings."""
        if all(self.types[j] == "string" for j in columns):
            chosen = self.body.select(columns)
        else:
            chosen = self._read(columns, only=True)
        return [self._restored(column) for column in chosen.columns]

    def find(self, name: str) -> int:
        """The place of a column that the user has named."""
        if name not in self.names:
            raise ValueError(f"there is no column {name!r}. They are {some_of(self.names)}")
        return self.names.index(name)

    def strings(self, column: int) -> Any:
        return self.as_text([column])[0].combine_chunks()

    def text(self, column: int) -> list[str]:
        return self.strings(column).to_pylist()

    def is_numeric(self, column: int) -> bool:
        """A column of mostly numbers is data, whose other cells are faults to report."""
        if self.types[column] != "string":
            return self.types[column] in ("int64", "double")
        cells = (cell.strip() for cell in self.body[column].slice(0, 500).to_pylist())
        filled = [cell for cell in cells if cell.lower() not in self.missing]
        if not filled:
            filled = [cell for cell in self.text(column) if cell.lower() not in self.missing]
        n_numbers = sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in filled)
        return 2 * n_numbers >= len(filled) > 0

    def is_padding(self, column: int) -> bool:
        """Whether it has no name and no values, as when every line ends in a separator."""
        if self.names[column]:
            return False
        return self.types[column] == "null" or not any(self.text(column))

    def place(self, row: int, column: int) -> str:
        number = self._rows[row].line.number
        return f"line {number}, column {column + 1} ({self.names[column]!r})"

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
                null_values=self._null_values,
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
        """None wider than the header. A comment of that width may be data, and so is a row."""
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
            rows.append(Row(line._replace(text=text), min(n_cells, width)))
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
