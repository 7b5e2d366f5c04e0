"""The accuracy boards in bench/ work in a clone that has no real data."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _a_bare_clone(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "bench")
    monkeypatch.delenv("SPIKEFAST_DATA", raising=False)


@pytest.mark.parametrize(
    ("board", "case", "n_spikes"),
    [
        ("scoreboard", ("white, tall", "5 dominant"), 5),
        ("rivals", ("usual", 4, "5 dominant"), 5),
        ("experiments", "groups of 6, 3 and 3", 2),
    ],
)
def test_a_case_has_the_spikes_that_it_claims(board, case, n_spikes):
    drawn = import_module(f"boards.{board}").CASES[case](np.random.default_rng(0))
    singular_values = np.linalg.svd(drawn.data - drawn.data.mean(axis=0), compute_uv=False)
    gaps = singular_values[:8] / singular_values[1:9]
    assert drawn.truth == n_spikes == gaps.argmax() + 1


def test_stand_ins_have_the_depth_and_zeros_of_their_kind():
    cases, rng = import_module("boards.noiseboard").CASES, np.random.default_rng(0)
    bulk = cases["bulk, 16 samples"](rng, grouped=False).data
    droplets = cases["droplets"](rng, grouped=False).data
    assert np.median(bulk.sum(axis=1)) > 1e6
    assert np.mean(bulk == 0) < 0.3
    assert np.median(droplets.sum(axis=1)) < 2000
    assert np.mean(droplets == 0) > 0.9


def test_a_board_tells_right_counts_from_wrong_and_names_its_stand_ins(capsys):
    noiseboard = import_module("boards.noiseboard")
    honest = noiseboard.CASES["panel of 1000 genes"]

    def mislabelled(rng, grouped):
        return honest(rng, grouped)._replace(truth=50)

    noiseboard.print_board({"honest": honest, "mislabelled": mislabelled}, trials=3, seed=0)
    printed = capsys.readouterr().out
    assert "simulated stand-ins" in printed
    assert "| mislabelled | 0.00 | 0.00 |" in printed
    (row,) = (line for line in printed.splitlines() if line.startswith("| honest"))
    assert all(float(share) > 0.5 for share in row.split("|")[2:4])


@pytest.mark.parametrize("board", ["stability", "planted"])
def test_a_board_of_real_data_says_why_it_is_skipped(board, capsys):
    import_module("accuracy").run(board, trials=1, seed=0)
    assert "Skipped what needs real data: SPIKEFAST_DATA" in capsys.readouterr().out


def test_every_listed_board_can_be_loaded():
    accuracy = import_module("accuracy")
    for name in accuracy.BOARDS:
        assert import_module(f"boards.{name}").TRIALS >= 1
