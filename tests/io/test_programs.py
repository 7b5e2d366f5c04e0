"""The output of known programs, and columns that could pass for samples."""

import gzip

import numpy as np
import pandas as pd
import pytest

from spikefast._cli.main import main
from spikefast.io import find_matrices, read_matrix, read_samples

pytestmark = pytest.mark.filterwarnings("ignore:.*left out the")

RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RNG.poisson(RNG.lognormal(5, 1.5, (30, 1)), (30, 5)), columns=list("vwxyz")
).add_prefix("s")
GENES = [f"G{i}" for i in range(30)]
STARTS = 1000 + 50 * np.arange(30)
ONE = COUNTS.sv


def text(header=True, **columns):
    parts = [
        value if isinstance(value, pd.DataFrame) else pd.Series(value, range(30), name=name)
        for name, value in columns.items()
    ]
    return pd.concat(parts, axis=1).to_csv(sep="\t", index=False, header=header)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "own.txt").write_text(content)
        return read_matrix(tmp_path / "own.txt", **options)

    return read


BED = {"chrom": "2", "start": STARTS, "end": STARTS + 50}
STAR = (
    "N_unmapped\t1\t1\t1\nN_multimapping\t2\t2\t2\nN_noFeature\t{}\t{}\t{}\nN_ambiguous\t3\t3\t3\n"
)


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (text(False, **BED, c=COUNTS), "2:1000-1050"),
        (text(False, **BED, name=GENES, score=0, strand="+", c=COUNTS), "G0"),
        (
            text(
                False,
                **BED,
                n=GENES,
                s=7,
                d="-",
                a=STARTS,
                b=STARTS,
                r=0,
                k=2,
                z="9,9,",
                o="0,20,",
                c=COUNTS,
            ),
            "G0",
        ),
        ("#" + text(**BED, pid=GENES, gid="x", strand="+", c=COUNTS), "G0"),
        (text(False, chrom="chrM", pos=np.arange(1, 31), c=COUNTS), "chrM:1"),
        (text(Geneid=GENES, Chr=1, Start=STARTS, End=STARTS, Strand="+", Length=9, c=COUNTS), "G0"),
        ("#1.2\n30\t5\n" + text(Name=GENES, Description=7, c=COUNTS), "G0"),
        (text(False, g=GENES, c=COUNTS) + "__no_feature\t1\t1\t1\t1\t1\n", "G0"),
        (text(gene=GENES, c=COUNTS.iloc[:, :2], note="failed", d=COUNTS.iloc[:, 2:]), "G0"),
        (text(gene=GENES, c=COUNTS, logFC=ONE / 7, FDR=0.5, GC=RNG.integers(35, 60, 30)), "G0"),
        (text(gene=GENES, start=STARTS[::-1] * 99, end=STARTS[::-1] * 99 + 1, c=COUNTS), "G0"),
        (text(c=COUNTS, symbol=GENES), "G0"),
        (COUNTS.set_axis(GENES).T.assign(batch=1).to_csv(index_label="Sample ID"), "G0"),
    ],
)
def test_only_the_samples_are_read(read, content, first):
    frame = read(content)
    assert frame.to_numpy().tolist() == COUNTS.T.to_numpy().tolist()
    assert frame.columns[0] == first


@pytest.mark.parametrize(
    "content",
    [
        "track type=bedGraph name=x\n" + text(False, **BED, c=ONE),
        text(target_id=GENES, length=9, eff_length=8, est_counts=ONE, tpm=0.5),
        text(Name=GENES, Length=9, EffectiveLength=8, TPM=0.5, NumReads=ONE),
        text(
            gene_id=GENES,
            transcript_ids="t",
            length=9,
            effective_length=8,
            expected_count=ONE,
            TPM=1,
            FPKM=2,
        ),
        text(False, g=GENES, c=ONE) + "__no_feature\t5\n",
        STAR.format(9, 500, 510) + text(False, g=GENES, a=ONE, b=1, c=2),
        STAR.format(9, 12, 900) + text(False, g=GENES, a=1, b=ONE, c=2),
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded"
        "\tstranded_first\tstranded_second\ttpm_unstranded\nN_noFeature\t\t\t9\t900\t12\t\n"
        + text(False, g=GENES, n="x", t="y", a=1, b=2, c=ONE, tpm=0.5),
    ],
)
def test_a_one_sample_file_is_one_sample_and_a_folder_of_them_a_matrix(read, content, tmp_path):
    assert read(content).loc["own"].tolist() == ONE.tolist()
    (tmp_path / "other.txt.gz").write_bytes(gzip.compress(content.encode()))
    assert find_matrices(tmp_path) == [tmp_path]
    assert read_matrix(tmp_path).T.to_dict("list") == {"other": ONE.tolist(), "own": ONE.tolist()}


