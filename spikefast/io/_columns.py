"""Which columns of a matrix are data, by what the user, the format and the header say."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from spikefast._runtime.text import some_of
from spikefast.io import _formats as known
from spikefast.io._options import Options
from spikefast.io._table import Table


def listed_names(samples: Any, names: list[str]) -> set[str]:
    """The names that a table of samples lists, in whichever column holds most of them."""
    wanted = set(names) - {""}
    distinct = [column for _, column in samples.items() if column.dropna().is_unique]
    columns = [set(map(str, cells)) for cells in (samples.index, *distinct)]
    best = max(columns, key=lambda cells: len(cells & wanted))
    unmatched = {known.letters(name): name for name in best - wanted}
    for name in sorted(wanted - best) if best & wanted else ():
        if other := unmatched.get(known.letters(name)):
            raise ValueError(
                f"it has {name!r} where the table of samples has {other!r}. Spell them alike"
            )
    return best & wanted


def listed_samples(samples: Any, names: list[str], shown: Sequence[str] = ()) -> set[str]:
    """The same, where there must be some. Otherwise the error has the names, or those `shown`."""
    if listed := listed_names(samples, names):
        return listed
    raise ValueError(
        f"no column of the table of samples holds its names: {some_of(shown or names)}"
    )


def chosen_columns(table: Table, keys: list[int], options: Options) -> list[int]:
    """The samples' columns, if the user or the format says which they are. Otherwise none."""
    names = table.names
    free = [j for j, name in enumerate(names) if j not in keys and name not in options.drop_columns]
    kept = [j for j, name in enumerate(names) if name in options.keep_columns]
    intensities = known.intensity_columns(table.format, names)
    short_names = [intensities.get(j, name) for j, name in enumerate(names)]
    chosen = []
    if options.sample_columns:
        for wanted in options.sample_columns:
            found = [j for j in free if wanted in (names[j], short_names[j])]
            found = found or [j for j in free if names[j] and fnmatchcase(names[j], wanted)]
            if not found:
                raise ValueError(
                    f"no column matches {wanted!r}, in which * stands for any text. They are "
                    f"{some_of(names, most=30)}"
                )
            chosen += found
    elif table.format.counts:
        return kept
    elif options.samples is not None:
        labels = max(
            short_names, names, key=lambda these: len(listed_names(options.samples, these))
        )
        shown = [labels[j] for j in intensities]
        listed = listed_samples(options.samples, [labels[j] for j in free], shown)
        chosen = [j for j in free if labels[j] in listed]
    else:
        chosen = [j for j in free if j in intensities]
        _check_one_measure({short_names[j]: names[j] for j in chosen})
    return sorted({*chosen, *kept}) if chosen else []


def _check_one_measure(columns: dict[str, str]) -> None:
    """With labels, as in SILAC, a sample has a column for each channel and one for their sum."""
    for sample, name in columns.items():
        if whole := columns.get(sample.partition(" ")[2]):
            raise ValueError(
                f"{name!r} could be a sample or a part of {whole!r}. Name the samples with "
                "sample_columns= (--sample-columns)"
            )


def numeric_columns(
    table: Table, keys: list[int], options: Options, is_by_feature: bool
) -> list[int]:
    """The columns of numbers that neither the format nor their names rule out."""
    names, program = table.names, table.format
    if program.counts:
        return known.matching("|".join(map(known.letters, program.counts)), names)
    dropped = {*keys, *(j for j, name in enumerate(names) if name in options.drop_columns)}
    if program.name != known.TABLE.name:
        dropped.update(range(program.keys))
    elif keys and known.is_a(known.CORNER, names[0]):
        dropped.add(0)
    if sizes := table.header.sizes:
        dropped.update(range(1 + sizes[2]))
    is_long_bed = program == known.BARE_INTERVALS and len(names) > 6
    if is_long_bed and set(table.text(5)) <= {"+", "-", "."}:
        is_bed12 = len(names) > 12 and any("," in cell for cell in table.text(10))
        dropped.update(range(12 if is_bed12 else 6))
    if program.annotation:
        dropped.update(known.matching(program.annotation, names))
    if program in (known.TABLE, known.INTERVALS):
        about = known.ABOUT_FEATURES if is_by_feature else f"{known.ABOUT_SAMPLES}|{known.SAMPLE}"
        dropped.update(known.matching(f"{known.TOTAL}|{about}", names))
        dropped.update(j for j, name in enumerate(names) if known.IDENTIFIER.search(name[-5:]))
    return [
        j
        for j, name in enumerate(names)
        if name in options.keep_columns or (j not in dropped and table.is_numeric(j))
    ]
