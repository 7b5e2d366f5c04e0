import io
import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyBigWig
import pysam
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import spikefast as sf
from spikefast._cli import outputs
from spikefast._cli.main import main
from spikefast._cli.outliers import _figure_stem
from spikefast._cli.ranking import sample_records, with_qvalues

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
def test_a_whole_run_reads_each_index_once(opened, capsys, workers):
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
    from spikefast.io import _tracks

    real = _tracks.Alignments
    _tracks.openings = []
    _tracks.Alignments = lambda *file: _tracks.openings.append(file) or real(*file)


def test_dask_gives_the_same_table_and_reads_each_index_once_for_each_worker(capsys):
    main(RUN)
    expected = capsys.readouterr().out
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, Client(cluster) as c:
        c.run(count_openings)
        assert main([*RUN, "--scheduler", cluster.scheduler_address, "--plots", "plots"]) == 0
        assert [*c.run(lambda: len(sf.io._tracks.openings)).values()] == [N]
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
    same = ["sample", "kind", "feature", "first", "last", "start", "stop", "log2_fold"]
    expected = table(capsys.readouterr().out)[same]
    assert main(["outliers", "MINUS.tsv", "--annotation", "genes.gtf"]) == 0
    assert table(capsys.readouterr().out)[same].equals(expected)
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


def many_genes(tools, count):
    """Copies of MINUS, in each of which s03 has lost an exon."""
    exons = [(4001, 4400), (3001, 3300)]
    tools.gtf(Path("genes.gtf"), [(f"G{k}", f"G{k}", "chr1", "-", exons) for k in range(count)])


