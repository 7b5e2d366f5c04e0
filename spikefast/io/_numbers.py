"""Diagnose the cells that pandas did not read as numbers. Clean files never come here."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast.io import _vocabulary as words
from spikefast.io._layout import Layout
from spikefast.io._lines import Line

_GROUPED = {
    ",": r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?",
    ".": r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?",
}
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def is_text_annotation(column: Any) -> bool:
    """A single cell that starts like a number makes it a sample, whose faults are reported."""
    if column.dtype.kind in "iuf":
        return False
    cells = [cell for cell in column.astype(str).str.strip().unique() if not words.is_missing(cell)]
    return bool(cells) and not any(re.match(r"\W*\d[\d\W]*(e\W?\d+)?( \w+)?$", c) for c in cells)


def numbers_from_text(cells: Any, rows: list[Line], layout: Layout) -> NDArray[Any]:
    """Convert a frame of text, whose columns are labelled by their positions in the file."""
    pd = require("pandas", extra="io")
    # Counts repeat, so the distinct spellings are few. They come in the file's order.
    codes, distinct = pd.factorize(cells.to_numpy(dtype=object).ravel())
    text = pd.Series(distinct, dtype=object).str.strip()

    def first(is_bad: Any) -> tuple[str, str]:
        code = int(np.argmax(is_bad))
        i, j = divmod(int(np.argmax(codes == code)), cells.shape[1])
        return layout.place(rows[i], cells.columns[j]), text[code]

    is_unclear = text.str.fullmatch(_EITHER)
    marks = {_decimal_mark(cell) for cell in text[~is_unclear] if words.is_number(cell)} - {""}
    decimal = "," if marks == {","} else "."
    thousands = "." if decimal == "," else ","
    is_grouped = text.str.fullmatch(_GROUPED[thousands])
    plain = text.mask(is_grouped, text.str.replace(thousands, "", regex=False))
    numbers = pd.to_numeric(plain.str.replace(decimal, ".", regex=False), errors="coerce")

    if (is_bad := ~np.isfinite(numbers.to_numpy(dtype=float))).any():
        place, cell = first(is_bad)
        if words.is_missing(cell):
            raise ValueError(
                f"{place}: the value is missing ({cell!r}). Fill it in or drop the row"
            )
        if words.is_number(cell) and len(marks) > 1:
            raise ValueError(f"{place}: {cell!r} is among decimal points. Write them all one way")
        raise ValueError(f"{place}: {cell!r} is not a finite number")
    # Beside tabs and commas a point is a decimal point. Semicolons come from other conventions.
    if layout.separator != ";" and not marks:
        is_unclear &= text.str.contains(",")
    if is_unclear.any() and not _is_settled(text, is_unclear, marks, thousands):
        place, cell = first(is_unclear & (is_grouped if marks else True))
        raise ValueError(
            f"{place}: {cell!r} could have a decimal mark or a thousands separator. Save the "
            "file with tabs or commas, decimal points and no thousands separators"
        )
    return numbers.to_numpy()[codes].reshape(cells.shape)


def _decimal_mark(cell: str) -> str:
    """The decimal mark that an unambiguous number implies, if any."""
    if re.fullmatch(_GROUPED[","], cell):
        return "."
    if re.fullmatch(_GROUPED["."], cell) or "," in cell:
        return ","
    return "." if "." in cell else ""


def _is_settled(text: Any, is_unclear: Any, marks: set[str], thousands: str) -> bool:
    """1,234 is a decimal if other cells have decimal commas, and 1234 if others are grouped."""
    is_grouped = text.str.fullmatch(_GROUPED[thousands])
    return bool(marks) and (not is_grouped.any() or (is_grouped & ~is_unclear).any())
