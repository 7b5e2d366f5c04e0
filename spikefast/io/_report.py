"""Tell the user what a file was taken for, and what was left out of it."""

import os
import warnings
from typing import Any

from spikefast._runtime.text import some_of
from spikefast.io._options import Options


def describe_reading(data: Any) -> str:
    """In a sentence, or nothing."""
    facts = _facts(data)
    taken_for = [] if facts.get("format", "table") == "table" else [f"read as {facts['format']}"]
    return "; ".join(taken_for + _losses(facts))


def warn_of_losses(path: str | os.PathLike[str], data: Any, options: Options) -> None:
    """Warn the caller of a public function, except of what they asked to have left out."""
    facts = _facts(data)
    for kind, told in ("columns", options.drop_columns), ("rows", options.drop_rows):
        key = f"dropped_{kind}"
        facts[key] = [name for name in facts.get(key, ()) if name not in told]
    if options.sample_columns:
        facts["dropped_columns"] = []
    if losses := _losses(facts):
        warnings.warn(f"{path}: {'; '.join(losses)}", stacklevel=3)


def _facts(data: Any) -> dict[str, Any]:
    """A DataFrame would search all its columns for one called uns, so attrs comes first."""
    return dict(data.attrs if hasattr(data, "attrs") else getattr(data, "uns", {}))


def _losses(facts: dict[str, Any]) -> list[str]:
    parts = []
    for kind in "columns", "rows", "features", "samples", "sheets", "folders":
        if dropped := [name or "(unnamed)" for name in facts.get(f"dropped_{kind}", ())]:
            parts.append(f"left out the {kind} {some_of(dropped, most=30)}")
    if dates := facts.get("names_like_dates"):
        parts.append(
            f"some names are dates, as Excel makes of genes such as MARCH1: {some_of(dates)}"
        )
    return parts
