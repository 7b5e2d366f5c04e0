"""The loops over a graph of neighbours."""

import numpy as np


def jaccard(const Py_ssize_t[:, ::1] neighbours):
    """For each sample and each of its neighbours, the Jaccard index of their rows as sets."""
    cdef Py_ssize_t n = neighbours.shape[0], size = neighbours.shape[1], i, j, k, shared
    result = np.empty((n, size))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t[::1] marked_by = np.full(n, -1, np.intp)
    with nogil:
        for i in range(n):
            for k in range(size):
                marked_by[neighbours[i, k]] = i
            for j in range(size):
                shared = 0
                for k in range(size):
                    shared += marked_by[neighbours[neighbours[i, j], k]] == i
                out[i, j] = <double>shared / (2 * size - shared)
    return result


def move_nodes(
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] ends,
    const double[::1] weights,
    const double[::1] degrees,
    Py_ssize_t[::1] labels,
    double penalty,
):
    """Move each node to the community that gains most modularity, until no move gains any.

    Node i has edges to ends[starts[i]:starts[i + 1]]. Its gain in a community is the weight of its
    edges there, less penalty x its degree x the community's other degrees. A node is visited again
    only if a neighbour has moved (Traag, Waltman and van Eck 2019). Labels are under the number of
    nodes, and are changed in place.
    """
    cdef Py_ssize_t n = labels.shape[0], head = 0, n_queued = n, node, other, own, best, k, n_met
    cdef double[::1] volumes = np.bincount(labels, degrees, n), links = np.zeros(n)
    cdef Py_ssize_t[::1] queue = np.arange(n, dtype=np.intp), met = np.empty(n, np.intp)
    cdef unsigned char[::1] is_queued = np.ones(n, np.uint8)
    cdef double gain, best_gain
    with nogil:
        while n_queued:
            node = queue[head]
            head = (head + 1) % n
            n_queued -= 1
            is_queued[node] = False

            n_met = 0
            for k in range(starts[node], starts[node + 1]):
                if ends[k] != node and weights[k] > 0:
                    if links[labels[ends[k]]] == 0:
                        met[n_met] = labels[ends[k]]
                        n_met += 1
                    links[labels[ends[k]]] += weights[k]

            best = own = labels[node]
            volumes[own] -= degrees[node]
            # Staying wins ties, by a margin that rounding cannot cross, or this might never end.
            best_gain = links[own] - (penalty * volumes[own] - 1e-9) * degrees[node]
            for k in range(n_met):
                gain = links[met[k]] - penalty * volumes[met[k]] * degrees[node]
                links[met[k]] = 0
                if gain > best_gain:
                    best, best_gain = met[k], gain
            volumes[best] += degrees[node]
            labels[node] = best

            if best != own:
                for k in range(starts[node], starts[node + 1]):
                    other = ends[k]
                    if labels[other] != best and not is_queued[other]:
                        queue[(head + n_queued) % n] = other
                        n_queued += 1
                        is_queued[other] = True
