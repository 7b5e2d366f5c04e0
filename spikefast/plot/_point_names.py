"""Writes each point's name beside it, clear of the other points and names."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast.plot._style import GREY, as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Lengths are in typographic points. A box is a row of left, bottom, right and top.
MARKER_RADIUS = 3.5
GAPS = np.arange(5, 150, 8)  # from a point to its name, in steps of a line of text
ANGLES = np.radians([0, 180, 90, 270, 45, 135, 225, 315, 20, 160, 200, 340, 70, 110, 250, 290])


def name_points(ax: "Axes", points: Floats, names: Any) -> None:
    """Each name takes the nearest free place, with a line to its point if that is far."""
    ax.margins(0.12)  # room for the names of the outermost points
    figure: Any = ax.figure.figure  # the whole figure, if the axes are in a subfigure
    figure.draw_without_rendering()  # settles the layout, and so the distances on the page
    per_pixel = 72 / figure.dpi
    frame = ax.bbox.extents * per_pixel
    centres = ax.transData.transform(points) * per_pixel
    taken = np.hstack([centres - MARKER_RADIUS, centres + MARKER_RADIUS])
    gaps = np.repeat(GAPS, len(ANGLES))
    directions = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (len(GAPS), 1))
    # From a box's centre to its rim, in units of half of its size.
    to_rim = directions / np.abs(directions).max(axis=1, keepdims=True)

    for point, centre, name in zip(points, centres, names, strict=True):
        label = ax.annotate(
            as_text(name),
            tuple(point),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize="x-small",
            in_layout=False,
        )
        half_size = label.get_window_extent().size * per_pixel / 2 + 1
        anchors = gaps[:, None] * directions
        offsets = anchors + to_rim * half_size
        boxes = np.hstack([centre + offsets - half_size, centre + offsets + half_size])
        outside = 4 * half_size.prod() - _shared_area(boxes, frame[None])
        hidden = _shared_area(boxes, taken) + outside
        best = np.argmin(hidden.round())  # the first of the free places is the nearest
        label.set_position(tuple(offsets[best]))
        taken = np.vstack([taken, boxes[best]])
        if gaps[best] > GAPS[0]:
            ax.annotate(
                "",
                tuple(point),
                tuple(anchors[best]),
                textcoords="offset points",
                arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.4, "shrinkA": 0},
                zorder=0,
                in_layout=False,
            )


def _shared_area(boxes: Floats, others: Floats) -> Floats:
    """For each box, the sum of its overlaps with the others."""
    lower = np.maximum(boxes[:, None, :2], others[:, :2])
    upper = np.minimum(boxes[:, None, 2:], others[:, 2:])
    return np.maximum(upper - lower, 0).prod(axis=2).sum(axis=1)
