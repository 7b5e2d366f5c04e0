"""What the rows of a matrix are called, and which names a spreadsheet has damaged."""

import re
from typing import Any

from spikefast._runtime.extras import require
from spikefast.io import _formats as known
from spikefast.io._options import Options
from spikefast.io._table import Table

LAYOUT = "features_in_rows= (--features-in-rows or --samples-in-rows)"
# What Excel makes of MARCH1 or SEPT2: 1-Mar, Mar-01, 2024-03-01 or 3/1/2024.
DATE = (
    r"^(\d\d?[-. ]+(Feb|M[aä]r|Mrz|Apr|Sep|O[ck]t|Nov|De[cz])(-\d+)?|(Mar|Sep|Oct|Dec)-\d\d"
    r"|\d{4}-\d\d-\d\d([ T][\d:]+)?|\d\d?/\d\d?/\d\d(\d\d)?|\d\d\.\d\d\.\d{4})$"
)


def identifier_columns(table: Table) -> list[int]:
    """Those with a name such as gene_id or sample."""
    return known.matching(f"{known.FEATURE}|{known.SAMPLE}", table.names)


def name_rows(table: Table, options: Options) -> tuple[list[int], list[str]]:
    """The columns that name the rows, and the names."""
    if options.name_column is None and table.format.keys > 1:
        return _name_sites(table)
    key = _name_column(table, options)
    if key is None:
        return [], [str(i + 1) for i in range(len(table.body))]
    names = table.text(key)
    for other in identifier_columns(table):
        if "" in names:  # a row with no symbol goes by its other id
            names = [name or spare for name, spare in zip(names, table.text(other), strict=True)]
    return [key], names


def dates_among(names: Any) -> list[str]:
    """The names in an Arrow array that are dates."""
    is_date = require("pyarrow.compute", extra="io").match_substring_regex(names, DATE)
    return names.filter(is_date).to_pylist()


def _name_sites(table: Table) -> tuple[list[int], list[str]]:
    chromosomes = table.text(0)
    starts = [cell.removesuffix(".0") for cell in table.text(1)]
    if not all(map(str.isdecimal, starts)):
        i = next(i for i, cell in enumerate(starts) if not cell.isdecimal())
        raise ValueError(f"{table.place(i, 1)}: {starts[i]!r} is not a position")
    if table.format.keys == 2:
        return [0, 1], list(map(":".join, zip(chromosomes, starts, strict=True)))
    if not table.is_numeric(3) or 3 in identifier_columns(table):
        names = table.text(3)
        if len(set(names)) == len(names):
            return [3], names
    return [0, 1, 2], list(map("{}:{}-{}".format, chromosomes, starts, table.text(2)))


def _name_column(table: Table, options: Options) -> int | None:
    """None if the rows have no names."""
    names = table.names
    if options.name_column is not None:
        return names.index(options.name_column)
    for wanted in table.format.named_by:
        if found := known.matching(wanted, names):
            return found[0]

    first = next((j for j, name in enumerate(names) if name or any(table.text(j))), 0)
    identifiers = [j for j in identifier_columns(table) if j >= first]
    if identifiers and identifiers[0] != first:
        is_annotation = known.is_a(known.ABOUT_FEATURES, names[first])
        is_next = identifiers[0] == first + 1
        if is_annotation or (is_next and known.are_row_numbers(names[first], table.text(first))):
            return identifiers[0]
    if known.is_a(known.CORNER, names[first]) or not table.is_numeric(first):
        return first
    cell = table.text(first)[0]
    if re.fullmatch(r"0\d+", cell):
        return first
    if identifiers:
        return identifiers[0]

    for j in range(first + 1, len(names)):
        if not table.is_numeric(j) and len(set(table.text(j))) == len(table.body):
            raise ValueError(
                f"the rows could be named by the column {names[first]!r} or by {names[j]!r}. "
                "Say which with name_column= (--name-column)"
            )
    is_data = names[first] in (*options.keep_columns, *options.sample_columns)
    if is_data or options.features_in_rows is False:
        return None
    raise ValueError(
        f"{table.place(0, first)}: {cell!r} could be a name or data. Say which with name_column= "
        f"or keep_columns=, or if the rows are samples that have no names, with {LAYOUT}"
    )
