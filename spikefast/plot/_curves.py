"""Read depths along a gene."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._data.inputs import as_dataset
from spikefast._prepare.choice import TransformName, choose_transform
from spikefast._runtime.checks import check_count
from spikefast._runtime.context import Context
from spikefast.plot._style import GREY, PALETTE, as_text, labelled, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 3000  # along a curve: more than a page can show


def coverage(
    data: Any,
    *,
    transform: TransformName = "log10",
    highlight: Sequence[Any] = (),
    ax: "Axes | None" = None,
) -> "Axes":
    """Every sample's depth curve (the paper's Figure 4), in colour if in `highlight`.

    Parameters
    ----------
    data
        Samples x positions read depths.
    transform
        As for `count_spikes`. None draws the depths themselves.
    highlight
        Samples, by name or by position.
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
    >>> ax = sf.plot.coverage(sf.simulate.coverage(30, 300, rng=0), highlight=[0, 1])
    """
    matrix = as_dataset(data, Context.of())
    transformed = choose_transform(matrix, transform).fit(matrix)
    matrix.refuse_non_finite()
    n, d = matrix.shape
    shown = slice(0, d, -(-d // MOST_POINTS))
    positions = np.arange(1, d + 1)[shown]
    curves = np.concatenate(
        [transformed.read(rows).toarray()[:, shown] for rows in matrix.tiling.bands]
    )

    ax = labelled(ax, "Position", r"$\log_{10}$(depth + 1)" if transform == "log10" else "Depth")
    ax.plot(positions, curves.T, color=GREY, lw=0.4, alpha=min(1, 3 / n**0.5), rasterized=True)
    ax.plot(positions, np.median(curves, axis=0), color="black", lw=1.3, label="Median")
    names = [] if matrix.sample_names is None else list(matrix.sample_names)
    for chosen, colour in zip(highlight, cycle(PALETTE), strict=False):
        row = names.index(chosen) if chosen in names else check_count("highlight", chosen, 0, n - 1)
        name = as_text(matrix.sample(row))
        ax.plot(
            positions,
            curves[row],
            color=colour,
            lw=1,
            label=name if matrix.sample_names is not None else f"Sample {name}",
        )
    ax.set_xmargin(0)
    legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax
