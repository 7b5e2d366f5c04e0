"""Read a table that describes the samples."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from spikefast._runtime.checks import check_choice
from spikefast._runtime.extras import require
from spikefast.io._files import read_bytes
from spikefast.io._formats import MISSING, NUMBER, SAMPLE, are_row_numbers, is_a, matching
from spikefast.io._numbers import from_text
from spikefast.io._table import find_separator, lines_of

NAMES = f"{SAMPLE}|ids?|names?|run|accession"


def read_samples(path: str | os.PathLike[str], *, decimal: str | None = None) -> Any:
    """Read a table of covariates or groups, with a header and a row for each sample.

    Parameters
    ----------
    path
        A text table. The samples' names are in the column `sample`, or else in the first that
        gives each row a name of its own.
    decimal
        "." or ",": the decimal mark, where no cell settles it.

    Returns
    -------
    DataFrame
        Indexed by name. A column of numbers is numeric, and any other is text. Numbers that are
        padded with zeros, as in 01 and 02, are text.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> _ = Path("samples.csv").write_text("sample,batch\\na,May\\nb,June\\n")
    >>> sf.io.read_samples("samples.csv").loc["b", "batch"]
    'June'
    """
    pd = require("pandas", extra="io")
    check_choice("decimal", decimal, (None, ".", ","))
    try:
        header, rows, separator = _cells(read_bytes(Path(path)))
        columns = [pd.Series(cells) for cells in zip(*rows, strict=True)]
        key = _name_column(header, columns)
        table = {}
        for j, (name, cells) in enumerate(zip(header, columns, strict=True)):
            holds_sample_names = j == key or cells.equals(columns[key])
            is_unnamed_index = j == 0 and not name
            is_blank = not name and not any(cells)
            if holds_sample_names or is_unnamed_index or is_blank:
                continue
            if not name or name in table:
                cause = f"repeats the name {name!r}" if name else "has no name"
                raise ValueError(f"column {j + 1} {cause}: name it or delete it")
            numbers_the_rows = j == 0 and are_row_numbers(name, cells)
            if not numbers_the_rows:
                table[name] = _typed(name, cells.set_axis(columns[key]), separator, decimal).array
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return pd.DataFrame(table, columns[key])


def _cells(content: bytes) -> tuple[list[str], list[list[str]], str]:
    """The header, the rows at its width, and their separator."""
    lines = [
        line._replace(text=line.text.lstrip("# ")) if line.is_comment else line
        for line in lines_of(content)
        if not line.is_comment or is_a(SAMPLE, re.split(r"[\t,;]", line.text)[0])
    ]
    separator = find_separator(lines[:30])
    rows = [line.cells(separator) for line in lines]
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0] if rows else 0
    is_short = _has_short_header(rows, width)
    header_width = width - 1 if is_short else width
    # Any narrower lines above the header are titles.
    start = next((i for i, row in enumerate(rows) if len(row) >= header_width), 0)
    if width < 2 or len(rows) < start + 2:
        raise ValueError("it needs a header, a column of names, and one of values")
    header = ["", *rows[start]] if is_short else rows[start]
    if long := [line.number for line in lines[start:] if len(line.cells(separator)) > len(header)]:
        raise ValueError(f"line {long[0]} has more cells than the header")
    return header, [row + [""] * (len(header) - len(row)) for row in rows[start + 1 :]], separator


def _has_short_header(rows: list[list[str]], width: int) -> bool:
    """Whether the first row is a header with no cell above the samples' names, as R writes it."""
    if len(rows) < 2 or len(rows[0]) != width - 1:
        return False
    is_title_above_header = bool(matching(NAMES, rows[1]))
    has_cell_above_names = bool(matching(NAMES, rows[0][:1]))
    return not is_title_above_header and not has_cell_above_names


def _name_column(header: list[str], columns: list[Any]) -> int:
    """A patient or a donor may have several samples, and R and pandas number the rows."""
    distinct = [
        j
        for j, (name, cells) in enumerate(zip(header, columns, strict=True))
        if cells.is_unique
        and (is_a(NAMES, name) or not cells.str.fullmatch(NUMBER).all())
        and (j == 0 or are_row_numbers(header[0], columns[0]) or is_a(SAMPLE, name))
    ]
    named = [j for j in matching("samples?(ids?|names?)?", header) if j in distinct or not distinct]
    return [*named, *distinct, 0][0]


def _typed(name: str, cells: Any, separator: str, decimal: str | None) -> Any:
    """A column that is mostly numbers is all numbers, and any other is a factor."""
    folded, digits = cells.str.lower(), cells.str.removesuffix("%").str.rstrip()
    is_missing = folded.isin(MISSING - {"none", "-", "nd"})
    if 2 * digits.str.fullmatch(NUMBER).sum() > len(cells) and not digits.str.match(r"0\d").any():
        text = digits.mask(is_missing, "0").to_numpy(object)[:, None]
        try:
            numbers = from_text(
                text, lambda i, _: f"{name} of {cells.index[i]}", separator, decimal
            )
        except ValueError as error:
            raise ValueError(
                f"{error}. If it is a factor, start each level with a letter"
            ) from None
        return type(cells)(numbers[:, 0], cells.index).mask(is_missing)
    cells = cells.mask(is_missing & (folded != "null"))  # which is a genotype
    levels = cells.dropna().drop_duplicates()
    if len(
        alike := levels[levels.str.lower().duplicated(keep=False)].sort_values(
            key=lambda s: s.str.lower()
        )
    ):
        raise ValueError(
            f"{name} has both {alike.iloc[0]!r} and {alike.iloc[1]!r}. Spell them alike if they "
            "are one level, and otherwise let them differ in more than case"
        )
    return cells
