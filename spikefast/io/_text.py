"""Read a text table: one call of pandas' C parser, on the lines and columns that are data."""

from collections import Counter
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast.io import _vocabulary as words
from spikefast.io._layout import Layout, find_layout
from spikefast.io._lines import Line, read_lines
from spikefast.io._numbers import is_text_annotation, numbers_from_text
from spikefast.io._rows import data_rows, refuse_open_quote

CHUNK_CELLS = 2**20


def read_text_table(path: Path, features_in_rows: bool) -> Any:
    pd = require("pandas", extra="io")
    lines = read_lines(path)
    layout = find_layout(lines)
    if layout.is_depth and not features_in_rows:
        raise ValueError("a depth table has positions in rows, so features_in_rows cannot be False")
    rows = data_rows(lines, layout, features_in_rows)
    keys = [0, 1] if layout.is_depth else [_name_column(layout, rows)]
    columns = [
        j
        for j, name in enumerate(layout.names)
        if j > keys[-1] and not words.is_annotation(name) and not words.is_total(name)
    ]
    frame = _parse(rows, layout, keys + columns, as_text=keys)
    row_names = _row_names([frame.pop(j) for j in keys], rows, layout)
    values, columns = _values(frame, rows, layout)

    header = f"line {layout.header_number}"
    column_names = [layout.names[j] for j in columns]
    if "" in column_names:
        column = columns[column_names.index("")] + 1
        raise ValueError(f"{header}, column {column} has no name: name it or delete it")
    # Under any name, a last row or column that adds up the others is no data.
    if _ends_in_total(values):
        values, row_names = values[:-1], row_names[:-1]
    if _ends_in_total(values.T):
        values, columns, column_names = values[:, :-1], columns[:-1], column_names[:-1]
    if features_in_rows:
        _refuse_repeats(column_names, [f"{header}, column {j + 1}" for j in columns])
        result = pd.DataFrame(values.T, index=column_names, columns=row_names, copy=False)
    else:
        _refuse_repeats(row_names, [f"line {row.number}" for row in rows])
        result = pd.DataFrame(values, index=row_names, columns=column_names, copy=False)
    used = {*keys, *columns}
    result.attrs["dropped_columns"] = [name for j, name in enumerate(layout.names) if j not in used]
    return result


def _name_column(layout: Layout, rows: list[Line]) -> int:
    """The first, unless it only numbers the rows, as R and pandas do, before a column of ids."""
    numbers = [row.cells(layout.separator)[0] for row in rows[:3]]
    is_running = not layout.names[0] and numbers in (
        ["0", "1", "2"][: len(numbers)],
        ["1", "2", "3"][: len(numbers)],
    )
    return int(is_running and words.is_identifier(layout.names[1]))


def _ends_in_total(values: NDArray[Any]) -> bool:
    """It takes several lines to rule out chance. A few cells clear most tables at once."""
    if min(values.shape) < 2 or len(values) < 4:
        return False
    parts = values[:, :8], values
    is_sum = all(np.allclose(part[:-1].sum(axis=0), part[-1], rtol=1e-9, atol=0) for part in parts)
    return is_sum and int(values[:-1].any(axis=1).sum()) >= 3


def _parse(rows: list[Line], layout: Layout, columns: list[int], *, as_text: list[int]) -> Any:
    pd = require("pandas", extra="io")
    try:
        chunks = pd.read_csv(
            BytesIO("\n".join(row.text for row in rows).encode()),
            sep=layout.separator,
            header=None,
            usecols=columns,
            converters=dict.fromkeys(as_text, str),  # a dict of dtypes slows every column
            na_filter=False,  # "NA" is a name, or a fault to report
            skipinitialspace=True,
            # The parser's own chunks are as quick, but warn when a column has a bad cell.
            low_memory=False,
            chunksize=max(256, CHUNK_CELLS // len(layout.names)),
        )
        # Joined to numbers, a chunk's True would become 1.
        frame = pd.concat(
            [c.astype(object) if np.dtype(bool) in set(c.dtypes) else c for c in chunks],
            ignore_index=True,
        )
        if len(frame) != len(rows):
            raise ValueError("a quoted cell runs over several lines")
    except ValueError:
        for row in rows:
            refuse_open_quote(row)
        raise
    return frame


def _values(frame: Any, rows: list[Line], layout: Layout) -> tuple[NDArray[Any], list[int]]:
    """The numbers as one array, and the columns of the file that they came from."""
    columns = frame.columns.tolist()
    is_numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    if not is_numeric:
        # Unfamiliar annotation stands before the samples. After them, one repeated word is
        # more likely a sample that failed.
        while columns and is_text_annotation(frame[columns[0]]):
            columns.pop(0)
        while columns and is_text_annotation(last := frame[columns[-1]]) and last.nunique() > 1:
            columns.pop()
        frame = frame[columns]
        is_numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    if not columns:
        raise ValueError(f"no column holds numeric data, from line {rows[0].number} on")
    if is_numeric:
        values = frame.to_numpy()
        if values.dtype.kind != "f":
            return values, columns
        # Beside semicolons, 1.234 may be a whole number.
        if np.isfinite(values).all() and (
            layout.separator != ";" or (values.round(3) != values).any()
        ):
            return values, columns
    return numbers_from_text(_parse(rows, layout, columns, as_text=columns), rows, layout), columns


def _row_names(keys: list[Any], rows: list[Line], layout: Layout) -> list[str]:
    parts = [[cell.strip() for cell in key.tolist()] for key in keys]
    for j, part in enumerate(parts):
        if "" in part:
            raise ValueError(f"{layout.place(rows[part.index('')], j)}: the row's name is missing")
    names = parts[0]
    if layout.is_depth:
        for row, position in zip(rows, parts[1], strict=True):
            if not position.isdecimal():
                raise ValueError(f"{layout.place(row, 1)}: {position!r} is not a position")
        return [f"{name}:{position}" for name, position in zip(*parts, strict=True)]
    if not words.is_corner(layout.names[0]) and all(
        words.is_number(name) and not words.is_zero_padded(name) for name in names
    ):
        raise ValueError(
            f"{layout.place(rows[0], 0)}: {names[0]!r} could be a name or data. Call the column "
            "'id' if it holds names, or else add a column of names before it"
        )
    return names


def _refuse_repeats(samples: list[str], places: list[str]) -> None:
    name, count = Counter(samples).most_common(1)[0]
    if count > 1:
        first = samples.index(name)
        raise ValueError(
            f"{places[samples.index(name, first + 1)]}: the sample name {name!r} is repeated "
            f"from {places[first]}. Rename or delete one of them"
        )
