"""The words that mark a row, a column or a cell as something other than data."""

import re

_CHROMOSOME = "chr|chrom|chromosome|chromosomename|contig|seqnames?|seqid|scaffold|ref|reference"
_POSITION = "pos|position|locus|coord|coordinate|bp|base|site|(chrom|gene|tx)?start(position|bp)?"
_SOURCE = "ensembl|entrez|ncbi|hgnc|hugo|mgi|refseq|uniprot|external|target|tracking"
_THING = "gene|transcript|tx|feature|probe|probeset|exon|peak|protein|otu|region|row"
_IDENTIFIER = f"({_SOURCE})?(({_THING})s?)?(stable)?(ids?|names?|symbols?|accession)?(version)?"
_PROPERTY = (
    f"({_THING})?(description|desc|(bio)?type|(eff|effective)?len(gth)?|width|strand)"
    "|(chrom|gene|tx)?(end|stop)(position|bp)?|annotation|notes?|comments?|remarks?|idref"
    "|gc(content|percent)?"
)
_ANNOTATION = re.compile(f"{_CHROMOSOME}|{_POSITION}|{_IDENTIFIER}|{_PROPERTY}")
# These match, as parts of longer names or in a depth table's header, but alone may be samples.
_PLAUSIBLE_SAMPLES = {"", "ref", "reference", "base", "tx", "target", "external", "stable"}
_CORNER = re.compile("(samples?|cells?|barcodes?|library|patient|subject)(ids?|names?)?|index")

# HTSeq's and STAR's tallies of unassigned reads, and what spreadsheets add.
TOTAL = (
    r"(?:__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)"
    r"|(?:(?:grand|sub|row|col|column)[ _.]?)?(?:totals?|sums?|means?|average)"
    r"(?:[ _.]?(?:mapped|assigned))?(?:[ _.]?(?:counts?|reads|depth))?:?|lib(?:rary)?[ _.]?size"
)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "n.d.", "-", ".", "?"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


def _letters(name: str) -> str:
    """So that Gene.Name, gene_name and GENE NAME are one word."""
    return re.sub(r"[\W_]", "", name).lower()


def is_chromosome(name: str) -> bool:
    return re.fullmatch(_CHROMOSOME, _letters(name)) is not None


def is_position(name: str) -> bool:
    return re.fullmatch(_POSITION, _letters(name)) is not None


def is_annotation(name: str) -> bool:
    word = _letters(re.sub(r"(?<=[a-zA-Z]{2})\.1$", "", name))  # R and pandas mark a repeat so
    return word not in _PLAUSIBLE_SAMPLES and bool(_ANNOTATION.fullmatch(word))


def is_identifier(name: str) -> bool:
    return is_annotation(name) and re.fullmatch(_IDENTIFIER, _letters(name)) is not None


def is_corner(name: str) -> bool:
    """Whether this is what people write above a column of row names."""
    return not name or is_annotation(name) or _CORNER.fullmatch(_letters(name)) is not None


def is_total(name: str) -> bool:
    return re.fullmatch(TOTAL, name, re.IGNORECASE) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """In any convention for decimals and thousands."""
    return _NUMBER.fullmatch(cell) is not None


def is_zero_padded(cell: str) -> bool:
    """A name such as 001, which no program writes for a quantity."""
    return re.fullmatch(r"0\d+", cell) is not None
