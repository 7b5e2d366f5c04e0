"""The optional packages that a command line needs. All that are missing are named at once."""

from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from spikefast._cli.outputs import PLOT_FORMATS
from spikefast.io import _files as files
from spikefast.io._tracks import BIGWIG_SUFFIXES, SUFFIXES

EXTRAS = {
    "pandas": "cli",
    "pyarrow": "cli",
    "python_calamine": "cli",
    "matplotlib": "cli",
    "filelock": "cli",
    "pysam": "alignments",
    "pyBigWig": "alignments",
    "anndata": "anndata",
    "distributed": "dask",
}


def check_packages(options: Namespace) -> None:
    """Raise if any is missing. None is imported."""
    needed = _needed(vars(options))
    missing = [name for name in EXTRAS if name in needed and find_spec(name) is None]
    if missing:
        extras = ",".join(dict.fromkeys(EXTRAS[name] for name in missing))
        names, them = ", ".join(missing), "it" if len(missing) == 1 else "them"
        raise ModuleNotFoundError(
            f'this needs {names}. Install {them} with: pip install "spikefast[{extras}]"'
        )


def _needed(given: dict[str, object]) -> set[str]:
    needed = set()
    tree = given.get("tree")
    draws_tree = isinstance(tree, Path) and tree.suffix.lower() in PLOT_FORMATS
    if draws_tree or any(given.get(flag) for flag in ("plot", "plots", "heatmap")):
        needed.add("matplotlib")
    if given.get("scheduler"):
        needed.add("distributed")
    several = given.get("files")
    if several and given.get("out"):
        needed.add("filelock")
    inputs = [given.get(flag) for flag in ("file", "samples", "covariates")]
    for path in [*inputs, *(several if isinstance(several, list) else [])]:
        if isinstance(path, Path):
            needed |= _readers(path)
    return needed


def _readers(path: Path) -> set[str]:
    """The packages that read a file, or the files of a folder."""
    if path.is_dir() and not files.is_zarr(path):
        inside = [file for file in files.listed(path) if not file.is_dir()]
        return set().union(*map(_readers, inside))
    if path.suffix.lower() in SUFFIXES:
        return {"pyBigWig" if path.suffix.lower() in BIGWIG_SUFFIXES else "pysam"}
    if path.is_dir() or files.has_suffix(path, "h5ad|h5|mtx"):
        return {"pandas", "anndata"}
    if files.has_suffix(path, files.WORKBOOK):
        return {"pandas", "pyarrow", "python_calamine"}
    return {"pandas", "pyarrow"} if files.has_suffix(path, f"{files.TEXT}|parquet") else set()
