"""Nearest neighbours, from every distance."""

import numpy as np

from spikefast._runtime.arrays import Floats, Ints


def nearest(points: Floats, among: Floats, count: int) -> tuple[Ints, Floats]:
    squares = np.square(points[:, None] - among).sum(axis=2)
    places = np.argsort(squares, axis=1, kind="stable")[:, :count]
    return places, np.take_along_axis(squares, places, axis=1)
