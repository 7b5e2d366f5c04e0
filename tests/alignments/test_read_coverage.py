import gzip
import os
import shutil

import numpy as np
import pyBigWig
import pysam
import pytest

import spikefast as sf
from spikefast.io import read_coverage


@pytest.mark.parametrize("gene", ["PLUS", "MINUS"])
@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"min_mapq": 4}, ["-Q", "4"]),
        ({"exclude_flags": 0xB04}, ["-g", "DUP", "-G", "SUPPLEMENTARY"]),
    ],
)
def test_depths_equal_samtools(mixed, tools, gene, options, flags):
    files, gtf = mixed
    g = read_coverage(files, gene, gtf, **options)
    assert g.depths.dtype.kind == "i"
    assert g.depths.max() > 8000
    assert np.array_equal(g.depths, tools.depth(files, "chr1", g.positions, *flags))


def test_real_depths_equal_samtools(data_folder, tools):
    folder = data_folder / "bams"
    g = read_coverage(folder, "ABI1", folder / "annotation.gtf")
    assert (len(g.samples), g.strand, g.positions[-1]) == (12, "-", 27035522)
    assert np.array_equal(g.depths, tools.depth(sorted(folder.glob("*.bam")), "chr10", g.positions))


def test_columns_are_exons_and_intron_ends_in_the_direction_of_transcription(mixed):
    files, gtf = mixed
    plus, minus = (read_coverage(files, gene, gtf) for gene in ("PLUS", "MINUS"))
    assert np.array_equal(plus.positions, np.r_[1001:1701, 2401:2901])
    assert plus.exons.tolist() == [[0, 400], [450, 600], [800, 1200]]
    assert np.array_equal(minus.positions, np.r_[4400:3900:-1, 3400:3000:-1])
    assert minus.exons.tolist() == [[0, 400], [600, 900]]
    bare = read_coverage(files, "MINUS", gtf, intron_ends=0)
    assert bare.exons.tolist() == [[0, 400], [400, 700]]
    region = read_coverage(files[0], region="1:4,001-4,400:-")
    assert np.array_equal(region.depths, minus.depths[:1, :400])
    assert region.exons is None


@pytest.mark.parametrize("gene", ["PLUS", "MINUS"])
@pytest.mark.parametrize("stranded", ["forward", "reverse"])
def test_stranded_libraries(mixed, tools, tmp_path, gene, stranded):
    first_on_plus = {0, 99, 147, 73, 2048}
    is_wanted = (gene == "PLUS") == (stranded == "forward")
    reads = [read for read in tools.reads(0) if (read[2] in first_on_plus) == is_wanted]
    g = read_coverage(mixed[0][0], gene, mixed[1], stranded=stranded)
    expected = tools.depth([tools.bam(tmp_path / "one.bam", reads)], "chr1", g.positions)
    assert np.array_equal(g.depths, expected)


def test_genes_are_found_by_name_or_id(mixed, tmp_path):
    files, gtf = mixed
    (packed := tmp_path / "genes.gtf.gz").write_bytes(gzip.compress(gtf.read_bytes()))
    for name in "PLUS", "ENSG01", "ENSG01.4":
        assert read_coverage(files[0], name, packed).gene == "PLUS"
    assert read_coverage(files[0], "ENSG04.7", packed).positions[0] == 5001
    packed.write_bytes(packed.read_bytes()[:-20])
    with pytest.raises(ValueError, match="truncated"):
        read_coverage(files[0], "PLUS", packed)


@pytest.mark.parametrize(("ours", "theirs"), [("1", "chr1"), ("chr1", "1"), ("MT", "chrM")])
def test_chromosome_prefixes_are_bridged(tools, tmp_path, ours, theirs):
    file = tools.bam(tmp_path / "a.bam", [(0, "60M", 0, 60)], theirs)
    assert read_coverage(file, region=f"{ours}:60-61").depths.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"gene": "plus"}, "no gene 'plus'.*Did you mean 'PLUS'"),
        ({"gene": "TWIN"}, "ambiguous.*ENSG03, ENSG04"),
        ({"gene": "PLUS", "region": "chr1:1-9"}, "either"),
        ({"gene": "PLUS", "stranded": "yes"}, "stranded must be"),
        ({"gene": "PLUS", "samples": ["a", "a", "b"]}, "3 different names"),
        ({}, "either"),
        ({"region": "chr2:1-9"}, "s0.bam: the chromosome names do not match"),
        ({"region": "chr1:1-6001"}, "same assembly"),
        ({"region": "chr1:9-1"}, "a region must be"),
        ({"region": "chr1:1-9", "stranded": "reverse"}, "needs the strand"),
    ],
)
def test_mistakes_are_named(mixed, options, complaint):
    annotation = mixed[1] if "gene" in options else None
    with pytest.raises(ValueError, match=complaint):
        read_coverage(mixed[0], annotation=annotation, workers=1, **options)


