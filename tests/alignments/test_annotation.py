import gzip
import pickle

import pytest

from spikefast.io import read_coverage
from spikefast.io._annotation import match_chromosome, parse_region, read_annotation


def line(kind, first, last, attributes, strand="+", chromosome="chr1"):
    return f"{chromosome}\tus\t{kind}\t{first}\t{last}\t.\t{strand}\t.\t{attributes}\n"


def transcript(name, starts, more="", gene="G", strand="+", numbers=None, has_line=False):
    """GTF lines for exons of 100 bases, from these 0-based starts."""
    ids = f'gene_id "{gene}"; transcript_id "{name}"; {more}'
    lines = [line("transcript", starts[0] + 1, starts[-1] + 100, ids, strand)] if has_line else []
    for k, start in enumerate(starts):
        number = f' exon_number "{numbers[k]}";' if numbers else ""
        lines.append(line("exon", start + 1, start + 100, ids + number, strand))
    return lines


def starts_of(annotation):
    return [locus.stretches[:, 0].tolist() for locus in annotation.every_gene()]


@pytest.fixture
def read(tmp_path):
    def read(lines):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.gff"
        path.write_bytes("".join(lines).encode())
        return read_annotation(path)

    return read


EXONS = [f'chr1\tx\texon\t{a}\t{a + 9}\t.\t-\t.\tgene_id "G1";\n' for a in (11, 41, 71)]


@pytest.mark.parametrize(
    "lines",
    [
        ["\ufeff", *EXONS],
        [EXONS[0].replace("exon", "Exon"), "\n", *EXONS[1:]],
        [*EXONS[:2], EXONS[2].rstrip()],
    ],
)
def test_a_gtf_as_an_editor_saves_it_has_all_its_exons(lines, tmp_path):
    (tmp_path / "g.gtf").write_bytes("".join(lines).encode())
    locus = read_annotation(tmp_path / "g.gtf").find("G1")
    assert (locus.strand, locus.stretches.tolist()) == ("-", [[10, 20], [40, 50], [70, 80]])


@pytest.mark.parametrize(
    "last",
    [
        EXONS[2].replace("\t", " "),
        EXONS[2].replace("\t-\t", "\t-1\t"),
        EXONS[2][:8],
        EXONS[2][:-4],
        EXONS[2].replace("\n", "\r") * 2,
    ],
)
def test_a_damaged_gtf_loses_no_exon_in_silence(last, tmp_path):
    (tmp_path / "g.gtf").write_bytes("".join([*EXONS[:2], last]).encode())
    with pytest.raises(ValueError, match="line 3 is not a whole line of a GTF"):
        read_annotation(tmp_path / "g.gtf")


@pytest.mark.parametrize(
    ("attributes", "gene_id", "name"),
    [
        ('gene_id "A;1"; gene_name "PIP2;1";', "A;1", "PIP2;1"),
        ('ref_gene_id "R"; ref_gene_name "S"; gene_id "G";', "G", "G"),
        ('note "see gene_id X; gene_name "; gene_id "G"; gene_name "N";', "G", "N"),
        ('gene_id "G"; product "a gene family"; havana_gene "H"; gene "N";', "G", "N"),
        ("gene_id G ;gene_name N", "G", "N"),
        ('gene_id "G=1"  gene_name  "N"', "G=1", "N"),
        ('gene_id ""; transcript_id "t"; gene "N";', "N", "N"),
    ],
)
def test_attributes_are_read_whole_and_by_their_whole_key(read, attributes, gene_id, name):
    annotation = read([line("exon", 1, 9, attributes)])
    assert annotation.find(gene_id).name == annotation.find(name).name == name


def test_ids_that_differ_after_a_semicolon_are_two_genes(read):
    lines = transcript("a", [0], gene="PIP2;1") + transcript("b", [50], gene="PIP2;2")
    assert starts_of(read(lines)) == [[0], [50]]


def test_an_exon_in_no_gene_is_left_out(read):
    assert starts_of(read(transcript("a", [0], gene="") + transcript("b", [500]))) == [[500]]


@pytest.mark.parametrize("written", ["ENSG01", "ENSG01.18", "ENSG01.18_12"])
@pytest.mark.parametrize("asked", ["ENSG01", "ENSG01.18", "ENSG01.18_12"])
def test_a_version_may_be_missing_on_either_side(read, written, asked):
    assert read(transcript("t", [0], gene=written)).find(asked).name == written


@pytest.mark.parametrize(("written", "asked"), [("ENSG01.18_12", "ENSG01.17"), ("MS.12", "MS")])
def test_another_version_is_not_found(read, written, asked):
    with pytest.raises(ValueError, match="no gene"):
        read(transcript("t", [0], gene=written)).find(asked)


def test_refseq_s_first_copy_keeps_the_plain_name(read):
    lines = transcript("a", [0], 'gene "HLA";', "HLA_1")
    lines += transcript("b", [500], 'gene "HLA";', "HLA")
    annotation = read(lines)
    assert annotation.find("HLA").stretches.tolist() == [[500, 600]]
    assert [locus.name for locus in annotation.every_gene()] == ["HLA_1", "HLA"]


HERE, NEAR, FAR = [0, 500], [5000, 5500, 5900], [875_000, 875_500, 875_900]


def test_each_copy_has_a_name_that_finds_it(read):
    annotation = read(transcript("a", HERE) + transcript("b", FAR))
    with pytest.raises(ValueError, match=r"ambiguous.*G@chr1:1\+, G@chr1:875001\+"):
        annotation.find("G")
    assert annotation.find("G@chr1:875001+").main_exons[:, 0].tolist() == FAR


@pytest.mark.parametrize("there", [NEAR, FAR])
@pytest.mark.parametrize(
    ("name", "strand", "numbers", "has_line"),
    [
        ("NM_1_2", "+", (None, None), False),
        ("NM_1_dup1", "+", (None, None), False),
        ("NM_1", "+", (None, None), True),
        ("NM_1", "+", ([1, 2], [1, 2, 3]), False),
        ("NM_1", "-", ([2, 1], [3, 2, 1]), False),
        ("NM_1", "-", ([1, 2], [1, 2, 3]), False),
    ],
)
def test_a_transcript_at_two_places_makes_two_genes(read, there, name, strand, numbers, has_line):
    lines = transcript("NM_1", HERE, strand=strand, numbers=numbers[0], has_line=has_line)
    lines += transcript(name, there, strand=strand, numbers=numbers[1], has_line=has_line)
    assert starts_of(read(lines)) == starts_of(read(lines[::-1])) == [HERE, there]


@pytest.mark.parametrize(
    "lines",
    [
        transcript("a", HERE + FAR),
        transcript("a", HERE + FAR, numbers=[1, 2, 3, 4, 5]) * 2,
        transcript("a", HERE + FAR, has_line=True) * 2,
        transcript("a", HERE) + transcript("b", FAR) + transcript("c", [500, 875_000]),
        transcript("a_1", HERE) + transcript("a_2", NEAR),
        [line("gene", 1, 876_000, 'gene_id "G";'), *transcript("a", HERE), *transcript("b", FAR)],
    ],
)
def test_long_introns_and_stray_transcripts_do_not_part_a_gene(read, lines):
    assert [locus.name for locus in read(lines).every_gene()] == ["G"]


def test_two_gene_lines_are_two_genes(read):
    lines = [line("gene", 1, 600, 'gene_id "G";'), line("gene", 5001, 6000, 'gene_id "G";')]
    assert starts_of(read(lines + transcript("a", HERE) + transcript("b", NEAR))) == [HERE, NEAR]


