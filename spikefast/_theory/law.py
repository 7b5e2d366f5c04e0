"""The protocol of noise laws, and how to integrate over one."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy.special import expit

from spikefast._runtime.arrays import Floats


@runtime_checkable
class NoiseLaw(Protocol):
    """The law of the features' noise variances: the paper's population spectral distribution.

    Any object with this one method is a law, frozen `scipy.stats` distributions included. It is
    taken to be continuous, unless it also has the arrays `values` and `weights` of `Discrete`.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> from scipy import stats
    >>> isinstance(stats.uniform(0.2, 1.6), sf.NoiseLaw)
    True
    """

    def ppf(self, q: Floats, /) -> Any:
        """The variance under which a share q of the features lie, for an array of q in [0, 1]."""


# The trapezoid rule in logit(q) converges exponentially, whatever the law does at its ends. It
# reaches further up than down because a skewed law has all its variance in q near 1.
_NODES = expit(np.arange(-20, 34.1, 0.5))
_WEIGHTS = _NODES * expit(-np.arange(-20, 34.1, 0.5))
_WEIGHTS /= _WEIGHTS.sum()


def check_law(law: object) -> NoiseLaw:
    """Refuse what is not a law of variances."""
    if not isinstance(law, NoiseLaw) or isinstance(law, type) or not callable(law.ppf):
        raise TypeError(
            f"a noise law needs a ppf method, as PointMass(1.0) has; got {type(law).__name__}"
        )
    if hasattr(law, "values") and hasattr(law, "weights"):
        _check_atoms(np.asarray(law.values), np.asarray(law.weights))
    elif not quantiles(law, np.array([0.0, 0.5, 1 - 1e-15]))[-1] > 0:
        raise ValueError("the noise law's ppf gives no positive variance")
    return law


def _check_atoms(values: Floats, weights: Floats) -> None:
    if values.ndim != 1 or values.shape != weights.shape:
        raise ValueError("the noise law's values and weights must be vectors of the same length")
    for name, array in ("values", values), ("weights", weights):
        if array.dtype.kind not in "iuf" or not (np.isfinite(array) & (array >= 0)).all():
            raise ValueError(f"the noise law's {name} must be finite numbers >= 0")
    with np.errstate(over="ignore"):
        if not 0 < weights.sum(dtype=float) < np.inf:
            raise ValueError("the noise law's weights must have a positive, finite sum")


def quantiles(law: NoiseLaw, q: Floats) -> Floats:
    """`law.ppf(q)`, checked, since the law may be the user's."""
    values = np.asarray(law.ppf(q), dtype=float)
    if values.shape != q.shape or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("the noise law's ppf must give one finite variance >= 0 for each q < 1")
    ordered = values.ravel()[np.argsort(q, axis=None)]
    if (ordered[1:] < ordered[:-1] * (1 - 1e-6)).any():
        raise ValueError("the noise law's ppf must not decrease")
    return values


def atoms(law: NoiseLaw) -> tuple[Floats, Floats] | None:
    """The ascending values and the weights of a discrete law; None for a continuous one."""
    if not (hasattr(law, "values") and hasattr(law, "weights")):
        return None
    values, weights = np.asarray(law.values, dtype=float), np.asarray(law.weights, dtype=float)
    order = np.argsort(values)
    return values[order], weights[order] / weights.sum()


def upper_bound(law: NoiseLaw) -> float:
    """The largest variance, which may be infinite."""
    return float(np.asarray(law.ppf(np.ones(1)))[0])


def quadrature(law: NoiseLaw, below: float = 1.0) -> tuple[Floats, Floats]:
    """Ascending variances, and weights that sum to 1, for means over quantiles under `below`."""
    if (levels := atoms(law)) is None:
        return quantiles(law, below * _NODES), _WEIGHTS
    values, weights = levels
    weights = np.minimum(weights, below - (np.cumsum(weights) - weights))
    return values[weights > 0], weights[weights > 0] / below
