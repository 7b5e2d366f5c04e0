"""Forms the smaller Gram matrix of an operator, wherever its data lie."""

from functools import partial
from typing import Any

import numpy as np

from spikefast._data.tiling import Tile
from spikefast._linalg.design import subtract_product
from spikefast._linalg.operator import Operator
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import BLOCK_VALUES, LANES
from spikefast._runtime.threads import spans


def gram_matrix(operator: Operator) -> Floats:
    """AA' = P (WSS'W) P if A is wide, and else A'A = S'WWS - BB'."""
    if operator.data.is_stored and operator.is_wide:
        return _by_products(operator)
    gram = _by_panels(operator) if operator.data.is_stored else _in_memory(operator)
    if operator.is_wide:
        return operator.design.project_gram(gram)
    fit = operator.fit()
    return subtract_product(gram, fit, fit)


def _weighted_tile(operator: Operator, tile: Tile, out: Any = None) -> Any:
    """A tile of WS, as an array or a CSR matrix."""
    chunk = operator.scaled.read(tile, out)
    if operator.design.is_weighted:
        chunk.scale_rows(operator.design.weights[tile.rows])
    return chunk.as_matrix()


def _in_memory(operator: Operator) -> Floats:
    """The smaller Gram matrix of WS."""
    n, d = operator.shape
    context = operator.data.context
    if operator.data.is_sparse:
        whole = _weighted_tile(operator, Tile(slice(0, n), slice(0, d)))
        return context.loops.sparse_gram(whole, context.workers)

    def read(rows: slice, columns: slice, out: Floats) -> None:
        _weighted_tile(operator, Tile(rows, columns), out.reshape(-1))

    return context.loops.dense_gram(read, operator.shape, context.workers)


def _by_panels(operator: Operator) -> Floats:
    """S'WWS of a store: one pass for each panel of columns that fits in a few blocks of memory."""

    def add(panel: slice, tile: Tile, out: Floats) -> None:
        block = _weighted_tile(operator, tile)
        product = block.T @ block[:, panel]
        out += product.toarray() if operator.data.is_sparse else product

    d = operator.shape[1]
    panels = [
        operator.data.tiling.sum(partial(add, panel), axis=1, width=panel.stop - panel.start)
        for panel in spans(d, 2 * BLOCK_VALUES // d)
    ]
    return np.hstack(panels)


def _by_products(operator: Operator) -> Floats:
    """AA' of a store, whose bands never meet in memory: its product with the identity."""
    n, d = operator.shape
    panels = [
        operator.gram_times(np.eye(n, panel.stop - panel.start, -panel.start))
        for panel in spans(n, max(4 * BLOCK_VALUES // d, LANES))
    ]
    return np.hstack(panels)
