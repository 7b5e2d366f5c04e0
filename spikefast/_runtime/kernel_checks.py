"""The checks that both backends' kernels share, so that they refuse the same things alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import MOST_REPLICATES, MOST_VALUES, check_count, check_flag

MOST_LEADING = 1000
MOST_SPECTRA = 10**6
MOST_NB_SAMPLES = 10**7  # a gene's replicates take about 600 bytes a sample
LARGEST_COUNT = 1e15  # still exact in double precision
# The limits of a negative binomial. The fit of any counts that we accept is within them.
SMALLEST_MEAN = 1e-15
LARGEST_DISPERSION = 1e12
LARGEST_SCALE = 1e17  # of mean (1 + dispersion): draws then fit in 64 bits


def check_size(what: str, size: int) -> None:
    if size > MOST_VALUES:
        raise ValueError(f"{what} is too large: {size:,} values, and the limit is {MOST_VALUES:,}")


def check_key(key: Any) -> int:
    return check_count("key", key, least=0, most=2**64 - 1)


def check_shape(n_samples: Any, n_features: Any) -> tuple[int, int]:
    return check_count("n_samples", n_samples), check_count("n_features", n_features)


def check_leading(n_leading: Any) -> int:
    return check_count("n_leading", n_leading, most=MOST_LEADING)


def check_spikes(spikes: Any) -> Floats:
    """A copy, since the sampler outlives the call."""
    return _not_negative("spikes", spikes, 1).copy()


def check_draw(
    n_sim: Any, key: Any, workers: Any, width: int, most: int = MOST_REPLICATES
) -> tuple[int, int, int]:
    """A sampler's arguments, where each replicate keeps `width` numbers."""
    n_sim = check_count("n_sim", n_sim, least=0, most=most)
    check_size("n_sim times the size of a replicate", n_sim * width)
    return n_sim, check_key(key), check_count("workers", workers, most=1024)


def check_simulated(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError("the simulated eigenvalues overflow: give the law in smaller units")
    return values


def check_stieltjes(
    eigenvalues: Any, n_samples: Any, points: Any, name: str = "points"
) -> tuple[Floats, int, Floats]:
    n = check_count("n_samples", n_samples)
    values, at = _real("eigenvalues", eigenvalues, 1), _real(name, points, 1)
    if len(values) > n:
        raise ValueError(f"there are {len(values):,} eigenvalues, but n_samples is only {n:,}")
    check_size(f"the table of eigenvalues by {name}", len(values) * len(at))
    least, top = _finite_range("eigenvalues", values)
    if least < -1e-6 * top:  # more than rounding
        raise ValueError(f"eigenvalues must not be negative, but one is {least:g}")
    _finite_range(name, at)
    return values + 0.0, n, at  # the sum drops the sign of -0.0, whose pole would be -inf


def check_transform(result: Floats) -> Floats:
    if np.isnan(result).any():
        raise ValueError("the transform overflows: give the eigenvalues and points in larger units")
    return result


def check_psi(
    eigenvalues: Any, n_samples: Any, alphas: Any, upper: Any
) -> tuple[Floats, int, Floats, bool]:
    """Only the positive eigenvalues come back."""
    values, n, alpha = check_stieltjes(eigenvalues, n_samples, alphas, "alphas")
    return values[values > 0], n, alpha, check_flag("upper", upper)


def check_roots(roots: Floats) -> None:
    """The values of psi at the alphas where it has one."""
    if not np.isfinite(roots).all():
        raise ValueError("psi overflows or underflows: give eigenvalues and alphas in other units")


def check_nb_counts(counts: Any) -> Floats:
    rows = _not_negative("counts", counts, 2, LARGEST_COUNT)
    if rows.shape[1] == 0:
        raise ValueError("counts must have at least one sample")
    return rows


def check_nb_test(
    counts: Any, means: Any, dispersions: Any, n_sim: Any, key: Any, genes: Any, enough: Any
) -> tuple[Floats, Floats, Floats, int, int, NDArray[np.uint64], int]:
    rows = check_nb_counts(counts)
    check_count("the number of samples in counts", rows.shape[1], most=MOST_NB_SAMPLES)
    if (rows != np.rint(rows)).any():
        raise ValueError("counts must be whole numbers")
    mean = _not_negative("means", means, 1, LARGEST_SCALE)
    dispersion = _not_negative("dispersions", dispersions, 1, LARGEST_DISPERSION)
    numbers = _array("genes", genes, 1)
    if not len(rows) == len(mean) == len(dispersion) == len(numbers):
        raise ValueError("each row of counts needs one mean, dispersion and gene number")
    if len(numbers) and (numbers.dtype.kind not in "iu" or numbers.min() < 0):
        raise ValueError("genes must be whole numbers, and not negative")
    tiny = mean < SMALLEST_MEAN
    if mean[tiny].any() or rows[tiny].any():
        raise ValueError(f"means must be at least {SMALLEST_MEAN:g}, or 0 for a row with no reads")
    if (mean * (1 + dispersion) > LARGEST_SCALE).any():
        raise ValueError(f"means times (1 + dispersions) must be at most {LARGEST_SCALE:g}")
    n_sim = check_count("n_sim", n_sim, most=MOST_REPLICATES)
    check_size("n_sim times the number of genes", n_sim * len(rows))
    enough = check_count("enough", enough, least=0, most=MOST_REPLICATES)
    return rows, mean, dispersion, n_sim, check_key(key), numbers.astype(np.uint64), enough


def _array(name: str, values: Any, ndim: int) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be an array, with rows of equal length") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {array.dtype.name}")
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but has the shape {array.shape}")
    check_size(name, array.size)  # before a broadcast view is copied
    return array


def _real(name: str, values: Any, ndim: int) -> Floats:
    return np.ascontiguousarray(_array(name, values, ndim), float)


def _finite_range(name: str, array: Floats) -> tuple[float, float]:
    """The least and largest of the values and 0."""
    least, top = float(array.min(initial=0)), float(array.max(initial=0))
    if not -np.inf < least <= top < np.inf:
        raise ValueError(f"{name} must be finite, with no NaN or infinity")
    return least, top


def _not_negative(name: str, values: Any, ndim: int, most: float = np.inf) -> Floats:
    array = _real(name, values, ndim)
    least, top = _finite_range(name, array)
    if least < 0:
        raise ValueError(f"{name} must not be negative, but one is {least:g}")
    if top > most:
        raise ValueError(f"{name} must be at most {most:g}, but one is {top:g}")
    return array
