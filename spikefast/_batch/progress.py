"""A line of progress on standard error."""

import sys
from time import monotonic


class Progress:
    """Rewrites one line on a terminal. Elsewhere it is silent unless asked, and then sparing."""

    def __init__(self, total: int, show: bool | None) -> None:
        self.is_terminal = sys.stderr is not None and sys.stderr.isatty()
        self.show = self.is_terminal if show is None else show
        self.total, self.done, self.failed = total, 0, 0
        self.started = self.shown = monotonic()

    def advance(self, failed: bool) -> None:
        self.done, self.failed = self.done + 1, self.failed + failed
        now, is_last = monotonic(), self.done == self.total
        if not (self.show and (is_last or now - self.shown > (0.2 if self.is_terminal else 10))):
            return
        self.shown = now
        left = (now - self.started) / self.done * (self.total - self.done)
        line = f"{self.done:,} of {self.total:,} done, {self.failed:,} failed"
        line += f", in {now - self.started:.1f} s" if is_last else f", {left:,.0f} s to go"
        start, end = ("\r", "\x1b[K" + "\n" * is_last) if self.is_terminal else ("", "\n")
        print(start + line, end=end, file=sys.stderr, flush=True)