def test_the_samples_of_a_folder_go_by_feature_name(tmp_path):
    for name, genes in ("a", GENES), ("b", GENES[::-1]):
        (tmp_path / name).mkdir()
        (tmp_path / name / "quant.sf").write_text(
            text(Name=genes, Length=9, EffectiveLength=8, TPM=0.5, NumReads=ONE)
        )
    assert read_matrix(tmp_path).loc["b"].tolist() == ONE.tolist()[::-1]
    (tmp_path / "b" / "quant.sf").write_text(
        (tmp_path / "a" / "quant.sf").read_text().replace("G7", "H7")
    )
    with pytest.raises(ValueError, match="b and a do not have the same features"):
        read_matrix(tmp_path)


@pytest.mark.parametrize("prefix", ["", "star_", "{}."])
def test_star_with_a_folder_for_each_sample(prefix, tmp_path):
    for name, counts in COUNTS.items():
        (folder := tmp_path / name).mkdir()
        content = STAR.format(9, 900, 12) + text(False, g=GENES, a=1, b=2, c=counts)
        (folder / f"{prefix.format(name)}ReadsPerGene.out.tab").write_text(content)
        (folder / "SJ.out.tab").write_text("chr1\t5\t9\t1\n")
    (tmp_path / "failed").mkdir()
    assert find_matrices(tmp_path) == [tmp_path]
    with pytest.warns(UserWarning, match="left out the folders failed"):
        assert read_matrix(tmp_path).equals(COUNTS.set_axis(GENES).T)
    with pytest.warns(UserWarning, match="left out the samples sx, sy, sz"):
        assert len(read_matrix(tmp_path, samples=pd.DataFrame(index=["sv", "sw"]))) == 2
    if not prefix:
        assert list(read_matrix(folder / "ReadsPerGene.out.tab").index) == [name]


def under(pattern, values=COUNTS):
    return values.rename(columns=pattern.format)


def notes(*names):
    return pd.DataFrame(RNG.integers(1, 30, (30, len(names))), columns=list(names))


def ids(*names):
    return pd.DataFrame(dict.fromkeys(names, GENES))


GAPS = COUNTS.mask(np.eye(30, 5, dtype=bool))
ZEROS = GAPS.fillna(0)
MAXQUANT = [ids("Protein IDs", "Majority protein IDs"), notes("Peptides", "Intensity")]
FRAGPIPE = [ids("Protein", "Protein ID", "Entry Name"), notes("Protein Probability")]


@pytest.mark.parametrize(
    "parts",
    [
        [*MAXQUANT, under("Intensity {}", COUNTS * 2), under("LFQ intensity {}", ZEROS)],
        [*MAXQUANT, under("Peptides {}"), under("Intensity {}", ZEROS), notes("id")],
        [ids("Protein.IDs"), notes("Score"), under("LFQ.intensity.{}", ZEROS)],
        [*FRAGPIPE, under("{} Intensity"), under("{} MaxLFQ Intensity", ZEROS)],
        [
            *FRAGPIPE,
            under("{} Spectral Count"),
            under("{} Unique Intensity"),
            under("{} Intensity", ZEROS),
        ],
        [ids("Index"), notes("NumberPSM", "MaxPepProb", "ReferenceIntensity"), GAPS],
        [
            ids("Protein.Group", "Protein.Names"),
            notes("N.Sequences", "N.Proteotypic.Sequences"),
            GAPS,
        ],
        [
            ids("Protein.Group", "Protein.Ids"),
            notes("Proteotypic", "Precursor.Charge"),
            ids("Precursor.Id"),
            GAPS,
        ],
    ],
)
def test_the_programs_of_proteomics(read, parts):
    frame = read(pd.concat(parts, axis=1).to_csv(sep="\t", index=False))
    pd.testing.assert_frame_equal(frame, GAPS.set_axis(GENES).T)


def test_maxquants_other_columns_can_be_chosen(read):
    parts = [*MAXQUANT, under("Peptides {}", ZEROS), under("iBAQ {}", ZEROS), under("Intensity {}")]
    content = pd.concat(parts, axis=1).to_csv(sep="\t", index=False)
    assert read(content, sample_columns="iBAQ *").equals(GAPS.set_axis(GENES).T)
    np.testing.assert_array_equal(read(content, sample_columns="Peptides *"), ZEROS.T)
    sheet = pd.DataFrame({"run": ["sw", "sv"]})
    assert read(content, samples=sheet).equals(COUNTS.set_axis(GENES).T[:2].astype(float))


@pytest.mark.parametrize("options", [{}, {"features_in_rows": False}])
def test_mothur(read, options):
    table = COUNTS.set_axis(GENES).T
    start = pd.DataFrame({"label": 0.03, "Group": table.index, "numASVs": 30}, table.index)
    assert read(start.join(table).to_csv(sep="\t", index=False), **options).equals(table)


@pytest.mark.parametrize("odd", [ONE / 7.3, STARTS, RNG.integers(200, 9000, 30)])
def test_a_column_unlike_the_samples_is_refused_until_it_is_named(read, odd):
    content = text(gene=GENES, c=COUNTS, mystery=odd)
    with pytest.raises(ValueError, match=r"'mystery'.*drop_columns= or keep_columns="):
        read(content)
    assert read(content, drop_columns=["mystery"]).attrs["dropped_columns"] == ["mystery"]
    assert len(read(content, keep_columns="mystery")) == 6


def test_samples_and_genes_with_the_names_of_annotation_are_kept(read):
    table = COUNTS.set_axis(["POS", "NEG", "GC", "a", "b"], axis=1).set_axis(
        ["GC", "MAX", *GENES[2:]]
    )
    for content in table.to_csv(index_label="gene"), table.T.to_csv(index_label="sample"):
        assert read(content).equals(table.T)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("#1.2\n31\t5\n" + text(Name=GENES, Description=7, c=COUNTS), "declares 31 rows"),
        ("!series_matrix_table_begin\n" + text(ID_REF=GENES, c=COUNTS), "truncated"),
        (pd.DataFrame(np.ones((4, 200), int)).add_prefix("g").to_csv(), "--samples-in-rows"),
        ("gene\ta\tb\nx\t1.357\t20\ny\t300\t5\n", "line 2, column 2.*'1.357'.*--decimal"),
    ],
)
def test_what_is_unclear_or_cut_short_is_refused(read, content, complaint):
    with pytest.raises(ValueError, match=complaint):
        read(content)


def test_the_decimal_mark_can_be_told(read):
    content = "gene\ta\tb\nx\t1.357\t20\n"
    assert [read(content, decimal=mark).iloc[0, 0] for mark in ".,"] == [1.357, 1357]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.bam", gzip.compress(b"BAM\x01\0\0"), "alignments"),
        ("a.vcf", b"#CHROM\tPOS\tID\tQUAL\nchr1\t5\t.\t30\n", "VCF"),
        ("a.loom", b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        ("a.tsv", gzip.compress(b"gene,a\nx,1\n"), r"must end in \.gz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",  # gzip's bytes hold the time
)
def test_a_file_of_another_kind_is_told_what_it_is(name, content, kind, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"this is .*{kind}"):
        read_matrix(tmp_path / name)


@pytest.mark.parametrize("command", ["count", "pca"])
def test_the_command_prints_what_was_left_out(command, tmp_path, capsys):
    (tmp_path / "t.tsv").write_text(
        text(gene=GENES, c=COUNTS, Length=9, odd=STARTS) + "Total\t1\t1\t1\t1\t1\n"
    )
    assert main([command, str(tmp_path / "t.tsv"), "--drop-columns", "odd"]) == 0
    assert "left out the columns Length, odd; left out the rows Total" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        "sample,batch,rin\n001,a,7.5\n002,b,8\n",
        "My study\n\nbatch;Sample ID;rin;\na;001;7,5;\nb;002;8;\n;;;\n",
        '"batch" "rin"\n"001" "a" 7.5\n"002" "b" 8\n',
    ],
)
def test_a_table_of_samples(content, tmp_path):
    (tmp_path / "s.txt").write_text(content)
    found = read_samples(tmp_path / "s.txt").to_dict()
    assert found == {"batch": {"001": "a", "002": "b"}, "rin": {"001": 7.5, "002": 8}}


