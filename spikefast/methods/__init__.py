"""Other ways to count spikes. Each takes a matrix or a Spectrum, and returns a `SpikeCount`."""

from spikefast.methods._bulk_matching import bema
from spikefast.methods._comparison import Comparison, compare
from spikefast.methods._eigenvalue_gaps import onatski, passemier_yao
from spikefast.methods._optimal_threshold import screenot
from spikefast.methods._parallel import parallel_analysis
from spikefast.methods._white_noise import kritchman_nadler

__all__ = [
    "Comparison",
    "bema",
    "compare",
    "kritchman_nadler",
    "onatski",
    "parallel_analysis",
    "passemier_yao",
    "screenot",
]
