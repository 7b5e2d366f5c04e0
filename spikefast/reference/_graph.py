"""The loops over a graph of neighbours, with Python's sets and dictionaries."""

from collections import deque

import numpy as np

from spikefast._runtime.arrays import Floats, Ints


def jaccard(neighbours: Ints) -> Floats:
    sets = [set(row) for row in neighbours.tolist()]
    return np.array(
        [
            [len(own & sets[j]) / len(own | sets[j]) for j in row]
            for own, row in zip(sets, neighbours, strict=True)
        ]
    )


def move_nodes(
    starts: Ints, ends: Ints, weights: Floats, degrees: Floats, labels: Ints, penalty: float
) -> None:
    volumes = np.bincount(labels, degrees, len(labels))
    queue = deque(range(len(labels)))
    queued = set(queue)
    while queue:
        node = queue.popleft()
        queued.remove(node)
        edges = slice(starts[node], starts[node + 1])
        own = labels[node]
        links = {own: 0.0}
        for other, weight in zip(ends[edges], weights[edges], strict=True):
            if other != node and weight > 0:
                links[labels[other]] = links.get(labels[other], 0.0) + weight
        volumes[own] -= degrees[node]
        gains = {label: links[label] - penalty * volumes[label] * degrees[node] for label in links}
        gains[own] += 1e-9 * degrees[node]
        labels[node] = best = max(gains, key=gains.__getitem__)
        volumes[best] += degrees[node]
        if best != own:
            woken = [j for j in ends[edges].tolist() if labels[j] != best and j not in queued]
            queue.extend(woken)
            queued.update(woken)
