"""From the command line to the genes of a run: tables, or the loci of alignment files."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from spikefast._cli.inputs import reading_options
from spikefast._cli.journal import Source, journal_path
from spikefast.io import find_matrices, matrix_name, read_matrix
from spikefast.io._annotation import Annotation, Locus, parse_region, read_annotation
from spikefast.io._coverage import INTRON_ENDS, Cohort, find_tracks
from spikefast.io._tracks import Filters

INDEX_SUFFIXES = (".bai", ".csi", ".crai")
FOR_ALIGNMENTS = ("genes", "region", "reference", "intron_ends", *Filters._fields)


class Genes(NamedTuple):
    data: dict[str, Any]
    """By name, a path or a function that reads the gene."""
    sources: dict[str, Source]
    reading: dict[str, Any]
    """The options of reading, which a resumed run must share."""
    files: list[Path]
    """All that is read, and so must not be written."""
    samples: tuple[str, ...] = ()
    """Their names, if those are known before any gene is read."""


@contextmanager
def open_genes(options: Namespace) -> Iterator[Genes]:
    # A folder may hold tables beside the alignments that they were made from.
    is_located = options.annotation or options.region
    if not any(find_tracks(path) for path in options.files if is_located or not _has_tables(path)):
        yield _tables(options)
        return
    if bool(options.annotation) == bool(options.region) or (options.genes and options.region):
        raise ValueError("alignment files need either --annotation, with any --genes, or --region")
    filters = Filters(**_given(options, *Filters._fields))
    intron_ends = INTRON_ENDS if options.intron_ends is None else options.intron_ends
    with closing(Cohort.of(options.files, options.reference, filters, intron_ends)) as cohort:
        yield _alignments(options, cohort)


def _alignments(options: Namespace, cohort: Cohort) -> Genes:
    for track in cohort.tracks:
        track.check()
    if options.region:
        loci = [parse_region(options.region)]
    else:
        annotation = read_annotation(options.annotation)
        names = [name for text in options.genes or () for name in _gene_names(text)]
        loci = [*map(annotation.find, names)] if options.genes else annotation.every_gene()
    indexes = [
        Path(f"{stem}{suffix}")
        for path in cohort.paths
        for stem in (path, path.with_suffix(""))
        for suffix in INDEX_SUFFIXES
    ]
    files = [*cohort.paths, *filter(Path.exists, indexes)]
    files += filter(None, (options.annotation, options.reference))
    # A digest, since the journal repeats the stamp for every gene.
    stamp = [_digest([Source.of(file).stamp for file in files])]
    source = Source(str(cohort.paths[0].resolve()), stamp)
    reading = {"samples": _digest(cohort.samples), "intron_ends": cohort.intron_ends}
    return Genes(
        {locus.name: partial(cohort.read, locus) for locus in loci},
        {locus.name: source for locus in loci},
        reading | cohort.filters._asdict(),
        files,
        cohort.samples,
    )


def _tables(options: Namespace) -> Genes:
    for name in _given(options, *FOR_ALIGNMENTS):
        raise ValueError(f"--{name.replace('_', '-')} is only for BAM, CRAM and bigWig files")
    paths, reading = _named_files(options.files), reading_options(options)
    sources = {name: Source.of(file) for name, file in paths.items()}
    if options.annotation is None:
        return Genes(paths, sources, reading, [*paths.values()])
    annotation, stamp = read_annotation(options.annotation), Source.of(options.annotation).stamp
    return Genes(
        {name: _annotated(path, reading, annotation, name) for name, path in paths.items()},
        {name: Source(file, own + stamp) for name, (file, own) in sources.items()},
        reading | {"annotated": True},
        [*paths.values(), options.annotation],
    )


def _annotated(path: Path, reading: dict[str, Any], annotation: Annotation, gene: str) -> Any:
    return partial(_read_with_locus, path, reading, annotation.find(gene))


def _read_with_locus(path: Path, reading: dict[str, Any], locus: Locus) -> Any:
    table = read_matrix(path, **reading)
    if hasattr(table, "attrs"):
        table.attrs["locus"] = locus
    return table


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _gene_names(text: str) -> list[str]:
    """Names between commas, or a file of them."""
    is_file = "," not in text and Path(text).is_file()
    names = (Path(text).read_text("utf-8-sig") if is_file else text).replace(",", " ").split()
    if not names:
        raise ValueError(f"--genes {text!r} names no gene")
    return names


def _digest(value: Any) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:16]


def _has_tables(path: Path) -> bool:
    return path.is_dir() and bool(_tables_in(path))


def _tables_in(folder: Path) -> list[Path]:
    """A table of ours in a folder of inputs is not one."""
    return [file for file in find_matrices(folder) if not journal_path(file).exists()]


def _named_files(paths: list[Path]) -> dict[str, Path]:
    """Absolute paths by gene name."""
    named: dict[str, Path] = {}
    for path in paths:
        found = _tables_in(path) if path.is_dir() else [path]
        if not found:
            raise ValueError(f"there is no matrix in the folder {path}")
        for file in found:
            name = matrix_name(file)
            if named.setdefault(name, file.absolute()).resolve() != file.resolve():
                raise ValueError(
                    f"{named[name]} and {file} would both be called {name!r}: rename one"
                )
    return named
