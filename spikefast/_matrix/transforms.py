"""The log transforms of read counts. They keep zeros, so a sparse matrix stays sparse."""

from typing import Any, Literal, TypeAlias

import numpy as np

from spikefast._matrix.matrix import Table
from spikefast._runtime.arrays import Floats
from spikefast._runtime.blocks import BLOCK_CELLS, Blocks, is_sparse, per_entry, with_data
from spikefast._runtime.checks import check_choice

Transform: TypeAlias = Literal["log10", "log-normalize"] | None
TRANSFORMS = (None, "log10", "log-normalize")


def transformed(table: Table, transform: Transform) -> Any:
    """The matrix for the kernels. A dense one is transformed a block at a time, as it is read."""
    values = table.values
    if check_choice("transform", transform, TRANSFORMS) is None:
        return values
    if not table.stored.min(initial=0) >= 0:
        table.refuse_non_finite()
        table.refuse_cells(lambda block: block < 0, f"{transform} needs counts, none negative")
    scales = None
    if transform == "log-normalize":
        table.refuse_non_finite()
        scales = _depth_scales(table.totals(axis=1))

    def apply(counts: Any, scale: Floats | None, out: Floats) -> Floats:
        if scale is None:
            return np.log10(np.add(counts, 1.0, out=out, dtype=float), out=out)
        return np.log1p(np.multiply(counts, scale, out=out), out=out)

    def look_up(samples: slice, features: slice, out: Floats) -> None:
        logs.take(values[samples, features], out=out, mode="clip")

    def read(samples: slice, features: slice, out: Floats) -> None:
        apply(values[samples, features], None if scales is None else scales[samples, None], out)

    if is_sparse(values):
        by_entry = None if scales is None else per_entry(values, scales, axis=0)
        return with_data(values, apply(values.data, by_entry, np.empty(len(values.data))))
    if scales is None and values.dtype.kind in "iu" and values.dtype != np.uint64:
        size = int(values.max()) + 1
        if size <= min(values.size // 4, BLOCK_CELLS):  # a table of logs is several times quicker
            logs = apply(np.arange(size), None, np.empty(size))
            return Blocks(look_up, values.shape)
    return Blocks(read, values.shape)


def _depth_scales(depths: Floats) -> Floats:
    """What brings each sample to the median depth. An empty sample stays empty."""
    filled = depths > 0
    median = np.median(depths[filled]) if filled.any() else 1.0
    return median / np.where(filled, depths, median)
