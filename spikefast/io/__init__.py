"""Read matrices from the files that sequencing tools and spreadsheets write."""

from spikefast.io._files import matrix_name
from spikefast.io._read import find_matrices, read_matrix
from spikefast.io._samples import read_samples

__all__ = ["find_matrices", "matrix_name", "read_matrix", "read_samples"]
