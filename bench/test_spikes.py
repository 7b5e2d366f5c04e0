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
    assert benchmark(sf.spectrum, spiked_matrix(case), backend=backend).rank == 521


@pytest.mark.parametrize("case", CASES)
def test_count(benchmark, case):
    assert benchmark(sf.count_spikes, spiked_matrix(case)).n_spikes == 11
