"""Which line of a table is its header, for matrices and tables of samples alike."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from spikefast.io import _formats as known
from spikefast.io._lines import Line, first_lines, has_numbers

SAY_HEADER = "Say which with header=True or header=False (--header, --no-header)"
NO_LINE = Line(0, 0, "")


class Header(NamedTuple):
    format: known.Format
    names: list[str]
    line: Line
    """The rows come after it."""
    dropped_rows: tuple[str, ...] = ()
    """The lines above it that are as wide as a row, by their first cells."""
    sizes: tuple[int, ...] = ()
    """What a GCT file declares: its rows, samples, columns of notes and rows of notes."""


def find_header(content: bytes, separator: str, has_header: bool | None) -> Header:
    """The first line that is as wide as the table, unless `is_header` doubts that line.

    Then the header may stand above it, behind a # or one cell short, or there may be none.
    """
    head = first_lines(content)
    lines = [line for line in head if not line.is_comment]
    rows = [line.cells(separator) for line in lines]
    if not rows:
        is_depth = any(line.text.startswith("#CHROM") for line in head)
        raise ValueError("it has a header, but no positions" if is_depth else "the file is empty")
    if re.match(known.GCT.signature, head[0].text) and len(rows) > 1:
        if len(rows[0]) not in (2, 4) or not "".join(rows[0]).isdecimal():
            raise ValueError(f"line {lines[0].number} of a GCT file must give the table's size")
        sizes = (*map(int, rows[0]), 1, 0)[:4]
        return Header(known.GCT, rows[1], lines[1], sizes=sizes)

    # Narrower lines above the table are titles.
    width = _usual_width(rows, lines[-1])
    wide = [i for i, row in enumerate(rows) if len(row) >= width]
    first = wide[0] if has_header else _first_of_the_table(rows, wide)
    verdict = False if has_header is False else is_header(rows[first], rows[first + 1 :])

    def at(i: int) -> Header:
        above = tuple(next(filter(None, rows[k])) for k in wide if k < i)
        unnamed = [""] * (lines[i].text.count(separator) + 1 - len(rows[i]))
        return Header(known.recognise(rows[i]), rows[i] + unnamed, lines[i], above)

    if verdict:
        return at(first)

    start = _first_of_the_data(lines, first, separator, width)
    above = lines[start - 1] if start else NO_LINE
    names = above.cells(separator)

    comments = [line for line in head[: head.index(lines[start])] if line.is_comment]
    if has_header is not False and (found := _behind_a_hash(comments, separator, width)):
        return found
    is_one_short = len(names) == width - 1 and not known.is_a(known.CORNER, names[0])
    if is_one_short and verdict is None:  # R leaves no gap, and puts no space in a name
        is_apart = lines[start].number > above.number + 1
        is_one_short = not is_apart and not (len(names) == 1 and " " in names[0])
    if is_one_short and verdict is None and width == 2 and has_header is not False:
        if has_header:
            return at(first)
        raise ValueError(
            f"line {lines[first].number}, {rows[first]}, could be a header under a title, or "
            f"data. {SAY_HEADER}"
        )
    # A single word may be a title, and numbers a short row, so a known format comes before those.
    is_from_r = is_one_short and width > 2 and not has_numbers(names)
    if has_header is False or (has_header is None and verdict is False and not is_from_r):
        bare = _recognise_bare(rows[first:], content)
        if bare or has_header is False:
            last_title = lines[start - 2] if start > 1 else NO_LINE
            line = last_title if has_numbers(names) else above
            return _made_up(bare or known.BARE_TABLE, len(rows[first]), line)
    if is_one_short:
        return Header(known.TABLE, ["", *names], above)
    if verdict is None or has_header:
        return at(first)
    if len(names) >= min(2, width - 1):
        raise ValueError(
            f"line {above.number} has {len(names)} cells, but line {lines[first].number} has "
            f"{len(rows[first])}: give the header one name for each column, and each row one value"
        )
    raise ValueError(
        f"line {lines[first].number} starts with {[cell[:40] for cell in rows[first][:3]]}, "
        f"which could be a header or data. {SAY_HEADER}"
    )


def is_header(row: list[str], below: list[list[str]]) -> bool | None:
    """True if a row is unlike those below it, False if it is like them, and None if unclear."""
    if _are_sites([row, *below]):
        return False
    if known.is_a(known.CORNER, row[0]) and row[0].lower() != "x":  # which is a chromosome
        return True
    over_numbers = []
    for j, cell in enumerate(row[1:100], 1):
        column = [other[j] for other in below if j < len(other)]
        if _is_label(cell) and not any(map(_is_label, column)):
            return True
        if any(known.NUMBER.fullmatch(other) and not _is_name(other) for other in column):
            over_numbers.append(cell)

    n_names = sum(map(_is_name, over_numbers))
    if n_names and n_names == len(over_numbers):
        return True
    if n_names and 3 * n_names >= len(over_numbers):
        return None
    if over_numbers or _recurs(row, below) or not any(map(_is_name, row[1:])):
        return False
    return None


def _recurs(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row below has one of its values, or its name with another number."""
    return any(
        known.stem(other[0]) == known.stem(row[0])
        or any(a == b != "" for a, b in zip(row[1:], other[1:], strict=False))
        for other in below
        if other != row  # a header may be repeated
    )


