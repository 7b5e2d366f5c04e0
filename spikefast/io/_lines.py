"""A text file as numbered lines, so that every complaint can give its place."""

import csv
import gzip
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from spikefast.io._vocabulary import is_number

PROBE_LINES = 30  # enough to get past a title and to outvote a ragged row
_CONTENT = re.compile(r'[^\s,;"]')


class Line(NamedTuple):
    number: int
    text: str

    @property
    def is_comment(self) -> bool:
        return self.text.lstrip(" ").startswith(("#", '"# '))

    def all_cells(self, separator: str) -> list[str]:
        cells = next(csv.reader([self.text], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]

    def cells(self, separator: str) -> list[str]:
        """Without the empty cells that trailing separators make."""
        cells = self.all_cells(separator)
        while cells and not cells[-1]:
            cells.pop()
        return cells


def read_lines(path: Path) -> list[Line]:
    """The lines that hold more than separators."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    advice = "it is binary or in another encoding. Save it as UTF-8 text, TSV or CSV"
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8 text: {advice}") from error
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise ValueError(f"line {line} is not UTF-8 text: {advice}")
    lines = [Line(i, line) for i, line in enumerate(text.split("\n"), 1) if _CONTENT.search(line)]
    if lines and re.match(r"#1\.2\W*$", lines[0].text):  # GCT: its version, then its size
        del lines[:2]
    if all(line.is_comment for line in lines):
        raise ValueError("the file is empty, or holds only comments")
    return lines


def find_separator(probe: list[Line]) -> str:
    def agreement(separator: str) -> tuple[bool, int]:
        """Whether it cuts out any numbers, and how many lines it cuts to the same width."""
        rows = [line.cells(separator) for line in probe]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        has_numbers = any(is_number(cell) for row in rows for cell in row[1:])
        return has_numbers, max(widths.values(), default=0)

    # A long title can outnumber a short table, so the last lines have a say of their own.
    common = [
        separator
        for separator in "\t;,"
        if any(
            2 * sum(separator in x.text for x in part) > len(part) for part in (probe, probe[-2:])
        )
    ]
    if not common:
        return next((separator for separator in "\t;," if separator in probe[-1].text), " ")
    return "\t" if "\t" in common else max(common, key=agreement)
