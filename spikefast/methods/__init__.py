"""Other ways to count spikes. Each takes a matrix or a Spectrum, and returns a `SpikeCount`."""

from spikefast.methods.bulk_matching import bema
from spikefast.methods.comparison import Comparison, compare
from spikefast.methods.eigenvalue_gaps import onatski, passemier_yao
from spikefast.methods.optimal_threshold import screenot
from spikefast.methods.parallel import parallel_analysis
from spikefast.methods.white_noise import kritchman_nadler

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