def _is_label(cell: str) -> bool:
    """Whether it is what a column of names is called."""
    return known.is_a(f"{known.FEATURE}|{known.SAMPLE}", cell[:100])


def _is_name(cell: str) -> bool:
    is_value = known.NUMBER.fullmatch(cell) or cell.lower() in known.MISSING
    is_padded = re.fullmatch(r"0\d+", cell) is not None  # no program pads a quantity with zeros
    return is_padded or not is_value


def _usual_width(rows: list[list[str]], last: Line) -> int:
    widths = Counter([len(row) for row in rows if len(row) > 1][-10:])
    if not widths:
        raise ValueError(
            f"line {last.number} has one column: a table needs names and values, separated by "
            "tabs, commas or semicolons"
        )
    return max(widths, key=lambda width: (widths[width], width))


def _first_of_the_table(rows: list[list[str]], wide: list[int]) -> int:
    """The first wide line, unless that is a title or a line of groups above a sure header."""
    for i, j, k in zip(wide[:2], wide[1:], wide[2:], strict=False):
        groups, names = rows[i][1:], rows[j][1:]  # groups repeat, and names do not
        is_above_numbers = has_numbers(rows[k]) and all(map(_is_name, names))
        if is_above_numbers and len(set(groups)) < len(set(names)) == len(names):
            return j
    for i in wide[:3]:
        if _is_label(rows[i][0]):
            is_data = has_numbers(rows[i]) or _recurs(rows[i], rows[i + 1 :])
            return wide[0] if is_data else i
    return wide[0]


def _first_of_the_data(lines: list[Line], first: int, separator: str, width: int) -> int:
    """Rows above the first wide one only look narrow, if their last cells are blank."""
    for line in reversed(lines[:first]):
        if line.text.count(separator) + 1 < width or not has_numbers(line.cells(separator)):
            break
        first -= 1
    return first


def _behind_a_hash(comments: list[Line], separator: str, width: int) -> Header | None:
    for line in comments:
        cells = line._replace(text=line.text.lstrip("# ")).cells(separator)
        names = [cell.strip("'") for cell in cells]  # deepTools quotes them so
        if len(names) < width or names[0].endswith("!"):  # as Excel's #REF! does
            continue
        is_just_above = line == comments[-1] and line.text[1].isalpha() and not has_numbers(names)
        if known.is_a(known.CORNER, names[0]) or (is_just_above and line.text[0] == "#"):
            return Header(known.recognise(names), names, line)
    return None


def _made_up(bare: known.Format, width: int, line: Line) -> Header:
    """Names for the columns of a file that has none."""
    if bare == known.BARE_TABLE:
        rest = [f"column{j + 1}" for j in range(1, width)]
    else:
        rest = [f"sample{k + 1}" for k in range(width - len(bare.header))]
    return Header(bare, [*bare.header, *rest], line)


def _are_sites(rows: list[list[str]]) -> bool:
    """A chromosome may have any name, but it repeats while its positions rise."""
    if not all(len(row) > 2 and re.fullmatch(r"\d+(\.0)?", row[1]) for row in rows):
        return False
    rises = [float(b[1]) > float(a[1]) for a, b in pairwise(rows) if a[0] == b[0]]
    is_named = re.fullmatch(r"chr\w+", rows[0][0]) is not None
    return is_named or (len(rises) > (len(rows) - 1) / 3 and sum(rises) > 0.75 * len(rises))


def _recognise_bare(rows: list[list[str]], content: bytes) -> known.Format | None:
    """The programs that write no header."""
    if (found := known.recognise(rows[0])).header:
        return found
    if _are_sites(rows):
        lengths = [float(row[2]) - float(row[1]) if row[2].isdecimal() else 0 for row in rows]
        steps = [float(b[1]) - float(a[1]) for a, b in pairwise(rows)]
        # Near a contig's start a depth can exceed its position, but then positions go one by one.
        is_by_base = 2 * steps.count(1) > len(steps) > 0 and lengths.count(1) < steps.count(1)
        is_bed = len(rows[0]) > 3 and min(lengths) > 0 and not is_by_base
        return known.BARE_INTERVALS if is_bed else known.BARE_DEPTHS
    is_pairs = len(rows[0]) == 2 and not any(known.NUMBER.fullmatch(row[0]) for row in rows[:3])
    return known.HTSEQ if is_pairs or b"no_feature" in content[-(2**16) :] else None
