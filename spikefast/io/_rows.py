"""What the rows of a matrix are called, and which of them are data.

The names are an Arrow array, since a loop over them would take longer than parsing the file.
"""

import re
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast.io import _formats as known
from spikefast.io._options import Options
from spikefast.io._table import Table

LAYOUT = "features_in_rows= (--features-in-rows or --samples-in-rows)"
# What Excel makes of MARCH1 or SEPT2: 1-Mar, Mar-01, 2024-03-01, 3/1/2024 or the day 45352.
DATE = (
    r"^(\d\d?[-. ]+(Feb|Mar|Apr|Sep|Oct|Nov|Dec)(-\d+)?|(Mar|Sep|Oct|Dec)-\d\d"
    r"|\d{4}-\d\d-\d\d([ T][\d:]+)?|\d\d?/\d\d?/\d\d(\d\d)?|\d\d\.\d\d\.\d{4}|[34]\d{4})$"
)


def identifier_columns(table: Table) -> list[int]:
    """Those with a name such as gene_id or sample."""
    return known.matching(f"{known.FEATURE}|{known.SAMPLE}", table.names)


def name_rows(table: Table, options: Options) -> tuple[list[int], Any]:
    """The columns that name the rows, and the names."""
    pa, compute = require("pyarrow", extra="io"), require("pyarrow.compute", extra="io")
    if options.name_column is None and table.format.keys > 1:
        return _name_sites(table)
    key = _name_column(table, options)
    if key is None:
        return [], pa.array([str(i + 1) for i in range(len(table.body))])
    names = table.strings(key)
    for other in identifier_columns(table):
        is_blank = compute.equal(names, "")
        if is_blank.true_count:  # a row with no symbol goes by its other id
            names = compute.if_else(is_blank, table.strings(other), names)
    return [key], names


def data_rows(table: Table, names: Any, options: Options, is_by_feature: bool) -> NDArray[np.bool_]:
    """All but totals, comments, and rows that describe the columns."""
    compute = require("pyarrow.compute", extra="io")
    if sizes := table.header.sizes:
        n_rows, n_samples, n_note_columns, n_note_rows = sizes
        found = len(names) - n_note_rows, len(table.names) - 1 - n_note_columns
        if found != (n_rows, n_samples):
            raise ValueError(
                f"line 2 declares {n_rows} rows and {n_samples} samples, but the table has "
                f"{found[0]} and {found[1]}. It may be truncated"
            )
        return np.arange(len(names)) >= n_note_rows

    # Most names end in a digit and no such word does, so few need a closer look.
    closer = compute.indices_nonzero(compute.match_substring_regex(names, r"\D$")).to_numpy()
    letters = compute.replace_substring_regex(names.take(closer), r"[^\pL\d]", "")
    about = known.ABOUT_SAMPLES if is_by_feature else known.ABOUT_FEATURES
    is_word = compute.match_substring_regex(letters, f"^({known.TOTAL}|{about})$", ignore_case=True)
    is_data = np.ones(len(names), bool)
    is_data[closer] = ~np.asarray(is_word)

    for i, row in table.odd_rows.items():
        name, cells = names[i].as_py(), row.line.cells(table.separator)
        has_numbers = any(map(known.NUMBER.fullmatch, cells))
        if (
            row.line.is_comment
            and has_numbers
            and name not in (*options.keep_rows, *options.drop_rows)
        ):
            raise ValueError(
                f"{table.place(i, 0)}: the row {name!r} could be a comment or data. Say which "
                "with drop_rows= or keep_rows= (--drop-rows, --keep-rows)"
            )
        if row.line.is_comment or not (name or has_numbers):  # the latter gives units, say
            is_data[i] = False
    return is_data


def dates_among(names: Any) -> list[str]:
    """A number counts as a day only if most names are text, and no other number is a name."""
    compute = require("pyarrow.compute", extra="io")
    dates = names.filter(compute.match_substring_regex(names, DATE)).to_pylist()
    n_days = sum(map(str.isdecimal, dates))
    if n_days and n_days == compute.ascii_is_decimal(names).true_count < len(names) / 2:
        return dates
    return [date for date in dates if not date.isdecimal()]


def _name_sites(table: Table) -> tuple[list[int], Any]:
    compute = require("pyarrow.compute", extra="io")
    starts = compute.replace_substring_regex(table.strings(1), r"\.0$", "")
    if (i := compute.index(compute.ascii_is_decimal(starts), False).as_py()) >= 0:
        raise ValueError(f"{table.place(i, 1)}: {starts[i].as_py()!r} is not a position")
    sites = compute.binary_join_element_wise(table.strings(0), starts, ":")
    if table.format.keys == 2:
        return [0, 1], sites
    if (not table.is_numeric(3) or 3 in identifier_columns(table)) and _is_unique(table, 3):
        return [3], table.strings(3)
    return [0, 1, 2], compute.binary_join_element_wise(sites, table.strings(2), "-")


def _is_unique(table: Table, column: int) -> bool:
    return len(table.strings(column).unique()) == len(table.body)


def _name_column(table: Table, options: Options) -> int | None:
    """None if the rows have no names."""
    names = table.names
    if options.name_column is not None:
        return table.find(options.name_column)
    for wanted in table.format.named_by:
        if found := known.matching(wanted, names):
            return found[0]

    first = next((j for j, name in enumerate(names) if name or any(table.text(j))), 0)
    identifiers = [j for j in identifier_columns(table) if j >= first]
    if identifiers and identifiers[0] != first:
        if known.is_a(known.ABOUT_FEATURES, names[first]):
            return identifiers[0]
        if identifiers[0] == first + 1:
            in_any_order = _is_unique(table, first + 1)
            if known.are_row_numbers(names[first], table.text(first), in_any_order):
                return first + 1
    if known.is_a(known.CORNER, names[first]) or not table.is_numeric(first):
        return first
    cell = table.text(first)[0]
    if re.fullmatch(r"0\d+", cell):
        return first
    if identifiers:
        return identifiers[0]

    is_data = names[first] in (*options.keep_columns, *options.sample_columns)
    is_data |= any(fnmatchcase(names[first], pattern) for pattern in options.sample_columns)
    for j in range(first + 1, len(names)):
        if not table.is_numeric(j) and _is_unique(table, j):
            if is_data:
                return j
            raise ValueError(
                f"the rows could be named by the column {names[first]!r} or by {names[j]!r}. "
                "Say which with name_column= (--name-column)"
            )
    if is_data or options.features_in_rows is False:
        return None
    raise ValueError(
        f"{table.place(0, first)}: {cell!r} could be a name or data. Say which with name_column= "
        f"or keep_columns=, or if the rows are samples that have no names, with {LAYOUT}"
    )
