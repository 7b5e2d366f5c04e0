"""Run the code of docs/guides/real-studies.md, to print its numbers and draw its pictures.

    python examples/real_studies.py DATA_FOLDER [--out FOLDER]

The data's folder holds designs/airway.npz, cells/stimulated.npz and assays/ubilength.npz, each with
`counts` (samples x features), `labels` and `genes`, and the first two with `batch`. They are
written out as the tables that the page reads. It takes minutes, mostly in PyDESeq2's three fits.
"""

import argparse
import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE = DOCS / "guides" / "real-studies.md"
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
AIRWAY_RUNS = [f"SRR10395{run:02}" for run in (8, 9, 12, 13, 16, 17, 20, 21)]


def write_airway(data: Path) -> None:
    with np.load(data / "designs" / "airway.npz") as saved:
        counts = pd.DataFrame(saved["counts"].T, saved["genes"], AIRWAY_RUNS)
        samples = pd.DataFrame({"dex": saved["labels"], "celltype": saved["batch"]}, AIRWAY_RUNS)
    counts.to_csv("airway_rawcounts.csv", index_label="ensgene")
    samples.to_csv("airway_metadata.csv", index_label="id")


def write_cells(data: Path) -> None:
    with np.load(data / "cells" / "stimulated.npz") as saved:
        names = [f"cell{k + 1}" for k in range(len(saved["labels"]))]
        counts = pd.DataFrame(saved["counts"].T, saved["genes"], names)
        cells = pd.DataFrame({"sample": saved["batch"], "cell_type": saved["labels"]}, names)
    counts.to_csv("ifnb_counts.csv")
    cells.to_csv("ifnb_cells.csv")


def write_proteins(data: Path) -> None:
    with np.load(data / "assays" / "ubilength.npz") as saved:
        names = [f"{bait}_{k % 3 + 1}" for k, bait in enumerate(saved["labels"])]
        intensities = pd.DataFrame(saved["counts"].T, saved["genes"], names)
    # MaxQuant writes whole numbers, and 0 for a protein that was not seen.
    intensities.fillna(0).round().astype("int64").to_csv("ubilength.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--out", type=Path, default=DOCS / "figures", help="where pictures go")
    options = parser.parse_args()
    data, out = options.data.resolve(), options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)

    code = "\n".join(BLOCK.findall(PAGE.read_text()))
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_airway(data)
        write_cells(data)
        write_proteins(data)
        exec(compile(code, PAGE.name, "exec"), {"__name__": "example"})
        for picture in Path().glob("real_*.png"):
            shutil.copy(picture, out)


if __name__ == "__main__":
    main()
