"""The record that lets a run with `--out TABLE` resume: TABLE.journal, in JSON lines.

docs/guides/command.md gives the format. Lines are only added, so a kill can tear only the last.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from spikefast._cli.outputs import format_rows, naming, replace
from spikefast._runtime.extras import require

VERSION = 3
# Columns are only ever added at the end. Earlier tables had so many:
VERSION_1_WIDTH = 12
VERSION_2_OUTLIERS_WIDTH = 17
VERSION_1_SETTINGS = {"covariates": None, "equalize": True}  # as its command line now means

Row = dict[str, Any]


class Source(NamedTuple):
    """Where a gene's data come from, and what changes when they do."""

    file: str
    stamp: Any

    @classmethod
    def of(cls, path: Path) -> "Source":
        """The stamp has sizes and times of change: of a file, or of those in a folder."""
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        stats = [file.stat() for file in files if file.is_file()]
        return cls(str(path.resolve()), [[stat.st_size, stat.st_mtime_ns] for stat in stats])


class Journal:
    def __init__(
        self,
        table: Path,
        command: str,
        columns: Sequence[str],
        settings: Row,
        afresh: bool,
        complete: Callable[[list[Row]], list[Row]],
    ) -> None:
        """Read what an earlier run left, and refuse it if it differs. Nothing is written yet.

        `complete` fills the columns that depend on all the genes, which the journal leaves empty.
        """
        self.complete = complete
        self.table, self.path, self.columns = table, journal_path(table), columns
        self.header: Row = {"format": f"spikefast {command} journal", "version": VERSION}
        self.header["settings"] = settings
        resumes = self.path.exists() and not afresh
        self.entries = self._read() if resumes else []
        self.genes = {entry["name"]: entry for entry in self.entries if "rows" in entry}
        self.own_files = [Path(e["plot"]) for e in self.entries if "plot" in e and _is_unedited(e)]
        if resumes and self._wrote_table():
            self.own_files.append(table)

    def saved(self, name: str) -> list[Row] | None:
        """The gene's rows, unless it is new or failed."""
        rows = self.genes[name]["rows"] if name in self.genes else None
        return None if rows is None or is_failure(rows) else rows

    def is_finished(self, name: str, source: Source) -> bool:
        """Whether the gene's rows are from these very data, which may have been moved."""
        if self.saved(name) is None:
            return False
        before = self.genes[name]
        is_same = before["stamp"] == source.stamp
        if before["file"] != source.file and source.stamp and not is_same:
            raise ValueError(
                f"{self.table} already has {name!r}, from {before['file']}. "
                "Choose another --out, or start afresh with --force"
            )
        return bool(is_same)

    def begin(self) -> None:
        """Mend any torn line, and bring the table into step."""
        lines = [json.dumps(line) + "\n" for line in (self.header, *self.entries)]
        replace(self.path, "".join(lines).encode())
        rows = [row for entry in self.genes.values() for row in entry["rows"]]
        replace(self.table, self._text([self.columns, *map(dict.values, rows)]).encode())

    def add_gene(self, name: str, rows: list[Row], source: Source) -> None:
        """A failure never takes the place of a good result."""
        if is_failure(rows) and self.saved(name) is not None:
            return
        self.genes[name] = entry = {"name": name, "rows": rows, **source._asdict()}
        _append(self.path, json.dumps(entry) + "\n")
        _append(self.table, self._text([row.values() for row in rows]))

    def add_plot(self, plot: Path, image: bytes) -> None:
        entry = {"plot": str(plot.resolve()), "sha256": sha256(image).hexdigest()}
        _append(self.path, json.dumps(entry) + "\n")

    def _text(self, rows: Sequence[Any]) -> str:
        return format_rows(rows, self.table)

    def _read(self) -> list[Row]:
        header, *lines = self.path.read_bytes().split(b"\n")[:-1] or [b""]
        try:
            found = json.loads(header)
            version, before = found["version"], found["settings"]
            before |= VERSION_1_SETTINGS if version == 1 else {}
            is_ours = found["format"] == self.header["format"] and version in (1, 2, VERSION)
        except (ValueError, TypeError, KeyError):
            is_ours = False
        if not is_ours:
            raise ValueError(
                f"{self.path} is not a journal that this command can read. Choose another --out"
            )
        now = self.header["settings"]
        if changes := [
            f"{k} was {before.get(k)!r}" for k in now | before if before.get(k) != now.get(k)
        ]:
            raise ValueError(
                f"{self.table} was begun with different settings ({', '.join(changes)}). "
                "Use those, choose another --out, or start afresh with --force"
            )
        entries = []
        for number, line in enumerate(lines, 2):
            try:
                entry = json.loads(line)
                if version == 1:
                    entry = self._from_version_1(entry)
                if version == 2:
                    entry = self._from_version_2(entry)
                entries.append(self._checked(entry))
            except (ValueError, TypeError, KeyError):
                raise ValueError(
                    f"line {number} of {self.path} is damaged. Delete that line, and its gene "
                    "from the table, and the gene will be done again"
                ) from None
        return entries

    def _from_version_2(self, entry: Row) -> Row:
        """Its rows of outliers lack the last columns."""
        if "plot" in entry or not self.header["format"].endswith("outliers journal"):
            return entry
        added = dict.fromkeys(self.columns[VERSION_2_OUTLIERS_WIDTH:])
        return entry | {"rows": [row | added for row in entry["rows"]]}

    def _from_version_1(self, entry: Row) -> Row:
        """Its rows all came from release 0.1.0."""
        if "plot" not in entry:
            row = {**dict.fromkeys(self.columns), **entry["row"], "version": "0.1.0"}
            if len(entry["row"]) != VERSION_1_WIDTH:
                raise ValueError
            return {
                "name": row["name"],
                "rows": [row],
                "file": entry["file"],
                "stamp": entry["stamp"],
            }
        # It noted a plot just before drawing it, so one that changed much later was edited.
        plot = Path(entry["plot"])
        is_ours = plot.is_file() and plot.stat().st_mtime < self.path.stat().st_mtime + 10
        return {**entry, "sha256": sha256(plot.read_bytes()).hexdigest() if is_ours else ""}

    def _checked(self, entry: Row) -> Row:
        types = {"name": str, "rows": list, "file": str, "stamp": list}
        types = {"plot": str, "sha256": str} if "plot" in entry else types
        if not all(isinstance(entry[key], kind) for key, kind in types.items()) or any(
            not isinstance(row, dict) or list(row) != list(self.columns)
            for row in entry.get("rows", [])
        ):
            raise ValueError
        return entry

    def _wrote_table(self) -> bool:
        """Whether the table holds nothing but our own lines, the last of them perhaps torn."""
        if not self.table.is_file():
            return True
        rows = [row for entry in self.entries for row in entry.get("rows", [])]
        rows += self.complete([row for entry in self.genes.values() for row in entry["rows"]])
        cells = [list(self.columns), *(list(row.values()) for row in rows)]
        cells += [line[:n] for line in cells for n in (VERSION_1_WIDTH, VERSION_2_OUTLIERS_WIDTH)]
        ours = set(self._text(cells).encode().split(b"\n"))
        *whole, last = self.table.read_bytes().split(b"\n")
        return ours.issuperset(whole) and any(line.startswith(last) for line in ours)


@contextmanager
def locked(table: Path) -> Iterator[None]:
    """Keep other runs out of the table. The system lifts the lock if this run is killed."""
    filelock = require("filelock", extra="cli")
    path = table.resolve().with_name(f".{table.resolve().name}.lock")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {table}: it must be a file in a folder that exists")
    lock = filelock.FileLock(path, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(
            f"another run is writing {table}. Wait for it, or choose another --out"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows it is the release that removes the file
            path.unlink()
        lock.release()


def journal_path(table: Path) -> Path:
    return table.with_name(table.name + ".journal")


def is_failure(rows: list[Row]) -> bool:
    return any(row["error"] is not None for row in rows)


def _is_unedited(entry: Row) -> bool:
    plot = Path(entry["plot"])
    return plot.is_file() and sha256(plot.read_bytes()).hexdigest() == entry["sha256"]


def _append(path: Path, text: str) -> None:
    with naming(path), path.open("ab") as file:
        file.write(text.encode())
