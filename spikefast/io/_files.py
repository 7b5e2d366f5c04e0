"""What a path holds, by its name."""

import os
import re
from pathlib import Path

TEXT = "tsv|csv|txt|tab|gct|depth|bed|bedgraph|bg|sf|results|counts?|shared|rcc"
WORKBOOK = "xlsx|xlsm|xls|ods"
SUFFIX = re.compile(rf"\.(({TEXT})(\.b?gz)?|{WORKBOOK}|parquet|npy|h5ad|h5|zarr)$", re.IGNORECASE)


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


def has_suffix(path: Path, suffixes: str) -> bool:
    """Whether the name ends in one of the suffixes, which have | between them, gzipped or not."""
    return re.search(rf"\.({suffixes})(\.b?gz)?$", path.name, re.IGNORECASE) is not None


def listed(folder: Path) -> list[Path]:
    """Without hidden files, or those by which Excel marks a workbook as open."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def is_zarr(folder: Path) -> bool:
    return (folder / ".zgroup").is_file() or (folder / "zarr.json").is_file()


def cell_ranger_matrices(folder: Path) -> list[Path]:
    """GEO puts each sample's accession before the usual names."""
    return [path for path in listed(folder) if re.search(r"matrix\.mtx(\.gz)?$", path.name)]
