import numpy as np
import pytest
from scipy import sparse

from spikefast._data.inputs import as_dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.design import Design
from spikefast._linalg.operator import Operator
from spikefast._runtime.context import Context


def noise(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(7, 130), (151, 70)])
def test_single_precision_products_are_those_of_the_formula(shape, form, instruction_set):
    (n, d), rng = shape, np.random.default_rng(0)
    units = 10 ** rng.uniform(-60, 60, d)
    values = (noise(n, d) + 2) * (rng.random(shape) < 0.6)
    weights, scales, design = (
        rng.uniform(0.5, 2, n),
        rng.uniform(0, 1, d),
        np.c_[np.ones(n), noise(n, 2, seed=2)],
    )
    data = Transformed(as_dataset(form(values * units), Context.of()))
    view = Operator.of(data, True, scales / units, Design(design, weights))
    plain, design = weights[:, None] * values * scales, weights[:, None] * design
    plain -= design @ np.linalg.lstsq(design, plain, rcond=None)[0]
    gram = plain @ plain.T if n < d else plain.T @ plain
    for product, whole in (
        (view.times, plain),
        (view.transposed_times, plain.T),
        (view.gram_times, gram),
    ):
        vectors = noise(whole.shape[1], 37, seed=1)
        expected = whole @ vectors
        np.testing.assert_allclose(product(vectors, True), expected, atol=1e-5 * expected.max())
    np.testing.assert_allclose(view.sample_squares(True), np.square(plain).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -2), slice(3)])
def test_the_first_pass_gives_numpys_moments(rows, dtype, instruction_set):
    values = (noise(23, 41) + 1e3).astype(dtype)
    values[::3, ::2], values[:, 5] = 0, 7
    values = values[rows, 1:]
    found = Transformed(as_dataset(values, Context.of())).moments
    np.testing.assert_allclose(found.means, values.mean(axis=0, dtype=float))
    np.testing.assert_allclose(found.variances, values.astype(float).var(axis=0, ddof=1))
    assert np.array_equal(found.n_nonzero, np.count_nonzero(values, axis=0))
    assert np.flatnonzero(found.is_constant).tolist() == [4]
