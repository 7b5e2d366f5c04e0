"""Read a table that describes the samples."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from spikefast._runtime.extras import require
from spikefast.io._files import read_bytes
from spikefast.io._formats import MISSING, NUMBER, SAMPLE, matching
from spikefast.io._numbers import from_text
from spikefast.io._table import find_separator, lines_of


def read_samples(path: str | os.PathLike[str]) -> Any:
    """Read a table of covariates or groups, with a header and a row for each sample.

    Parameters
    ----------
    path
        A text table. The samples' names are in a column such as `sample`, or else in the first.

    Returns
    -------
    DataFrame
        Indexed by name. A column of numbers is numeric, and any other is text.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> _ = Path("samples.csv").write_text("sample,batch\\na,May\\nb,June\\n")
    >>> sf.io.read_samples("samples.csv").loc["b", "batch"]
    'June'
    """
    pd = require("pandas", extra="io")
    try:
        lines = [line for line in lines_of(read_bytes(Path(path))) if not line.is_comment]
        separator = find_separator(lines[:30])
        rows = [line.cells(separator) for line in lines]
        width = Counter(map(len, rows[::-1])).most_common(1)[0][0] if rows else 0
        # Titles have one cell, and R leaves out the cell above the names.
        is_short = len(rows) > 1 and len(rows[0]) == width - 1 and not matching(SAMPLE, rows[1])
        start = next((i for i, row in enumerate(rows) if len(row) >= width - is_short), 0)
        if width < 2 or len(rows) < start + 2:
            raise ValueError("it needs a header, a column of names, and one of values")
        header = [""] * is_short + rows[start]
        if long := [
            line.number for line in lines[start:] if len(line.cells(separator)) > len(header)
        ]:
            raise ValueError(f"line {long[0]} has more cells than the header")
        table = pd.DataFrame(
            [row + [""] * (len(header) - len(row)) for row in rows[start + 1 :]], columns=header
        )
        key = [*matching(SAMPLE, header), 0][0]
        table = table.set_index(header[key]).drop(columns="", errors="ignore").rename_axis(None)
        for name, cells in list(table.items()):
            is_missing = cells.str.lower().isin(MISSING - {"none", "-", "nd"})
            table[name] = cells = cells.mask(is_missing)
            if 2 * cells.dropna().str.fullmatch(NUMBER).sum() > len(cells):
                text = cells.fillna("0").to_numpy(object)[:, None]
                numbers = from_text(text, partial(_place, name, table.index), separator, None)
                table[name] = pd.Series(numbers[:, 0], table.index).mask(is_missing)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return table


def _place(name: str, samples: Any, row: int, _column: int) -> str:
    return f"{name} of {samples[row]}"
