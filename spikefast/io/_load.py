"""From a file to UTF-8 text. Excel and parquet become text too, and so take the same steps."""

import codecs
import gzip
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from spikefast._runtime.extras import require
from spikefast.io._files import WORKBOOK, has_suffix
from spikefast.io._options import Options


class Text(NamedTuple):
    content: bytes
    header: bool | None
    """Whether there is one, if that is known."""
    is_typed: bool = False
    """Whether the file held numbers as numbers, so that a point is surely a decimal point."""
    dropped_sheets: tuple[str, ...] = ()


def load(path: Path, options: Options) -> Text:
    if has_suffix(path, "bam|cram|sam|bw|bigwig"):
        raise ValueError(
            "this is a file of alignments or coverage. Its depths come from io.read_coverage, or "
            "from the command with --annotation"
        )
    if has_suffix(path, "vcf|gtf|gff3?|mtx"):  # their coordinates could pass for samples
        raise ValueError(
            "this is a VCF, GTF, GFF or Matrix Market file, and not a table. Of those, only a "
            "matrix.mtx beside Cell Ranger's two tables can be read"
        )
    # Sequencing services often call a text file .xls, so that Excel will open it.
    if has_suffix(path, WORKBOOK) and (path.suffix != ".xls" or b"\0" in read_bytes(path, 64)):
        return _from_workbook(path, options)
    if options.sheet is not None:
        raise ValueError(f"only a workbook has sheets, so sheet={options.sheet!r} cannot be read")
    if has_suffix(path, "parquet"):
        return _from_parquet(path)
    return Text(_as_utf8(read_bytes(path), options.encoding), options.header)


def read_bytes(path: Path, most: int = -1) -> bytes:
    opener: Any = gzip.open if has_suffix(path, "b?gz") else open
    try:
        with opener(path, "rb") as file:
            return file.read(most)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the gzip data are truncated or damaged ({error})") from error


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    if encoding is None and b"\0" in content:
        raise ValueError(
            "this is a binary file, with zero bytes in it. A name must end in .gz for gzipped "
            "text, .xlsx or .parquet for those, and .h5ad or .h5 for HDF5. UTF-16 text needs "
            "encoding='utf-16' (--encoding). Save or unpack any other kind as TSV or CSV"
        )
    if encoding is None and content.isascii():
        return content
    try:
        return content.decode(encoding or "utf-8").encode().removeprefix(codecs.BOM_UTF8)
    except LookupError as error:
        raise ValueError(str(error)) from None
    except UnicodeDecodeError as error:
        line = len(content[: error.start + 1].splitlines())
        raise ValueError(
            f"line {line} is not {encoding or 'UTF-8'} text. Name the file's encoding with "
            "encoding= (--encoding): Windows often writes cp1252"
        ) from None


def _from_workbook(path: Path, options: Options) -> Text:
    pd, calamine = require("pandas", extra="io"), require("python_calamine", extra="io")
    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except calamine.CalamineError as error:
        raise ValueError(f"not a complete workbook ({error})") from error

    name, notes = options.sheet, []
    if name is None:
        tables = [name for name, rows in sheets.items() if _holds_a_table(rows)]
        if len(tables) > 1:
            raise ValueError(
                f"it has several sheets of data: {tables}. Choose one with sheet= (--sheet, or "
                "--samples-sheet for a table of samples)"
            )
        name = next(iter(tables or sheets))
        notes = [other for other, rows in sheets.items() if other != name and rows]
    if name not in sheets:
        raise ValueError(f"there is no sheet {name!r}. The sheets are {list(sheets)}")
    cells = pd.DataFrame([list(map(_as_written, row)) for row in sheets[name]], dtype=object)
    text = cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    return Text(text.encode(), options.header, is_typed=True, dropped_sheets=tuple(notes))


def _holds_a_table(rows: list[list[Any]]) -> bool:
    """A sheet of notes has no two rows with more than one cell."""
    return sum(len(row) - row.count("") > 1 for row in rows) > 1


def _as_written(cell: Any) -> Any:
    """Excel keeps whole numbers as floats."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if is_whole else cell


def _from_parquet(path: Path) -> Text:
    pd, pa = require("pandas", extra="io"), require("pyarrow", extra="io")
    csv, text = require("pyarrow.csv", extra="io"), BytesIO()
    try:
        frame = pd.read_parquet(path)
        is_numbered = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
        frame = frame.reset_index(drop=is_numbered).rename(columns=str)
        table = pa.Table.from_pandas(frame, preserve_index=False)
        for j, field in enumerate(table.schema):
            if pa.types.is_nested(field.type):  # a list, say, which text cannot hold as it is
                cells = [str(cell) for cell in table[j].to_pylist()]
                table = table.set_column(j, field.name, pa.array(cells))
        csv.write_csv(table, text, csv.WriteOptions(delimiter="\t"))
    except pa.ArrowException as error:
        raise ValueError(f"not a complete parquet table of names and numbers ({error})") from error
    return Text(text.getvalue(), header=True, is_typed=True)
