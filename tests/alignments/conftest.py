"""Small alignment files with everything in them that a depth must get right."""

from types import SimpleNamespace

import numpy as np
import pysam
import pytest

from spikefast.io import _tracks
from spikefast.io._htslib import Alignments

LENGTH = 6000
CIGARS = ["60M", "5S55M", "20M3D40M", "25M4I31M", "30M400N30M", "9=1X20M900N20M700N10M", "3H60M"]
FLAGS = [0, 16, 99, 147, 83, 163, 73, 137, 2048, 2064, 256, 512, 1024, 4]
GENES = [  # id, name, chromosome, strand, and the exons of all its transcripts
    ("ENSG01.4", "PLUS", "chr1", "+", [(1001, 1300), (1201, 1400), (1451, 1600), (2501, 2900)]),
    ("ENSG02.1", "MINUS", "chr1", "-", [(4001, 4400), (3001, 3200), (3201, 3300)]),
    ("ENSG03", "TWIN", "chr1", "+", [(101, 400)]),
    ("ENSG04", "TWIN", "chr1", "+", [(5001, 5300)]),
]


def write_gtf(path, genes=GENES):
    lines = ["##description: invented\n"]
    for gene_id, name, chromosome, strand, exons in genes:
        names = f'gene_id "{gene_id}"; transcript_id "t"; gene_name "{name}";'
        for kind, (first, last) in [("CDS", (1, 5000)), *(("exon", pair) for pair in exons)]:
            lines.append(f"{chromosome}\tus\t{kind}\t{first}\t{last}\t.\t{strand}\t.\t{names}\n")
    path.write_text("".join(lines))
    return path


def write_bam(path, reads, chromosome="chr1"):
    """Each read is its start, CIGAR, flag and mapping quality."""
    header = {"HD": {"VN": "1.6", "SO": "coordinate"}, "SQ": [{"SN": chromosome, "LN": LENGTH}]}
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for k, (start, cigar, flag, quality) in enumerate(sorted(reads)):
            read = pysam.AlignedSegment(file.header)
            read.query_name, read.flag, read.mapping_quality = f"r{k}", flag, quality
            read.reference_id, read.reference_start, read.cigarstring = 0, start, cigar
            read.query_sequence = "A" * read.infer_query_length()
            file.write(read)
    pysam.index(str(path))
    return path


def mixed_reads(seed, n=3000):
    rng = np.random.default_rng(seed)
    columns = rng.integers(0, 4300, n), *(rng.choice(x, n) for x in (CIGARS, FLAGS, [0, 3, 60]))
    return list(zip(*(column.tolist() for column in columns), strict=True))


def samtools_depth(files, chromosome, positions, *options):
    region = f"{chromosome}:{positions.min()}-{positions.max()}"
    lines = pysam.depth("-aa", "-r", region, *options, *map(str, files)).splitlines()
    table = np.array([line.split("\t")[2:] for line in lines], int)
    return table[positions - positions.min()].T


@pytest.fixture(scope="session")
def tools():
    return SimpleNamespace(gtf=write_gtf, bam=write_bam, reads=mixed_reads, depth=samtools_depth)


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """Three files, the last with a pile over 8000 deep, and their annotation."""
    folder = tmp_path_factory.mktemp("mixed")
    pile = [(1100, "60M", 0, 60), (4100, "60M", 16, 60)] * 9000
    files = [write_bam(folder / f"s{k}.bam", mixed_reads(k) + pile * (k == 2)) for k in range(3)]
    return files, write_gtf(folder / "genes.gtf")


@pytest.fixture
def opened(monkeypatch):
    """The path of each alignment file, whenever its header and index are read."""
    paths = []
    monkeypatch.setattr(
        _tracks, "Alignments", lambda path, *rest: paths.append(path) or Alignments(path, *rest)
    )
    return paths
