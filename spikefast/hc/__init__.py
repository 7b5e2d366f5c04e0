"""Higher Criticism: is anything going on among many p-values, and which of them to keep?"""

from spikefast.hc._null import critical_value, null_pvalue
from spikefast.hc._statistics import HigherCriticism, detection_boundary, higher_criticism, tukey
from spikefast.hc._threshold import ThresholdSearch, hc_threshold, threshold_search

__all__ = [
    "HigherCriticism",
    "ThresholdSearch",
    "critical_value",
    "detection_boundary",
    "hc_threshold",
    "higher_criticism",
    "null_pvalue",
    "threshold_search",
    "tukey",
]
