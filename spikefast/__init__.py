"""Count the principal components that are signal in RNA-seq and other wide data."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Names load on first use, which keeps `import spikefast` instant and the extras optional.
# __init__.pyi lists them again for type checkers.
_MODULES = ("hc", "io", "kernels", "methods", "plot", "reference", "simulate", "sklearn", "tl")
_HOMES = {
    "Clustering": "_clusters.result",
    "Discrete": "_theory.discrete",
    "GoodnessOfFit": "_clusters.screen_nb",
    "MarchenkoPastur": "_theory.marchenko_pastur",
    "NoiseLaw": "_theory.law",
    "PointMass": "_theory.discrete",
    "PrincipalComponents": "_pca.result",
    "PsiEnvelope": "_spikes.envelope",
    "ShapeOutliers": "_coverage.result",
    "Spectrum": "_linalg.spectrum",
    "SpikeCount": "_spikes.result",
    "SpikeCounts": "_batch.results",
    "TracyWidom": "_theory.tracy_widom",
    "TruncatedGamma": "_theory.gamma",
    "clustering_error": "_clusters.error",
    "count_spikes": "_spikes.count",
    "count_spikes_many": "_batch.many",
    "fit_noise": "_spikes.fit",
    "hc_threshold": "hc._threshold",
    "higher_criticism": "hc._statistics",
    "ifpca": "_clusters.ifpca",
    "nb_goodness_of_fit": "_clusters.screen_nb",
    "noise_moments": "_theory.moments",
    "pca": "_pca.pca",
    "psi_envelope": "_spikes.envelope",
    "shape_outliers": "_coverage.outliers",
    "simulate_top_eigenvalue": "_spikes.algorithm1",
    "spectral_moments": "_theory.moments",
    "spectrum": "_prepare.spectra",
}
__all__ = [*_HOMES, "get_include"]


def get_include() -> str:
    """The folder for Cython's `include_path`, so that it finds `spikefast/capi.pxd`.

    Returns
    -------
    str
        The folder that holds the package.

    Examples
    --------
    >>> import spikefast as sf
    >>> from pathlib import Path
    >>> Path(sf.get_include(), "spikefast", "capi.pxd").exists()
    True
    """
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
