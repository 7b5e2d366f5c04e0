import numpy as np
import pytest
from cases import CASES, replicates, spiked_matrix

import spikefast as sf


@pytest.mark.parametrize(("backend", "n_sim"), [("fast", 10_000), ("reference", 4)])
@pytest.mark.parametrize("case", CASES)
def test_algorithm_1(benchmark, case, backend, n_sim):
    assert len(benchmark(replicates, case, n_sim, backend)) == n_sim


@pytest.mark.parametrize("backend", ["fast", "reference"])
@pytest.mark.parametrize("case", CASES)
def test_spectrum(benchmark, case, backend):
    assert benchmark(sf.spectrum, spiked_matrix(case), backend=backend).rank >= 49


@pytest.mark.parametrize("case", CASES)
def test_count(benchmark, case):
    assert benchmark(sf.count_spikes, spiked_matrix(case)).n_spikes == 11


def test_envelope(benchmark):
    assert benchmark(sf.psi_envelope, spiked_matrix("CDKN2A")).n_spikes == 11


@pytest.mark.parametrize("case", CASES)
def test_density(benchmark, case):
    n, d, law = CASES[case]
    x = np.linspace(*sf.MarchenkoPastur(law, d / n).support[0], 1000)
    assert benchmark(lambda: sf.MarchenkoPastur(law, d / n).pdf(x)).max() > 0


@pytest.mark.parametrize("name", sorted(set(sf.methods.__all__) - {"Comparison", "compare"}))
def test_rival(benchmark, name):
    # BEMA's uncut Gamma has a longer tail than this noise, and hides the weakest of the 11.
    assert benchmark(getattr(sf.methods, name), spiked_matrix("CDKN2A")).n_spikes >= 9
