"""The look that all plots share. No global matplotlib setting is changed."""

from typing import TYPE_CHECKING, Any

from spikefast._runtime.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
BLUE, VERMILION, SKY, ORANGE, GREEN = "#0072B2", "#D55E00", "#56B4E9", "#E69F00", "#009E73"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, "#CC79A7", SKY, "#000000")
GREY = "#8C8C8C"


def new_axes(rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.4, 3.8)) -> Any:
    pyplot = require("matplotlib.pyplot", extra="plot")
    figsize = size[0] * columns, size[1] * rows
    return pyplot.subplots(rows, columns, figsize=figsize, layout="constrained")[1]


def colours(count: int) -> Any:
    """RGBA rows for so many groups: the safe palette while it lasts."""
    matplotlib = require("matplotlib", extra="plot")
    if count <= len(PALETTE):
        return require("matplotlib.colors", extra="plot").to_rgba_array(PALETTE[:count])
    if count <= 20:
        return matplotlib.colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)][:count])
    return matplotlib.colormaps["turbo"].resampled(count)(range(count))


def labelled(ax: "Axes | None", x: str, y: str) -> "Axes":
    """The axes given, or new ones, with their labels."""
    ax = new_axes() if ax is None else ax
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def as_text(name: object) -> str:
    """A user's label, which matplotlib is not to read as mathematics or to hide."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def legend(ax: "Axes", **options: Any) -> None:
    ax.legend(frameon=False, fontsize="small", **options)
