"""The programs whose output is known by its first lines, and the words that people use."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_CHROMOSOME = "chr|chrom|chromosome|chromosomename|contig|seqnames?|seqid|scaffold|ref|reference"
_START = "(chrom|gene|tx)?start(position|bp)?"
_END = "(chrom|gene|tx)?(end|stop)(position|bp)?"
_POSITION = f"pos|position|locus|coord|coordinate|bp|base|site|{_START}"
_SOURCE = "(ensembl|entrez|ncbi|hgnc|hugo|mgi|refseq|uniprot|external|target|tracking)"
_THING = "(gene|transcript|tx|feature|probe|probeset|exon|peak|protein|phenotype|otu|region|row)"
STRANDS = ("unstranded", "stranded_first", "stranded_second")


class Format(NamedTuple):
    name: str
    signature: str = ""
    """How its header starts, as `letters` of the cells with commas between."""
    keys: int = 1
    """How many columns make a feature's name."""
    named_by: tuple[str, ...] = ()
    """As `letters`, the columns that can name the rows, best first. By default the first does."""
    annotation: str | None = None
    """As `letters`, the columns of numbers that are not data."""
    intensities: tuple[str, ...] = ()
    """Patterns for the samples' columns, best first. They capture the name, and 0 is missing."""
    counts: tuple[str, ...] = ()
    """For a file of one sample: the column of counts, or one for each strand."""
    file: str | None = None
    """For a file of one sample: what the program adds to the sample's name."""
    header: tuple[str, ...] = ()
    """The first columns' names, if the file has none."""
    has_samples_in_rows: bool = False


TABLE = Format("table")
INTERVALS = Format("BED", f"({_CHROMOSOME}),({_START}),({_END}),", keys=3)
DEPTHS = Format("samtools depth", f"({_CHROMOSOME}),({_POSITION}),", keys=2)
FORMATS = (
    Format(
        "kallisto",
        "targetid,length,efflength,estcounts,",
        counts=("est_counts",),
        file=r"^abundance\.tsv",
    ),
    Format(
        "salmon",
        "name,length,effectivelength,tpm,numreads",
        counts=("NumReads",),
        file=r"^quant\.sf",
    ),
    Format(
        "RSEM",
        r"\w+,\w+,length,effectivelength,expectedcount,",
        counts=("expected_count",),
        file=r"\.(genes|isoforms)\.results",
    ),
    Format(
        "STAR (GDC)", r"(geneid,genename,genetype|gene),unstranded,strandedfirst,", counts=STRANDS
    ),
    Format(
        "STAR",
        r"nunmapped(,\d+){3}$",
        counts=STRANDS,
        file=r"[._-]?ReadsPerGene\.out\.tab",
        header=("gene", *STRANDS),
    ),
    Format("NanoString", "codeclass,name,accession,count$", named_by=("name",), counts=("Count",)),
    Format(
        "featureCounts",
        "geneid,chr,start,end,strand,length,",
        annotation="chr|start|end|strand|length",
    ),
    Format(
        "MaxQuant",
        "(.*,)?((majority)?proteinids|leadingproteins|leadingrazorprotein|lfqintensity)",
        named_by=("proteinids", "majorityproteinids"),
        intensities=(
            "LFQ.intensity.(.+)",
            r"Reporter.intensity.corrected.(\d+\D.+)",
            r"Reporter.intensity.corrected.(\d+)",
            r"Intensity.(?!.*__\d$)(.+)",
            "iBAQ.(?!peptides)(.+)",
        ),
    ),
    Format(
        "FragPipe",
        "(.*,)?(proteinprobability|peptidesequence|proteinid,entryname),",
        named_by=("modifiedsequence", "peptidesequence", "proteinid"),
        intensities=(
            "(.+).MaxLFQ.Intensity",
            "(.+).Razor.Intensity",
            "(?!.*(?:Unique|Total).Intensity)(.+).Intensity",
        ),
    ),
    Format(
        "FragPipe (TMT)",
        "index,(.*,)?referenceintensity,",
        annotation="numberpsm|start|end|maxpepprob|referenceintensity",
    ),
    Format(
        "DIA-NN",
        "proteingroup,protein(ids|names),|genes,nsequences,",
        named_by=("precursorid",),
        annotation="n(proteotypic)?sequences|proteotypic|precursorcharge",
    ),
    Format(
        "mothur",
        "label,group,num[a-z]+,",
        named_by=("group",),
        annotation="label|num[a-z]*(otus|asvs|phylos)",
        has_samples_in_rows=True,
    ),
    INTERVALS,
    DEPTHS,
)
# These have no header, and are known by the shape of their rows.
BARE_INTERVALS = INTERVALS._replace(header=("chrom", "start", "end"))
BARE_DEPTHS = DEPTHS._replace(header=("CHROM", "POS"))
HTSEQ = Format("HTSeq", header=("gene",))
BARE_TABLE = TABLE._replace(header=("name",))
# These announce themselves above their header.
GCT = Format("GCT", r"#1\.[23]\W*$")
SERIES = Format("GEO series matrix")
# A table inside a longer file: how the file starts, and the lines before and after the table.
SECTIONS = (
    (b"!", b"!series_matrix_table_begin", b"!series_matrix_table_end", SERIES),
    (b"<Header>", b"<Code_Summary>", b"</Code_Summary>", None),
)