def test_broken_files_are_named(mixed, tmp_path):
    whole, copy = mixed[0][2].read_bytes(), tmp_path / "a.bam"
    with pytest.raises(FileNotFoundError):
        read_coverage(copy, region="chr1:1-6000")
    copy.write_bytes(whole)
    with pytest.raises(ValueError, match=r"a\.bam: it has no index"):
        read_coverage(copy, region="chr1:1-6000")
    shutil.copy(f"{mixed[0][2]}.bai", f"{copy}.bai")
    half = len(whole) // 2
    for broken in whole[:half], whole[:-28], whole[:half] + bytes(99) + whole[half + 99 :]:
        copy.write_bytes(broken)
        with pytest.raises(ValueError, match=r"a\.bam is truncated or damaged"):
            read_coverage(copy, region="chr1:1-6000")


def test_cram_needs_its_reference_and_looks_for_no_other(mixed, tmp_path, monkeypatch):
    monkeypatch.setenv("REF_PATH", str(tmp_path / "nowhere"))
    (fasta := tmp_path / "ref.fa").write_text(">chr1\n" + "ACGT" * 1500 + "\n")
    cram, bam, gtf = tmp_path / "a.cram", mixed[0][0], mixed[1]
    pysam.view("-C", "-T", str(fasta), "-o", str(cram), str(bam), catch_stdout=False)
    with pytest.raises(ValueError, match="no index"):
        read_coverage(cram, "PLUS", gtf, reference=fasta)
    pysam.index(str(cram))
    with pytest.raises(ValueError, match="needs its reference"):
        read_coverage(cram, "PLUS", gtf)
    # With the sequence nowhere to be had, any search for it would fail the reading.
    (other := tmp_path / "other.fa").write_text(">chr2\nACGT\n")
    for reference in fasta, other:
        options = {"reference": reference, "stranded": "reverse", "min_mapq": 1}
        g = read_coverage([cram, bam], "PLUS", gtf, **options)
        assert g.depths.any()
        assert np.array_equal(*g.depths)
        fasta.unlink(missing_ok=True)
    cram.write_bytes(cram.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        read_coverage(cram, "PLUS", gtf, reference=other)


def test_bigwig(mixed, tmp_path):
    depths = read_coverage(mixed[0][0], region="chr1:1-6000").depths[0]
    path, covered = tmp_path / "a.bw", np.flatnonzero(depths[:4200])
    file = pyBigWig.open(str(path), "w")
    file.addHeader([("1", 6000)], maxZooms=0)
    file.addEntries("1", covered.tolist(), values=(depths[covered] / 2).tolist(), span=1)
    file.close()
    g = read_coverage([path, mixed[0][0]], "MINUS", mixed[1])
    assert np.array_equal(g.depths[0], g.depths[1] / 2 * (g.positions <= 4200))
    with pytest.raises(ValueError, match="no reads to choose"):
        read_coverage(path, "MINUS", mixed[1], min_mapq=5)
    whole = path.read_bytes()
    for size in 0, 10, 100, len(whole) // 2, len(whole) - 40:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            read_coverage(path, "MINUS", mixed[1])


def test_samples_are_named_by_file_or_by_folder(mixed, tools, tmp_path):
    files, gtf = mixed
    g = read_coverage(files[0].parent, "PLUS", gtf)
    assert g.samples == tuple(sf.pca(g, 1).sample_names) == ("s0", "s1", "s2")
    assert sf.count_spikes(g).n_spikes == sf.count_spikes(np.asarray(g)).n_spikes
    for name in "ab":
        (tmp_path / name).mkdir()
        tools.bam(tmp_path / name / "Aligned.bam", [])
    assert read_coverage(sorted(tmp_path.glob("*/*.bam")), "PLUS", gtf).samples == ("a", "b")
    with pytest.raises(ValueError, match="each file once"):
        read_coverage(files + files, "PLUS", gtf)


def test_the_host_is_left_as_it_was(mixed):
    def state():
        return pysam.get_verbosity(), dict(os.environ), len(os.listdir("/dev/fd"))

    before = state()
    read_coverage(mixed[0], "PLUS", mixed[1], workers=3)
    assert state() == before