@pytest.mark.parametrize(
    ("name", "shape", "cell"),
    [
        ("coverage.bedgraph", (1, 20), ("coverage", "chr2:5000-5050", 290)),
        ("bedtools_multicov.txt", (6, 20), ("sample1", "chr2:5000-5050", 290)),
        ("vendor_gene_chr_numeric.tsv", (6, 40), ("S03", "Gx000", 290)),
        ("counts_with_de_columns.csv", (6, 40), ("S03", "Gx000", 290)),
        ("kallisto_abundance.tsv", (1, 40), ("kallisto_abundance", "Gx000", 128.5)),
        ("gct13_numeric_metadata.gct", (6, 20), ("S03", "Gx000", 290)),
        ("samples_in_rows.csv", (12, 120), ("S00", "Gx000", 128)),
        ("samples_in_rows_numeric_label.csv", (12, 20), ("S00", "Gx000", 128)),
        ("samples_in_rows_no_ids.csv", (12, 20), ("1", "Gx000", 128)),
        ("deeptools_raw_counts.tab", (6, 20), ("S03.bam", "chr2:0-1000", 290)),
        ("qtl_phenotypes.bed", (6, 20), ("S03", "Gx000", 290)),
        ("htseq_folder", (4, 20), ("S04", "Gx000", 140)),
        ("star_folder", (4, 20), ("S04", "Gx000", 136)),
        ("series_matrix.txt", (6, 20), None),
        ("short_trailing_annotation.csv", (6, 20), ("S03", "Gx000", 290)),
        ("blank_symbol_with_entrez.txt", (6, 20), ("S03", "7111", 32)),
        ("gene_column_last.tsv", (8, 40), ("trt_4", "Gx00", 46)),
        ("depth_float_positions.tsv", (4, 30), ("a.bam", "chr7:1001", 789)),
        ("../tables/stray_quotes.tsv", (3, 20), ("a", "g6", 11)),
        ("../tables/junctions.tsv", (6, 20), ("moss_a", "chr7:117063-120252", 9)),
        ("../tables/combined_protein.tsv", (6, 20), ("moss_a", "X70000", 4396100.6)),
        ("../tables/pond.shared", (6, 20), ("moss_a", "Otu01", 14)),
        ("../tables/proteinGroups.txt", (6, 20), ("moss_a", "X70000", 11126243)),
        ("../tables/report.pg_matrix.tsv", (6, 20), None),
        ("../tables/plate.gct", (6, 20), ("moss_a", "pr0", 3.082)),
        ("../tables/counts.xlsx", (6, 20), ("moss_a", "Zorb1", 35)),
        ("../tables/counts.parquet", (6, 20), ("moss_a", "Zorb1", 80)),
        ("../tables/array_calls.csv", (6, 20), ("1", "Zorb1_at", -53)),
        ("../tables/star", (6, 20), ("moss_a", "Zorb1", 242)),
        ("../tables/moss_a.RCC", (1, 20), ("moss_a", "Zorb1", 357)),
        ("../formats/test_p100.gct", (96, 96), None),
        ("../formats/r_write_table.txt", (10, None), ("A_1", "A1BG", 194)),
        ("../formats/abundance.tsv", (1, None), None),
        ("../formats/example-counts.csv", (10, None), ("cdhR-rep1", "PG_0001", 491)),
    ],
)
def test_files_in_the_layouts_of_real_ones(name, shape, cell, data_folder):
    frame = read_matrix(
        data_folder / "intake" / name, features_in_rows=False if "no_ids" in name else None
    )
    assert frame.shape == (shape[0], shape[1] or frame.shape[1])
    assert cell is None or frame.loc[cell[:2]] == cell[2]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("intake/thousands_points.tsv", r"column \d.*thousands"),
        ("intake/thousands_commas.tsv", r"column \d.*thousands"),
        ("intake/depth_header_only.tsv", "no positions"),
        ("tables/one_sample.txt", "header=False"),
    ],
)
def test_real_faults_are_named(name, complaint, data_folder):
    with pytest.raises(ValueError, match=complaint):
        read_matrix(data_folder / name)
