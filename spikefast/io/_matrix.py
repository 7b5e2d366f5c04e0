"""From a table to samples x features. Whatever is left out is named in the result."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of
from spikefast.io import _formats as known
from spikefast.io._columns import chosen_columns, listed_names, listed_samples, numeric_columns
from spikefast.io._numbers import read_numbers
from spikefast.io._options import Options
from spikefast.io._rows import LAYOUT, data_rows, dates_among, identifier_columns, name_rows
from spikefast.io._table import Table
from spikefast.io._unlike import total_at_an_end, unlike_columns


def _look_like_features(names: Any, n_across: int) -> bool:
    """Whether they far outnumber the names along the table's other side, or are Ensembl's ids."""
    if len(names) > max(100, 5 * n_across):
        return True
    return any(re.match(r"ENS[A-Z]*[GT]\d{6}", name) for name in names)


class Reader:
    def __init__(self, table: Table, options: Options) -> None:
        require("pandas", extra="io")
        self.table, self.options, self.format, names = table, options, table.format, table.names
        named = [] if options.name_column is None else [options.name_column]
        for name in *options.drop_columns, *options.keep_columns:
            table.find(name)
        keys = [*range(self.format.keys), *map(table.find, named)]
        table.parse(as_text=[*keys, *identifier_columns(table)[:2]])
        self.keys, self.row_strings = name_rows(table, options)
        self.row_names = self.row_strings.to_numpy(zero_copy_only=False)
        self.kept = {j for j, name in enumerate(names) if name in options.keep_columns}
        self.is_plain = self.format.name == known.TABLE.name
        self.is_by_feature = self._has_features_in_rows()

    def frame(self, own_name: str) -> Any:
        """Samples x features. A file of one sample gives it `own_name`."""
        table, options, rows = self.table, self.options, self._rows()
        chosen = chosen_columns(table, self.keys, options) if self.is_by_feature else []
        columns = chosen or numeric_columns(table, self.keys, options, self.is_by_feature)
        if not (len(rows) and columns):
            line = table.header.line.number
            raise ValueError(f"there is no numeric data after line {line}")
        if self.format.counts == known.STRANDS and len(columns) == 3 and not chosen:
            columns = [columns[self._strand(columns)]]
        values = read_numbers(table, rows, columns, options.decimal)

        # Each time they are read again, since what is left out may have made floats of integers.
        while self.is_plain and (end := self._summary_row(values, rows)) is not None:
            rows = np.delete(rows, end)
            values = read_numbers(table, rows, columns, options.decimal)
        while self.is_plain and not chosen and (end := total_at_an_end(values.T)) is not None:
            if columns[end] in self.kept:
                break
            del columns[end]
            values = read_numbers(table, rows, columns, options.decimal)
        if not chosen and (self.is_plain or self.format.name == known.INTERVALS.name):
            is_data = self._are_data(values, columns)
            if not all(is_data):
                values, columns = values[:, is_data], np.compress(is_data, columns).tolist()
        return self._labelled(values, rows, columns, own_name)

    def _labelled(
        self, values: NDArray[Any], rows: NDArray[np.intp], columns: list[int], own_name: str
    ) -> Any:
        names = [self.table.names[j] for j in columns]
        attrs = self._account(rows, columns)
        if intensities := known.intensity_columns(self.format, names, whole=True):
            names = list(intensities.values())
            values = np.where(values == 0, np.nan, values)
        row_names = self.row_names if len(rows) == len(self.row_names) else self.row_names[rows]
        self._check_names(rows, row_names, columns, names)
        is_unnamed = self.format.header and self.format != known.BARE_DEPTHS
        if len(names) == 1 and (self.format.counts or is_unnamed):
            names = [own_name]

        pd, pa = require("pandas", extra="io"), require("pyarrow", extra="io")
        if self.is_by_feature:
            frame = pd.DataFrame(values.T, names, row_names, copy=False)
        else:
            frame = pd.DataFrame(values, row_names, names, copy=False)
        if dates := dates_among(self.row_strings if self.is_by_feature else pa.array(names)):
            attrs["names_like_dates"] = dates
        frame.attrs = attrs
        return frame

    def _has_features_in_rows(self) -> bool:
        options, names = self.options, self.table.names
        told = options.features_in_rows
        if options.sample_columns:
            if told is False or self.format.has_samples_in_rows:
                raise ValueError("its samples are in rows, so sample_columns cannot name them")
            return True
        if not self.is_plain:
            if told == self.format.has_samples_in_rows:
                raise ValueError(f"{self.format.name} cannot have features_in_rows={told}")
            return not self.format.has_samples_in_rows
        if told is not None:
            return told
        if options.samples is not None:
            n_in_header = len(listed_names(options.samples, names))
            return n_in_header >= len(listed_names(options.samples, self.row_names.tolist()))
        corner = names[self.keys[0]] if self.keys else ""
        is_by_sample = known.is_a(known.SAMPLE, corner)
        if is_by_sample:  # "Sample" may also label the header that it starts
            is_unclear = "sample" in corner.lower()
            is_unclear &= _look_like_features(self.row_names, len(names) - 1)
        else:
            is_neutral = known.is_a("ids?|names?|index|x|unnamed0|", corner)
            is_neutral |= not known.is_a(known.CORNER, corner)
            is_unclear = is_neutral and _look_like_features(names[1:], len(self.row_names))
        if is_unclear:
            raise ValueError(
                f"with {len(self.row_names):,} rows and {len(names) - 1:,} columns, the rows could "
                f"be samples or features. Say which with {LAYOUT}"
            )
        return not is_by_sample

    def _rows(self) -> NDArray[np.intp]:
        options = self.options
        if options.samples is None or self.is_by_feature:
            is_data = data_rows(self.table, self.row_strings, options, self.is_by_feature)
        else:
            listed = listed_samples(options.samples, self.row_names.tolist())
            is_data = np.array([name in listed for name in self.row_names])
        for names, verdict in (options.drop_rows, False), (options.keep_rows, True):
            for name in names:
                if name not in self.row_names:
                    raise ValueError(f"there is no row {name!r}")
                is_data[self.row_names == name] = verdict
        return np.flatnonzero(is_data)

    def _strand(self, columns: list[int]) -> int:
        """Counting the wrong strand leaves reads with no gene, and an unstranded library half."""
        if "N_noFeature" not in self.row_names:
            raise ValueError(
                "it has no row N_noFeature to show the strand. Choose one of "
                f"{some_of(known.STRANDS)} with keep_columns= (--keep-columns)"
            )
        row = np.flatnonzero(self.row_names == "N_noFeature")
        either, *one = read_numbers(self.table, row, columns, self.options.decimal)[0]
        lost = np.maximum(np.array(one) - either, 0)
        return int(lost.argmin()) + 1 if 4 * lost.min() < lost.max() else 0

    def _summary_row(self, values: NDArray[Any], rows: NDArray[np.intp]) -> int | None:
        """The place of a footnote or, under any name, of a total."""
        is_footnote = " " in self.row_names[rows[-1]] and np.isnan(values[-1]).all()
        end = -1 if is_footnote and len(rows) > 1 else total_at_an_end(values)
        return None if end is None or self.row_names[rows[end]] in self.options.keep_rows else end

    def _are_data(self, values: NDArray[Any], columns: list[int]) -> list[bool]:
        """A column unlike the others is left out if its name agrees, and else refused."""
        names = [self.table.names[j] for j in columns]
        doubtful = known.matching(known.PERHAPS_SAMPLES, names) if self.is_by_feature else []
        unlike = {}
        if self.is_by_feature:
            is_by_position = known.is_a("pos|position", self.table.names[0])
            is_coverage = is_by_position or self.format == known.BARE_INTERVALS
            unlike = unlike_columns(values, names, doubtful, is_coverage)
        if self.keys and columns[0] < self.keys[0] < columns[-1]:
            before = [k for k, j in enumerate(columns) if j < self.keys[0]]
            after = range(len(before), len(names))
            for k in min(before, after, key=len):
                unlike.setdefault(k, "stands on the other side of the rows' names")

        unlike = {k: cause for k, cause in sorted(unlike.items()) if columns[k] not in self.kept}
        if unclear := [f"{names[k]!r} {cause}" for k, cause in unlike.items() if k not in doubtful]:
            advice = (
                "Say which with drop_columns= or keep_columns= (--drop-columns, --keep-columns)"
            )
            if self.is_by_feature:
                advice += ", or name the samples with sample_columns= (--sample-columns)"
            raise ValueError(f"some columns may not be data: {some_of(unclear, '; ')}. {advice}")
        return [k not in unlike for k in range(len(columns))]

    def _check_names(
        self, rows: NDArray[np.intp], row_names: Any, columns: list[int], names: list[str]
    ) -> None:
        def in_header(k: int) -> str:
            return f"line {self.table.header.line.number}, column {columns[k] + 1}"

        def in_rows(k: int) -> str:
            return self.table.place(rows[k], self.keys[0])

        if "" in names:
            raise ValueError(f"{in_header(names.index(''))} has no name: name it or delete it")
        if not row_names.all():
            blank = in_rows(row_names.tolist().index(""))
            raise ValueError(
                f"{blank}: the row's name is missing. Choose other names with name_column= "
                "(--name-column), or leave out such rows with drop_rows=[''] (--drop-rows '')"
            )
        samples, place = (names, in_header) if self.is_by_feature else (row_names.tolist(), in_rows)
        name, count = Counter(samples).most_common(1)[0]
        if count > 1:
            again = samples.index(name, samples.index(name) + 1)
            raise ValueError(
                f"{place(again)}: the sample name {name!r} is repeated. Rename or delete one"
            )

    def _account(self, rows: NDArray[np.intp], columns: list[int]) -> dict[str, Any]:
        """What the file was taken for, and what was left out of it."""
        table, used = self.table, {*self.keys, *columns}
        unused = [j for j in range(len(table.names)) if j not in used]
        is_unused = np.ones(len(self.row_names), bool)
        is_unused[rows] = False
        column = f", column {table.names[columns[0]]}" if self.format.counts else ""
        return {
            "format": self.format.name + column,
            "dropped_columns": [table.names[j] for j in unused if not table.is_padding(j)],
            "dropped_rows": [*table.header.dropped_rows, *self.row_names[is_unused]],
            "dropped_sheets": list(table.source.dropped_sheets),
        }
