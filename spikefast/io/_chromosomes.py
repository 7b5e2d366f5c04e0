"""The names that UCSC, Ensembl and RefSeq give to one chromosome."""

from collections.abc import Iterable

from spikefast._runtime.text import some_of


def _accessions(first: int, n_autosomes: int) -> dict[str, str]:
    """RefSeq numbers a genome's autosomes in order, and then X and Y."""
    names = [*range(1, n_autosomes + 1), "X", "Y"]
    return {f"NC_{first + k:06}": str(name) for k, name in enumerate(names)}


ACCESSIONS = {
    **_accessions(1, 22),  # human, GRCh37 and GRCh38
    **_accessions(60925, 22),  # human, T2T-CHM13
    **_accessions(67, 19),  # mouse, GRCm38 and GRCm39
    "NC_012920": "MT",  # human
    "NC_005089": "MT",  # mouse
}


class NamedAccession(str):
    """An accession whose annotation says which chromosome it is, such as "2L"."""

    usual_name: str


def match_chromosome(name: str, known: Iterable[str]) -> str:
    """The name by which a file knows this chromosome.

    Two accessions match only if they are equal, since another version is another assembly.
    """
    known = list(known)
    spellings = _spellings(_usual_name(name) or name)
    for spelling in str(name), *spellings:
        if spelling in known:
            return spelling
    if _usual_name(name) is None:
        accessions = [other for other in known if _usual_name(other) in spellings]
        # A file aligned to both human and mouse has two, and neither is the right guess.
        if len(accessions) == 1:
            return accessions[0]
    raise ValueError(
        f"the chromosome names do not match: it has no {name!r}, but {some_of(known, most=5)}"
    )


def _usual_name(accession: str) -> str | None:
    """Such as "1" for NC_000001.11, and None for any name that is not a known accession."""
    if isinstance(accession, NamedAccession):
        return accession.usual_name
    return ACCESSIONS.get(accession.partition(".")[0])


def _spellings(name: str) -> list[str]:
    bare = name.removeprefix("chr")
    if bare in ("M", "MT"):
        return ["chrM", "MT", "M", "chrMT"]
    return [bare, f"chr{bare}"]
