import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import spikefast as sf


def svd_eigenvalues(data, center=True):
    data = np.asarray(data, float)
    dof = len(data) - center
    return np.linalg.svd(data - center * data.mean(axis=0), compute_uv=False)[:dof] ** 2 / dof


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("backend", ["fast", "reference"])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(
    "shape", [(2, 1), (2, 2), (30, 7), (90, 13_000), (13_000, 90), (600, 1100)]
)
def test_eigenvalues_match_the_svd(shape, center, backend):
    data = normal(*shape) + 2
    found = sf.spectrum(data, center=center, backend=backend).eigenvalues
    np.testing.assert_allclose(found, svd_eigenvalues(data, center), rtol=1e-9)


@given(
    arrays(
        st.sampled_from([np.int8, np.uint16, np.int64, np.float32, np.float64, np.bool_]),
        array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=24),
        elements=st.integers(0, 1),
    ),
    st.sampled_from([lambda x: x, np.asfortranarray, lambda x: x[::-1, ::2]]),
)
def test_any_type_and_layout_is_read_and_left_alone(data, layout):
    data = layout(data)
    data.flags.writeable = False
    result = sf.count_spikes(data, n_sim=64)
    np.testing.assert_allclose(result.eigenvalues, svd_eigenvalues(data), atol=1e-10)
    assert result.n_spikes <= result.spectrum.rank
    assert np.isfinite(result.population_spikes).all()
    assert not np.isnan(result.stages.pvalue).any()
    assert result.empty_samples == tuple(np.flatnonzero(~data.any(axis=1)))
    filled = data[data.any(axis=1)]
    repeats = sum(len(group) - 1 for group in result.duplicated_samples)
    assert repeats == len(filled) - len(np.unique(filled, axis=0))
    assert result.spectrum.redundancy.n_constant_features == (data == data[0]).all(axis=0).sum()


@pytest.mark.parametrize("shape", [(40, 300), (300, 40)])
def test_a_large_offset_costs_no_precision(shape):
    data = np.round(normal(*shape) * 1024) / 1024
    np.testing.assert_allclose(sf.spectrum(data + 1e12).eigenvalues, svd_eigenvalues(data))


def test_workers_change_no_bit():
    data = normal(200, 4000)
    runs = [sf.spectrum(data, workers=workers).eigenvalues for workers in (1, 2, 5)]
    assert all(np.array_equal(runs[0], run) for run in runs)


@pytest.mark.parametrize("transform", [None, "log10"])
def test_memory_is_a_few_blocks_for_200_000_features(transform):
    data = np.random.default_rng(0).integers(0, 99, (50, 200_000), dtype=np.int32)
    tracemalloc.start()
    result = sf.count_spikes(data, transform=transform)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_spikes == 0
    assert peak < 20 * 2**20  # a centred copy would be 76 MiB


def test_a_spectrum_takes_any_order_with_or_without_zeros():
    values = svd_eigenvalues(normal(20, 50))
    for given_values in values[::-1], np.r_[values, np.zeros(31)], np.r_[-1e-15, values, 1e-16]:
        spectrum = sf.Spectrum(given_values, n_samples=20, n_features=50)
        np.testing.assert_array_equal(spectrum.eigenvalues, values)


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        ([3, 2, 1, -0.5], {}, "negative"),
        ([3, 2], {}, "truncated"),
        ([5, 4, 3, 2, 1], {}, "too many"),
        ([3, 2, 1, np.nan], {}, "NaN"),
        ([[3, 2], [1, 1]], {}, "one-dimensional"),
        (["a"], {}, "text"),
        ([3, 2], {"rest_sum": 1.0}, "both"),
        ([3, 2], {"rest_sum": 9.0, "rest_square_sum": 41.0}, "do not fit"),
        ([3], {"n_samples": 1}, "n_samples"),
    ],
)
def test_a_bad_spectrum_is_refused(values, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sf.Spectrum(values, **{"n_samples": 5, "n_features": 9, **options})


def with_cell(value):
    data = normal(6, 8)
    data[4, 2] = value
    return data


@pytest.mark.parametrize("backend", ["fast", "reference"])
@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (with_cell(-np.inf), {}, "infinite.*sample 4, feature 2"),
        (abs(with_cell(np.inf)), {"transform": "log-normalize"}, "infinite"),
        (pd.DataFrame(with_cell(np.inf), columns=list("abcdefgh")), {}, "feature 'c'"),
        (pd.DataFrame({"gene": ["x", "y"], "b": [1, 2]}), {}, "'gene' holds text"),
        (np.array([["1", "2"], ["3", "4"]]), {}, "text"),
        ("counts.tsv", {}, "file name"),
        (normal(6, 8) * 1j, {}, "complex"),
        ([[1, 2], [3]], {}, "rectangular"),
        (normal(1, 8), {}, "2 samples"),
        (normal(6, 0), {}, "no features"),
        (normal(6), {}, "2 dimensions"),
        (normal(6, 8), {"transform": "log10"}, "negative"),
        (normal(6, 8), {"transform": "sqrt"}, "transform"),
        (normal(6, 8) * 1e200, {}, "overflows"),
        (normal(6, 8) * 1e-200, {}, "underflows"),
        (np.broadcast_to(1.0, (10**5, 10**5)), {}, "too large"),
    ],
)
def test_bad_data_are_refused_with_the_cause(data, options, cause, backend):
    with pytest.raises((TypeError, ValueError), match=cause):
        sf.count_spikes(data, backend=backend, **options)
