"""The expected harmonic number of a count x, once each read is kept with the chance p.

    t(x, p) = E H(Binomial(x, p)) = sum over j = 1 .. x of (1 - q^j)/j,   q = 1 - p

That is H(x) less a sum that soon stops changing, so each sample needs only a short table.
"""

from cython cimport floating
from libc.math cimport exp, fabs, log, log1p
from libc.stdint cimport int64_t
from scipy.special.cython_special cimport exp1

import numpy as np

from spikefast._theory.thinning import LARGEST_SHARE

cdef enum:
    TABLE = 4096
    COMMON = 32  # nearly all of a droplet's counts are smaller

cdef double MOST_KEPT = LARGEST_SHARE
cdef double EULER = np.euler_gamma
cdef double NEGLIGIBLE = 24  # q^j under exp(-24) adds nothing
cdef const double[::1] INVERSES = 1 / np.arange(TABLE + 1.0).clip(1)
cdef const double[::1] HARMONIC = np.cumsum(np.r_[0, np.asarray(INVERSES)[1:]])


cdef struct Thinning:
    double share, gain
    int last  # where the sum stops changing, or else the table ends
    int filled
    double power  # q^filled
    double lost[TABLE + 1]  # the sum of q^j/j


cdef inline void start(Thinning *table, double share) noexcept nogil:
    table.share = min(share, MOST_KEPT)
    table.gain = share / table.share
    cdef double decay = -log(max(fabs(1 - table.share), 1e-300))
    table.last = TABLE if decay * (TABLE - 1) <= NEGLIGIBLE else <int>(NEGLIGIBLE / decay) + 1
    table.filled, table.power, table.lost[0] = 0, 1, 0


cdef inline double expected_log(Thinning *table, double count) noexcept nogil:
    """t(count, share), on a straight line between whole counts."""
    cdef double value, reach
    if count >= TABLE:  # the sums as integrals, by the midpoint rule
        value = log((count + 0.5) * table.share) + EULER
        if table.last == TABLE:
            reach = -log1p(-table.share) * (count + 0.5)
            value += exp1(reach) if reach < NEGLIGIBLE else 0
        return value * table.gain
    cdef int whole = <int>count
    cdef int low = min(whole, table.last), high = min(whole + 1, table.last)
    while table.filled < high:
        table.power *= 1 - table.share
        table.filled += 1
        table.lost[table.filled] = (
            table.lost[table.filled - 1] + table.power * INVERSES[table.filled]
        )
    value = HARMONIC[whole] - table.lost[low]
    value += (count - whole) * (HARMONIC[whole + 1] - table.lost[high] - value)
    return value * table.gain


def log_normalize(chunk, shares):
    """t of each value, with its row's share. Values must be finite and not negative."""
    is_single = chunk.values.dtype == np.float32
    values = np.ascontiguousarray(chunk.values, np.float32 if is_single else float)
    return _expected_logs(values, chunk.starts, shares)


def _expected_logs(const floating[::1] values, const int64_t[::1] starts, const double[::1] shares):
    result = np.empty(values.shape[0])
    cdef double[::1] out = result
    cdef Thinning table
    cdef double common[COMMON]
    cdef Py_ssize_t i, k
    cdef int whole
    with nogil:
        for i in range(starts.shape[0] - 1):
            start(&table, shares[i])
            for k in range(COMMON):
                common[k] = expected_log(&table, k)
            for k in range(starts[i], starts[i + 1]):
                whole = <int>min(values[k], COMMON - 1)
                out[k] = common[whole] if whole == values[k] else expected_log(&table, values[k])
    return result


cdef double log_total(
    double log_share, const double *counts, const double *weights, Py_ssize_t size
) noexcept nogil:
    cdef Thinning table
    cdef double total = 0
    cdef Py_ssize_t k
    start(&table, exp(log_share))
    for k in range(size):
        total += weights[k] * expected_log(&table, counts[k])
    return log(total)


def solve_shares(chunk, const double[::1] guesses, double target):
    """The share at which each row's t adds up to the target. An empty row keeps its guess.

    A row is reduced to its distinct counts. The log of their total is smooth and rises with the
    log of the share, so the secant method needs a few steps.
    """
    cdef const double[::1] values = chunk.values
    cdef const int64_t[::1] starts = chunk.starts
    cdef Py_ssize_t room = np.diff(chunk.starts).max() + TABLE, i, k, size
    cdef double[::1] counts = np.empty(room), weights = np.empty(room), tally = np.zeros(TABLE + 1)
    result = np.array(guesses)
    cdef double[::1] out = result
    cdef int whole, top
    cdef double at, miss, before, step, goal = log(target)
    with nogil:
        for i in range(starts.shape[0] - 1):
            size = top = 0
            for k in range(starts[i], starts[i + 1]):
                if values[k] >= TABLE:
                    counts[size], weights[size], size = values[k], 1, size + 1
                elif values[k] > 0:
                    whole = <int>values[k]
                    tally[whole] += 1 - (values[k] - whole)
                    tally[whole + 1] += values[k] - whole
                    top = max(top, whole + 1)
            for k in range(1, top + 1):
                if tally[k] > 0:
                    counts[size], weights[size], size = k, tally[k], size + 1
                    tally[k] = 0
            if size == 0:
                continue
            at = log(out[i])
            miss = log_total(at, &counts[0], &weights[0], size) - goal
            step = -miss
            for _ in range(60):
                if not fabs(miss) > 1e-10:
                    break
                at, before = at + step, miss
                miss = log_total(at, &counts[0], &weights[0], size) - goal
                step = max(-3.0, min(3.0, step * miss / (before - miss))) if before != miss else 0
            out[i] = exp(at)
    return result
