"""What a path holds, by its name or its first bytes."""

import gzip
import os
import re
from pathlib import Path

TEXT = "tsv|csv|txt|tab|gct|depth|bed|bedgraph|bg|sf|results|counts?"
SUFFIX = re.compile(rf"(\.({TEXT})(\.gz)?|\.npy|\.h5ad|\.h5|\.zarr)$", re.IGNORECASE)
ALIGNMENTS = "Its depths come from io.read_coverage, or from the command with --annotation"
# By their first bytes, once any gzip is undone.
OTHER_KINDS = {
    rb"BAM\x01|CRAM[\x01-\x04]|@HD\tVN": f"a file of alignments. {ALIGNMENTS}",
    rb"\x26\xfc\x8f\x88": f"a bigWig file. {ALIGNMENTS}",
    rb"\x89HDF": "an HDF5 file. If it is AnnData or Cell Ranger's, name it .h5ad or .h5",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a spreadsheet or a zip archive. Save the table as TSV or CSV",
    rb"X\n\0|RD[XA][23]\n": "a file of R's. Save the table from R with write.csv",
    rb"PAR1|ARROW1": "a Parquet or Arrow file. Read it with pandas, and pass the DataFrame",
    rb"BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, but not by gzip. Unpack it",
    rb"(?s).{257}ustar": "a tar archive. Unpack it",
    rb"%%MatrixMarket": "a Matrix Market file. Name it matrix.mtx, beside its two tables",
    rb"##fileformat=VCF": "a VCF file of variants, not a matrix",
    rb"@.*\n[ACGTN]+\r?\n\+|>.*\n[ACGTNacgtn]{20}": "a file of sequences, not a matrix",
    rb"(#.*\n)*([^\t\n]+\t){3}\d+\t\d+\t\S+\t[-+.]\t[.012]\t\w+[ =]": "a GTF or GFF annotation",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8",
}


def matrix_name(path: str | os.PathLike[str]) -> str:
    """Give a file's name without its format and compression suffixes, or a folder's name.

    Parameters
    ----------
    path
        A file or a folder.

    Returns
    -------
    str
        The name that the command gives its row.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.io.matrix_name("genes/TP53.tsv.gz")
    'TP53'
    """
    path = Path(os.path.abspath(path))  # "." has no name until it is absolute
    return (
        path.name
        if path.is_dir() and not is_zarr(path)
        else SUFFIX.sub("", path.name).removesuffix(".gz")
    )


def listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def is_zarr(folder: Path) -> bool:
    return (folder / ".zgroup").is_file() or (folder / "zarr.json").is_file()


def cell_ranger_matrices(folder: Path) -> list[Path]:
    """GEO puts each sample's accession before the usual names."""
    return [path for path in listed(folder) if re.search(r"matrix\.mtx(\.gz)?$", path.name)]


def read_bytes(path: Path, most: int = -1) -> bytes:
    """The content of a text file, or else an error that says what the file is."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        start = stream.peek(4096)[:4096]
        for signature, kind in OTHER_KINDS.items():
            if re.match(signature, start):
                raise ValueError(f"this is {kind}")
        if b"\0" in start:
            raise ValueError("this is a binary file of a kind that spikefast does not read")
        if most < 0 and stream is file:  # told no size, Python would copy it all once more
            most = path.stat().st_size or -1
        content = stream.read(most).removeprefix(b"\xef\xbb\xbf")
    return content if b"\n" in content else content.replace(b"\r", b"\n")
