import pytest

import spikefast as sf


@pytest.mark.parametrize(("backend", "n_genes"), [("fast", 2000), ("reference", 4)])
def test_goodness_of_fit(benchmark, backend, n_genes):
    counts = sf.simulate.clustered_counts(129, n_genes, depth_range=1, rng=0).counts
    assert benchmark(sf.nb_goodness_of_fit, counts, 999, backend=backend).n_sim == 999


@pytest.mark.parametrize("shape", [(144, 20_531), (5000, 2000)], ids=str)
def test_ifpca(benchmark, shape):
    counts, truth, _ = sf.simulate.clustered_counts(*shape, rng=0)
    result = benchmark.pedantic(sf.ifpca, (counts, 2), rounds=2)
    assert sf.clustering_error(result.labels, truth) == 0
