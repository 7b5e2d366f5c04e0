"""Holds BLAS to one thread while ours run, and gives the host its setting back.

Threaded OpenBLAS is not safe under other threads, and its rounding depends on how many it uses. Its
limit is process-wide, so overlapping calls share one counted hold.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_holders: list[int] = []  # thread identities, one for each open hold
_host_threads: list[int] = []


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController  # its import sets an environment variable

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        # From threadpoolctl 3.8 the thread that set a limit owns it, and others are ignored.
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)


def _current_threads() -> list[int]:
    return [library.get_num_threads() or 1 for library in _libraries()]


def host_threads() -> int:
    """How many threads the host allows BLAS."""
    with _lock:
        return min(_host_threads if _holders else _current_threads(), default=os.cpu_count() or 1)


@contextmanager
def serial_blas() -> Iterator[None]:
    me = threading.get_ident()
    try:
        with _lock:
            _holders.append(me)
            if len(_holders) == 1:
                _host_threads[:] = _current_threads()
                _set_threads([1] * len(_host_threads))
        yield
    finally:
        with _lock:
            _holders.remove(me)
            if not _holders:
                _set_threads(_host_threads)


def _drop_other_threads() -> None:
    """Only the forking thread lives on in the child, so only its holds do."""
    was_held = bool(_holders)
    _holders[:] = [holder for holder in _holders if holder == threading.get_ident()]
    if was_held and not _holders:
        _set_threads(_host_threads)
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_drop_other_threads
    )
