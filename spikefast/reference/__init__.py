"""The kernels in plain, dense numpy, as the papers print them."""

from spikefast.reference import _loops as _loops
from spikefast.reference._negative_binomial import nb_distances, nb_fit
from spikefast.reference._scatter import scatter
from spikefast.reference._spectra import null_sampler, spectrum_sampler
from spikefast.reference._stieltjes import sample_psi, sample_stieltjes

__all__ = [
    "nb_distances",
    "nb_fit",
    "null_sampler",
    "sample_psi",
    "sample_stieltjes",
    "scatter",
    "spectrum_sampler",
]
