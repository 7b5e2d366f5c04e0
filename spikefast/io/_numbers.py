"""Cells that the parser did not read as numbers, or may have misread. Clean files skip this."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast.io._formats import MISSING, NUMBER

GROUPED = {
    mark: rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{point}]\d+)?"
    for mark, point in (",.", ".,")
}
EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def may_be_grouped(values: NDArray[Any]) -> bool:
    """Whether 1.357 could stand for 1357: nothing is 1000 or more, or has other decimals."""
    some = abs(values[:, :: 1 + values.size // 2**16])
    parts = some[some != np.rint(some)]
    fits = ((parts > 1) & (abs(parts * 1000 - np.rint(parts * 1000)) < 1e-6)).all()
    return bool(fits and some.max() < 1000 and values.dtype.kind == "f" and (values % 1).any())


def from_text(
    cells: NDArray[Any], place: Callable[[int, int], str], separator: str, decimal: str | None
) -> NDArray[Any]:
    """The numbers in a table of text. Other cells settle which mark is the decimal one."""
    pd = require("pandas", extra="io")
    codes, distinct = pd.factorize(cells.ravel())  # counts repeat, so their spellings are few
    text = pd.Series(distinct, dtype=object).str.strip()

    def first(is_bad: Any) -> tuple[str, str]:
        code = int(np.argmax(is_bad))
        return place(*divmod(int(np.argmax(codes == code)), cells.shape[1])), text[code]

    is_unclear = text.str.fullmatch(EITHER)
    marks = {_decimal_mark(cell) for cell in text[~is_unclear] if NUMBER.fullmatch(cell)} - {""}
    point = decimal or ("," if marks == {","} else ".")
    thousands = "." if point == "," else ","
    is_grouped = text.str.fullmatch(GROUPED[thousands])
    plain = text.mask(is_grouped, text.str.replace(thousands, "", regex=False))
    plain = plain.mask(plain.str.contains(thousands, regex=False)).str.replace(
        point, ".", regex=False
    )
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy()
    if (is_bad := ~np.isfinite(numbers)).any():
        where, cell = first(is_bad)
        if cell.lower() in MISSING:
            raise ValueError(f"{where}: the value is missing ({cell!r}). Fill it in, or drop it")
        if NUMBER.fullmatch(cell):
            raise ValueError(f"{where}: {cell!r} has another decimal mark. Write them all one way")
        raise ValueError(f"{where}: {cell!r} is not a finite number")

    # Beside tabs and commas a point is a decimal point, unless it comes only among small whole
    # numbers, as a thousands separator would.
    whole = text.str.fullmatch(r"[-+]?\d+")
    is_mixed = whole.sum() > len(text) / 10 and not (abs(numbers[whole]) >= 1000).any()
    if not (marks or separator == ";" or is_mixed):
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
