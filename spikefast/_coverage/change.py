"""What happened in one sample, whichever evidence shows it."""

from typing import NamedTuple

import numpy as np

SKIPPED_EXON = "skipped exon"
KEPT_INTRON = "kept intron"
NEW_SPLICE_SITE = "new splice site"
PSEUDO_EXON = "pseudo-exon"
GAIN = "gain"
LOSS = "loss"
HALF_READ = 0.5  # keeps a fold change finite where there are no reads


class Change(NamedTuple):
    """The fields are those of `ShapeOutliers.outliers`, but `start` and `stop` are places."""

    kind: str
    evidence: str
    start: int
    stop: int
    log2_fold: float
    observed: float
    expected: float
    share: float


def log2_fold(observed_depth: float, expected_depth: float) -> float:
    return float(np.log2((observed_depth + HALF_READ) / (expected_depth + HALF_READ)))
