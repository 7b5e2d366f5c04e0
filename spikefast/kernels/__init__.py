"""The fast kernels, in Cython and C. `spikefast.reference` has the same functions in numpy."""

from spikefast.kernels import _loops as _loops
from spikefast.kernels._nb_fit import nb_fit
from spikefast.kernels._nb_test import nb_distances
from spikefast.kernels._null import null_sampler
from spikefast.kernels._scatter import scatter
from spikefast.kernels._simd import instruction_set, instruction_sets, use_instruction_set
from spikefast.kernels._spectra import spectrum_sampler
from spikefast.kernels._stieltjes import sample_psi, sample_stieltjes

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
