"""One decomposition that keeps its data: solvers, spectra and principal components."""
