import numpy as np
import pytest
from scipy.spatial import KDTree

from spikefast._runtime.context import Context


@pytest.mark.parametrize("backend", ["fast", "reference"])
@pytest.mark.parametrize(
    ("n", "m", "depth", "count"), [(1, 1, 1, 1), (40, 1700, 9, 11), (6000, 5, 3, 1), (7, 7, 30, 7)]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(float, 1e-12), (np.float32, 1e-4)])
def test_the_nearest_are_those_of_a_tree(n, m, depth, count, backend, dtype, tolerance):
    rng = np.random.default_rng(0)
    points, among = rng.standard_normal((depth, n)).T, rng.standard_normal((m, depth))
    points, among = points.astype(dtype), among.astype(dtype)
    distances, expected = KDTree(among).query(points, range(1, count + 1))
    places, squares = Context.of(backend=backend).loops.nearest(points, among, count)
    assert np.array_equal(places, expected)
    np.testing.assert_allclose(squares, distances**2, atol=tolerance)
