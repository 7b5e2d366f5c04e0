import pytest

import spikefast as sf

# The largest eigenvalue of log10(r + 1), and the count of the first author's R package SCISSOR.
GENES = {
    "CDKN2A": (333.097409204, 6),
    "EGFR": (2057.31158185, 7),
    "FAT1": (3356.15193259, 8),
    "KEAP1": (588.286830100, 3),
    "GAPDH": (446.984499979, 4),
    "MET": (1702.84023993, 6),
    "FTL": (273.801115675, 5),
    "TOY": (215.619972567, None),  # not a real gene
}


@pytest.mark.parametrize("gene", GENES)
def test_real_coverage_gets_a_sensible_count(gene, real_table):
    largest, scissor = GENES[gene]
    result = sf.count_spikes(real_table(f"coverage/{gene}"), equalize=False)
    assert result.eigenvalues[0] == pytest.approx(largest, rel=1e-10)
    assert 2 <= sf.count_spikes(real_table(f"coverage/{gene}")).n_spikes <= 25
    assert scissor is None or abs(result.n_spikes - scissor) <= 2
    assert sf.count_spikes(result.spectrum, rule="paper").n_spikes == 0
