"""Runs one whole job of each kind on the same data on two machines, and compares the answers.

    python jobs.py record FILE     # simulates the data, and saves them with this machine's answers
    python jobs.py compare FILE    # on another kind of processor: fails if an answer differs

Only counts and labels are compared, since processors round differently.
"""

import pickle
import platform
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import spikefast as sf


def simulate():
    """Each job's name, function and arguments."""
    coverage = sf.simulate.coverage(n_samples=200, n_positions=1000, n_spikes=4, rng=1)
    cohort = sf.simulate.clustered_counts(60, 2000, n_clusters=3, rng=1).counts
    # These are large enough for block Lanczos, whose products are in csrc/.
    dense = sf.simulate.clustered_counts(1200, 1200, n_clusters=6, rng=2).counts
    cells = sparse.csr_array(np.random.default_rng(0).binomial(dense, 0.01))
    depths, exons = sf.simulate.gene_coverage(n_samples=60, n_exons=6, rng=0)
    depths[8, slice(*exons[3])] //= 5
    return [
        ("count_spikes", count, [coverage]),
        ("pca of a dense matrix", components, [dense]),
        ("pca of a sparse matrix", components, [cells]),
        ("ifpca of a cohort", clusters, [cohort]),
        ("ifpca of cells", clusters, [cells]),
        ("shape_outliers", outliers, [depths, exons]),
    ]


def count(data):
    result = sf.count_spikes(data)
    return {"spikes": result.n_spikes, "range": result.n_spikes_range}


def components(data):
    return {"components": sf.pca(data).scores.shape[1]}


def clusters(data):
    result = sf.ifpca(data)
    return {"clusters": result.n_clusters, "markers": len(result.markers), "labels": result.labels}


def outliers(depths, exons):
    result = sf.shape_outliers(depths, exons)
    found = {name: result.outliers[name] for name in ["sample", "start", "stop", "feature"]}
    return {"shapes": result.n_components, **found}


def record(path):
    jobs = [(name, job, data, job(*data)) for name, job, data in simulate()]
    path.write_bytes(pickle.dumps((platform.machine(), jobs)))


def compare(path):
    other, jobs = pickle.loads(path.read_bytes())
    if other == platform.machine():
        sys.exit(f"{path} was recorded on {other} too, so there is nothing to compare")
    np.set_printoptions(threshold=sys.maxsize)
    n_different = 0
    for name, job, data, expected in jobs:
        print(name, flush=True)
        for key, value in job(*data).items():
            if np.array_equal(value, expected[key]):
                with np.printoptions(threshold=10):
                    print(f"  {key}: {value} on both")
            else:
                print(f"  {key} DIFFER: {value} here, and {expected[key]} on {other}")
                n_different += 1
    if n_different:
        sys.exit(f"{platform.machine()} and {other} differ in {n_different} of the answers")


if __name__ == "__main__":
    action, file = sys.argv[1:]
    {"record": record, "compare": compare}[action](Path(file))
