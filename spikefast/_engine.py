"""What the `rng`, `workers` and `backend` keywords come to."""

from typing import Literal, TypeAlias

from spikefast import kernels, reference
from spikefast._base.arrays import Floats
from spikefast._base.checks import check_choice
from spikefast._base.streams import Sampler, Seed, root_seed, stream_key
from spikefast._base.threads import resolve_workers

Backend: TypeAlias = Literal["fast", "reference"]

MOST_REPLICATES = 10**8


class Engine:
    """The kernels, threads and root seed of one call."""

    def __init__(
        self, rng: Seed = 0, workers: int | None = None, backend: Backend = "fast"
    ) -> None:
        self.backend = check_choice("backend", backend, ("fast", "reference"))
        self.workers = resolve_workers(workers)
        self.seed = root_seed(rng)
        self.kernels = kernels if backend == "fast" else reference

    def draw(self, sampler: Sampler, n_sim: int, *purpose: int) -> Floats:
        """Replicates from the random stream that belongs to `purpose`."""
        return sampler(n_sim, stream_key(self.seed, *purpose), self.workers)
