"""What the `rng`, `workers` and `backend` keywords come to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import IO, Any, Literal, TypeAlias

import numpy as np

from spikefast._runtime.blas import serial_blas
from spikefast._runtime.checks import check_choice
from spikefast._runtime.progress import showing_passes
from spikefast._runtime.streams import Seed, root_seed, stream_key
from spikefast._runtime.threads import resolve_workers, team

Backend: TypeAlias = Literal["fast", "reference"]
_open_files: ContextVar[ExitStack | None] = ContextVar("open_files", default=None)


@dataclass(frozen=True)
class Context:
    """The root seed, threads and kernels of one call. It is made once, and passed whole."""

    seed: int
    workers: int
    backend: Backend

    @classmethod
    def of(cls, rng: Seed = 0, workers: int | None = None, backend: Backend = "fast") -> "Context":
        check_choice("backend", backend, ("fast", "reference"))
        return cls(root_seed(rng), resolve_workers(workers), backend)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Share one team of threads, hold BLAS to one, and let skewed laws underflow."""
        with (
            _closing_files(),
            team(self.workers),
            serial_blas(),
            np.errstate(under="ignore"),
            showing_passes(),
        ):
            yield

    @property
    def kernels(self) -> Any:
        """The backend's module. Only the one in use is imported."""
        return _module(self.backend)

    @property
    def loops(self) -> Any:
        """The backend's private kernels, which trust their arguments."""
        return self.kernels._loops

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that decide a result. The workers never do."""
        return {"rng": self.seed, "backend": self.backend}

    def key(self, *purpose: int) -> int:
        """The key of the random stream that belongs to `purpose`."""
        return stream_key(self.seed, *purpose)


def close_with_call(file: IO[bytes]) -> None:
    """When the outermost `Context.active` ends, even if a traceback still holds the file."""
    if (files := _open_files.get()) is not None:
        files.callback(file.close)


@contextmanager
def _closing_files() -> Iterator[None]:
    if _open_files.get() is not None:
        yield
        return
    with ExitStack() as files:
        files.callback(_open_files.reset, _open_files.set(files))
        yield


@cache
def _module(backend: Backend) -> Any:
    if backend == "fast":
        from spikefast import kernels

        return kernels
    from spikefast import reference

    return reference
