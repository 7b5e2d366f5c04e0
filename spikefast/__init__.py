"""Count the principal components that are signal in RNA-seq and other wide data."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, which keeps `import spikefast` instant and the extras optional.
# __init__.pyi lists them again for type checkers.
_MODULES = ("hc", "io", "kernels", "methods", "plot", "reference", "simulate", "sklearn", "tl")
_HOMES = {
    "Clustering": "clusters.result",
    "Discrete": "theory.discrete",
    "GoodnessOfFit": "clusters.nb_test",
    "MarchenkoPastur": "theory.marchenko_pastur",
    "NoiseLaw": "_base.law",
    "PointMass": "theory.discrete",
    "PsiEnvelope": "envelope.result",
    "Spectrum": "spikes.spectrum",
    "SpikeCount": "spikes.result",
    "SpikeCounts": "batch.results",
    "TracyWidom": "theory.tracy_widom",
    "TruncatedGamma": "theory.gamma",
    "clustering_error": "clusters.error",
    "count_spikes": "spikes.count",
    "count_spikes_many": "batch.many",
    "fit_noise": "spikes.fit",
    "hc_threshold": "hc.threshold",
    "higher_criticism": "hc.statistics",
    "ifpca": "clusters.ifpca",
    "nb_goodness_of_fit": "clusters.nb_test",
    "noise_moments": "theory.moments",
    "psi_envelope": "envelope.envelope",
    "simulate_top_eigenvalue": "spikes.algorithm1",
    "spectral_moments": "theory.moments",
    "spectrum": "spikes.decompose",
}
__all__ = [*_HOMES, "get_include"]


def get_include() -> str:
    """The folder for Cython's `include_path`, so that it finds `spikefast/capi.pxd`."""
    return os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"spikefast.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'spikefast' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"spikefast.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_MODULES, *_HOMES, "__version__", "get_include"])
