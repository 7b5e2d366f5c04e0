import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from spikefast import kernels, reference


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_the_backends_agree_on_the_jaccard_index(n, size, seed):
    rng = np.random.default_rng(seed)
    neighbours = np.array([rng.permutation(n)[:size] for _ in range(n)])
    assert np.array_equal(kernels._loops.jaccard(neighbours), reference._loops.jaccard(neighbours))


def modularity(graph, labels, penalty):
    degrees = graph.sum(axis=1)
    return ((graph - penalty * np.outer(degrees, degrees)) * (labels[:, None] == labels)).sum()


@pytest.mark.parametrize("backend", [kernels, reference])
@given(st.integers(2, 25), st.floats(0.5, 4), st.integers(0, 99))
def test_moves_only_raise_the_modularity_and_stay_within_the_graph(backend, n, resolution, seed):
    rng = np.random.default_rng(seed)
    graph = rng.random((n, n)) * (rng.random((n, n)) < 0.2)
    graph[0, 1] = 1
    graph += graph.T
    edges, penalty = sparse.csr_array(graph), resolution / graph.sum()
    arrays = edges.indptr.astype(np.intp), edges.indices.astype(np.intp), edges.data
    labels, expected = np.arange(n), np.arange(n)
    backend._loops.move_nodes(*arrays, graph.sum(axis=1), labels, penalty)
    reference._loops.move_nodes(*arrays, graph.sum(axis=1), expected, penalty)
    assert np.array_equal(labels, expected)
    assert modularity(graph, labels, penalty) >= modularity(graph, np.arange(n), penalty) - 1e-9
    parts = sparse.csgraph.connected_components(edges)[1]
    assert all(len(set(parts[labels == label])) == 1 for label in labels)
