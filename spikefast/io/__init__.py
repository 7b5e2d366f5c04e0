"""Read matrices from the files that sequencing tools and spreadsheets write."""

from spikefast.io._coverage import Coverage, read_coverage
from spikefast.io._files import matrix_name
from spikefast.io._read import find_matrices, read_matrix
from spikefast.io._samples import read_samples

__all__ = [
    "Coverage",
    "find_matrices",
    "matrix_name",
    "read_coverage",
    "read_matrix",
    "read_samples",
]
