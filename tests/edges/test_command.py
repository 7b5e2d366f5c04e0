import io
import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import spikefast as sf
from spikefast._cli.main import main


@pytest.fixture
def genes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "genes").mkdir()
    for k in range(4):
        depths = sf.simulate.coverage(40, 300, k, rng=k)
        pd.DataFrame(depths.T).add_prefix("s").rename_axis("pos").to_csv(
            folder / f"G{k}.tsv", sep="\t"
        )
    return folder


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", index_col=0)


def test_count_prints_a_table_and_says_what_it_read(genes, capsys):
    assert main(["count", "genes", "--plot", "counts.png"]) == 0
    out, err = capsys.readouterr()
    assert table(out).n_spikes.to_dict() == {"G0": 0, "G1": 1, "G2": 2, "G3": 3}
    assert "40 samples and 300 features" in err
    assert (genes.parent / "counts.png").read_bytes().startswith(b"\x89PNG")


def test_a_bad_file_fails_the_run_but_not_the_others(genes, capsys):
    np.save(genes / "=logged.npy", np.log(sf.simulate.coverage(40, 300, 2, rng=0) + 1))
    assert main(["count", "genes"]) == 1
    found = table(capsys.readouterr().out)
    assert "which transform" in found.error["'=logged"]
    assert found.n_spikes["G3"] == 3
    assert main(["count", "genes/=logged.npy", "--transform", "none", "--plot", "one.svg"]) == 0
    assert "2 spikes" in capsys.readouterr().err


def test_a_run_cut_at_any_byte_resumes_to_the_same_table(genes):
    out, journal = genes / "out.tsv", genes / "out.tsv.journal"
    command = ["count", "genes", "--out", str(out), "--workers", "1"]
    assert main(command) == 0
    whole, record = out.read_bytes(), journal.read_bytes()
    for cut in range(record.index(b"\n") + 1, len(record), 131):
        n_saved = record[:cut].count(b"\n") - 1
        journal.write_bytes(record[:cut])
        out.write_bytes(b"".join(whole.splitlines(True)[: 1 + n_saved])[: -(cut % 7) or None])
        assert main(command) == 0
        assert out.read_bytes() == whole


def test_a_killed_run_resumes_without_recounting(genes, capsys):
    for copy in range(60):
        os.link(genes / "G3.tsv", genes / f"H{copy}.tsv")
    journal = genes.parent / "out.tsv.journal"
    command = ["count", "genes", "--out", "out.tsv"]
    with subprocess.Popen(
        [sys.executable, "-m", "spikefast", *command], stderr=subprocess.DEVNULL
    ) as run:
        while run.poll() is None and not (journal.exists() and journal.read_text().count("\n") > 3):
            time.sleep(0.002)
        run.kill()
    assert main(command) == main(["count", "genes"]) == 0
    out, err = capsys.readouterr()
    assert (genes.parent / "out.tsv").read_text() == out
    assert "Resuming" in err


def test_a_changed_file_is_recounted_and_earlier_genes_are_kept(genes):
    main(["count", "genes", "--out", "out.tsv"])
    (genes / "G0.tsv").write_bytes((genes / "G3.tsv").read_bytes())
    main(["count", "genes/G0.tsv", "genes/G1.tsv", "--out", "out.tsv"])
    assert list(table((genes.parent / "out.tsv").read_text()).n_spikes) == [3, 1, 2, 3]


def test_runs_are_not_mixed_and_files_not_overwritten(genes, capsys):
    out = genes.parent / "out.tsv"

    def refused(*arguments):
        before = out.read_bytes()
        assert main(["count", "genes", "--out", *arguments]) == 1
        assert out.read_bytes() == before
        return capsys.readouterr().err

    main(["count", "genes", "--out", "out.tsv"])
    assert "alpha was 0.01" in refused("out.tsv", "--alpha", "0.05")
    assert "as an input" in refused("genes/G1.tsv", "--force")
    assert "folder that exists" in refused("nowhere/out.tsv")
    out.write_text(out.read_text() + "my own note\n")
    assert "exists" in refused("out.tsv")
    assert main(["count", "genes", "--out", "out.tsv", "--alpha", "0.05", "--force"]) == 0


def test_compare(genes, capsys):
    assert main(["compare", "genes/G2.tsv", "--plot", "methods.pdf"]) == 0
    found = table(capsys.readouterr().out)
    assert len(found) == 8
    assert found.n_spikes["Onatski"] == 2


def test_cluster(genes, capsys):
    counts, truth, _ = sf.simulate.clustered_counts(40, 400, fold_change=20, rng=0)
    pd.DataFrame(counts.T).add_prefix("s").add_prefix("g", axis=0).to_csv("counts.csv")
    command = [
        "cluster",
        "counts.csv",
        "-k",
        "2",
        "--out",
        "c.csv",
        "--genes",
        "g.tsv",
        "--plot",
        "c.png",
    ]
    assert main(command) == 0
    assert sf.clustering_error(pd.read_csv("c.csv").cluster, truth) == 0
    ranked = pd.read_csv("g.tsv", sep="\t")
    assert list(ranked.gene[ranked.selected]) == [
        f"g{j}" for j in sf.ifpca(counts, 2).selected_names
    ]
    assert main(command) == main(["cluster", "counts.csv", "-k", "99"]) == 1
    assert "more clusters than samples" in capsys.readouterr().err


def test_the_demo_finds_what_it_planted(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "5 spikes in 522 samples" in printed
    assert "Misplaced 0%" in printed


def test_mistakes_leave_a_saved_run_as_it_was(genes, capsys):
    out = genes / "out.tsv"
    assert main(["count", "genes", "typo.tsv", "--out", str(out)]) == 1
    assert main(["count", "genes", "--out", str(out)]) == 0
    whole = out.read_bytes()
    assert b"typo" not in whole
    with pytest.raises(SystemExit, match="2"):
        main(["count", "genes", "--out", str(out), "--force", "--workers", "0"])
    os.link(genes / "G3.tsv", "G0.tsv")
    assert main(["count", "G0.tsv", "--out", str(out)]) == 1
    assert "already has 'G0'" in capsys.readouterr().err
    assert out.read_bytes() == whole
    assert main(["count", "genes", "--out", str(out), "--force"]) == 0
