"""From simulated reads to the changes that were put in them."""

import tracemalloc
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pyBigWig
import pysam
import pytest

import spikefast as sf

EXPECTED = {
    "skipped": ("skipped exon", "exon 5"),
    "4 bases lost": ("new splice site", "exon 5"),
    "10 bases gained": ("new splice site", "intron 5"),
    "pseudo-exon": ("pseudo-exon", "intron 5"),
    "intron kept": ("kept intron", "intron 5"),
}


@pytest.fixture(scope="module")
def reads():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "bench")
        return import_module("boards.reads")


@pytest.fixture(scope="module")
def cohort(reads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("splicing")
    events = [reads.Event(kind, 0.5) for kind in EXPECTED]
    return folder, reads.write_cohort(folder, events, 12, 100, np.random.default_rng(0))


def read(folder, number, **options):
    return sf.io.read_coverage(folder, f"G{number}", folder / "genes.gtf", **options)


@pytest.mark.parametrize(("number", "event"), list(enumerate(EXPECTED)))
def test_each_change_is_found_named_and_placed_to_the_base(cohort, reads, number, event):
    folder, genes = cohort
    result = sf.shape_outliers(read(folder, number))
    row = result.outliers[0]
    assert (row["name"], row.kind, row.feature) == ("S00", *EXPECTED[event])
    before, after = map(reads.bases_of, (genes[number], reads.changed(genes[number], event)))
    differing = np.setxor1d(before, after) + 1
    assert (row["first"], row["last"]) == (differing[0], differing[-1])
    assert row.share == pytest.approx(0.5, abs=0.2)
    labels = [text.get_text() for text in result.plot().texts]
    assert row.evidence == "coverage" or f"{row.observed:.0f} (0)" in labels


def test_the_minus_strand_gives_the_same_flags(cohort, tmp_path):
    folder, _ = cohort
    minus = tmp_path / "minus.gtf"
    minus.write_text((folder / "genes.gtf").read_text().replace("\t+\t", "\t-\t"))
    for number in range(len(EXPECTED)):
        forward = sf.shape_outliers(read(folder, number)).outliers
        backward = sf.shape_outliers(sf.io.read_coverage(folder, f"G{number}", minus)).outliers
        same = ["sample", "kind", "first", "last"]
        assert backward[same].tolist() == forward[same].tolist()
        np.testing.assert_allclose(backward.score, forward.score)


def test_junctions_are_pysams(mixed):
    files, gtf = mixed
    junctions = sf.io.read_coverage(files, "PLUS", gtf).junctions
    for row, path in enumerate(files):
        with pysam.AlignmentFile(path) as file:
            kept = [read for read in file.fetch("chr1", 1000, 2900) if not read.flag & 0x704]
            theirs = {
                g: n for g, n in file.find_introns(kept).items() if g[0] >= 1000 or g[1] <= 2900
            }
        theirs = {g: n for g, n in theirs.items() if any(1000 <= end <= 2900 for end in g)}
        columns = junctions.first - 1, junctions.last, junctions.reads[row]
        assert {(a, b): n for a, b, n in zip(*columns, strict=True) if n} == theirs


def test_real_mates_and_duplicates_are_one_fragment(data_folder):
    folder = data_folder / "bams"
    junctions = sf.io.read_coverage(folder, "ABI1", folder / "annotation.gtf").junctions
    deepest = junctions.reads[0].argmax()
    gap = junctions.first[deepest] - 1, junctions.last[deepest]
    with pysam.AlignmentFile(min(folder.glob("*.bam"))) as file:
        kept = [r for r in file.fetch() if not r.flag & 0x704 and gap in file.find_introns([r])]
    places = {(min(r.pos, r.mpos) if r.tlen else r.pos, abs(r.tlen)) for r in kept}
    assert junctions.is_annotated[deepest]
    assert (junctions.reads[0, deepest], junctions.fragments[0, deepest]) == (
        len(kept),
        len(places),
    )


def test_bigwig_files_show_a_pseudo_exon_by_its_coverage(cohort, tmp_path):
    folder, genes = cohort
    first, last = genes[3][0][0], genes[3][-1][1]
    whole = sf.io.read_coverage(folder, region=f"chr1:{first + 1}-{last}")
    for name, depths in zip(whole.samples, whole.depths, strict=True):
        with pyBigWig.open(str(tmp_path / f"{name}.bw"), "w") as file:
            file.addHeader([("chr1", last)], maxZooms=0)
            file.addEntries("chr1", first, values=depths.astype(float).tolist(), span=1, step=1)
    g = sf.io.read_coverage(tmp_path, "G3", folder / "genes.gtf")
    row = sf.shape_outliers(g).outliers[0]
    assert g.junctions is None
    assert (row["name"], row.kind, row.evidence) == ("S00", "pseudo-exon", "coverage")
    assert row.start == row.stop
    assert row["first"] == pytest.approx(genes[3][4][1] + 1250, abs=50)


def write_long_gene(reads, folder, extra, intron=20_000_000):
    """Two exons in eight samples, of which the first has some more reads."""
    exons = ((1000, 1500), (1500 + intron, 2000 + intron))
    line = 'chr1\tx\texon\t{}\t{}\t.\t+\t.\tgene_id "G0";\n'
    (folder / "genes.gtf").write_text("".join(line.format(a + 1, b) for a, b in exons))
    rng = np.random.default_rng(0)
    for k in range(8):
        own = reads.draw_reads(exons, 60, 0, rng) + extra * (k == 0)
        reads.write_bam(folder / f"S{k}.bam", own, 3000 + intron)


def test_memory_follows_the_reads_and_not_the_introns(reads, tmp_path):
    write_long_gene(reads, tmp_path, [(9_000_000 + k, "100M") for k in range(40)])
    sf.shape_outliers(read(tmp_path, 0))
    tracemalloc.start()
    g = read(tmp_path, 0)
    (row,) = sf.shape_outliers(g).outliers
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (g.depths.shape, row.kind) == ((8, 1200), "pseudo-exon")
    assert peak < 5e6


def test_a_stack_of_duplicates_in_an_intron_is_no_pseudo_exon(reads, tmp_path):
    write_long_gene(reads, tmp_path, [(9_000_000, "100M")] * 40)
    assert not len(sf.shape_outliers(read(tmp_path, 0)).outliers)


def test_a_pseudo_exon_that_fills_most_of_a_short_intron_is_found(reads, tmp_path):
    write_long_gene(reads, tmp_path, [(1610 + k, "100M") for k in range(40)], intron=360)
    (row,) = sf.shape_outliers(replace(read(tmp_path, 0), junctions=None)).outliers
    assert row.kind == "pseudo-exon"


def test_much_unspliced_rna_is_not_searched_base_by_base(reads, tmp_path):
    unspliced = reads.draw_reads(((1500, 201_500),), 12, 0, np.random.default_rng(0))
    write_long_gene(reads, tmp_path, unspliced, intron=200_000)
    islands = read(tmp_path, 0).introns.islands(np.full(8, 7.0), shore=50)
    assert np.diff(islands).sum() < 10_000


MAIN = ((1000, 1300), (3000, 3150), (6000, 6150), (8000, 8400))
KEPT = (MAIN[0], (3000, 6150), MAIN[3])


def with_exon(start, stop):
    return tuple(sorted([*MAIN, (start, stop)]))


def flag_among_rare_transcripts(reads, folder, rare, changed, strand, **replaced):
    """The row of a sample in which half of the transcripts are changed."""
    line = 'chr1\tx\texon\t{}\t{}\t.\t{}\t.\tgene_id "G0"; transcript_id {}\n'
    lines = [line.format(a + 1, b, strand, '"T1"; tag "MANE_Select";') for a, b in MAIN]
    lines += [line.format(a + 1, b, strand, '"T2";') for a, b in rare]
    (folder / "genes.gtf").write_text("".join(lines))
    rng = np.random.default_rng(0)
    for k in range(8):
        parts = (MAIN, 50), (MAIN if k else changed, 50), (rare, 2)
        own = [r for exons, depth in parts for r in reads.draw_reads(exons, depth, 0, rng)]
        reads.write_bam(folder / f"S{k}.bam", own, 9000)
    row = sf.shape_outliers(replace(read(folder, 0), **replaced), workers=1).outliers[0]
    assert row["name"] == "S0"
    return row


@pytest.mark.parametrize(
    ("rare", "changed", "strand", "expected"),
    [
        (KEPT, KEPT, "+", ("kept intron", 3151, 6000)),
        (KEPT, KEPT, "-", ("kept intron", 3151, 6000)),
        (KEPT, with_exon(4450, 4560), "+", ("pseudo-exon", 4451, 4560)),
        (with_exon(4400, 4520), with_exon(4450, 4560), "-", ("pseudo-exon", 4451, 4560)),
        (with_exon(4400, 4520), with_exon(4400, 4600), "+", ("pseudo-exon", 4401, 4600)),
        (with_exon(4400, 4520), with_exon(4400, 4520), "-", ("gain", 4401, 4520)),
    ],
)
def test_a_rare_transcript_disguises_no_change(reads, tmp_path, rare, changed, strand, expected):
    row = flag_among_rare_transcripts(reads, tmp_path, rare, changed, strand)
    assert (row.kind, row["first"], row["last"], row.feature) == (*expected, "intron 2")


def test_without_a_main_transcript_an_annotated_kept_intron_is_a_gain(reads, tmp_path):
    row = flag_among_rare_transcripts(reads, tmp_path, KEPT, KEPT, "+", main_exons=None)
    assert row.kind == "gain"
    assert 3151 <= row["first"] < row["last"] <= 6000


@pytest.mark.parametrize(
    ("rare", "new"), [(KEPT, (4450, 4560)), (with_exon(4400, 4430), (4430, 4560))]
)
def test_coverage_alone_places_a_pseudo_exon_beside_a_rare_transcript(reads, tmp_path, rare, new):
    row = flag_among_rare_transcripts(reads, tmp_path, rare, with_exon(*new), "+", junctions=None)
    assert row.kind == "pseudo-exon"
    assert (row["first"], row["last"]) == pytest.approx(new, abs=50)
