import io
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spikefast as sf
from spikefast._cli.journal import locked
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
    assert main(["count", "genes", "--transform", "log-normalize"]) == 1
    found = table(capsys.readouterr().out)
    assert "log scale" in found.error["'=logged"]
    assert found.error.count() == 1
    assert main(["count", "genes/=logged.npy", "--plot", "one.svg"]) == 0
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


def test_pca_writes_scores_loadings_and_a_plot_of_two_groupings(genes, capsys):
    counts, truth, _ = sf.simulate.clustered_counts(30, 400, 3, rng=0)
    frame = pd.DataFrame(counts).add_prefix("g").add_prefix("s", axis=0)
    frame.T.to_csv("counts.csv")
    samples = pd.DataFrame({"type": truth, "batch": np.resize(["x", "y"], 30)}, frame.index)[::-1]
    samples.to_csv("samples.csv")
    samples[["batch"]].to_csv("batches.csv")
    plot = ["--plot", "p.png", "--samples", "samples.csv", "--color", "type", "--shape", "batch"]
    assert (
        main(["pca", "counts.csv", "--covariates", "batches.csv", "--loadings", "l.tsv", *plot])
        == 0
    )
    out, err = capsys.readouterr()
    expected = sf.pca(frame, 2, covariates=samples.batch)
    pd.testing.assert_frame_equal(table(out), expected.to_frame(), check_names=False)
    np.testing.assert_allclose(pd.read_csv("l.tsv", sep="\t", index_col=0).T, expected.components)
    assert "log-normalized" in err
    assert (
        main(
            ["pca", "counts.csv", "--covariates", "batches.csv", "--out", "batches.csv", "--force"]
        )
        == 1
    )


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
        "--markers",
        "m.tsv",
        "--heatmap",
        "h.pdf",
    ]
    assert main(command) == 0
    assert sf.clustering_error(pd.read_csv("c.csv").cluster, truth) == 0
    assert list(pd.read_csv("m.tsv", sep="\t").gene) == [
        f"g{j}" for j in sf.ifpca(counts, 2).markers.gene
    ]
    ranked = pd.read_csv("g.tsv", sep="\t")
    assert list(ranked.gene[ranked.selected]) == [
        f"g{j}" for j in sf.ifpca(counts, 2).selected_names
    ]
    assert main(command) == main(["cluster", "counts.csv", "-k", "99"]) == 1
    assert "more clusters than samples" in capsys.readouterr().err


def test_the_demo_finds_what_it_planted(tmp_path, capsys):
    arguments = ["demo", "--plots", str(tmp_path / "plots")]
    assert main(arguments) == 0
    printed = capsys.readouterr().out
    assert "5 spikes in 522 samples" in printed
    assert "Misplaced 0%" in printed
    assert "1 shape outlier among 60 samples" in printed
    assert "skipped exon, exon 4" in printed
    assert len(list(tmp_path.glob("plots/*.png"))) == 3
    assert main(arguments) == 1
    assert "--force" in capsys.readouterr().err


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


@pytest.mark.parametrize("given", ["genes", "genes/G1.tsv"])
def test_a_good_row_outlives_its_file(genes, given, capsys):
    main(["count", "genes", "--out", "out.tsv"])
    before = table((genes.parent / "out.tsv").read_text())
    (genes / "G2.tsv").write_text("no longer a table")
    assert main(["count", "genes", "--out", "out.tsv"]) == 1
    assert "saved result is kept" in capsys.readouterr().err
    genes.rename("moved")
    assert main(["count", given, "--out", "out.tsv"]) == 1
    assert main(["count", "moved/G1.tsv", "moved/G3.tsv", "--out", "out.tsv"]) == 0
    np.save("G3.npy", np.eye(9))
    assert main(["count", "G3.npy", "--out", "out.tsv"]) == 1
    assert table((genes.parent / "out.tsv").read_text()).sort_index().equals(before)


def test_a_second_run_into_one_table_is_refused(genes, capsys):
    with locked(genes.parent / "out.tsv"):
        assert main(["count", "genes", "--out", "out.tsv"]) == 1
    assert "another run" in capsys.readouterr().err
    assert main(["count", "genes", "--out", "out.tsv"]) == 0
    assert sorted(os.listdir()) == ["genes", "out.tsv", "out.tsv.journal"]


def test_permissions_and_an_edited_plot_are_kept(genes):
    command, plot = (
        ["count", "genes", "--out", "out.tsv", "--plot", "p.svg"],
        genes.parent / "p.svg",
    )
    main(command)
    os.chmod("out.tsv", 0o640)
    assert main(command) == 0
    assert os.stat("out.tsv").st_mode & 0o777 == 0o640
    plot.write_text(edited := plot.read_text() + "<!-- mine -->")
    assert main(command) == 1
    assert plot.read_text() == edited


