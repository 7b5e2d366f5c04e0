import os
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from spikefast import kernels

os.environ["MPLBACKEND"] = "Agg"
os.environ["NUMBA_DISABLE_JIT"] = "1"  # scanpy would compile for minutes
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("long", deadline=None, max_examples=1000, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def data_folder():
    if "SPIKEFAST_DATA" not in os.environ:
        pytest.skip("SPIKEFAST_DATA does not name the folder of real data")
    return Path(os.environ["SPIKEFAST_DATA"])


@pytest.fixture(scope="session")
def real_table(data_folder):
    """Reads a features x samples file as a samples x features DataFrame."""
    import pandas as pd

    cache = {}

    def read(name):
        if name not in cache:
            cache[name] = pd.read_csv(data_folder / f"{name}.tsv.gz", sep="\t", index_col=0).T
        return cache[name]

    return read


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def instruction_set(request):
    if request.param not in kernels.instruction_sets():
        pytest.skip(f"this processor lacks {request.param}")
    before = kernels.instruction_set()
    kernels.use_instruction_set(request.param)
    yield request.param
    kernels.use_instruction_set(before)


@pytest.fixture
def gaussian_neighbors(monkeypatch):
    """For tests that call `sc.pp.neighbors`, whose UMAP weights may need numba's compiler."""
    import scanpy as sc

    monkeypatch.setattr(sc.pp, "neighbors", partial(sc.pp.neighbors, method="gauss"))


@pytest.fixture(autouse=True, scope="module")
def _environment():
    """A Dask cluster sets OMP_NUM_THREADS in this process, and later children would inherit it."""
    with patch.dict(os.environ):
        yield
