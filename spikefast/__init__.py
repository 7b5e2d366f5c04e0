"""Count the principal components that are signal in RNA-seq and other wide data."""

from spikefast import kernels, reference, simulate
from spikefast._base.law import NoiseLaw
from spikefast.spikes.algorithm1 import simulate_top_eigenvalue
from spikefast.spikes.count import count_spikes
from spikefast.spikes.decompose import spectrum
from spikefast.spikes.result import SpikeCount
from spikefast.spikes.spectrum import Spectrum
from spikefast.theory.discrete import Discrete, PointMass
from spikefast.theory.gamma import TruncatedGamma
from spikefast.theory.psi import psi, upper_edge

__version__ = "0.1.0"

__all__ = [
    "Discrete",
    "NoiseLaw",
    "PointMass",
    "Spectrum",
    "SpikeCount",
    "TruncatedGamma",
    "count_spikes",
    "kernels",
    "psi",
    "reference",
    "simulate",
    "simulate_top_eigenvalue",
    "spectrum",
    "upper_edge",
]
