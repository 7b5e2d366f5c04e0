"""From a prepared matrix to its `Spectrum`, whole or in part."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._data.inputs import as_dataset
from spikefast._data.redundancy import Redundancy, empty_samples, identical_samples
from spikefast._linalg.decomposition import TIGHT
from spikefast._linalg.spectrum import NoiseProfile, Spectrum, Unseen, as_descending
from spikefast._prepare.choice import TransformName
from spikefast._prepare.diagnose import diagnose
from spikefast._prepare.floors import noise_floor
from spikefast._prepare.kinds import are_logged_genes
from spikefast._prepare.prepare import Preparation, Prepared, prepare
from spikefast._runtime.arrays import Floats, frozen
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Backend, Context

SAME_MATRIX = 0.01  # converged eigenvalues of one matrix differ by far less than this share


def spectrum(
    data: Any,
    *,
    center: bool = True,
    transform: TransformName = "auto",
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
    if leading is None:
        return as_spectrum(data, context, Preparation(center, transform, covariates, equalize))
    if np.ndim(leading) == 0:
        given, count = None, check_count("leading", leading)
    else:  # the user's PCA was of the data as they are
        given = as_descending(leading)
        count = len(given)
        transform = None if transform == "auto" else transform
        equalize = False
    with context.active():
        preparation = Preparation(center, transform, covariates, equalize)
        found = Spectra(prepare(as_dataset(data, context), preparation)).exactly(count)
    if given is not None:
        _check_same_matrix(given, found.eigenvalues)
    return found


def as_spectrum(data: Any, context: Context, preparation: Preparation) -> Spectrum:
    """Compute a matrix's whole spectrum, or pass a Spectrum through if it was so prepared."""
    if not isinstance(data, Spectrum):
        with context.active():
            return Spectra(prepare(as_dataset(data, context), preparation)).whole()
    if preparation.transform not in ("auto", data.settings["transform"]):
        raise ValueError("a Spectrum cannot be transformed: pass the transform to spectrum()")
    covariates = preparation.covariates
    if covariates is not None and covariates is not data.settings["covariates"]:
        raise ValueError("covariates cannot be removed from a Spectrum: pass them to spectrum()")
    if data.diagnostics.is_equalized and not preparation.equalize:
        raise ValueError(
            "this Spectrum is of weighted samples or scaled features: "
            "pass equalize=False to spectrum()"
        )
    if data.centered and not preparation.center:
        raise ValueError("center=False does not fit a Spectrum with centered=True")
    return data


class Spectra:
    """Makes longer and longer spectra of one prepared matrix, which is examined only once."""

    def __init__(self, prepared: Prepared) -> None:
        self.decomposition = prepared.decomposition
        self.divisor = prepared.degrees_of_freedom
        data, operator = prepared.data, prepared.operator
        empty = empty_samples(data)
        duplicated = [members for members in identical_samples(data) if members[0] not in empty]
        n_constant = int(np.count_nonzero(operator.is_zero))
        self._spectrum = partial(
            Spectrum,
            n_samples=data.shape[0],
            n_features=data.shape[1],
            centered=operator.centered,
            n_covariates=prepared.n_covariates,
            redundancy=Redundancy(n_constant, len(empty), tuple(map(len, duplicated))),
            profile=prepared.profile,
            gene_profile=_gene_profile(prepared),
            noise_floor=noise_floor(operator),
            diagnostics=diagnose(prepared, empty, duplicated),
        )

    def whole(self) -> Spectrum:
        values = self.decomposition.all_eigenvalues()[: self.divisor]
        return self._spectrum(values / self.divisor)

    def at_least(self, count: int, slack: float, n_steps: int) -> Spectrum:
        """So many eigenvalues, each good to the share `slack`, and any more that came with them."""
        values = self.decomposition.eigenvalues(count, slack=slack, n_steps=n_steps)
        if len(values) == self.decomposition.order:
            return self.whole()
        return self._truncated(values)

    def exactly(self, count: int) -> Spectrum:
        """Just so many eigenvalues, to full accuracy."""
        values = self.decomposition.eigenvalues(count, TIGHT)
        return self._truncated(values[: min(count, self.divisor)])

    def _truncated(self, squares: Floats) -> Spectrum:
        total = self.decomposition.trace / self.divisor
        if total and not 1e-140 < total < 1e140:
            raise ValueError(
                "the data's variance is too large or small to square: change its units"
            )
        nodes, weights = self.decomposition.remainder(len(squares))
        nodes = nodes / self.divisor
        rest_sum = float(weights @ nodes)
        rest_square_sum = float(weights @ nodes**2)
        if squares[-1] == 0 or rest_sum <= 1e-12 * total:  # the rest are rounding
            rest_sum = rest_square_sum = 0.0
        errors = self.decomposition.errors(len(squares))
        return self._spectrum(
            squares / self.divisor,
            rest_sum=rest_sum,
            rest_square_sum=rest_square_sum,
            unseen=Unseen(frozen(nodes), frozen(weights), frozen(errors)),
        )


def _gene_profile(prepared: Prepared) -> NoiseProfile | None:
    """The features' variances, if they are genes or the like, logged here or beforehand."""
    operator, transform = prepared.operator, prepared.transform
    is_logged = transform.name is None and are_logged_genes(operator.transformed.moments)
    if not (transform.measures_genes or is_logged):
        return None
    return prepared.profile or NoiseProfile.of(operator.feature_variances)


def _check_same_matrix(given: Floats, eigenvalues: Floats) -> None:
    own = np.pad(eigenvalues, (0, len(given)))[: len(given)]
    wrong = np.flatnonzero(abs(given - own) > SAME_MATRIX * own + 1e-6 * own[0])
    if len(wrong):
        k = wrong[0]
        raise ValueError(
            f"the leading eigenvalues are not this matrix's: number {k + 1} is {own[k]:.4g}, not "
            f"{given[k]:.4g}. They must be converged shares of its total variance, from all its "
            "features. Pass leading=k to have them computed"
        )
