"""A folder of one-sample files, as one matrix."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from spikefast.io import _files as files
from spikefast.io import _formats as known
from spikefast.io._columns import listed_samples
from spikefast.io._load import Text, load, read_bytes
from spikefast.io._matrix import Reader
from spikefast.io._options import Options
from spikefast.io._table import Table

_ENDINGS = "|".join(program.file for program in known.FORMATS if program.file)
PROGRAMS_OWN = re.compile(rf"({_ENDINGS})(\.gz)?$")


def read_file(path: Path, options: Options) -> Any:
    table = Table(load(path, options), options.workers, options.missing_values)
    return Reader(table, options).frame(sample_name(path))


def sample_name(path: Path) -> str:
    """The file's name without what a program added, or its folder's if nothing is left."""
    if added := PROGRAMS_OWN.search(path.name):
        return path.name[: added.start()] or files.matrix_name(path.parent)
    return files.matrix_name(path)


def sample_files(folder: Path) -> list[Path]:
    """A program's files in the folder, or else one in each folder below, or else all text files."""
    inside = [path for path in files.listed(folder) if path.is_file()]
    if own := [path for path in inside if PROGRAMS_OWN.search(path.name)]:
        return own
    below = []
    for subfolder in _subfolders(folder):
        own = [path for path in subfolder.glob("[!.]*") if PROGRAMS_OWN.search(path.name)]
        if len(own) == 1:
            below += own
    tables = [path for path in inside if files.has_suffix(path, files.TEXT)]
    # A table with a journal is the command's own output.
    return below or [path for path in tables if not Path(f"{path}.journal").exists()]


def holds_one_sample(path: Path) -> bool:
    try:
        table = Table(Text(read_bytes(path, 2**16).rpartition(b"\n")[0], header=None))
    except (ValueError, OSError):
        return False
    annotation = table.format.annotation
    n_notes = len(known.matching(annotation, table.names)) if annotation else 0
    n_samples = len([*filter(None, table.names[table.format.keys :])]) - n_notes
    return bool(table.format.counts) or n_samples == 1


def read_folder(folder: Path, options: Options) -> Any:
    paths = sample_files(folder)
    if not paths:
        raise ValueError(
            "this folder holds neither Cell Ranger's files nor one file for each sample"
        )
    names = [sample_name(path) if path.parent == folder else path.parent.name for path in paths]
    wanted = set(names) if options.samples is None else listed_samples(options.samples, names)
    frames: dict[str, Any] = {}
    for path, name in zip(paths, names, strict=True):
        if name not in wanted:
            continue
        shown = path.relative_to(folder)
        try:
            frame = read_file(path, options._replace(samples=None))
        except ValueError as error:
            raise ValueError(f"{shown}: {error}") from error
        if len(frame) != 1 or name in frames:
            raise ValueError(f"{shown} is not a sample of its own, so the folder is no matrix")
        other, first = next(iter(frames.items()), (name, frame))
        frames[name] = _in_step(name, frame, other, first)

    values = np.concatenate([frame.to_numpy() for frame in frames.values()])
    whole = type(first)(values, list(frames), first.columns, copy=False)
    whole.attrs = first.attrs
    whole.attrs["dropped_samples"] = [name for name in names if name not in wanted]
    used = {path.parent for path in paths}
    if folder not in used:  # a sample's run may have failed
        unused = [path.name for path in _subfolders(folder) if path not in used]
        whole.attrs["dropped_folders"] = unused
    return whole


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in files.listed(folder) if path.is_dir()]


def _in_step(name: str, frame: Any, other: str, first: Any) -> Any:
    """A sample with its features in the order of the first one."""
    if frame.attrs["format"] != first.attrs["format"]:
        raise ValueError(
            f"{name} reads as {frame.attrs['format']}, but {other} as {first.attrs['format']}. "
            "If it is the strand that differs, choose one with keep_columns= (--keep-columns)"
        )
    if frame.columns.equals(first.columns):
        return frame
    if sorted(frame.columns) != sorted(first.columns) or not frame.columns.is_unique:
        raise ValueError(f"{name} and {other} do not have the same features")
    return frame[first.columns]
