"""Where the lines and cells of a text begin and end.

`unquote` deals with all quotes at the start. After it, every line break ends a row and every
separator ends a cell, so no later step can disagree about either.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from spikefast.io._formats import NUMBER

# These stand for a separator and a line break inside a cell, until `restore` puts them back.
INNER_SEPARATOR, INNER_BREAK = "\x1f", "\x1e"
COMMENT = r"\s*[#!]|track (name|type)=|browser (position|hide)"


class Line(NamedTuple):
    number: int
    end: int  # in bytes
    text: str

    @property
    def is_comment(self) -> bool:
        return re.match(COMMENT, self.text) is not None

    def cells(self, separator: str) -> list[str]:
        """Without the empty cells at the end."""
        cells = list(map(str.strip, self.text.split(separator)))
        if INNER_SEPARATOR in self.text or INNER_BREAK in self.text:
            cells = [restore(cell, separator) for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells


def lines_of(content: bytes) -> Iterator[Line]:
    """Those that hold more than separators, with their numbers in the file."""
    number = 1
    for match in re.finditer(rb"([^\r\n]*)(?:\r\n?|\n|$)", content):
        text = match[1].decode(errors="replace")
        if re.search(r"[^\s,;|]", text):
            yield Line(number, match.end(), text)
        number += 1 + text.count(INNER_BREAK)


def first_lines(content: bytes) -> list[Line]:
    """Enough to get past a title and to outvote a ragged row, with the comments among them."""
    lines: list[Line] = []
    n_rows = n_characters = 0
    for line in lines_of(content):
        lines.append(line)
        if not line.is_comment:
            n_rows += 1
            n_characters += len(line.text)
        if n_rows == 30 or (n_rows > 4 and n_characters > 2**14):
            break
    return lines


def has_numbers(cells: list[str]) -> bool:
    """Whether a row has a number after its name."""
    return any(NUMBER.fullmatch(cell.strip()) for cell in islice(cells, 1, None))


def find_separator(content: bytes) -> tuple[str, int]:
    """The mark that cuts the first lines most evenly, and how many of it a row has."""
    start = "\n".join(line.text for line in first_lines(content) if not line.is_comment)
    lines = re.sub(r'"[^"\t]*"', "x", start).split("\n")

    def is_usual(mark: str) -> bool:
        last = lines[-4:]
        return 2 * sum(mark in line for line in last) >= len(last)

    def counts(mark: str) -> Counter[int]:
        return Counter(line.count(mark) for line in reversed(lines) if mark in line)

    def merit(mark: str) -> tuple[int, bool]:
        return max(counts(mark).values()), any(has_numbers(line.split(mark)) for line in lines)

    # Text seldom holds a tab, and often holds a space.
    for marks in "\t", ";,", "| ":
        if usual := [mark for mark in marks if is_usual(mark)]:
            best = max(usual, key=merit) if len(usual) > 1 else usual[0]
            return best, counts(best).most_common(1)[0][0]
    return "\t", 1


def unquote(content: bytes, separator: str, separators_in_row: int) -> bytes:
    """Take the quotes off each cell that both starts and ends with one. Other quotes are text."""
    mark = separator.encode()
    if b'"' in content:
        at_start = rb'(?:(?<![^%b\r\n]")|(?<=[%b] "))' % (mark, mark)
        at_end = rb"(?= *[%b\r\n]| *$)" % mark
        parts = re.split(rb'"%b([^"]*+(?:""[^"]*+)*+)"%b' % (at_start, at_end), content)
        parts[1::2] = _hidden(parts, mark, separators_in_row)
        content = b"".join(parts)
    if separator == " ":  # columns may be lined up with several
        content = re.sub(rb"(?<![^ \r\n]) +| +(?=[\r\n]|$)", b"", content)
    return content


def _hidden(parts: list[bytes], mark: bytes, separators_in_row: int) -> list[bytes]:
    """The quoted cells, which are every second part, with stand-ins for what would end them."""
    cells = parts[1::2]
    joined = b"\0".join(cells)  # so that one pass serves them all
    text = joined.replace(b'""', b'"').replace(mark, INNER_SEPARATOR.encode())
    text, n_breaks = re.subn(rb"\r\n?|\n", INNER_BREAK.encode(), text)
    hidden = text.split(b"\0") if cells else []
    if mark == b" ":  # an empty cell would be lost among the spaces
        hidden = [cell or INNER_SEPARATOR.encode() for cell in hidden]

    # Two stray quotes can look like one cell, which then holds a whole row's separators.
    for k, cell in enumerate(cells if n_breaks and mark != b" " else ()):
        if cell.count(mark) < separators_in_row or not re.search(rb"[\r\n]", cell):
            continue
        if mark == b"\t":
            hidden[k] = b'"' + cell + b'"'  # nobody types tabs into a note
            continue
        after = b"".join(parts[2 * k + 2 : 2 * (k + 2 + separators_in_row) : 2])
        rest_of_row = re.split(rb"[\r\n]", after, maxsplit=1)[0]
        later = (cell + b'"' + rest_of_row).splitlines()[1:]
        if any(line.count(mark) >= separators_in_row for line in later):
            first = len((b"".join(parts[: 2 * k + 1]) + b'"').splitlines())
            raise ValueError(
                f"line {first} has a quote that is not closed until line {first + len(later)}, so "
                "the lines could be one cell or several rows. Remove the quotes, or the line breaks"
            )
    return hidden


def restore(cell: str, separator: str) -> str:
    """A cell's text as it was written, without the spaces around it."""
    return cell.replace(INNER_SEPARATOR, separator).replace(INNER_BREAK, "\n").strip()
