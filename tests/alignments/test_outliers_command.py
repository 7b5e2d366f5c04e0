import io
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import spikefast as sf
from spikefast._cli.main import main

N = 14
RUN = ["outliers", "bams", "--annotation", "genes.gtf"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory, tools):
    """Sample 3 has lost the last exon of MINUS, and sample 5 has hardly a read."""
    folder = tmp_path_factory.mktemp("cohort")
    (folder / "bams").mkdir()
    for k in range(N):
        starts = np.random.default_rng(k).integers(0, 5900, 30 if k == 5 else 5000).tolist()
        reads = [(s, "60M", 0, 60) for s in starts if k != 3 or not 2940 < s < 3300]
        tools.bam(folder / "bams" / f"s{k:02}.bam", reads)
    tools.gtf(folder / "genes.gtf")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", index_col=0)


@pytest.mark.parametrize("workers", ["1", "3"])
def test_a_whole_run_opens_each_file_once(opened, capsys, workers):
    assert main([*RUN, "--workers", workers]) == 0
    out, err = capsys.readouterr()
    found = table(out)
    assert list(found.index) == ["PLUS", "MINUS", "ENSG03", "ENSG04"]
    assert found["sample"].dropna().to_dict() == {"MINUS": "s03"}
    assert (found.feature.MINUS, found.chromosome.MINUS) == ("exon 2", "chr1")
    assert 3001 <= found["first"].MINUS < found["last"].MINUS <= 3300
    assert set(found.too_shallow) == {"s05"}
    assert "4 of 4 done" in err
    assert len(opened) == len(set(opened)) == N


def count_openings():
    import pysam

    real = pysam.AlignmentFile
    pysam.openings = []
    pysam.AlignmentFile = lambda path: pysam.openings.append(path) or real(path)


def test_dask_gives_the_same_table_and_opens_each_file_once_for_each_worker(capsys):
    main(RUN)
    expected = capsys.readouterr().out
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, Client(cluster) as c:
        c.run(count_openings)
        assert main([*RUN, "--scheduler", cluster.scheduler_address, "--plots", "plots"]) == 0
        assert [*c.run(lambda: len(__import__("pysam").openings)).values()] == [N]
    assert capsys.readouterr().out == expected
    assert os.listdir("plots") == ["MINUS_s03.png"]


def test_it_resumes_until_an_input_or_an_option_changes(capsys):
    def run(*more):
        return main([*RUN, "--out", "o.tsv", *more]), capsys.readouterr().err

    assert run("--genes", "PLUS,ENSG02")[0] == 0
    assert "2 of 4 were already done" in run()[1]
    whole = Path("o.tsv").read_text()
    assert "4 of 4 were already done" in run()[1]
    assert "3 of 4 were already done" in run("--plots", "plots")[1]  # one lacks its figure
    for changed in "bams/s07.bam", "bams/s07.bam.bai", "genes.gtf":
        os.utime(changed, (2e9, 2e9))
        status, err = run("--plots", "plots")
        assert (status, "already done" in err) == (0, False)
    assert Path("o.tsv").read_text() == whole
    for option in ["--min-mapq", "5"], ["--intron-ends", "0"], ["--alpha", "0.01"]:
        assert "different settings" in run(*option)[1]
    Path("bams/s07.bam").unlink()
    assert "different settings (samples" in run()[1]


def test_figures_do_not_replace_other_files(capsys):
    arguments = [*RUN, "--genes", "MINUS", "--plots", "."]
    Path("MINUS_s03.png").write_text("mine")
    assert main(arguments) == 1
    assert Path("MINUS_s03.png").read_text() == "mine"
    assert main([*arguments, "--force", "--plot", "one.svg"]) == 0
    assert Path("MINUS_s03.png").read_bytes().startswith(b"\x89PNG")
    assert main([*RUN, "--genes", "PLUS", "--plot", "none.svg"]) == 0


def test_tables_give_positions_and_an_annotation_their_exons(capsys):
    g = sf.io.read_coverage("bams", "MINUS", "genes.gtf")
    frame = pd.DataFrame(g.depths.T, [f"chr1:{p}" for p in g.positions], g.samples)
    frame[::-1].rename_axis("position").to_csv("MINUS.tsv", sep="\t")
    main([*RUN, "--genes", "MINUS"])
    expected = capsys.readouterr().out
    assert main(["outliers", "MINUS.tsv", "--annotation", "genes.gtf"]) == 0
    assert capsys.readouterr().out == expected
    for source in ["MINUS.tsv"], ["bams", "--region", "chr1:3001-4400"]:
        assert main(["outliers", *source]) == 0
        found = table(capsys.readouterr().out).iloc[0]
        assert found["sample"] == "s03"
        assert 3001 <= found["first"] < 3100


def test_count_takes_alignments(capsys):
    Path("list.txt").write_text("PLUS\nMINUS\n")
    assert main(["count", *RUN[1:], "--genes", "list.txt"]) == 0
    assert table(capsys.readouterr().out).n_features.to_dict() == {"PLUS": 1200, "MINUS": 900}


def test_a_gene_that_fails_has_a_row(tools, capsys):
    genes = [(name, name, where, "+", [(1, 500)]) for name, where in (("A", "1"), ("B", "Un"))]
    tools.gtf(Path("genes.gtf"), genes)
    assert main(RUN) == 1
    errors = table(capsys.readouterr().out).error.dropna()
    assert list(errors.index) == ["B"]
    assert "chromosome names do not match" in errors.B


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (RUN[:2], "need either --annotation"),
        ([*RUN, "--genes", "PLUS,NONE"], "no gene 'NONE'"),
        ([*RUN, "--plot", "a.png"], "--plots"),
        ([*RUN, "--out", "genes.gtf", "--force"], "given twice"),
        (["outliers", "a.tsv", "--min-mapq", "3"], "--min-mapq is only for"),
    ],
)
def test_mistakes_stop_the_run_before_it_starts(arguments, complaint, capsys):
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert not out
    assert complaint in err


def test_a_missing_index_is_reported_once(capsys):
    Path("bams/s02.bam.bai").unlink()
    assert main(RUN) == 1
    assert capsys.readouterr().err.count("no index") == 1
