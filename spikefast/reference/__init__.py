"""The kernels in plain, dense numpy, as the papers print them."""

from spikefast.reference.gram import scatter
from spikefast.reference.negative_binomial import nb_distances, nb_fit
from spikefast.reference.spectra import null_sampler, spectrum_sampler
from spikefast.reference.stieltjes import sample_psi, sample_stieltjes

__all__ = [
    "nb_distances",
    "nb_fit",
    "null_sampler",
    "sample_psi",
    "sample_stieltjes",
    "scatter",
    "spectrum_sampler",
]
