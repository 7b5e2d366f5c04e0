"""Writes tables and plots: whole or not at all, and never over somebody's file."""

import csv
import io
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from spikefast._runtime.arrays import Records
from spikefast._runtime.extras import require

PLOT_FORMATS = (".png", ".pdf", ".svg")
Size = tuple[float, float]
SIZE = 6.2, 4.0  # inches
# Within `all_or_none`: the files that have been written, and where each is to go.
_drafts: ContextVar[dict[Path, Path] | None] = ContextVar("drafts", default=None)


def check_outputs(
    options: Namespace, *more: Path | None, files: Iterable[Path] = (), ours: Iterable[Path] = ()
) -> None:
    """Refuse before any work is done. Not even --force replaces an input."""
    for flag in "plot", "heatmap":
        check_plot(flag, vars(options).get(flag))
    paths = [path.resolve() for path in (options.out, options.plot, *more) if path is not None]
    inputs = [*files, *filter(None, map(vars(options).get, ("file", "covariates", "samples")))]
    sources, replaceable = {path.resolve() for path in inputs}, {path.resolve() for path in ours}
    for path in paths:
        if path.suffix in (".gz", ".zip", ".xlsx", ".parquet"):
            raise ValueError(f"cannot write {path.name}: tables are plain .tsv or .csv")
        if path in sources or paths.count(path) > 1:
            raise ValueError(f"{path} is given twice, as an input or as another output")
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"cannot write {path}: it must be a file in a folder that exists")
        check_replaceable(path, options.force or path in replaceable)


def check_replaceable(path: Path, is_allowed: bool) -> None:
    if path.exists() and not is_allowed:
        raise ValueError(f"{path} exists. Choose another name, or replace it with --force")


def check_plot(flag: str, path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--{flag} must end in one of {', '.join(PLOT_FORMATS)}")


def format_rows(rows: Iterable[Iterable[Any]], path: Path | None) -> str:
    buffer = io.StringIO()
    is_csv = path is not None and path.suffix.lower() == ".csv"
    writer = csv.writer(buffer, delimiter="," if is_csv else "\t", lineterminator="\n")
    writer.writerows(map(_cell, row) for row in rows)
    return buffer.getvalue()


def _cell(value: Any) -> Any:
    """Text stays on one line, and a spreadsheet will not take it for a formula."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.splitlines()).encode(errors="backslashreplace").decode()
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_table(rows: Iterable[Iterable[Any]], path: Path | None) -> None:
    text = format_rows(rows, path)
    if path is None:
        with naming("standard output"):
            sys.stdout.write(text)
            sys.stdout.flush()
    else:
        replace(path, text.encode())


def write_records(table: Records, path: Path) -> None:
    """A record array under its fields' names, with four significant digits."""
    rows = [map(short, row) for row in table.tolist()]
    write_table([table.dtype.names or (), *rows], path)


def short(cell: object) -> object:
    return float(f"{cell:.4g}") if isinstance(cell, float) else cell


def write_plot(draw: Callable[[Any], object], path: Path | None, size: Size = SIZE) -> None:
    if path is not None:
        replace(path, render(draw, path, size))


def render(draw: Callable[[Any], object], path: Path, size: Size = SIZE) -> bytes:
    """draw(ax) goes on a figure of its own, which needs no screen."""
    figure = require("matplotlib.figure", extra="cli").Figure(size, layout="constrained")
    draw(figure.subplots())
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=200)
    return image.getvalue()


def replace(path: Path, content: bytes) -> None:
    """Write a draft beside the file, and give it the file's name once it is whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with all_or_none() as drafts, naming(path):
        drafts[draft] = path
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)


@contextmanager
def all_or_none() -> Iterator[dict[Path, Path]]:
    """Put files in place only when all are written, so that a failed command can be run again."""
    if (drafts := _drafts.get()) is not None:  # an outer block will do it
        yield drafts
        return
    drafts = {}
    token = _drafts.set(drafts)
    try:
        yield drafts
        for draft, path in drafts.items():
            with naming(path):
                draft.replace(path)
    finally:
        _drafts.reset(token)
        for draft in filter(os.path.exists, drafts):
            draft.unlink()


@contextmanager
def naming(file: Path | str) -> Iterator[None]:
    """The system's error names no file if the disk is full, and otherwise names the draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(file)) from error
