"""The heatmap of known variables against components."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast.plot._style import as_text, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVEL = 0.05  # the chance of any false star in the whole heatmap
MOST_NUMBERED = 20  # components: with more, the cells are too narrow for their numbers


def associations(table: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the share of each component that each variable explains.

    A star marks a p-value under 0.05 after Bonferroni's correction for the table's rows.

    Parameters
    ----------
    table
        From `PrincipalComponents.associations`, or some of its rows.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.associations(sf.pca(counts, 2).associations(truth.astype(str)))
    """
    if not hasattr(table, "r2"):
        raise TypeError("give the table that result.associations(samples) returns")
    if len(table) == 0:
        raise ValueError("the table has no rows. If no component stands out, pass n_components=2")
    components, columns = np.unique(table["component"], return_inverse=True)
    variables = list(dict.fromkeys(table["variable"]))
    rows = [variables.index(name) for name in table["variable"]]
    grid = np.full((len(variables), len(components)), np.nan)
    grid[rows, columns] = table["r2"]

    ax = new_axes(size=heatmap_size(table)) if ax is None else ax
    image = ax.imshow(grid, "Blues", aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share explained (r²)", pad=0.02)
    is_numbered = len(components) <= MOST_NUMBERED
    for row, column, r2, pvalue in zip(rows, columns, table["r2"], table["pvalue"], strict=True):
        number = f"{r2:.2f}" if is_numbered else ""
        star = "*" if pvalue < LEVEL / len(table) else ""
        ink = "white" if r2 > 0.6 else "black"  # legible on the cell's blue
        ax.text(column, row, number + star, color=ink, ha="center", va="center", fontsize="small")
    names = [f"PC{k}" for k in components]
    ax.set_xticks(range(len(names)), names, fontsize="small", rotation=0 if is_numbered else 90)
    ax.set_yticks(range(len(variables)), map(as_text, variables))
    ax.set_xlabel(f"* p < {LEVEL} after Bonferroni's correction", fontsize="small")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def heatmap_size(table: Any) -> tuple[float, float]:
    """Inches that leave room for the variables' names, and for a number in each cell."""
    n_columns = min(len(set(table["component"])), MOST_NUMBERED)
    variables = set(table["variable"])
    longest_name = max(len(str(name)) for name in variables)
    width = 2.4 + 0.09 * longest_name + 0.5 * n_columns
    height = max(2.4, 0.9 + 0.35 * len(variables))
    return width, height