# What follows is matched against the `letters` of a whole name.
FEATURE = (
    f"{_SOURCE}?({_THING}s?|g|p)?(stable)?(ids?|names?|symbols?|accession)(version)?"
    f"|{_SOURCE}?{_THING}s?|{_SOURCE}|idref"
)
SAMPLE = (
    "(samples?|cells?|barcodes?|library|patient|subject|donor|individual)(ids?|names?|barcodes?)?"
)
CORNER = f"{FEATURE}|{SAMPLE}|{_CHROMOSOME}|{_POSITION}|index|x|unnamed0|"
# Numbers under these names describe a feature, and are never a sample ...
ABOUT_FEATURES = (
    f"{_SOURCE}?{_THING}s?(ids?|names?|symbols?)|{_SOURCE}(gene)?(ids?)?|ids?|{_THING}({_CHROMOSOME})"
    f"|{_THING}?(description|(bio)?type|(eff|effective)?len(gth)?|width|strand)|chr|chrom|chromosome"
    f"|{_THING}({_START}|{_END})|gc(content|percent)|basemean|lfcse|log2?(fc|foldchange|cpm)|foldchange"
    "|aveexpr|(adj)?[pq]val(ue)?(adj)?|padj(ust)?|fdr"
    f"|({_START}|{_END})ids?"
)
# ... and under these they do unless they behave like the other samples.
PERHAPS_SAMPLES = (
    f"{_POSITION}|{_END}|gc|stat|score|rank|lr|[tbfp]|tpm|[fr]pkm|cpm|sd|var|max|min|median"
)
# These describe a sample, and no gene is called so.
ABOUT_SAMPLES = (
    "class|label|group|batch|condition|treatment|cluster|sex|gender|age|outcome|status|target"
    "|response|diagnosis|replicate|celltype|time|timepoint|dose"
)
# HTSeq's and STAR's tallies of unassigned reads, and what spreadsheets add.
TOTAL = (
    "nofeature|ambiguous|toolowaqual|notaligned|alignmentnotunique"
    "|n(unmapped|multimapping|nofeature|ambiguous)|lib(rary)?size"
    "|(grand|sub|row|col|column)?(totals?|sums?|means?|average)(mapped|assigned)?(counts?|reads|depth)?"
)
# In a name as it is written: the last word is ID, as in taxonID and cluster_id, but not in lipid.
IDENTIFIER = re.compile(r"([a-z]I[Dd]|[\W_](?i:id))s?$")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "n.d.", "-", ".", "?"}
NUMBER = re.compile(r"[-+]?(\d{1,3}([.,]\d{3})+|\d+|(?=[.,]\d))([.,]\d*)?([eE][-+]?\d+)?", re.ASCII)


def letters(name: str) -> str:
    """So that Gene.Name, gene_name and GENE NAME are one word. R marks a repeat with .1."""
    return re.sub(r"(?<=[a-z]{2})\.1$|[\W_]", "", name.lower())


def stem(name: str) -> str:
    """So that leaf_1 and leaf_20 are one word."""
    return re.sub(r"\d+", "0", name)


def is_a(words: str, name: str) -> bool:
    return re.fullmatch(words, letters(name)) is not None


def matching(words: str, names: list[str]) -> list[int]:
    """The places of the names that are such words. Those with a long number in them never are."""
    candidates = [i for i, name in enumerate(names) if not name[-2:].isdecimal()]
    return [i for i in candidates if is_a(words, names[i])]


def recognise(names: list[str]) -> Format:
    """The program that writes such a header, or else a plain table."""
    start = ",".join(map(letters, names[:60]))
    for program in FORMATS:
        if not re.match(program.signature, start):
            continue
        if not program.intensities or intensity_columns(program, names):
            return program
    return TABLE


def intensity_columns(program: Format, names: list[str], whole: bool = False) -> dict[int, str]:
    """The places of the best kind of intensity, and their samples' names.

    With `whole`, only a kind that covers all the names will do.
    """
    for pattern in program.intensities:
        matches = [re.fullmatch(pattern, name, re.IGNORECASE) for name in names]
        if all(matches) if whole else any(matches):
            return {j: match[1] for j, match in enumerate(matches) if match}
    return {}


def are_row_numbers(name: str, cells: Iterable[str], in_any_order: bool = False) -> bool:
    """Whether a column only numbers the rows, as R and pandas do.

    With `in_any_order`, the rows may have been sorted or filtered since.
    """
    if not is_a("|x|unnamed0|index", name):
        return False
    cells = list(cells)
    if in_any_order:
        return all(re.fullmatch(r"0|[1-9]\d*", cell) for cell in cells)
    numbers = [str(i) for i in range(len(cells) + 1)]
    return cells in (numbers[1:], numbers[:-1])
