"""The numbers in a table's cells, however their marks are written."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast.io._formats import NUMBER
from spikefast.io._table import Table

GROUPED = {
    mark: rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{point}]\d+)?"
    for mark, point in (",.", ".,")
}
EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
SPACED = r"[-+]?[1-9]\d{0,2}(?:[\s'\u2019]\d{3})+(?:[.,]\d+)?"  # 1 234 or 1'234


def read_numbers(
    table: Table, rows: NDArray[np.intp], columns: list[int], decimal: str | None
) -> NDArray[Any]:
    """Rows x columns, with NaN for a missing value."""
    for row, (_, n_cells) in table.odd_rows.items():
        if n_cells <= columns[-1] and row in rows:
            raise ValueError(
                f"{table.place(row, n_cells)}: the row is too short, so its last values are "
                "missing. Write NA for each, or if it is not data, leave it out with drop_rows= "
                "(--drop-rows)"
            )
    chosen = slice(None) if len(rows) == len(table.body) else rows
    is_parsed = all(table.types[j] in ("int64", "double") for j in columns)
    if is_parsed and (decimal != "," or table.source.is_typed):
        values = _as_array(table.body.select(columns))[chosen]
        is_whole = all(table.types[j] == "int64" for j in columns)
        if is_whole and values.dtype.kind == "f" and not np.isnan(values).any():
            values = values.astype(np.int64)  # only rows that were left out had gaps
        if is_whole:
            return values
        if not np.isinf(values).any() and (table.source.is_typed or not _may_be_grouped(values)):
            return values

    # The parser did not take some cells for numbers, or may have misread them.
    cells = np.transpose([column.to_numpy() for column in table.as_text(columns)])[chosen]
    advice = (
        "If the row or the column is not data, leave it out with drop_rows= or drop_columns= "
        "(--drop-rows, --drop-columns). If the cell marks a gap, say so with missing_values= "
        "(--missing-values)"
    )
    return from_text(cells, lambda i, j: table.place(rows[i], columns[j]), table, decimal, advice)


def _as_array(columns: Any) -> NDArray[Any]:
    """Integers stay integers, unless some are missing."""
    has_gaps = any(column.null_count for column in columns.columns)
    is_whole = all(kind == "int64" for kind in columns.schema.types) and not has_gaps
    values, start = np.empty(columns.shape, np.int64 if is_whole else float, order="F"), 0
    for batch in columns.to_batches():
        tensor = batch.to_tensor(null_to_nan=has_gaps, row_major=False)
        values[start : start + len(batch)] = tensor.to_numpy()
        start += len(batch)
    return values


def _may_be_grouped(values: NDArray[Any]) -> bool:
    """Whether 1.357 could stand for 1357: nothing is 1000 or more, or has other decimals."""
    some = abs(np.nan_to_num(values[:, :: 1 + values.size // 2**16]))
    parts = some[some != np.rint(some)]
    fits = ((parts > 1) & (abs(parts * 1000 - np.rint(parts * 1000)) < 1e-6)).all()
    return bool(fits and some.max() < 1000 and (values % 1 > 0).any())


def from_text(
    cells: NDArray[Any],
    place: Callable[[int, int], str],
    table: Table,
    decimal: str | None,
    advice: str,
) -> NDArray[Any]:
    """The numbers in an array of text. Other cells settle which mark is the decimal one."""
    pd = require("pandas", extra="io")
    codes, distinct = pd.factorize(cells.ravel())  # counts repeat, so their spellings are few
    text = pd.Series(distinct, dtype=object).str.strip()
    text = text.mask(text.str.lower().isin(table.missing), "")
    text = text.mask(text.str.fullmatch(SPACED), text.str.replace(r"[\s'\u2019]", "", regex=True))

    def first(is_bad: Any) -> tuple[str, str]:
        code = int(np.argmax(is_bad))
        return place(*divmod(int(np.argmax(codes == code)), cells.shape[1])), text[code]

    is_unclear = text.str.fullmatch(EITHER)
    marks = {_decimal_mark(cell) for cell in text[~is_unclear] if NUMBER.fullmatch(cell)} - {""}
    point = decimal or ("," if marks == {","} else ".")
    if table.source.is_typed and point == ",":  # only cells of text can have the comma
        text, point = text.str.replace(",", ".", regex=False), "."
    thousands = "." if point == "," else ","
    is_grouped = text.str.fullmatch(GROUPED[thousands])
    plain = text.mask(is_grouped, text.str.replace(thousands, "", regex=False))
    has_other_mark = plain.str.contains(thousands, regex=False)
    plain = plain.str.replace(point, ".", regex=False).mask(has_other_mark)
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy()
    is_bad = ~np.isfinite(numbers) & (text != "")
    if is_bad.any():
        where, cell = first(is_bad)
        if NUMBER.fullmatch(cell):
            raise ValueError(f"{where}: {cell!r} has another decimal mark. Write them all one way")
        raise ValueError(f"{where}: {cell[:100]!r} is not a finite number. {advice}")

    # Beside tabs and commas a point is a decimal point, unless it comes only among small whole
    # numbers, as a thousands separator would.
    whole = text.str.fullmatch(r"[-+]?\d+")
    is_mixed = whole.sum() > len(text) / 10 and not (abs(numbers[whole]) >= 1000).any()
    if table.source.is_typed or not (marks or table.separator == ";" or is_mixed):
        is_unclear &= text.str.contains(",")
    is_settled = marks and (not is_grouped.any() or (is_grouped & ~is_unclear).any())
    if is_unclear.any() and not (decimal or is_settled):
        where, cell = first(is_unclear & (is_grouped if marks else True))
        raise ValueError(
            f"{where}: {cell!r} could have a decimal mark or a thousands separator. Say which "
            "mark is the decimal one, with decimal= or --decimal"
        )
    return numbers[codes].reshape(cells.shape)


def _decimal_mark(cell: str) -> str:
    """The decimal mark that an unambiguous number implies, if any."""
    if re.fullmatch(GROUPED[","], cell):
        return "."
    return "," if re.fullmatch(GROUPED["."], cell) or "," in cell else "." * ("." in cell)
