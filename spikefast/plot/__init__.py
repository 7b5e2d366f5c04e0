"""Plots, with matplotlib. Each draws on the axes given, or on new ones, and returns them."""

from spikefast.plot._associations import associations
from spikefast.plot._clusters import embedding, error_curve, hc_curve, residuals
from spikefast.plot._curves import coverage
from spikefast.plot._markers import markers
from spikefast.plot._outlier import outlier
from spikefast.plot._psi_curves import envelope, envelope_panels, psi
from spikefast.plot._scores import scores
from spikefast.plot._spectra import comparison, count_histogram, histogram, scree
from spikefast.plot._tree import tree

__all__ = [
    "associations",
    "comparison",
    "count_histogram",
    "coverage",
    "embedding",
    "envelope",
    "envelope_panels",
    "error_curve",
    "hc_curve",
    "histogram",
    "markers",
    "outlier",
    "psi",
    "residuals",
    "scores",
    "scree",
    "tree",
]
