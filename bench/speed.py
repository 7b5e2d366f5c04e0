"""Print our speed beside the numpy reference's and the peers'. `make speed` runs this."""

from collections.abc import Callable
from functools import partial
from timeit import repeat

import numpy as np
from cases import CASES, cell, peer_seconds, replicates, seconds, spiked_matrix
from screenot import adaptiveHardThresholding
from sklearn.decomposition import PCA

import spikefast as sf
from spikefast._spikes.gap_null import grid_tail
from spikefast.kernels._lanczos import simulate_rows
from spikefast.kernels._reduction import reduce_law

NB_OPERATIONS = 50  # for each simulated count, by a tally of the loops in csrc/nb_*.h


def row(
    name: str, job: Callable[[], object], per: int, *others: float | None, flops: float = 0
) -> None:
    """Our time on each instruction set, the others' times, and the share of the peak."""
    times = []
    for loops in sf.kernels.instruction_sets():
        sf.kernels.use_instruction_set(loops)
        times.append(seconds(job) / per)
    cells = [cell(time) for time in (*times[::-1], *others, *[None] * (3 - len(others)))]
    share = f"{flops / per / times[-1] / PEAK:.0%}" if flops else ""
    print(f"| {name} | {' | '.join(cells)} | {share} |", flush=True)


def first_count(data: np.ndarray) -> None:
    grid_tail.cache_clear()  # as for the first gene of its size
    sf.count_spikes(data)


def peak_flops() -> float:
    """What a large double-precision matrix product reaches on all threads."""
    square = np.ones((2000, 2000))
    return 2 * 2000**3 / seconds(lambda: square @ square)


def main() -> None:
    columns = [
        *sf.kernels.instruction_sets()[::-1],
        "reference",
        "screenot",
        'PCA("mle")',
        "of peak",
    ]
    print(f"Peak: {PEAK / 1e9:.0f} GFLOP/s in double precision, and twice that in single.\n")
    print(f"| job | {' | '.join(columns)} |\n|{' --- |' * (1 + len(columns))}")
    for case in "CDKN2A", "FAT1", "MILD":
        n, d, law = CASES[case]
        flops = simulate_rows(reduce_law(law, n, d, 1), 0, 0, np.zeros((10_000, 1))) / 2
        dense = seconds(partial(replicates, case, 8, "reference"), 3) / 8
        row(f"one replicate, {case}", partial(replicates, case, 10_000), 10_000, dense, flops=flops)
    for case in "CDKN2A", "FAT1":
        data, (n, d, _) = spiked_matrix(case), CASES[case]
        plain = seconds(partial(sf.spectrum, data, backend="reference"))
        row(
            f"spectrum, {case}",
            partial(sf.spectrum, data),
            1,
            plain,
            flops=n * n * d + 4 / 3 * n**3,
        )
    for case in "CDKN2A", "FAT1", "TALL", "SMALL":
        data = spiked_matrix(case)
        job = partial(sf.count_spikes, data, backend="reference")
        plain = None if case == "FAT1" else repeat(job, number=1, repeat=1)[0]  # FAT1 takes minutes
        peers = [peer_seconds(lambda x=data: adaptiveHardThresholding(x - x.mean(axis=0), 20))]
        if len(data) >= data.shape[1]:
            peers.append(peer_seconds(partial(PCA("mle").fit, data)))
        row(f"whole count, {case}", partial(first_count, data), 1, plain, *peers)

    data = spiked_matrix("CDKN2A")
    plain = seconds(partial(sf.psi_envelope, data, 11, backend="reference"), 1)
    row("psi envelope, CDKN2A", partial(sf.psi_envelope, data), 1, plain)
    counts = sf.simulate.clustered_counts(129, 2000, depth_range=1, rng=0).counts
    plain = seconds(partial(sf.nb_goodness_of_fit, counts[:, :8], 999, backend="reference"), 1) / 8
    test, operations = (
        partial(sf.nb_goodness_of_fit, counts, 999),
        NB_OPERATIONS * 999 * counts.size,
    )
    row("NB test of one gene, 129 samples", test, 2000, plain, flops=operations / 2)


PEAK = peak_flops()

if __name__ == "__main__":
    main()