@pytest.mark.parametrize(
    ("short", "long", "expected"),
    [
        ("MANE_Select", "Ensembl_canonical", [0, 900]),
        ("MANE Select", "MANE Plus Clinical", [0, 900]),
        ("Ensembl_canonical", "RefSeq Select", [0, 900]),
        ("RefSeq Select", "appris_principal_1", [0, 900]),
        ("appris_principal_2", "appris_principal_3", [0, 900]),
        ("appris_principal", "appris_principal", [0, 500, 900]),
        ("basic", "appris_alternative_1", None),
    ],
)
def test_the_main_transcript_has_the_best_tag(read, short, long, expected):
    lines = transcript("a", [900, 0], f'tag "basic"; tag "{short}";')
    lines += transcript("b", [0, 500, 900], f'tag "{long}";')
    for locus in read(lines).find("G"), read(lines[::-1]).find("G"):
        assert (None if locus.main_exons is None else locus.main_exons[:, 0].tolist()) == expected
        assert locus.introns.tolist() == [[100, 500], [100, 900], [600, 900]]


def test_a_tag_may_be_on_the_transcript_s_line_alone(read):
    tagged = line("transcript", 1, 600, 'gene_id "G"; transcript_id "a"; tag "MANE_Select";')
    locus = read([*transcript("a", HERE), *transcript("b", [0]), tagged]).find("G")
    assert locus.main_exons.tolist() == [[0, 100], [500, 600]]


def test_exons_that_touch_have_no_intron_and_a_region_has_none(read):
    locus = read(transcript("a", [0, 100])).find("G")
    assert (locus.introns.shape, locus.main_exons.tolist()) == ((0, 2), [[0, 200]])
    region = parse_region("chr1:1-9")
    assert region.introns is region.main_exons is None


# The attributes of a gene and of its main transcript, their IDs, and what finds the gene.
FLAVOURS = {
    "Ensembl": ("Name=P%3B1;gene_id=E1", "tag=basic,Ensembl_canonical", "gene:E1", "E1.4"),
    "GENCODE": ("gene_id=E1.4;gene_name=P%3B1", "tag=basic,MANE_Select", "E1.4", "E1"),
    "RefSeq": ("Name=P%3B1;gene=P%3B1", 'Note=5" end;tag=MANE Select', "gene-P1", "P1"),
}


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("order", [1, -1])
def test_gff3(read, flavour, order):
    of_gene, of_main, gene_id, asked = FLAVOURS[flavour]
    lines = [
        line("biological_region", 1, 9, "."),
        line("ncRNA_gene", 1, 1000, f"ID={gene_id};{of_gene}"),
        line("mRNA", 1, 1000, f"ID=transcript:a%2C1;Parent={gene_id};Name=A-201;{of_main}"),
        line("lnc_RNA", 1, 1000, f"ID=b;Parent={gene_id}"),
        line("exon", 1, 100, "Parent=transcript:a%2C1,b"),
        line("CDS", 1, 300, "ID=c;Parent=b"),
        line("exon", 501, 600, "ID=e2;Parent=b;"),
        line("exon", 901, 1000, "Parent=b,transcript:a%2c1"),
    ]
    annotation = read(["##gff-version 3\n", *lines[::order], "###\n##FASTA\n>chr1\nACGT\n"])
    (locus,) = annotation.every_gene()
    assert locus.name == annotation.find(asked).name == annotation.find(gene_id).name == "P;1"
    assert locus.stretches.tolist() == [[0, 100], [500, 600], [900, 1000]]
    assert locus.main_exons.tolist() == [[0, 100], [900, 1000]]
    assert locus.introns.tolist() == [[100, 500], [100, 900], [600, 900]]


