"""The fast kernels, in Cython and C. `spikefast.reference` has the same functions in numpy."""

from spikefast.kernels._nb_fit import nb_fit
from spikefast.kernels._nb_test import nb_distances
from spikefast.kernels._simd import instruction_set, instruction_sets, use_instruction_set
from spikefast.kernels._stieltjes import sample_psi, sample_stieltjes
from spikefast.kernels.null import null_sampler
from spikefast.kernels.scatter_of import scatter
from spikefast.kernels.whole import spectrum_sampler

__all__ = [
    "instruction_set",
    "instruction_sets",
    "nb_distances",
    "nb_fit",
    "null_sampler",
    "sample_psi",
    "sample_stieltjes",
    "scatter",
    "spectrum_sampler",
    "use_instruction_set",
]
