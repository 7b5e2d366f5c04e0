"""A PCA that knows when to stop, and how far to trust each component."""