def test_gff3_chains_of_any_length_end_at_the_gene(read):
    lines = [
        line("operon", 1, 900, "ID=o"),
        line("gene", 1, 100, "ID=mir;Parent=o"),
        line("primary_transcript", 1, 100, "ID=p;Parent=mir"),
        line("miRNA", 11, 30, "ID=m;Parent=p"),
        line("exon", 11, 30, "Parent=m"),
        line("pseudogene", 201, 300, "ID=pseudo;Parent=o"),
        line("exon", 201, 300, "Parent=pseudo"),
        line("exon", 301, 400, "ID=alone;gbkey=exon"),
        line("mRNA", 401, 500, "ID=t1;geneID=lineless"),
        line("mRNA", 601, 700, "ID=t2;geneID=lineless"),
        line("exon", 401, 500, "Parent=t1"),
        line("exon", 601, 700, "Parent=t2"),
    ]
    annotation = read(lines)
    assert [locus.name for locus in annotation.every_gene()] == ["mir", "pseudo", "lineless"]
    assert starts_of(annotation) == [[10], [200], [400, 600]]


@pytest.mark.parametrize(
    ("parent", "exon", "complaint"),
    [
        ("ID=t", "Parent=u", "line 2 has the Parent 'u', but no line"),
        ("ID=t;Parent=g", "Parent=t", "line 1 has the Parent 'g', but no line"),
        ("ID=t;Parent=t", "Parent=t", "line 1 is among its own parents"),
        ("ID=t", "ID=e;Par", "line 2 is not a whole line"),
    ],
)
def test_a_broken_chain_of_parents_is_named(read, parent, exon, complaint):
    with pytest.raises(ValueError, match=complaint):
        read([line("mRNA", 1, 9, parent), line("exon", 1, 9, exon)])


@pytest.mark.parametrize(
    ("accession", "name"),
    [
        ("NC_000001.11", "chr1"),
        ("NC_000022.10", "22"),
        ("NC_000024.10", "chrY"),
        ("NC_060947.1", "chrX"),
        ("NC_012920.1", "chrM"),
        ("NC_000067.7", "1"),
        ("NC_000086.8", "chrX"),
        ("NC_005089.1", "MT"),
    ],
)
def test_accessions_match_chromosomes_both_ways(accession, name):
    assert match_chromosome(accession, ["chr2", name]) == name
    assert match_chromosome(name, ["NC_000002.12", accession]) == accession


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("NC_000001.11", ["NC_000001.10"]),
        ("NC_000001.11", ["NC_000067.7"]),
        ("chr1", ["NC_000001.11", "NC_000067.7"]),
        ("NC_000025.1", ["chr25"]),
    ],
)
def test_another_assembly_or_species_does_not_match(name, known):
    with pytest.raises(ValueError, match="do not match"):
        match_chromosome(name, known)


def refseq_gff3(genome):
    features = [
        ("region", f"ID=r;chromosome=2L;genome={genome}"),
        ("gene", "ID=gene-G;Name=G"),
        ("exon", "Parent=gene-G"),
    ]
    return [line(kind, 51, 70, text, chromosome="NT_033779.5") for kind, text in features]


@pytest.mark.parametrize("theirs", ["chr2L", "2L", "NT_033779.5"])
def test_refseq_s_region_lines_name_the_chromosomes_of_any_species(tools, tmp_path, theirs):
    (path := tmp_path / "a.gff.gz").write_bytes(
        gzip.compress("".join(refseq_gff3("chromosome")).encode())
    )
    bam = tools.bam(tmp_path / "a.bam", [(0, "60M", 0, 60)], theirs)
    assert read_coverage(bam, "G", path).depths.tolist() == [[1] * 10 + [0] * 10]
    in_a_worker = pickle.loads(pickle.dumps(read_annotation(path).find("G")))
    assert match_chromosome(in_a_worker.chromosome, [theirs]) == theirs


def test_a_scaffold_is_not_taken_for_its_chromosome(read):
    with pytest.raises(ValueError, match="do not match"):
        match_chromosome(read(refseq_gff3("genomic")).find("G").chromosome, ["2L"])
