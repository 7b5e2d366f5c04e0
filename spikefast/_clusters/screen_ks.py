"""Jin and Wang's screen for continuous data: each feature's distance from the normal law."""

import numpy as np
from scipy.special import ndtr

from spikefast._clusters.analysis import Analysis, Screen, fewest_replicates
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import MOST_REPLICATES, check_count
from spikefast._runtime.chunk import BLOCK_VALUES
from spikefast._runtime.threads import run_tasks, spans

NULL_VALUES = 2 * 10**7  # what the default simulation draws, unless the threshold needs more


def ks_screen(analysis: Analysis, n_clusters: int) -> Screen:
    """All features share one simulated null, to whose mean and spread their scores are moved."""
    matrix, features = analysis.table.data, analysis.table.genes
    n_sim = analysis.options.n_sim
    n, context = matrix.shape[0], matrix.context
    if n_sim is None:
        affordable = min(NULL_VALUES // n, 100 * len(features))
        n_sim = max(affordable, fewest_replicates(len(features)))
    check_count("n_sim", n_sim, least=19, most=MOST_REPLICATES)
    scores, null = np.empty(len(features)), np.empty(n_sim)

    def score(part: slice) -> None:
        scores[part] = ks_scores(matrix.columns(features[part]))

    def simulate(part: slice) -> None:
        rng = np.random.default_rng(context.key(part.start))
        null[part] = ks_scores(rng.standard_normal((part.stop - part.start, n)))

    rows = BLOCK_VALUES // 8 // n
    run_tasks(score, spans(len(features), rows), context.workers)
    run_tasks(simulate, spans(n_sim, rows), context.workers)
    # Efron's correction: real null features are seldom quite normal.
    standardised = (scores - scores.mean()) / (scores.std() or 1.0)
    as_large = n_sim - np.searchsorted(np.sort(null), null.mean() + null.std() * standardised)
    return Screen((1 + as_large) / (1 + n_sim), standardised, n_sim)


def ks_scores(rows: Floats) -> Floats:
    """sqrt(n) times each standardised row's Kolmogorov-Smirnov distance from the normal law."""
    n = rows.shape[1]
    shares = ndtr(np.sort(standardise(rows), axis=1))
    return n**0.5 * (abs(shares - (np.arange(n) + 0.5) / n).max(axis=1) + 0.5 / n)


def standardise(rows: Floats) -> Floats:
    """Mean 0 and variance 1 in each row, in any units. A constant row becomes 0."""
    shifted = rows - rows[:, :1]
    reach = abs(shifted).max(axis=1, keepdims=True)
    shifted /= np.where(reach > 0, reach, 1)
    shifted -= shifted.mean(axis=1, keepdims=True)
    return shifted / np.where(reach > 0, shifted.std(axis=1, ddof=1, keepdims=True), 1)
