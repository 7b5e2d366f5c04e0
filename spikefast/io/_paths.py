"""What a path holds, judged by its name alone."""

import os
from pathlib import Path

TEXT_SUFFIXES = (".tsv", ".csv", ".txt", ".tab", ".gct", ".depth")
SUFFIXES = (*TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in TEXT_SUFFIXES), ".npy", ".h5ad")


def matrix_name(path: str | os.PathLike[str]) -> str:
    """A file's name without its format and compression suffixes, or a folder's name."""
    path = Path(os.path.abspath(path))  # "." has no name until it is absolute
    if path.is_dir():
        return path.name
    for suffix in (*SUFFIXES, ".gz"):
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)]
    return path.name


def find_matrices(folder: str | os.PathLike[str]) -> list[Path]:
    """The matrices directly in a folder, sorted. A Cell Ranger folder is one matrix."""
    folder = Path(folder)
    if _is_cell_ranger(folder):
        return [folder]
    return sorted(path for path in folder.iterdir() if _is_matrix(path))


def plain_or_gzipped(folder: Path, *names: str) -> Path | None:
    """The first of these files that the folder holds."""
    paths = (folder / f"{name}{suffix}" for name in names for suffix in ("", ".gz"))
    return next((path for path in paths if os.path.isfile(path)), None)


def _is_cell_ranger(folder: Path) -> bool:
    return plain_or_gzipped(folder, "matrix.mtx") is not None


def _is_matrix(path: Path) -> bool:
    if path.name.startswith("."):
        return False
    return _is_cell_ranger(path) if path.is_dir() else path.name.lower().endswith(SUFFIXES)
