"""The kernels in plain, dense numpy, as the papers print them."""

from spikefast.reference.spectra import null_sampler, scatter_eigenvalues

__all__ = ["null_sampler", "scatter_eigenvalues"]
