"""Each point's nearest neighbours: exact among thousands, and approximate among more."""

import numpy as np

from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import BLOCK_VALUES
from spikefast._runtime.context import Context
from spikefast._runtime.threads import run_tasks, spans

# An approximate search looks at about LIST_SIZE x N_PROBES points for each, however many there are.
LIST_SIZE, N_PROBES = 256, 12


def nearest(points: Floats, among: Floats, count: int, context: Context) -> Ints:
    """For each point, so many of the nearest of the others, nearest first."""
    found = run_tasks(
        lambda rows: context.loops.nearest(points[rows], among, count)[0],
        spans(len(points), max(BLOCK_VALUES // len(among), LIST_SIZE)),
        context.workers,
    )
    return np.concatenate(found)


def neighbourhoods(points: Floats, size: int, context: Context) -> Ints:
    """Each point with its nearest neighbours, `size` in all.

    Many points are first dealt into lists around centres (an inverted file). Each is a candidate in
    the lists of its N_PROBES nearest centres, and looks for neighbours among the candidates of the
    nearest one.
    """
    n = len(points)
    points = points.astype(np.float32)
    if n <= 2 * LIST_SIZE * N_PROBES:
        return nearest(points, points, size, context)
    centres = _centres(points, context)
    probes = nearest(points, centres, N_PROBES, context)
    queries = _members(probes[:, :1], len(centres))
    candidates = _members(probes, len(centres))
    result = np.empty((n, size), np.intp)

    def search(centre: int) -> None:
        own, among = queries[centre], candidates[centre]
        if len(among) < size:  # a centre far from all but a few points
            among = np.arange(n)
        result[own] = among[context.loops.nearest(points[own], points[among], size)[0]]

    run_tasks(search, [k for k, own in enumerate(queries) if len(own)], context.workers)
    return result


def _centres(points: Floats, context: Context) -> Floats:
    """Evenly spaced points, each moved to the mean of those nearest to it in a larger sample."""
    centres = points[::LIST_SIZE]
    some = points[:: LIST_SIZE // N_PROBES]
    labels = nearest(some, centres, 1, context)[:, 0]
    sums = centres.copy()
    np.add.at(sums, labels, some)
    return sums / (1 + np.bincount(labels, minlength=len(centres)))[:, None]


def _members(lists: Ints, n_lists: int) -> list[Ints]:
    """From each point's lists to each list's points. The nearest come first in both."""
    flat = lists.T.ravel().astype(np.min_scalar_type(n_lists))  # small integers sort by radix
    points = np.argsort(flat, kind="stable") % len(lists)
    return np.split(points, np.cumsum(np.bincount(flat, minlength=n_lists))[:-1])