def test_processes_give_the_table_of_one_worker_and_name_who_is_flagged_everywhere(tools, capsys):
    many_genes(tools, 16)
    assert main([*RUN, "--workers", "1"]) == 0
    expected = capsys.readouterr().out
    command = [sys.executable, "-m", "spikefast", *RUN, "--workers", "2", "--summary", "s.tsv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == expected
    assert "Flagged everywhere, and so perhaps a poor library or another tissue: s03" in done.stderr
    summary = table(Path("s.tsv").read_text())
    assert (len(summary), summary.index[0], summary.n_flagged.s03) == (N, "s03", 16)
    assert (summary.n_tested.s00, summary.n_tested.s05) == (16, 0)
    assert summary.flagged_everywhere.tolist() == [True] + [False] * (N - 1)


def test_a_resumed_run_on_tables_still_knows_the_samples_without_a_flag(capsys):
    Path("tables").mkdir()
    depths, exons = sf.simulate.gene_coverage(12, n_exons=4, rng=0)
    depths[3, slice(*exons[1])] //= 10
    for k in range(6):
        np.save(f"tables/G{k}.npy", depths)
    command = ["outliers", "tables", "--out", "o.tsv", "--workers", "1"]
    summaries = []
    for extra in ["--summary", "s.tsv"], [], ["--summary", "s.tsv"]:
        assert main([*command, *extra]) == 0
        assert "another tissue: 3" in capsys.readouterr().err
        summaries.append(Path("s.tsv").read_text())
    assert summaries[2] == summaries[0]


def rows_of(pvalues, samples):
    row = {"threshold": 5.0, "too_shallow": None}
    return [
        row
        | {"name": f"G{k}", "pvalue": p if p < 0.05 else None, "sample": s if p < 0.05 else None}
        for k, (p, s) in enumerate(zip(pvalues, samples, strict=True))
    ]


def test_qvalues_are_scipys_and_chance_names_no_sample():
    rng = np.random.default_rng(0)
    pvalues = np.r_[rng.random(2000), rng.random(100) * 1e-4]
    rows = with_qvalues(rows_of(pvalues, rng.choice(list("abcdefgh"), len(pvalues))))
    theirs = stats.false_discovery_control(pvalues)
    ours = np.array([row["qvalue"] for row in rows], float)
    np.testing.assert_allclose(ours[theirs < 0.3], theirs[theirs < 0.3], rtol=1e-3)
    assert not any(record.flagged_everywhere for record in sample_records(rows, "abcdefgh"))


def test_genes_that_cannot_be_tested_are_counted_and_fail_only_if_all_are(tools, capsys):
    genes = [("A", "A", "chr1", "+", [(1001, 1400)]), ("B", "B", "chr1", "+", [(101, 130)])]
    tools.gtf(Path("genes.gtf"), [*genes, ("C", "C", "chr1", "+", [(5955, 6000), (5901, 5950)])])
    assert main([*RUN, "--min-mapq", "61"]) == 1
    assert "no gene could be tested. Are the reads" in capsys.readouterr().err
    assert main([*RUN, "--genes", "A,B"]) == 0
    out, err = capsys.readouterr()
    assert table(out).untested.dropna().to_dict() == {"B": "too short"}
    assert "1 gene could not be tested: 0 with too few reads, and 1 too short" in err


def test_a_journal_of_release_0_2_0_opens_whole(capsys):
    shutil.copytree(Path(__file__).parent / "release_0_2_0", ".", dirs_exist_ok=True)
    old = table(Path("old.tsv").read_text()).drop(columns="error")
    for _ in range(2):
        assert main([*RUN, "--genes", "ENSG03", "--out", "old.tsv"]) == 0
        now = table(Path("old.tsv").read_text())
        pd.testing.assert_frame_equal(now.loc[old.index, old.columns], old)
        assert pytest.approx(3 * old.pvalue.MINUS, rel=1e-3) == now.qvalue.MINUS


def test_a_bigwig_file_with_no_reads_on_a_chromosome_is_only_too_shallow():
    for k in range(7):
        with pyBigWig.open(f"s{k}.bw", "w") as file:
            name = "chr2" if k == 0 else "chr1"
            file.addHeader([(name, 6000)], maxZooms=0)
            file.addEntries([name], [0], ends=[6000], values=[40.0])
    files = sorted(Path().glob("*.bw"))
    result = sf.shape_outliers(sf.io.read_coverage(files, "PLUS", "genes.gtf"))
    assert (result.too_shallow.tolist(), result.n_tested) == ([0], 6)
    with pytest.raises(ValueError, match="chromosome names do not match"):
        sf.io.read_coverage(files, region="chr3:1-100")


@contextmanager
def spare_handles(count):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    free = [os.open(os.devnull, os.O_RDONLY) for _ in range(count + 1)]
    for handle in free:
        os.close(handle)
    resource.setrlimit(resource.RLIMIT_NOFILE, (free[-1], before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_more_cram_files_than_handles(tools, capsys):
    Path("ref.fa").write_text(">chr1\n" + "ACGT" * 1500 + "\n")
    small = tools.bam(Path("small.bam"), [(start, "60M", 0, 60) for start in range(50, 400, 4)])
    pysam.view("-C", "-T", "ref.fa", "-o", "one.cram", str(small), catch_stdout=False)
    pysam.index("one.cram")
    Path("crams").mkdir()
    for k in range(250):
        os.link("one.cram", f"crams/{k}.cram")
        os.link("one.cram.crai", f"crams/{k}.cram.crai")
    arguments = ["outliers", "crams", *RUN[2:], "--reference", "ref.fa", "--genes", "ENSG03,PLUS"]
    with spare_handles(200):
        assert main([*arguments, "--workers", "1"]) == 0
    assert table(capsys.readouterr().out).n_samples.ENSG03 == 250


def test_a_lack_of_handles_is_not_called_a_missing_index():
    sf.io.read_coverage("bams/s00.bam", region="chr1:1-100")
    with pytest.raises(OSError, match="Too many open files"), spare_handles(1):
        sf.io.read_coverage("bams/s00.bam", region="chr1:1-100", workers=1)


def test_every_figure_has_a_name_of_its_own_that_a_disk_takes():
    long = "\u0416" * 200
    pairs = [
        ("A", "B_C"),
        ("A_B", "C"),
        ("A%5FB", "C"),
        ("a/b", ".."),
        ("G", long),
        ("G", long + "2"),
    ]
    stems = [_figure_stem(*pair) for pair in pairs]
    assert len(set(stems)) == len(pairs)
    assert _figure_stem("TP53", long[:50]) == f"TP53_{long[:50]}"
    for stem in stems:
        outputs.replace(Path(f"{stem}.png"), b"")
    assert len(list(Path().glob("*.png"))) == len(pairs)


def test_all_missing_extras_are_named_at_once(monkeypatch, capsys):
    for name in "pysam", "matplotlib", "distributed":
        monkeypatch.setitem(sys.modules, name, None)
    assert main([*RUN, "--plots", "plots", "--scheduler", "unused"]) == 1
    message = 'matplotlib, pysam, distributed. Install them with: pip install "spikefast[cli,align'
    assert message in capsys.readouterr().err
