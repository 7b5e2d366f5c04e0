"""Pieces of the sentences that results print."""

from collections.abc import Sequence
from typing import Any


def some_of(items: Sequence[Any], separator: str = ", ", most: int = 10) -> str:
    shown = separator.join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
