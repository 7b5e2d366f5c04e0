"""The private kernels, which the layers above reach through `Context.loops`."""

from spikefast.reference._chunks import (
    add_group_sums,
    add_moments,
    add_row_squares,
    add_times,
    add_transposed_times,
    empty_lanes,
    shift_and_scale,
)
from spikefast.reference._gram import Eigensystem, dense_gram, sparse_gram
from spikefast.reference._graph import jaccard, move_nodes
from spikefast.reference._log_normalize import log_normalize, solve_shares
from spikefast.reference._neighbours import nearest
from spikefast.reference._scan import scan_windows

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
