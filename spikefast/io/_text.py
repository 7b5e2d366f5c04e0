"""Which rows and columns of a text table are data. Whatever is left out is named in the result."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast.io import _formats as known
from spikefast.io._numbers import from_text, may_be_grouped
from spikefast.io._table import Table

DROP_OR_KEEP = "Say which with drop_columns= or keep_columns= (--drop-columns, --keep-columns)"
LAYOUT = "features_in_rows= (--features-in-rows or --samples-in-rows)"


class Options(NamedTuple):
    features_in_rows: bool | None = None
    name_column: str | None = None
    drop_columns: Collection[str] = ()
    keep_columns: Collection[str] = ()
    decimal: str | None = None


def read_table(table: Table, options: Options, own_name: str) -> Any:
    """Samples x features. A file of one sample gives it `own_name`."""
    reader = _Reader(table, options)
    values, rows, columns = reader.values()
    row_names, names = [reader.row_names[i] for i in rows], [table.names[j] for j in columns]
    if "" in names:
        place = f"line {table.header.number}, column {columns[names.index('')] + 1}"
        raise ValueError(f"{place} has no name: name it or delete it")
    is_alone = len(names) == 1 and (table.format.counts or table.format.header)
    samples, features = (names, row_names) if reader.is_by_feature else (row_names, names)
    name, count = Counter(samples).most_common(1)[0]
    if count > 1:
        again = len(samples) - 1 - samples[::-1].index(name)
        by_column = (
            f"line {table.header.number}, column {columns[again] + 1}"
            if reader.is_by_feature
            else ""
        )
        place = by_column or table.place(rows[again], 0)
        raise ValueError(f"{place}: the sample name {name!r} is repeated. Rename or delete one")
    samples = [own_name] if is_alone and table.format != known.BARE_DEPTHS else samples
    frame = require("pandas", extra="io").DataFrame(
        values.T if reader.is_by_feature else values, samples, features, copy=False
    )
    used, kept = {*reader.keys, *columns}, set(rows)
    frame.attrs = {
        "format": table.format.name + f", column {names[0]}" * bool(table.format.counts),
        "dropped_columns": [name for j, name in enumerate(table.names) if j not in used],
        "dropped_rows": [name for i, name in enumerate(reader.row_names) if i not in kept],
    }
    return frame


class _Reader:
    def __init__(self, table: Table, options: Options) -> None:
        self.table, self.options, self.format, names = table, options, table.format, table.names
        for name in filter(
            None, [*options.drop_columns, *options.keep_columns, options.name_column]
        ):
            if name not in names:
                raise ValueError(f"there is no column {name!r}")
        self.kept = {j for j, name in enumerate(names) if name in options.keep_columns}
        self.identifiers = known.matching(f"{known.FEATURE}|{known.SAMPLE}", names)
        if options.name_column is not None:
            self.identifiers.insert(0, names.index(options.name_column))
        self.body = table.parse([*range(self.format.keys), *self.identifiers[:2]])
        self.is_number = [str(kind) in ("int64", "double") for kind in self.body.schema.types]
        self.keys, self.row_names = self._row_names()
        self.is_by_feature = self._has_features_in_rows()

    def text(self, column: int) -> list[str]:
        return [str(cell).strip() for cell in self.body[column].to_pylist()]

    def is_numeric(self, column: int) -> bool:
        """A column of mostly numbers is data, whose other cells are faults to report."""
        if self.is_number[column]:
            return True
        cells = [cell for cell in self.text(column)[:500] if cell.lower() not in known.MISSING]
        if not cells:  # a column of dashes is a note, and one of NA a sample that failed
            return (
                not set(self.text(column)[:500]) <= {"", "-", "."} or not self.table.names[column]
            )
        return 2 * sum(
            re.match(r"\W?\d[\d.,]*(e\W?\d+)?%?$", c, re.I) is not None and c.count(".") < 3
            for c in cells
        ) >= len(cells)

    def _row_names(self) -> tuple[list[int], list[str]]:
        """The columns that name the rows, and the names."""
        first, names, others = self.text(0), self.table.names, [j for j in self.identifiers if j]
        if self.options.name_column is not None:
            keys = self.identifiers[:1]
        elif self.format.keys > 1:
            starts = [cell.removesuffix(".0") for cell in self.text(1)]
            if not "".join(starts).isdecimal() or "" in starts:
                i = next(i for i, cell in enumerate(starts) if not cell.isdecimal())
                raise ValueError(f"{self.table.place(i, 1)}: {starts[i]!r} is not a position")
            if self.format.keys == 2:
                return [0, 1], list(map(":".join, zip(first, starts, strict=True)))
            if (self.is_numeric(3) and 3 not in others) or len(set(self.text(3))) < len(first):
                return [0, 1, 2], list(map("{}:{}-{}".format, first, starts, self.text(2)))
            keys = [3]
        elif others[:1] == [1] and known.are_row_numbers(names[0], first):
            keys = [1]
        elif (
            known.is_a(known.CORNER, names[0])
            or not self.is_numeric(0)
            or re.fullmatch(r"0\d+", first[0])
        ):
            keys = [0]
        elif others:
            keys = others[:1]
        elif 0 in self.kept or self.options.features_in_rows is False:
            return [], [str(i + 1) for i in range(len(first))]
        else:
            raise ValueError(
                f"{self.table.place(0, 0)}: {first[0]!r} could be a name or data. Say which with "
                f"name_column= or keep_columns=, or if the rows are samples, with {LAYOUT}"
            )
        found = first if keys == [0] else self.text(keys[0])
        for other in others if "" in found else ():  # a row with no symbol goes by its other id
            found = [name or spare for name, spare in zip(found, self.text(other), strict=True)]
        if "" in found:
            raise ValueError(
                f"{self.table.place(found.index(''), keys[0])}: the row's name is missing"
            )
        return keys, found

    def _has_features_in_rows(self) -> bool:
        told, names = self.options.features_in_rows, self.table.names
        if self.format != known.TABLE:
            if told is False:
                raise ValueError(
                    f"{self.format.name} has features in rows, so features_in_rows cannot be False"
                )
            return True
        corner = names[self.keys[0]] if self.keys else ""
        if told is not None or known.is_a(known.SAMPLE, corner):
            return bool(told)
        is_neutral = known.is_a("ids?|names?|index|x|unnamed0|", corner) or not known.is_a(
            known.CORNER, corner
        )
        has_genes = re.search(r"\tENS[A-Z]*[GT]\d{6}|\t(GAPDH|Gapdh|ACTB|Actb)\t", "\t".join(names))
        if is_neutral and (has_genes or len(names) - 1 > max(100, 5 * len(self.row_names))):
            raise ValueError(
                f"with {len(self.row_names):,} rows and {len(names) - 1:,} columns, the rows could "
                f"be samples or features. Say which with {LAYOUT}"
            )
        return True

    def values(self) -> tuple[NDArray[Any], list[int], list[int]]:
        """The numbers, and the rows and columns of the body that they came from."""
        rows, columns = self._rows(), self._columns()
        if not (rows and columns):
            raise ValueError(f"there is no numeric data after line {self.table.header.number}")
        if len(self.format.counts) == 3 and len(columns) > 1:
            columns = [columns[self._strand(columns)]]
        values = self._numbers(rows, columns)
        if self.format.name in ("table", "BED") and self.is_by_feature:
            is_sample = self._are_samples(values, columns)
            values, columns = (
                values[:, is_sample] if not all(is_sample) else values,
                np.compress(is_sample, columns).tolist(),
            )
        # Under any name, a last row or column that adds up the others is no data.
        if self.format == known.TABLE and _ends_in_total(values):
            values, rows = values[:-1], rows[:-1]
        if self.format == known.TABLE and columns[-1] not in self.kept and _ends_in_total(values.T):
            values, columns = values[:, :-1], columns[:-1]
        return values, rows, columns

    def _rows(self) -> list[int]:
        if self.table.declared is not None:
            n_rows, n_columns, n_notes, n_above = self.table.declared
            found = len(self.row_names) - n_above, len(self.table.names) - 1 - n_notes
            if found != (n_rows, n_columns):
                raise ValueError(
                    f"line 2 declares {n_rows} rows and {n_columns} samples, but the table has "
                    f"{found[0]} and {found[1]}. It may be truncated"
                )
            return list(range(n_above, n_above + n_rows))
        if (
            self.format == known.SERIES
            and b"!series_matrix_table_end" not in self.table.content[-(2**16) :]
        ):
            raise ValueError("it has no line !series_matrix_table_end, and may be truncated")
        other = known.ABOUT_SAMPLES if self.is_by_feature else known.ABOUT_FEATURES
        dropped = set(known.matching(f"{known.TOTAL}|{other}", self.row_names))
        return [i for i in range(len(self.row_names)) if i not in dropped]

    def _columns(self) -> list[int]:
        names, dropped = (
            self.table.names,
            {*self.keys, *range(self.format.keys + self.format.skipped)},
        )
        if self.format.counts:
            return sorted(self.kept) or [
                j for j, name in enumerate(names) if name in self.format.counts
            ]
        if self.format == known.TABLE:
            dropped = set(self.keys)
            dropped |= (
                {0}
                if self.keys == [1]
                and not self.is_numeric(1)
                and known.is_a(known.CORNER, names[0])
                else set()
            )
        elif self.table.declared is not None:
            dropped |= set(range(1 + self.table.declared[2]))
        elif (
            self.format == known.BARE_INTERVALS and len(names) > 6 and set(self.text(5)) <= {*"+-."}
        ):
            is_bed12 = len(names) > 12 and any("," in cell for cell in self.text(10))
            dropped |= set(range(12 if is_bed12 else 6))
        if self.format in (known.TABLE, known.INTERVALS):
            other = (
                known.ABOUT_FEATURES
                if self.is_by_feature
                else f"{known.ABOUT_SAMPLES}|{known.SAMPLE}"
            )
            dropped |= set(known.matching(f"{known.TOTAL}|{other}", names))
        dropped |= {j for j, name in enumerate(names) if name in self.options.drop_columns}
        return [
            j
            for j in range(len(names))
            if j in self.kept or (j not in dropped and self.is_numeric(j))
        ]

    def _numbers(self, rows: list[int], columns: list[int]) -> NDArray[Any]:
        chosen = slice(None) if len(rows) == len(self.row_names) else rows
        if self.options.decimal != "," and all(self.is_number[j] for j in columns):
            batches = self.body.select(columns).to_batches()
            values = np.concatenate(
                [b.to_tensor(row_major=False).to_numpy().T for b in batches], axis=1
            ).T[chosen]
            if values.dtype.kind != "f" or (
                np.isfinite(values).all() and not may_be_grouped(values)
            ):
                return values
        cells = np.transpose(
            [column.to_numpy() for column in self.table.parse(columns).select(columns).columns]
        )

        def place(i: int, j: int) -> str:
            return self.table.place(rows[i], columns[j])

        return from_text(cells[chosen], place, self.table.separator, self.options.decimal)

    def _strand(self, columns: list[int]) -> int:
        """Counting the wrong strand leaves reads with no gene, and an unstranded library half."""
        row = next((i for i, name in enumerate(self.row_names) if name == "N_noFeature"), None)
        if row is None:
            raise ValueError(
                "it has no row N_noFeature to show the strand. Choose with keep_columns="
            )
        either, *one = self._numbers([row], columns)[0]
        lost = np.maximum(np.array(one) - either, 0)
        return int(lost.argmin()) + 1 if 4 * lost.min() < lost.max() else 0

    def _are_samples(self, values: NDArray[Any], columns: list[int]) -> list[bool]:
        """A column unlike the others is dropped if its name agrees, and else refused."""
        names = [self.table.names[j] for j in columns]
        some = values[:: 1 + len(values) // 300].astype(float)
        doubtful = set(known.matching(known.PERHAPS_SAMPLES, names))
        n_fractions = np.count_nonzero(some != np.rint(some), axis=0)
        n_filled, unlike = np.count_nonzero(some, axis=0), {}
        is_fractional, is_whole = 2 * n_fractions > n_filled, (n_fractions == 0) & (n_filled > 0)
        if len(some) > 2 and 2 * np.count_nonzero(is_whole) >= len(names):
            unlike = dict.fromkeys(
                np.flatnonzero(is_fractional).tolist(),
                "has fractions among columns of whole numbers",
            )
        # Annotation stands at the ends, so the columns in the middle are the yardstick.
        ends = {0, 1, len(names) - 1, len(names) - 2, *doubtful} & set(range(len(names)))
        middle = [k for k in range(len(names)) if k not in doubtful][len(names) // 4 :][:12]
        is_coverage = known.is_a("pos|position", self.table.names[0]) or self.format != known.TABLE
        for k in sorted(doubtful if is_coverage else ends):
            if cause := _how_unlike(
                some[:, k], some[:, [m for m in middle if m != k]], k in doubtful
            ):
                unlike.setdefault(k, cause)
        for k, cause in sorted(unlike.items()):
            if k not in doubtful and columns[k] not in self.kept:
                raise ValueError(
                    f"the column {names[k]!r} {cause}, and may not be a sample. {DROP_OR_KEEP}"
                )
        return [k not in unlike or j in self.kept for k, j in enumerate(columns)]


def _how_unlike(column: NDArray[Any], others: NDArray[Any], is_doubtful: bool) -> str | None:
    """Samples of one experiment agree on which features are high."""
    if not others.size or 2 * np.count_nonzero(column) <= len(column):
        return None
    is_long = len(column) >= (3 if is_doubtful else 10)
    if is_long and (np.diff(column) > 0).all() and not (np.diff(others.sum(axis=1)) >= 0).all():
        return "rises in every row, as a coordinate does"
    if is_long and is_doubtful and not 1 / 50 < abs(column).mean() / (abs(others).mean() or 1) < 50:
        return "is of another size"
    if len(column) < 20 or others.shape[1] < 2:
        return None
    ranks = np.c_[column, others].argsort(axis=0).argsort(axis=0) - (len(column) - 1) / 2
    agreement = ranks.T @ ranks[:, 1:] / (ranks[:, 0] @ ranks[:, 0])
    usual = np.median(agreement[1:][~np.eye(others.shape[1], dtype=bool)])
    is_apart = usual > 0.7 and agreement[0].max() < (0.5 if is_doubtful else 0.3)
    return "does not follow the other columns" if is_apart else None


def _ends_in_total(values: NDArray[Any]) -> bool:
    """It takes several lines to rule out chance. A few cells clear most tables at once."""
    if min(values.shape) < 2 or len(values) < 4:
        return False
    parts = values[:, :8], values[:, :: 1 + values.shape[1] // 8], values
    is_sum = all(np.allclose(part[:-1].sum(axis=0), part[-1], rtol=1e-9, atol=0) for part in parts)
    return is_sum and int(values[:-1].any(axis=1).sum()) >= 3
