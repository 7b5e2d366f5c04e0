"""Data whose truth is known, for demonstrations, tests and studies. Each call draws afresh."""

from spikefast.simulate._counts import ClusteredCounts, clustered_counts
from spikefast.simulate._depths import coverage
from spikefast.simulate._gaussian import spiked_gaussian, spikes_of_strength
from spikefast.simulate._gene import gene_coverage

__all__ = [
    "ClusteredCounts",
    "clustered_counts",
    "coverage",
    "gene_coverage",
    "spiked_gaussian",
    "spikes_of_strength",
]
