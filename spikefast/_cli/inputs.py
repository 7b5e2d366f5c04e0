"""From the command line to data."""

import sys
from argparse import Namespace
from typing import Any, Literal

from spikefast._batch.sources import load
from spikefast._matrix.matrix import as_table
from spikefast._matrix.transforms import Transform


def reading_options(options: Namespace) -> dict[str, Any]:
    return {"features_in_rows": options.features_in_rows, "layer": options.layer}


def chosen_transform(options: Namespace) -> Transform | Literal["auto"]:
    return None if options.transform == "none" else options.transform


def read_one(options: Namespace, transform: Transform | Literal["auto"]) -> tuple[Any, Transform]:
    data, applied = load(options.file, transform, reading_options(options))
    table = as_table(data)
    n_samples, n_features = table.values.shape
    say(describe_read(options.file.name, n_samples, n_features, applied))
    if dropped := getattr(data, "attrs", {}).get("dropped_columns"):
        say(f"Left out as annotation or totals: {', '.join(filter(None, dropped))}")
    return table, applied


def describe_read(name: str, n_samples: int, n_features: int, transform: str | None) -> str:
    ending = "" if transform in (None, "none") else f", and applied {transform}"
    return f"{name}: read {n_samples} samples and {n_features} features{ending}"


def say(message: object) -> None:
    print(message, file=sys.stderr)
