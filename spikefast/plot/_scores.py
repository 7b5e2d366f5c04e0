"""Samples as points, in up to two groupings."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spikefast._pca.result import PrincipalComponents
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_count
from spikefast.plot._point_names import name_points
from spikefast.plot._style import BLUE, GREY, as_text, colours, labelled, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "o^sDvPX*<>ph"
MOST_LEVELS = 60  # more than a legend can show
MOST_NAMED = 30  # samples: the names of more would hide the points


def scores(
    result: PrincipalComponents,
    color: ArrayLike | None = None,
    shape: ArrayLike | None = None,
    *,
    components: tuple[int, int] = (1, 2),
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the samples on two components, with each one's share of the variance.

    Up to 30 samples are labelled with their names, if the data had names.

    Parameters
    ----------
    result
        From `pca`. If it has one component, that is drawn against the order of the samples.
    color, shape
        A value for each sample, such as its condition and its batch. A Series is matched by name.
        Numbers that are not a few whole ones colour on a scale.
    components
        Which two, counted from 1.
    ax
        The axes to draw on, or None for new ones.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> ax = sf.plot.scores(sf.pca(counts, 2), color=truth)
    """
    if result.n_components == 0:
        raise ValueError("no component stands out. To see the first two, pass n_components=2")
    shown = [
        check_count("components", k, most=result.n_components) - 1
        for k in components[: result.n_components]
    ]
    labels = [_axis_label(result, k) for k in shown]
    return draw_samples(result.scores[:, shown], labels, color, shape, result.sample_names, ax)


def _axis_label(result: PrincipalComponents, k: int) -> str:
    share = f"{result.explained_variance_ratio[k]:.1%} of the variance"
    standing = result.count._standing(k)
    if standing == "signal":
        return f"PC{k + 1} ({share})"
    return f"PC{k + 1} ({share}, {standing})"


def draw_samples(
    points: Floats, labels: list[str], color: Any, shape: Any, names: Any, ax: "Axes | None"
) -> "Axes":
    n = len(points)
    if points.shape[1] == 1:
        points, labels = np.c_[np.arange(1, n + 1), points], ["Sample", *labels]
    by_colour, by_shape = (_per_sample(values, names, n) for values in (color, shape))
    colour_levels, colour_codes = np.unique(by_colour, return_inverse=True)
    shape_levels, shape_codes = np.unique(by_shape, return_inverse=True)
    is_scale = by_colour.dtype.kind in "iuf" and (
        len(colour_levels) > MOST_LEVELS // 2 or bool((by_colour % 1 != 0).any())
    )
    if len(shape_levels) > len(MARKERS) or (len(colour_levels) > MOST_LEVELS and not is_scale):
        raise ValueError(f"color may have {MOST_LEVELS} groups, and shape {len(MARKERS)}")

    ax, palette = labelled(ax, *labels[:2]), colours(1 if is_scale else len(colour_levels))
    size, paints = float(np.clip(4000 / n, 2, 28)), by_colour if is_scale else palette[colour_codes]
    scale: dict[str, Any] = (
        {"vmin": np.nanmin(by_colour), "vmax": np.nanmax(by_colour)} if is_scale else {}
    )
    for code, marker in enumerate(MARKERS[: len(shape_levels)]):
        here = shape_codes == code
        x, y = points[here, :2].T
        drawn = ax.scatter(
            x,
            y,
            size,
            paints[here],
            marker=marker,
            lw=0,
            rasterized=n > 5000,
            **scale,
        )
    if is_scale:
        ax.figure.colorbar(drawn, ax=ax, label=_title(color), location="top", aspect=40)
    keys = []
    if color is not None and not is_scale:
        keys += _keys(ax, color, colour_levels, palette, "o" * len(palette))
    if shape is not None:
        keys += _keys(
            ax, shape, shape_levels, [BLUE if color is None else GREY] * len(MARKERS), MARKERS
        )
    if keys:
        legend(ax, handles=keys, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(keys) // 19)
    if names is not None and n <= MOST_NAMED:
        name_points(ax, points[:, :2], names)
    return ax


def _per_sample(values: Any, names: Any, n: int) -> NDArray[Any]:
    if values is None:
        return np.zeros(n, bool)
    if hasattr(values, "reindex") and names is not None and names.isin(values.index).all():
        values = values if values.index.equals(names) else values.reindex(names)
    array = np.asarray(values)
    if array.shape != (n,):
        raise ValueError(f"groups must have one entry for each of the {n} samples")
    return array.astype(str) if array.dtype == object else array


def _title(values: Any) -> str:
    return "" if getattr(values, "name", None) is None else as_text(values.name)


def _keys(ax: "Axes", values: Any, levels: Any, paints: Any, markers: str) -> list[Any]:
    """Entries for the legend, under the grouping's name if it has one."""
    heading = ax.plot([], [], " ", label=f"{_title(values)}:") if _title(values) else []
    return heading + [
        ax.plot([], [], marker, color=paint, ms=5, mew=0, label=as_text(level))[0]
        for level, paint, marker in zip(levels, paints, markers, strict=False)
    ]
