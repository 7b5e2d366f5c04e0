"""The prepared matrix as a linear operator, its two solvers, and its spectrum."""
