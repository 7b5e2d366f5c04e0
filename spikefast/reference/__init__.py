"""The kernels in plain, dense numpy, as the papers print them."""

from spikefast.reference.spectra import null_sampler, scatter_eigenvalues, spectrum_sampler
from spikefast.reference.stieltjes import sample_psi, sample_stieltjes

__all__ = [
    "null_sampler",
    "sample_psi",
    "sample_stieltjes",
    "scatter_eigenvalues",
    "spectrum_sampler",
]
