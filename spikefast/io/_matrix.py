"""Which rows and columns of a table are data. Whatever is left out is named in the result."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of
from spikefast.io import _formats as known
from spikefast.io._columns import ends_in_total, unlike_columns
from spikefast.io._lines import COMMENT
from spikefast.io._naming import LAYOUT, dates_among, identifier_columns, name_rows
from spikefast.io._numbers import read_numbers
from spikefast.io._options import Options
from spikefast.io._table import Table

SAY_SAMPLES = (
    "Name the samples with sample_columns= (--sample-columns), or say which with drop_columns= or "
    "keep_columns= (--drop-columns, --keep-columns)"
)


def read_table(table: Table, options: Options, own_name: str) -> Any:
    """Samples x features. A file of one sample gives it `own_name`."""
    return _Reader(table, options).frame(own_name)


class _Reader:
    def __init__(self, table: Table, options: Options) -> None:
        self.table, self.options, self.format, names = table, options, table.format, table.names
        named = [] if options.name_column is None else [options.name_column]
        for name in *options.drop_columns, *options.keep_columns, *named:
            if name not in names:
                raise ValueError(f"there is no column {name!r}. They are {some_of(names)}")
        keys = [*range(self.format.keys), *map(names.index, named)]
        table.parse(as_text=[*keys, *identifier_columns(table)[:2]])
        self.keys, self.row_names = name_rows(table, options)
        self.row_array = require("pyarrow", extra="io").array(self.row_names, "string")
        self.kept = {j for j, name in enumerate(names) if name in options.keep_columns}
        self.dropped = {j for j, name in enumerate(names) if name in options.drop_columns}
        self.is_plain = self.format.name == known.TABLE.name
        self.is_by_feature = self._has_features_in_rows()

    def frame(self, own_name: str) -> Any:
        rows, chosen = self._rows(), self._chosen_columns()
        columns = chosen or self._numeric_columns()
        if not (len(rows) and columns):
            line = self.table.header.line.number
            raise ValueError(f"there is no numeric data after line {line}")
        if self.format.counts == known.STRANDS and len(columns) == 3 and not chosen:
            columns = [columns[self._strand(columns)]]
        values = read_numbers(self.table, rows, columns, self.options.decimal)

        while self.is_plain and len(rows) > 1 and self._ends_in_footer(values, rows[-1]):
            values, rows = values[:-1], rows[:-1]
        if not chosen and (self.is_plain or self.format.name == known.INTERVALS.name):
            is_data = self._are_data(values, columns)
            if not all(is_data):
                values, columns = values[:, is_data], np.compress(is_data, columns).tolist()

        names = [self.table.names[j] for j in columns]
        attrs = self._account(rows, columns)
        if intensities := known.intensity_columns(self.format, names, whole=True):
            names = list(intensities.values())
            values = np.where(values == 0, np.nan, values)
        row_names = self.row_names
        if len(rows) < len(row_names):
            row_names = [row_names[i] for i in rows]
        self._check_names(rows, row_names, columns, names)
        is_unnamed = self.format.header and self.format != known.BARE_DEPTHS
        if len(names) == 1 and (self.format.counts or is_unnamed):
            names = [own_name]

        pd, pa = require("pandas", extra="io"), require("pyarrow", extra="io")
        if self.is_by_feature:
            frame = pd.DataFrame(values.T, names, row_names, copy=False)
        else:
            frame = pd.DataFrame(values, row_names, names, copy=False)
        if dates := dates_among(self.row_array if self.is_by_feature else pa.array(names)):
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
            return len(self._listed(names)) >= len(self._listed(self.row_names))
        corner = names[self.keys[0]] if self.keys else ""
        if known.is_a(known.SAMPLE, corner):
            return False
        is_neutral = known.is_a("ids?|names?|index|x|unnamed0|", corner)
        is_neutral |= not known.is_a(known.CORNER, corner)
        has_ensembl_ids = re.search(r"\tENS[A-Z]*[GT]\d{6}", "\t".join(names))
        is_wide = len(names) - 1 > max(100, 5 * len(self.row_names))
        if is_neutral and (has_ensembl_ids or is_wide):
            raise ValueError(
                f"with {len(self.row_names):,} rows and {len(names) - 1:,} columns, the rows could "
                f"be samples or features. Say which with {LAYOUT}"
            )
        return True

    def _listed(self, names: list[str]) -> set[str]:
        """The names that the table of samples lists, in whichever column holds most of them."""
        sheet = self.options.samples
        columns = [sheet.index, *(column for _, column in sheet.items())]
        wanted = set(names) - {""}
        best = max((set(map(str, cells)) for cells in columns), key=lambda c: len(c & wanted))
        spellings = {known.letters(name): name for name in best - wanted}
        for name in sorted(wanted - best) if best & wanted else ():
            if other := spellings.get(known.letters(name)):
                raise ValueError(f"it has {name!r} where the table of samples has {other!r}")
        return best & wanted

    def _rows(self) -> NDArray[np.intp]:
        options, n_rows = self.options, len(self.row_names)
        if sizes := self.table.header.sizes:
            found = n_rows - sizes[3], len(self.table.names) - 1 - sizes[2]
            if found != sizes[:2]:
                raise ValueError(
                    f"line 2 declares {sizes[0]} rows and {sizes[1]} samples, but the table has "
                    f"{found[0]} and {found[1]}. It may be truncated"
                )
            is_data = np.arange(n_rows) >= sizes[3]
        elif options.samples is not None and not self.is_by_feature:
            is_data = np.isin(self.row_names, list(self._listed(self.row_names)))
            if not is_data.any():
                raise _none_listed(self.row_names)
        else:
            is_data = ~self._rows_that_are_notes()
        for names, verdict in (options.drop_rows, False), (options.keep_rows, True):
            for name in names:
                if name not in self.row_names:
                    raise ValueError(f"there is no row {name!r}")
                is_data[np.array(self.row_names, object) == name] = verdict
        return np.flatnonzero(is_data)

    def _rows_that_are_notes(self) -> NDArray[np.bool_]:
        """Totals, comments, and rows that describe the columns."""
        compute = require("pyarrow.compute", extra="io")
        about = known.ABOUT_SAMPLES if self.is_by_feature else known.ABOUT_FEATURES
        is_note = np.zeros(len(self.row_names), bool)
        # Most names have a digit and no such word does, which spares looking at each.
        is_word = compute.match_substring_regex(self.row_array, r"^(\D*|(?i:log2).*)$")
        words = compute.indices_nonzero(is_word).to_numpy()
        names = self.row_array.take(words).to_pylist()
        is_note[words[known.matching(f"{known.TOTAL}|{about}", names)]] = True

        first_cells = self.table.body[0]
        is_comment = compute.match_substring_regex(first_cells, f"^({COMMENT})")
        told = {*self.options.keep_rows, *self.options.drop_rows}
        for i in compute.indices_nonzero(is_comment).to_pylist():
            is_note[i] = True
            if self.table.has_numbers(i) and self.row_names[i] not in told:
                raise ValueError(
                    f"{self.table.place(i, 0)}: the row {self.row_names[i]!r} could be a comment "
                    "or data. Say which with drop_rows= or keep_rows= (--drop-rows, --keep-rows)"
                )
        return is_note

    def _chosen_columns(self) -> list[int]:
        """The samples, if the user or the format says which they are."""
        names, options = self.table.names, self.options
        free = [j for j in range(len(names)) if j not in self.keys and j not in self.dropped]
        intensities = known.intensity_columns(self.format, names)
        chosen = set(self.kept)
        if options.sample_columns:
            for wanted in options.sample_columns:
                found = [j for j in free if names[j] == wanted]
                found = found or [j for j in free if fnmatchcase(names[j], wanted)]
                found = found or [j for j, name in intensities.items() if name == wanted]
                if not found:
                    raise ValueError(
                        f"no column matches {wanted!r}, in which * stands for any text. They are "
                        f"{some_of(names, most=30)}"
                    )
                chosen.update(found)
        elif self.format.counts:
            return sorted(chosen)
        elif options.samples is not None and self.is_by_feature:
            short = [intensities.get(j, name) for j, name in enumerate(names)]
            labels = max(short, names, key=lambda labels: len(self._listed(labels)))
            listed = self._listed([labels[j] for j in free])
            if not listed:
                raise _none_listed([labels[j] for j in intensities or free])
            chosen.update(j for j in free if labels[j] in listed)
        elif intensities:
            chosen.update(j for j in free if j in intensities)
        else:
            return []
        return sorted(chosen)

    def _numeric_columns(self) -> list[int]:
        """Those that the format and their names do not rule out."""
        table, names = self.table, self.table.names
        if self.format.counts:
            counts = "|".join(map(known.letters, self.format.counts))
            return known.matching(counts, names)
        dropped = {*self.keys, *self.dropped}
        if not self.is_plain:
            dropped.update(range(self.format.keys))
        elif self.keys and known.is_a(known.CORNER, names[0]):
            dropped.add(0)
        if sizes := table.header.sizes:
            dropped.update(range(1 + sizes[2]))
        is_long_bed = self.format == known.BARE_INTERVALS and len(names) > 6
        if is_long_bed and set(table.text(5)) <= {"+", "-", "."}:
            is_bed12 = len(names) > 12 and any("," in cell for cell in table.text(10))
            dropped.update(range(12 if is_bed12 else 6))
        if self.format.annotation:
            dropped.update(known.matching(self.format.annotation, names))
        if self.format in (known.TABLE, known.INTERVALS):
            about_samples = f"{known.ABOUT_SAMPLES}|{known.SAMPLE}"
            about = known.ABOUT_FEATURES if self.is_by_feature else about_samples
            dropped.update(known.matching(f"{known.TOTAL}|{about}", names))
            dropped.update(j for j, name in enumerate(names) if known.IDENTIFIER.search(name[-5:]))
        columns = [j for j in range(len(names)) if j not in dropped and table.is_numeric(j)]
        return sorted({*columns, *self.kept})

    def _strand(self, columns: list[int]) -> int:
        """Counting the wrong strand leaves reads with no gene, and an unstranded library half."""
        if "N_noFeature" not in self.row_names:
            raise ValueError(
                "it has no row N_noFeature to show the strand. Choose one of "
                f"{some_of(known.STRANDS)} with keep_columns= (--keep-columns)"
            )
        row = np.array([self.row_names.index("N_noFeature")])
        either, *one = read_numbers(self.table, row, columns, self.options.decimal)[0]
        lost = np.maximum(np.array(one) - either, 0)
        return int(lost.argmin()) + 1 if 4 * lost.min() < lost.max() else 0

    def _ends_in_footer(self, values: NDArray[Any], row: int) -> bool:
        """Whether the last row is a footnote or, under any name, a total."""
        if self.row_names[row] in self.options.keep_rows:
            return False
        if np.isnan(values[-1]).all():
            return len(self.table.cells(row)) <= 1
        return ends_in_total(values)

    def _are_data(self, values: NDArray[Any], columns: list[int]) -> list[bool]:
        """A column unlike the others is left out if its name agrees, and else refused."""
        names = [self.table.names[j] for j in columns]
        is_data = [True] * len(columns)
        if self.is_plain and columns[-1] not in self.kept and ends_in_total(values.T):
            is_data[-1] = False
            values, names = values[:, :-1], names[:-1]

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
                SAY_SAMPLES
                if self.is_by_feature
                else "Say which with drop_columns= or keep_columns="
            )
            raise ValueError(f"some columns may not be data: {some_of(unclear, '; ')}. {advice}")
        return [flag and k not in unlike for k, flag in enumerate(is_data)]

    def _check_names(
        self, rows: NDArray[np.intp], row_names: list[str], columns: list[int], names: list[str]
    ) -> None:
        def in_header(k: int) -> str:
            return f"line {self.table.header.line.number}, column {columns[k] + 1}"

        def in_rows(k: int) -> str:
            return self.table.place(rows[k], self.keys[0])

        if "" in names:
            raise ValueError(f"{in_header(names.index(''))} has no name: name it or delete it")
        if "" in row_names:
            raise ValueError(
                f"{in_rows(row_names.index(''))}: the row's name is missing. Choose other names "
                "with name_column=, or leave out such rows with drop_rows=[''] (--drop-rows '')"
            )
        samples, place = (names, in_header) if self.is_by_feature else (row_names, in_rows)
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
            "dropped_rows": [
                *table.header.dropped_rows,
                *(self.row_names[i] for i in np.flatnonzero(is_unused)),
            ],
            "dropped_sheets": list(table.source.dropped_sheets),
        }


def _none_listed(names: list[str]) -> ValueError:
    return ValueError(f"no column of the table of samples holds its names: {some_of(names)}")
