"""A line of progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

PATIENCE, REFRESH = 3.0, 0.2  # seconds


def is_watched() -> bool:
    """Whether standard error goes to a terminal or a notebook."""
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )


class _Passes:
    def __init__(self) -> None:
        self.started = self.shown = monotonic()
        self.count, self.line = 0, ""


_passes: ContextVar[_Passes | None] = ContextVar("passes", default=None)


@contextmanager
def showing_passes() -> Iterator[None]:
    """A long call counts its passes over the matrix, whose number is not known beforehand."""
    if _passes.get() is not None:
        yield
        return
    token = _passes.set(passes := _Passes())
    try:
        yield
    finally:
        _passes.reset(token)
        if passes.line:
            print("\r" + " " * len(passes.line), end="\r", file=sys.stderr, flush=True)


def report_pass() -> None:
    if (passes := _passes.get()) is None:
        return
    passes.count, now = passes.count + 1, monotonic()
    if now - passes.started > PATIENCE and now - passes.shown > REFRESH and is_watched():
        passes.shown = now
        passes.line = (
            f"spikefast: pass {passes.count:,} over the data, {now - passes.started:,.0f} s"
        )
        print("\r" + passes.line, end="", file=sys.stderr, flush=True)


class Progress:
    """Rewrites one line on a terminal. Elsewhere it is silent unless asked, and then sparing."""

    def __init__(self, total: int, show: bool | None) -> None:
        self.is_terminal = is_watched()
        self.show = self.is_terminal if show is None else show
        self.total, self.done, self.failed = total, 0, 0
        self.started = self.shown = monotonic()

    def advance(self, failed: bool) -> None:
        self.done, self.failed = self.done + 1, self.failed + failed
        now, is_last = monotonic(), self.done == self.total
        if not (
            self.show and (is_last or now - self.shown > (REFRESH if self.is_terminal else 10))
        ):
            return
        self.shown = now
        left = (now - self.started) / self.done * (self.total - self.done)
        line = f"{self.done:,} of {self.total:,} done, {self.failed:,} failed"
        line += f", in {now - self.started:.1f} s" if is_last else f", {left:,.0f} s to go"
        start, end = ("\r", "\x1b[K" + "\n" * is_last) if self.is_terminal else ("", "\n")
        print(start + line, end=end, file=sys.stderr, flush=True)
