import numpy as np
import pytest
from scipy import stats

import spikefast as sf
from spikefast import kernels, reference


@pytest.mark.parametrize(
    ("law", "n", "d"),
    [(sf.TruncatedGamma(0.05, 1), 20, 600), (sf.PointMass(0.1), 20, 90), (stats.uniform(), 70, 30)],
)
def test_whole_spectra_follow_the_reference_down_to_the_bottom(law, n, d):
    def summaries(backend, key):
        drawn = backend.spectrum_sampler(law, n, d, np.array([9.0]), whole=True)(600, key)
        assert {(len(values), shift) for values, shift in drawn} == {(min(n, d + 1), 0)}
        return np.array([values[[0, 1, 10, -2, -1]] for values, _ in drawn])

    assert stats.ks_2samp(summaries(kernels, 1), summaries(reference, 2)).pvalue.min() > 1e-4


def test_workers_change_no_bit():
    sample = kernels.spectrum_sampler(stats.uniform(), 12, 200, np.empty(0), whole=True)
    assert np.array_equal(*([values for values, _ in sample(9, 5, w)] for w in (1, 3)))
