"""Print a board's figures as a Markdown table."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np


def print_table(
    header: Sequence[str], rows: Mapping[str, Iterable[float | str]], number_format: str = ".2f"
) -> None:
    """Print a line for each row, with its name in the first column."""
    print(_line(header))
    print(_line(["---"] * len(header)))
    for name, row in rows.items():
        cells = [cell if isinstance(cell, str) else format(cell, number_format) for cell in row]
        print(_line([name, *cells]))
    print(flush=True)


def with_mean(rows: Mapping[str, Sequence[float]]) -> dict[str, Sequence[float]]:
    """The rows, and after them the mean of each column."""
    return {**rows, "mean": np.mean(list(rows.values()), axis=0)}


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"
