"""Missing values in raw data of each kind, through every way in."""

import io
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import spikefast as sf
from spikefast._cli.main import main

SEED = 0
STRICT = 1e-4  # the level for an exact count, which chance spoils 1 time in 100 at the default
N_SPIKES = 2


def counts(rng):
    return sf.simulate.clustered_counts(45, 600, 3, n_informative=150, rng=rng).counts


def intensities(rng):
    """The faintest are written as 0."""
    levels = rng.normal(22, 2, 600) + rng.normal(0, 0.7, (3, 600))[np.arange(45) % 3]
    logs = levels + rng.normal(0, 0.4, levels.shape) + rng.normal(0, 0.5, (45, 1))
    return np.exp2(logs) * (logs + rng.normal(0, 0.7, logs.shape) > 19.5)


def coverage(rng):
    return sf.simulate.coverage(60, 600, N_SPIKES, rng=rng)


MAKERS = {"log-normalize": counts, "log-intensity": intensities, "log10": coverage}


class Table(NamedTuple):
    transform: str
    whole: np.ndarray
    data: np.ndarray
    """With a tenth hidden."""
    result: sf.PrincipalComponents


@pytest.fixture(scope="module", params=MAKERS)
def table(request):
    rng = np.random.default_rng(SEED)
    whole = MAKERS[request.param](rng)
    data = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
    data.flags.writeable = False
    return Table(request.param, whole, data, sf.pca(data, N_SPIKES))


def test_gaps_change_neither_the_kind_nor_the_count(table):
    result = sf.count_spikes(table.data, alpha=STRICT)
    assert result.settings["transform"] == table.transform
    assert result.n_spikes == N_SPIKES
    assert "Missing values were filled" in str(result)


def test_the_scores_are_those_of_the_whole_table(table):
    expected = sf.pca(table.whole, N_SPIKES).scores
    _, errors, *_ = np.linalg.lstsq(
        table.result.scores, expected - expected.mean(axis=0), rcond=None
    )
    assert errors.sum() < 0.02 * np.square(expected).sum()


def test_the_fitted_samples_are_projected_onto_their_scores(table):
    scores = table.result.scores
    projected = table.result.project(table.data, correct=False)
    assert projected == pytest.approx(scores, abs=1e-3 * scores.std())


@pytest.mark.parametrize("fitted_with_gaps", [False, True])
def test_new_samples_land_alike_with_and_without_gaps(table, fitted_with_gaps):
    result = sf.pca((table.data if fitted_with_gaps else table.whole)[6:], N_SPIKES)
    difference = result.project(table.data[:6]) - result.project(table.whole[:6])
    assert difference.std() < 0.1 * result.scores.std()


def test_denoised_fills_the_gaps_on_the_scale_of_the_logs(table):
    expected = sf.pca(table.whole, N_SPIKES).denoised()
    denoised = table.result.denoised()
    is_compared = np.isnan(table.data) & (table.whole > 0) & (table.result.scales > 0)
    assert np.isfinite(denoised).all()
    errors = [(guess - expected)[is_compared].std() for guess in (denoised, denoised.mean(axis=0))]
    assert errors[0] < 0.7 * errors[1]


def test_an_anndata_gets_the_same_scores(table):
    adata = pytest.importorskip("anndata").AnnData(table.data.copy())
    sf.tl.pca(adata, N_SPIKES)
    assert adata.obsm["X_pca"] == pytest.approx(table.result.scores, abs=1e-3)
    assert np.array_equal(adata.X, table.data, equal_nan=True)


def test_the_command_gives_the_same_scores(table, tmp_path, capsys):
    np.save(tmp_path / "table.npy", table.data)
    assert main(["pca", str(tmp_path / "table.npy")]) == 0
    out, err = capsys.readouterr()
    scores = pd.read_csv(io.StringIO(out), sep="\t", index_col=0).to_numpy()
    assert scores[:, :N_SPIKES] == pytest.approx(table.result.scores, abs=1e-3)
    assert "Missing values were filled" in err


def test_a_gene_with_reads_in_one_sample_is_left_out_whatever_is_missing():
    data = counts(np.random.default_rng(SEED)).astype(float)
    data[:, 0] = 0
    data[0, 0] = 500
    data[1:6, 0] = np.nan
    assert sf.pca(data, N_SPIKES).scales[0] == 0
