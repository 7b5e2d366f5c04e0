"""Thresholds and p-values from a simulated null distribution."""

from math import log

import numpy as np

from spikefast._runtime.arrays import Floats

SMALLEST_PVALUE = 1e-16


class NullTail:
    """The draws as they are, but with an exponential tail fitted to the largest.

    It gives steadier thresholds than an order statistic, and reaches levels under 1/n_sim. The
    true tails here are exponential or lighter, so far out it errs on the safe side.
    """

    def __init__(self, draws: Floats, alpha: float) -> None:
        self.draws = np.sort(draws)
        size = len(draws)
        n_tail = max(1, min(size // 10, max(25, round(4 * alpha * size))))
        self.tail_share = n_tail / (size + 1)
        self.start = float(self.draws[-n_tail - 1 : size - n_tail + 1].mean())
        self.scale = float(self.draws[-n_tail:].mean()) - self.start
        reach = log(self.tail_share / alpha)
        if reach > 0:
            self.threshold = self.start + self.scale * reach
            self.error = self.scale * ((1 + reach**2) / n_tail) ** 0.5
        else:
            self.threshold = float(np.quantile(self.draws, 1 - alpha, method="weibull"))
            self.error = 2 * float(self.draws.std()) / size**0.5

    def pvalue(self, observed: Floats | float) -> Floats:
        size = len(self.draws)
        body = np.interp(observed, self.draws, np.arange(size, 0, -1) / (size + 1), left=1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore", under="ignore"):
            tail = self.tail_share * np.exp(np.subtract(self.start, observed) / self.scale)
        return np.where(np.greater(observed, self.start), np.maximum(tail, SMALLEST_PVALUE), body)
