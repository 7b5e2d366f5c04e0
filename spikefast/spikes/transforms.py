"""The log transforms of read counts, applied to one block at a time."""

from typing import Literal, TypeAlias

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.checks import check_choice
from spikefast._base.table import BlockReader, Table

Transform: TypeAlias = Literal["log10", "log-normalize"] | None
TRANSFORMS = (None, "log10", "log-normalize")


def block_reader(table: Table, transform: Transform) -> BlockReader:
    """Reads blocks of the transformed table in double precision."""
    values = table.values
    check_choice("transform", transform, TRANSFORMS)
    if transform is None:
        return lambda samples, features, out: np.copyto(out, values[samples, features])
    if not values.min() >= 0:
        table.refuse_cells(lambda block: block < 0, f"{transform} needs counts, none negative")

    def read_log10(samples: slice, features: slice, out: Floats) -> None:
        np.log10(np.add(values[samples, features], 1.0, out=out, dtype=float), out=out)

    if transform == "log10":
        return read_log10
    table.refuse_non_finite()
    scales = depth_scales(values.sum(axis=1, dtype=float))

    def read_normalized(samples: slice, features: slice, out: Floats) -> None:
        np.log1p(np.multiply(values[samples, features], scales[samples, None], out=out), out=out)

    return read_normalized


def depth_scales(depths: Floats) -> Floats:
    """What brings each sample to the median depth. An empty sample stays empty."""
    filled = depths > 0
    median = np.median(depths[filled]) if filled.any() else 1.0
    return median / np.where(filled, depths, median)
