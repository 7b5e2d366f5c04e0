"""Plots of psi."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._spikes.envelope import PsiEnvelope, psi_envelopes
from spikefast._theory.describe import describe_law
from spikefast._theory.marchenko_pastur import MarchenkoPastur
from spikefast.plot._style import GREY, ORANGE, SKY, VERMILION, labelled, legend, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABELS = r"$\alpha$", r"$\psi(\alpha)$"


def psi(limit: MarchenkoPastur, *, ax: "Axes | None" = None) -> "Axes":
    """psi, and the support that its rising branches leave uncovered (the paper's Figure 2).

    Parameters
    ----------
    limit
        The limiting spectrum of a bounded noise law.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> ax = sf.plot.psi(sf.MarchenkoPastur(sf.PointMass(1.0), ratio=2))
    """
    if limit.support[-1][1] == np.inf:
        raise ValueError("psi has no upper branch for an unbounded law: cut it at a quantile")
    ax = labelled(ax, *LABELS)
    pole, edge = limit.branches[-1][0], limit.support[-1][1]
    left, right = min(0, 2 * limit.branches[0][1]) - 0.6 * pole, 2.2 * pole
    alpha = np.linspace(left, right, 1500)
    values, defined = np.full(len(alpha), np.nan), limit.is_defined(alpha)
    values[defined] = limit.psi(alpha[defined])
    values[1:][(np.diff(values) > edge / 4)] = np.nan  # do not join across an atom
    ax.plot(alpha, values, color=GREY, lw=1)
    for i, (low, high) in enumerate(limit.branches):
        rising = np.linspace(max(low, left), min(high, right), 200)[1:-1]
        label = None if i else r"$\psi' > 0$"
        ax.plot(rising, limit.psi(rising), color=ORANGE, lw=2.5, label=label)
    for i, (low, high) in enumerate(limit.support):
        ax.axhspan(low, high, color=SKY, alpha=0.35, lw=0, label=None if i else "Support")
    ax.set(xlim=(left, right), ylim=(-0.5 * edge, 2 * edge))
    legend(ax, loc="upper left")
    return ax


def envelope(result: PsiEnvelope, *, ax: "Axes | None" = None) -> "Axes":
    """The sample's psi among simulated ones (the paper's Figure 3).

    The bars on the left span the sample eigenvalues and the limiting law's support.

    Parameters
    ----------
    result
        From `psi_envelope`.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> ax = sf.plot.envelope(sf.psi_envelope(data, n_sim=19))
    """
    ax = labelled(ax, *LABELS)
    for i, curves in enumerate(filter(None, [result.upper, result.lower])):
        lines = ax.plot(curves.alpha, curves.simulated[:200].T, color=SKY, lw=0.8, alpha=0.6)
        (theory,) = ax.plot(curves.alpha, curves.theoretical, color="black", lw=1.2)
        (sample,) = ax.plot(curves.alpha, curves.sample, color=VERMILION, lw=1.6)
        if i == 0:
            handles = [sample, theory, lines[0]]
    bottom = MarchenkoPastur(result.noise, result.ratio).support[0][0]
    ranges = [
        (bottom, result.upper.theoretical[0]),
        (result.eigenvalues[result.eigenvalues > 0][-1], result.eigenvalues[0]),
    ]
    ax.set_xmargin(0.1)
    for place, span, colour in zip((0.02, 0.045), ranges, ("black", VERMILION), strict=True):
        ax.plot([place] * 2, span, "_-", color=colour, lw=1.5, transform=ax.get_yaxis_transform())
    legend(ax, handles=handles, labels=["Sample", "Theory", "Simulated"])
    removed = f"{result.n_spikes} removed, " if result.n_spikes else ""
    ax.set_title(
        f"{describe_law(result.noise)}\n{removed}p = {result.pvalue:.2g}", fontsize="medium"
    )
    return ax


def envelope_panels(
    data: Any,
    removed: Sequence[int],
    *,
    axes: Any = None,
    **options: Any,
) -> Any:
    """One envelope for each number of eigenvalues `removed` (the paper's Figures 5 and 6).

    Parameters
    ----------
    data
        A samples x features matrix, or a `Spectrum`.
    removed
        For each panel, how many eigenvalues to set aside as spikes.
    axes
        An array of axes, one for each panel, or None for new ones.
    **options
        As for `psi_envelope`.

    Returns
    -------
    ndarray of Axes

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> axes = sf.plot.envelope_panels(data, removed=[1, 2], n_sim=19)
    """
    if len(removed) == 0 or (axes is not None and np.size(axes) < len(removed)):
        raise ValueError("removed must not be empty, and needs one of the axes for each entry")
    results = psi_envelopes(data, removed, **options)
    if axes is None:
        columns = min(3, len(removed))
        axes = np.atleast_1d(new_axes(-(-len(removed) // columns), columns, size=(3.7, 3.2)))
        for unused in axes.flat[len(removed) :]:
            unused.set_axis_off()
    for result, ax in zip(results, np.ravel(axes), strict=False):
        envelope(result, ax=ax)
    return axes
