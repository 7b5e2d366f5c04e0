"""The one place that prepares a matrix: transform, covariates, equal noise, and its spectrum."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._decomposition.decomposition import TIGHT, Decomposition, refuse_too_large
from spikefast._decomposition.equalize import equalize as equalized
from spikefast._decomposition.spectrum import Spectrum, as_descending
from spikefast._matrix.covariates import Covariates
from spikefast._matrix.floors import noise_floor
from spikefast._matrix.inputs import as_matrix
from spikefast._matrix.redundancy import find_redundancy
from spikefast._matrix.transforms import DESCRIPTIONS, FittedTransform, Transform
from spikefast._runtime.arrays import Floats, frozen
from spikefast._runtime.checks import check_count, check_flag
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.text import some_of

FAR_NOISIER = 1.4  # twice the median sample's variance
SAME_MATRIX = 0.01  # converged eigenvalues of one matrix differ by far less than this share


def spectrum(
    data: Any,
    *,
    center: bool = True,
    transform: Transform = "auto",
    covariates: Any = None,
    equalize: bool = True,
    leading: int | ArrayLike | None = None,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Spectrum:
    """Compute the eigenvalues of a matrix's covariance, to count or check them many times.

    Parameters
    ----------
    data, center, transform, covariates, equalize, workers, backend
        As for `count_spikes`.
    leading
        Compute only so many of the largest eigenvalues, and two sums over the rest. You may
        instead give the `explained_variance_` of your own PCA of the data as they are. It is
        checked against the matrix, and refused if it comes from another.

    Returns
    -------
    Spectrum

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.count_spikes(sf.spectrum(data), alpha=0.001).n_spikes
    2
    """
    context = Context.of(0, workers, backend)
    with context.active():
        if leading is None:
            return as_spectrum(data, context, center, transform, covariates, equalize)
        if np.ndim(leading) == 0:
            count = check_count("leading", leading)
            return Prepared(data, context, center, transform, covariates, equalize).top(count)
        given, transform = as_descending(leading), None if transform == "auto" else transform
        found = Prepared(data, context, center, transform, covariates, False).top(len(given))
    own = np.r_[found.eigenvalues, np.zeros(len(given))][: len(given)]
    if len(wrong := np.flatnonzero(abs(given - own) > SAME_MATRIX * own + 1e-6 * own[0])):
        raise ValueError(
            f"the leading eigenvalues are not this matrix's: number {wrong[0] + 1} is "
            f"{own[wrong[0]]:.4g}, not {given[wrong[0]]:.4g}. They must be converged shares of its "
            "total variance, from all its features. Pass leading=k to have them computed"
        )
    return found


def as_spectrum(
    data: Any, context: Context, center: bool, transform: Transform, covariates: Any, equalize: bool
) -> Spectrum:
    """Pass a Spectrum through, or compute a whole one."""
    if not isinstance(data, Spectrum):
        with context.active():
            return Prepared(data, context, center, transform, covariates, equalize).whole()
    if transform not in ("auto", data.settings["transform"]):
        raise ValueError("a Spectrum cannot be transformed: pass the transform to spectrum()")
    if covariates is not None and covariates is not data.settings["covariates"]:
        raise ValueError("covariates cannot be removed from a Spectrum: pass them to spectrum()")
    if data.is_weighted and not equalize:
        raise ValueError("this Spectrum is of weighted samples: pass equalize=False to spectrum()")
    if data.centered and not center:
        raise ValueError("center=False does not fit a Spectrum with centered=True")
    return data


class Prepared:
    """The user's data as every method sees them, with what was learnt on the way."""

    def __init__(
        self,
        data: Any,
        context: Context,
        center: bool,
        transform: Transform,
        covariates: Any,
        equalize: bool,
    ) -> None:
        center, equalize = check_flag("center", center), check_flag("equalize", equalize)
        matrix = as_matrix(data, context)
        refuse_too_large(matrix)
        design, self.covariates = np.ones((matrix.shape[0], int(center))), None
        if covariates is not None:
            self.covariates, columns = Covariates.fit(covariates, matrix, center)
            design = np.c_[design, columns]
        self.transform, matrix = FittedTransform.fit(matrix, transform)
        self.divisor = len(design) - design.shape[1]
        plain = Decomposition(matrix.view(design=design, centered=center))
        self.decomposition, self.sample_noise = equalized(plain, equalize)
        self.matrix = self.decomposition.matrix
        self.was_automatic = transform == "auto"
        self.settings = {
            "center": center,
            "transform": self.transform.name,
            "covariates": covariates,
            "equalize": equalize,
        }

    def whole(self) -> Spectrum:
        values = self.decomposition.eigenvalues()[: self.divisor]
        return Spectrum(values / self.divisor, **self._facts)

    def at_least(self, count: int, slack: float, n_steps: int) -> Spectrum:
        """So many eigenvalues, each to about that share, and any more that came with them."""
        values = self.decomposition.values(count, slack=slack, n_steps=n_steps)
        return self.whole() if len(values) == min(self.matrix.shape) else self._truncated(values)

    def top(self, count: int) -> Spectrum:
        """Just so many eigenvalues, to full accuracy."""
        return self._truncated(self.decomposition.values(count, TIGHT)[: min(count, self.divisor)])

    def _truncated(self, values: Floats) -> Spectrum:
        total = self.decomposition.trace / self.divisor
        if total and not 1e-140 < total < 1e140:
            raise ValueError(
                "the data's variance is too large or small to square: change its units"
            )
        nodes, weights = self.decomposition.remainder(len(values))
        values, nodes = values / self.divisor, nodes / self.divisor
        is_nothing = values[-1] == 0 or weights @ nodes <= 1e-12 * total
        return Spectrum(
            values,
            rest_sum=0.0 if is_nothing else float(weights @ nodes),
            rest_square_sum=0.0 if is_nothing else float(weights @ nodes**2),
            unseen=(frozen(nodes), frozen(weights)),
            **self._facts,
        )

    @cached_property
    def _facts(self) -> dict[str, Any]:
        """All that a Spectrum knows besides its eigenvalues."""
        matrix, (n, d) = self.matrix, self.matrix.shape
        is_idle, redundancy = self.decomposition.is_idle, find_redundancy(matrix)
        named = {
            *redundancy["empty_samples"],
            *(s for g in redundancy["duplicated_samples"] for s in g),
        }
        loudest = np.argsort(-self.sample_noise)[
            : np.count_nonzero(self.sample_noise > FAR_NOISIER)
        ]
        noisy = tuple(s for s in map(matrix.sample, loudest) if s not in named)
        noisy = noisy if matrix.weights is not None else ()
        variances = matrix.feature_variances
        if matrix.centered and 10 * n > d:  # with many samples, what weights do to them shows
            variances = matrix.feature_squares / self.divisor
        return {
            "n_samples": n,
            "n_features": d,
            "centered": matrix.centered,
            "n_covariates": n - matrix.centered - self.divisor,
            "n_constant_features": int(np.count_nonzero(is_idle)),
            "sample_noise": frozen(self.sample_noise),
            "noisy_samples": noisy,
            "is_weighted": matrix.weights is not None,
            "feature_variances": _binned(variances[~is_idle]),
            "noise_floor": noise_floor(matrix),
            "notes": tuple(self._notes(noisy)),
            "settings": self.settings,
            **redundancy,
        }

    def _notes(self, noisy: tuple[Any, ...]) -> list[str]:
        notes, name = [], self.transform.name
        if name and self.was_automatic:
            kind = "coverage" if name == "log10" else "gene counts"
            notes.append(
                f'The data look like {kind}, so {DESCRIPTIONS[name]} (transform="{name}").'
            )
        elif name:
            notes.append(f'First, {DESCRIPTIONS[name]} (transform="{name}").')
        if self.covariates is not None:
            size = len(self.covariates.kept)
            notes.append(f"The covariates were removed, which took {size:,} of the dimensions.")
        if self.matrix.weights is not None:
            low, high = np.quantile(self.sample_noise, [0, 1])
            notes.append(
                f"The samples were weighted to equal noise, since theirs runs from {low:.2f} to "
                f"{high:.2f} times the median's."
            )
        if noisy:
            notes.append(f"Far noisier than the rest, or unlike all of them: {some_of(noisy)}.")
        return notes


def _binned(variances: Floats, n_bins: int = 48) -> tuple[Floats, Floats] | None:
    """Ascending levels and their counts: the largest singly, and then in ever wider bins."""
    if not variances.any():
        return None
    descending = np.sort(variances)[::-1]
    starts = np.unique(np.geomspace(1, len(variances) + 1, n_bins).astype(int))[:-1] - 1
    counts = np.diff(starts, append=len(variances)).astype(float)
    return (np.add.reduceat(descending, starts) / counts)[::-1], counts[::-1]