@pytest.mark.parametrize("line", ['{"name": "G1", "ro', "[]", "7", '{"name": "G1", "rows": [{}]}'])
def test_a_damaged_journal_line_is_named(genes, line, capsys):
    main(["count", "genes", "--out", "out.tsv"])
    journal = genes.parent / "out.tsv.journal"
    lines = journal.read_text().split("\n")
    journal.write_text("\n".join([*lines[:2], line, *lines[3:]]))
    assert main(["count", "genes", "--out", "out.tsv"]) == 1
    assert "line 3 of out.tsv.journal is damaged" in capsys.readouterr().err


def test_a_journal_of_release_0_1_0_opens_whole_and_shows_which_rows_are_old(genes):
    shutil.copytree(Path(__file__).parent / "release_0_1_0", ".", dirs_exist_ok=True)
    old = table(Path("old.tsv").read_text()).drop("bad").drop(columns="error")
    for _ in range(2):
        assert main(["count", "genes/G3.tsv", "--out", "old.tsv"]) == 0
        now = table(Path("old.tsv").read_text())
        assert now.loc[old.index, old.columns].to_dict() == old.to_dict()
        assert now.version.to_dict() == {**dict.fromkeys(old.index, "0.1.0"), "G3": sf.__version__}


def test_covariates_go_by_name_and_are_part_of_the_settings(genes, capsys):
    depths = sf.simulate.coverage(40, 300, 1, rng=1)
    levels = pd.Series(np.log10(depths + 1).mean(axis=1)).add_prefix("s").rename_axis("sample")
    levels[::-1].to_csv("levels.csv")
    assert main(["count", "genes/G1.tsv", "--covariates", "levels.csv", "--out", "out.tsv"]) == 0
    assert list(table(Path("out.tsv").read_text()).n_spikes) == [0]
    assert main(["count", "genes/G1.tsv", "--out", "out.tsv"]) == 1
    assert "different settings (covariates" in capsys.readouterr().err


@contextmanager
def room_for(n_bytes):
    """No file can grow past this size, as on a disk that is nearly full."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("command", "flag", "large"),
    [("pca", "--loadings", "l.tsv"), ("cluster", "--genes", "g.tsv"), ("count", "--plot", "p.svg")],
)
def test_a_full_disk_names_the_file_and_the_command_can_be_run_again(
    genes, command, flag, large, capsys
):
    arguments = [command, "genes/G2.tsv", "--out", "out.tsv", flag, large]
    with room_for(3500):
        status = main(arguments)
    assert status == 1
    assert f"/{large}'" in capsys.readouterr().err
    saved = {"out.tsv", "out.tsv.journal"} if command == "count" else set()
    assert set(os.listdir()) == {"genes", *saved}
    assert main(arguments) == 0
    assert Path(large).stat().st_size > 3500


def test_one_workbook_can_hold_the_matrix_and_the_samples(genes, capsys):
    counts, truth, _ = sf.simulate.clustered_counts(12, 100, 2, rng=0)
    frame = pd.DataFrame(counts).add_prefix("g").add_prefix("R", axis=0)
    sheet = pd.DataFrame({"Run": frame.index, "Sample Name": list("abcdefghijkl"), "type": truth})
    with pd.ExcelWriter("study.xlsx") as book:
        frame.T.assign(exons=7).to_excel(book, sheet_name="counts")
        sheet[::-1].to_excel(book, sheet_name="design", index=False)
    command = ["pca", "study.xlsx", "--samples", "study.xlsx", "--associations", "a.tsv"]
    for flag, sheet_name in ("--samples-sheet", "design"), ("--sheet", "counts"):
        assert main(command) == 1
        assert flag in capsys.readouterr().err
        command += [flag, sheet_name]
    assert main(command) == 0
    out, err = capsys.readouterr()
    assert list(table(out).index) == list(frame.index)
    assert "left out the columns exons" in err
    assert pd.read_csv("a.tsv", sep="\t").set_index("variable").r2.loc[["type"]].max() > 0.8


def test_the_flags_of_reading_are_part_of_the_settings(genes, capsys):
    command = ["count", "genes/G1.tsv", "--out", "out.tsv"]
    for _ in range(2):
        assert main([*command, "--sample-columns", "s1*,s2*", "--header"]) == 0
    assert list(table(Path("out.tsv").read_text()).n_samples) == [22]
    assert main(command) == 1
    assert "sample_columns was ['s1*', 's2*']" in capsys.readouterr().err


def test_other_marks_of_a_missing_value(genes, capsys):
    values = pd.DataFrame(sf.simulate.spiked_gaussian(12, 40, [400], rng=0).T).astype(object)
    values.iloc[3, 4] = "<LOD"
    values.add_prefix("s").add_prefix("g", axis=0).to_csv("gaps.csv")
    assert main(["pca", "gaps.csv"]) == 1
    assert "--missing-values" in capsys.readouterr().err
    assert main(["pca", "gaps.csv", "--missing-values", "<LOD"]) == 0
    assert "Missing values were filled" in capsys.readouterr().err
