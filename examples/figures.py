"""Draw Figures 1 to 6 of Choi and Marron, and print their Table 1.

    python examples/figures.py [--out FOLDER] [COVERAGE_FILE ...]

Each file holds the read depths of one gene, with positions in rows and samples in columns. The
figures use the first. With no file, the genes are simulated.
"""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import spikefast as sf


def draw(depths: Any, folder: Path) -> None:
    def save(name: str) -> None:
        plt.savefig(folder / f"{name}.png", dpi=110)
        plt.close()

    def side_by_side() -> Any:
        return plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")[1]

    count = sf.count_spikes(depths, transform="log10")
    spectrum, k = count.spectrum, count.n_spikes
    count.plot()
    save("scree")

    white = sf.fit_noise(spectrum, "white", n_spikes=k)
    noise = sf.simulate.spiked_gaussian(*depths.shape, noise=white, rng=0)
    left, right = side_by_side()
    sf.plot.histogram(sf.count_spikes(noise, white), ax=left).set_title("White noise")
    sf.plot.histogram(count, ax=right).set_title("The gene")
    save("figure1")

    sf.plot.psi(sf.MarchenkoPastur(sf.PointMass(1.0), ratio=2))
    save("figure2")

    for ax, variance in zip(side_by_side(), (1.0, 1.2), strict=True):
        noise = sf.simulate.spiked_gaussian(150, 300, noise=sf.PointMass(variance), rng=1)
        check = sf.psi_envelope(noise, 0, sf.PointMass(1.0), lower=True)
        check.plot(ax).set_title(f"Variance {variance:g}, given as 1 (p = {check.pvalue:.2g})")
    save("figure3")

    sf.plot.coverage(depths, highlight=[0, 1, 2])
    save("figure4")

    shares = np.array([0.02, 0.1, 0.2, 0.4, 0.6, 0.8])
    sf.plot.envelope_panels(spectrum, [round(s) for s in shares * spectrum.rank], noise="white")
    save("figure5")

    removed = sorted({1, k // 2, max(k - 1, 0), k, k + 4, k + 9})
    sf.plot.envelope_panels(spectrum, [m for m in removed if m < spectrum.rank - 1])
    save("figure6")


def table_row(depths: Any) -> dict[str, str]:
    rows = sf.methods.compare(depths, transform="log10").rows()
    notes = {"calls everything a spike": " (all)", "at its limit": "+"}
    cells = {
        row["method"]: "failed"
        if row["n_spikes"] is None
        else f"{row['n_spikes']}{notes.get(row['note'], '')}"
        for row in rows
    }
    return {"Positions": str(depths.shape[1]), **cells}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--out", type=Path, default=Path("figures"))
    arguments = parser.parse_args()
    genes = {
        path.name.partition(".")[0]: pd.read_csv(path, sep="\t", index_col=0).T
        for path in arguments.files
    } or {f"{k} spikes": sf.simulate.coverage(200, d, k, rng=k) for d, k in [(2000, 6), (6000, 11)]}
    arguments.out.mkdir(parents=True, exist_ok=True)
    draw(next(iter(genes.values())), arguments.out)
    print(pd.DataFrame({name: table_row(depths) for name, depths in genes.items()}).to_string())


if __name__ == "__main__":
    main()
