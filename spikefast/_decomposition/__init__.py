"""One decomposition that keeps its data: the solvers, equal noise, and the spectrum."""
