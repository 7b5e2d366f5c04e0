"""Holds BLAS to one thread while ours run, and gives the host its setting back.

Threaded OpenBLAS is not safe under other threads, and the rounding of any BLAS depends on how many
it uses. Where the limit is the process's, overlapping calls share one counted hold. Under MKL and
OpenMP it is each thread's, so each thread sets and restores its own.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple


class _ThreadLimit(NamedTuple):
    """A limit of the calling thread alone."""

    get: Callable[[], int]
    swap: Callable[[int], int]  # sets it, and returns the setting to restore


class _Saved(NamedTuple):
    """A thread's own limit, as it was before the hold."""

    allowed: int
    restore: Callable[[], int]


_lock = threading.Lock()
_holders: list[int] = []  # thread identities, one for each open hold
_shared_threads: list[int] = []  # the process's limits before the first of them
_saved: dict[int, list[_Saved]] = {}  # by thread identity


def _thread_limit(library: Any) -> _ThreadLimit | None:
    """Called directly: which scope threadpoolctl sets for these depends on its version."""
    symbols = library.dynlib
    if library.internal_api == "mkl":
        # It returns 0 for "follow the global limit", which restoring a count would not bring back.
        return _ThreadLimit(symbols.MKL_Get_Max_Threads, symbols.MKL_Set_Num_Threads_Local)
    is_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    # Windows does not find the symbol, and there the limit is the process's.
    if not (is_openmp and hasattr(symbols, "omp_set_num_threads")):
        return None

    def swap(count: int) -> int:
        before = symbols.omp_get_max_threads()
        symbols.omp_set_num_threads(count)
        return before

    return _ThreadLimit(symbols.omp_get_max_threads, swap)


@cache
def _libraries() -> tuple[list[Any], list[_ThreadLimit]]:
    """Those that have a limit for the process, and the limits that each thread has."""
    import scipy.linalg  # noqa: F401  its BLAS must be loaded to be found
    import threadpoolctl  # its import sets an environment variable

    # Before 3.7 it gives an OpenMP build of OpenBLAS a limit for the process as well. OpenBLAS
    # 0.3.34 then obeys that one, and spins for ever if the thread's own is lower: so hold both.
    sets_both = tuple(map(int, threadpoolctl.__version__.split(".")[:2])) < (3, 7)
    shared, own = [], []
    for library in threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers:
        if limit := _thread_limit(library):
            own.append(limit)
        if not limit or (sets_both and library.internal_api == "openblas"):
            shared.append(library)
    return shared, own


def _set_shared(counts: list[int]) -> None:
    for library, count in zip(_libraries()[0], counts, strict=True):
        # From threadpoolctl 3.8 the thread that set a limit owns it, and others are ignored.
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)


def _get_shared() -> list[int]:
    return [library.get_num_threads() or 1 for library in _libraries()[0]]


def host_threads() -> int:
    """How many threads the host allows BLAS, in the calling thread."""
    with _lock:
        shared = _shared_threads if _holders else _get_shared()
        if (saved := _saved.get(threading.get_ident())) is None:
            own = [limit.get() for limit in _libraries()[1]]
        else:
            own = [limit.allowed for limit in saved]
        return min(shared + own, default=os.cpu_count() or 1)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold the calling thread's BLAS to one thread. `run_tasks` holds its helpers too."""
    me = threading.get_ident()
    try:
        with _lock:
            _holders.append(me)
            if me not in _saved:  # first in and last out: a shared limit may set this one too
                _saved[me] = []
                for limit in _libraries()[1]:
                    _saved[me].append(_Saved(limit.get(), partial(limit.swap, limit.swap(1))))
            if len(_holders) == 1:
                _shared_threads[:] = _get_shared()
                _set_shared([1] * len(_shared_threads))
        yield
    finally:
        with _lock:
            _holders.remove(me)
            if not _holders:
                _set_shared(_shared_threads)
            if me not in _holders:
                for saved in reversed(_saved.pop(me, [])):  # two libraries may share one OpenMP
                    saved.restore()


def _drop_other_threads() -> None:
    """Only the forking thread lives on in the child, so only its holds do."""
    me, was_held = threading.get_ident(), bool(_holders)
    _holders[:] = [holder for holder in _holders if holder == me]
    for other in _saved.keys() - {me}:
        del _saved[other]
    if was_held and not _holders:
        _set_shared(_shared_threads)
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_drop_other_threads
    )
