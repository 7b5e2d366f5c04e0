"""The record that lets `spikefast count --out TABLE` resume: TABLE.journal, in JSON lines.

The first line has the format's version and the settings. Each later one has a gene's row and its
file's path and stamp, or names a plot. Lines are only ever added, so a kill can tear only the last.
"""

import json
from pathlib import Path
from typing import Any

from spikefast._batch.results import COLUMNS
from spikefast._cli.outputs import format_rows, replace

FORMAT = {"format": "spikefast count journal", "version": 1}


class Journal:
    def __init__(self, table: Path, settings: dict[str, Any], afresh: bool) -> None:
        """Read what an earlier run left, and refuse it if it differs. Nothing is written yet."""
        self.table, self.path = table, journal_path(table)
        self.header: dict[str, Any] = {**FORMAT, "settings": settings}
        self.entries = [] if afresh or not self.path.exists() else self._read()
        self.genes = {entry["row"]["name"]: entry for entry in self.entries if "row" in entry}
        self.own_files = [Path(entry["plot"]) for entry in self.entries if "plot" in entry]
        if not afresh and self.path.exists() and self._wrote_table():
            self.own_files.append(table)

    def finished(self, name: str, file: Path) -> dict[str, Any] | None:
        """The gene's row, unless it failed or its file has changed since."""
        entry = self.genes.get(name)
        is_good = entry and entry["row"]["error"] is None and entry["stamp"] == stamp(file)
        return entry["row"] if entry and is_good else None

    def refuse_namesakes(self, files: dict[str, Path]) -> None:
        """Another file of the same name would replace a saved row. One that was moved is fine."""
        for name in files.keys() & self.genes.keys():
            saved = Path(self.genes[name]["file"])
            if (
                self.genes[name]["row"]["error"] is None
                and saved != files[name].resolve()
                and saved.exists()
            ):
                raise ValueError(
                    f"{self.table} already has {name!r}, from {saved}. Choose another --out"
                )

    def other_rows(self, files: dict[str, Path]) -> list[dict[str, Any]]:
        """The genes that earlier runs counted into this table, which keep their rows."""
        rows = [entry["row"] for name, entry in sorted(self.genes.items()) if name not in files]
        return [row for row in rows if row["error"] is None]

    def begin(self) -> None:
        """Mend any torn line, and bring the table into step."""
        lines = [json.dumps(line) + "\n" for line in (self.header, *self.entries)]
        replace(self.path, "".join(lines).encode())
        rows = [entry["row"].values() for entry in self.genes.values()]
        replace(self.table, format_rows([COLUMNS, *rows], self.table).encode())

    def add_gene(self, row: dict[str, Any], file: Path, file_stamp: Any) -> None:
        self.genes[row["name"]] = entry = {
            "row": row,
            "file": str(file.resolve()),
            "stamp": file_stamp,
        }
        _append(self.path, json.dumps(entry) + "\n")
        _append(self.table, format_rows([row.values()], self.table))

    def add_plot(self, plot: Path) -> None:
        _append(self.path, json.dumps({"plot": str(plot.resolve())}) + "\n")

    def _read(self) -> list[dict[str, Any]]:
        try:
            header, *entries = map(json.loads, self.path.read_bytes().split(b"\n")[:-1])
            is_ours = {key: header[key] for key in FORMAT} == FORMAT
        except (ValueError, TypeError, KeyError):
            is_ours = False
        if not is_ours:
            raise ValueError(
                f"{self.path} is not a journal that this version can read. Choose another --out"
            )
        before, now = header["settings"], self.header["settings"]
        if changes := [
            f"{key} was {before.get(key)!r}" for key in now if before.get(key) != now[key]
        ]:
            raise ValueError(
                f"{self.table} was begun with different settings ({', '.join(changes)}). "
                "Use those, choose another --out, or start afresh with --force"
            )
        return entries

    def _wrote_table(self) -> bool:
        """Whether the table holds nothing but our own lines, the last of them perhaps torn."""
        if not self.table.is_file():
            return True
        rows = [entry["row"].values() for entry in self.entries if "row" in entry]
        ours = set(format_rows([COLUMNS, *rows], self.table).encode().split(b"\n"))
        *whole, last = self.table.read_bytes().split(b"\n")
        return ours.issuperset(whole) and any(line.startswith(last) for line in ours)


def journal_path(table: Path) -> Path:
    return table.with_name(table.name + ".journal")


def stamp(path: Path) -> list[list[int]]:
    """Sizes and times of change: of a file, or of those in a Cell Ranger folder."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [[file.stat().st_size, file.stat().st_mtime_ns] for file in files if file.exists()]


def _append(path: Path, text: str) -> None:
    with path.open("ab") as file:
        file.write(text.encode())
