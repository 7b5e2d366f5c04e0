"""The tests of genes in bench/boards/factorboard.py, on counts that need no real data."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy import stats


@pytest.fixture
def board(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "bench")
    module = import_module("boards.factorboard")
    monkeypatch.setattr(module, "cohort", lambda: np.random.default_rng(0).poisson(500, (40, 300)))
    return module


def test_each_gene_is_tested_for_its_own_genotype_as_by_least_squares(board):
    sex, genotypes, counts, is_changed = board.eqtl_study(24, np.random.default_rng(0))
    logs = np.log(counts + 0.5)
    logs -= np.median(logs - logs.mean(axis=0), axis=1, keepdims=True)
    pvalues = []
    for genotype, values in zip(genotypes.T, logs.T, strict=True):
        design = np.column_stack([genotype, np.ones(24), sex])
        effects, (squares,), *_ = np.linalg.lstsq(design, values, rcond=None)
        error = np.sqrt(squares / 21 * np.linalg.inv(design.T @ design)[0, 0])
        pvalues.append(2 * stats.t.sf(abs(effects[0]) / error, 21))
    hits = board.discoveries(counts, genotypes, sex)
    assert np.array_equal(hits, stats.false_discovery_control(pvalues) <= 0.05)
    assert hits[is_changed].mean() > 0.8


def test_an_absent_peer_is_skipped_with_a_message(board, monkeypatch, capsys):
    monkeypatch.setattr(board, "find_spec", lambda _: None)
    board.print_deseq(trials=1, seed=0)
    assert "Skipped what needs pydeseq2" in capsys.readouterr().out
