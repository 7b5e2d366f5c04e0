"""Print our speed against the numpy reference. `make speed` runs this."""

from collections.abc import Callable
from functools import partial
from statistics import median
from timeit import repeat

import numpy as np
from cases import CASES, replicates, spiked_matrix

import spikefast as sf


def seconds(job: Callable[[], object]) -> float:
    """The median of five calls, after one to warm up."""
    return median(repeat(job, number=1, repeat=6)[1:])


def main() -> None:
    print(f"Instruction set: {sf.kernels.instruction_set()}\n")
    print("case     replicate   reference   speed-up   whole count   numpy's SVD alone")
    for case in CASES:
        fast = seconds(partial(replicates, case, 10_000)) / 10_000
        dense = seconds(partial(replicates, case, 8, "reference")) / 8
        data = spiked_matrix(case)
        count = seconds(partial(sf.count_spikes, data))
        svd = seconds(lambda x=data: np.linalg.svd((x - x.mean(axis=0)).T, compute_uv=False))
        print(
            f"{case:7}{fast * 1e6:8.1f} us{dense * 1e3:9.1f} ms{dense / fast:10,.0f}x"
            f"{count * 1e3:11.1f} ms{svd * 1e3:17.1f} ms"
        )


if __name__ == "__main__":
    main()
