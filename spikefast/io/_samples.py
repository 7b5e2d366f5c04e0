"""Read a table that describes the samples."""

import os
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from spikefast._runtime.checks import check_choice
from spikefast._runtime.extras import require
from spikefast.io import _formats as known
from spikefast.io._header import SAY_HEADER
from spikefast.io._lines import COMMENT
from spikefast.io._load import load
from spikefast.io._numbers import SPACED, from_text
from spikefast.io._options import Options
from spikefast.io._report import warn_of_losses
from spikefast.io._table import Table
from spikefast.io._unlike import ends_in_total

NAMES = f"{known.SAMPLE}|ids?|names?|run|accession"


def read_samples(
    path: str | os.PathLike[str],
    *,
    name_column: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Any:
    """Read a table of covariates or groups, with a header and a row for each sample.

    Parameters
    ----------
    path
        A text table, an Excel workbook or a parquet file.
    name_column
        The column of the samples' names. By default it is the column `sample`, or else the first
        that gives each row a name of its own.
    header, sheet, decimal, encoding
        As for `read_matrix`.

    Returns
    -------
    DataFrame
        Indexed by name. A column of numbers is numeric, and any other is text. Numbers that are
        padded with zeros, as in 01 and 02, are text.

    Warns
    -----
    UserWarning
        If a row is left out, such as one of totals. `attrs["dropped_rows"]` names them too.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> _ = Path("samples.csv").write_text("sample,batch\\na,May\\nb,June\\n")
    >>> sf.io.read_samples("samples.csv").loc["b", "batch"]
    'June'
    """
    check_choice("decimal", decimal, (None, ".", ","))
    check_choice("header", header, (None, True, False))
    options = Options(header, sheet, encoding, decimal, name_column)
    try:
        samples = _read(Table(load(Path(path), options)), options)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    warn_of_losses(path, samples, options)
    return samples


def _read(table: Table, options: Options) -> Any:
    pd, header = require("pandas", extra="io"), table.names
    if table.format.header and options.header is None:
        raise ValueError(f"its first line could be a header or data. {SAY_HEADER}")
    table.parse(as_text=range(len(header)))
    columns = [j for j in range(len(header)) if not table.is_padding(j)]
    cells = pd.DataFrame({j: table.text(j) for j in columns}, dtype=object)

    is_header_again = (cells == [header[j] for j in columns]).all(axis=1)
    is_sample = ~is_header_again & ~cells[columns[0]].str.match(COMMENT)
    while is_sample.sum() > 1 and _ends_in_summary(cells[is_sample], table):
        is_sample[is_sample[is_sample].index[-1]] = False
    told = options.name_column
    key = _name_column(header, cells[is_sample]) if told is None else table.find(told)
    is_sample &= cells[key] != ""
    dropped = [next(filter(None, row), "") for row in cells[~is_sample].to_numpy()]
    cells = cells[is_sample]

    found = {}
    for j, column in cells.items():
        is_numbered = known.are_row_numbers(header[j], column, in_any_order=not header[j])
        if column.equals(cells[key]) or (j == columns[0] and is_numbered):
            continue
        name = "column1" if j == 0 and not header[j] else header[j]  # R's names for the rows
        if not name or name in found:
            cause = f"repeats the name {name!r}" if name else "has no name"
            raise ValueError(f"column {j + 1} {cause}: name it or delete it")
        by_sample = column.set_axis(cells[key])
        found[name] = _typed(name, by_sample, table, options.decimal).array
    samples = pd.DataFrame(found, cells[key].tolist())
    losses = {
        "dropped_rows": [*table.header.dropped_rows, *dropped],
        "dropped_sheets": list(table.source.dropped_sheets),
    }
    samples.attrs = {kind: names for kind, names in losses.items() if names}
    return samples


def _ends_in_summary(cells: Any, table: Table) -> bool:
    """Whether the last row is a total or a footnote, and not a sample."""
    pd = require("pandas", extra="io")
    last, others = cells.iloc[-1], cells.iloc[:-1]
    filled = last[last != ""]
    words = filled[~filled.str.fullmatch(known.NUMBER)]
    if any(known.stem(word) in map(known.stem, others[j]) for j, word in words.items()):
        return False  # it is in a group with other samples, or is numbered as they are
    if len(filled) == 1:
        j, text = next(filled.items())
        is_sentence = " " in text and not others[j].str.contains(" ").any()
        is_unseparated = last.name in table.odd_rows and table.odd_rows[last.name].n_cells == 1
        if is_sentence or is_unseparated:
            return True
    if len(words) > 1:
        return known.is_a(known.TOTAL, words.iloc[0])
    has_odd_blank = ((last == "") & (others != "").all()).any()
    for word in words:
        if known.is_a(known.TOTAL, word.split()[0] if has_odd_blank else word):
            return True
    digits = cells[filled.index.difference(words.index)].replace(",", ".", regex=True)
    numbers = digits.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    parts = [numbers, *np.hsplit(numbers, numbers.shape[1])] if numbers.size else []
    return any(ends_in_total(part, is_suspect=has_odd_blank) for part in parts)


def _name_column(header: list[str], cells: Any) -> int:
    """A patient or a donor may have several samples, and R and pandas number the rows."""
    first = cells.columns[0]
    is_numbered = known.are_row_numbers(header[first], cells[first])
    distinct = []
    for j, column in cells.items():
        is_names = known.is_a(NAMES, header[j]) or not column.str.fullmatch(known.NUMBER).all()
        if is_names and column.any() and column[column != ""].is_unique:
            distinct.append(j)
    labelled = [j for j in distinct if j == first or known.is_a(known.SAMPLE, header[j])]
    named = known.matching("samples?(ids?|names?)?", header)
    # A name that is repeated by mistake must not turn a column of notes into the names.
    named = [j for j in named if j in labelled or not labelled]
    could_be_names = known.is_a(NAMES, header[first]) or cells[first].is_unique
    if could_be_names and not is_numbered:
        distinct = labelled
    return [*named, *labelled, *distinct, first][0]


def _typed(name: str, cells: Any, table: Table, decimal: str | None) -> Any:
    """A column that is mostly numbers is all numbers, and any other is a factor."""
    folded, digits = cells.str.lower(), cells.str.removesuffix("%").str.rstrip()
    is_missing = folded.isin(known.MISSING - {"none", "-", "nd"})
    is_number = digits.str.fullmatch(known.NUMBER) | digits.str.fullmatch(SPACED)
    if 2 * is_number.sum() > (~is_missing).sum() and not digits.str.match(r"0\d").any():

        def place(row: int, _: int) -> str:
            return f"{name} of {cells.index[row]}"

        advice = "If it is a factor, start each level with a letter"
        if (is_none := folded == "none").any():  # a dose of none is not a missing one
            raise ValueError(f"{place(is_none.argmax(), 0)}: 'none' is not a number. {advice}")
        numbers = from_text(digits.to_numpy(object)[:, None], place, table, decimal, advice)
        return type(cells)(numbers[:, 0], cells.index)

    cells = cells.mask(is_missing & (folded != "null"))  # which is a genotype
    cells = cells.str.normalize("NFC")  # macOS stores an accent apart from its letter
    spellings: dict[str, str] = {}
    for level in cells.dropna().unique():
        words = unicodedata.normalize("NFKC", level).lower().rstrip(".").split()
        if (other := spellings.setdefault(" ".join(words), level)) != level:
            raise ValueError(
                f"{name} has both {other!r} and {level!r}. Spell them alike if they are one "
                "level, and otherwise let them differ in more than case or spacing"
            )
    return cells
