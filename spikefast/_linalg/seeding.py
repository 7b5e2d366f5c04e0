"""Starting centres for methods like k-means."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def kmeans_plusplus(points: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """k-means++: each centre is drawn in proportion to its squared distance from the others."""
    chosen = [int(rng.integers(len(points)))]
    nearest = np.full(len(points), np.inf)
    for _ in range(count - 1):
        steps = points - points[chosen[-1]]
        nearest = np.minimum(nearest, np.einsum("ij,ij->i", steps, steps))
        if not nearest.any():  # fewer distinct points than clusters
            break
        chosen.append(int(rng.choice(len(points), p=nearest / nearest.sum())))
    return points[chosen]
