"""The private kernels, which the layers above reach through `Context.loops`."""

from spikefast.kernels._chunks import (
    add_group_sums,
    add_moments,
    add_row_squares,
    add_times,
    add_transposed_times,
    empty_lanes,
    shift_and_scale,
)
from spikefast.kernels._gram import dense_gram, sparse_gram
from spikefast.kernels._graph import jaccard, move_nodes
from spikefast.kernels._lapack import Eigensystem
from spikefast.kernels._log_normalize import log_normalize, solve_shares
from spikefast.kernels._neighbours import nearest
from spikefast.kernels._scan import scan_windows

__all__ = [
    "Eigensystem",
    "add_group_sums",
    "add_moments",
    "add_row_squares",
    "add_times",
    "add_transposed_times",
    "dense_gram",
    "empty_lanes",
    "jaccard",
    "log_normalize",
    "move_nodes",
    "nearest",
    "scan_windows",
    "shift_and_scale",
    "solve_shares",
    "sparse_gram",
]
