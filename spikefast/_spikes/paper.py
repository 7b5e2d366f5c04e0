"""Choi and Marron's rules as they print them."""

import numpy as np

from spikefast._decomposition.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Context
from spikefast._spikes.algorithm1 import top_eigenvalues
from spikefast._spikes.result import SpikeCount, stage_table
from spikefast._theory.family import Family
from spikefast._theory.law import NoiseLaw


def count_with_fitted_law(
    spectrum: Spectrum, family: Family, alpha: float, limit: int, n_sim: int, context: Context
) -> SpikeCount:
    """Section 3.2: fit to l_m onward, and stop when l_m does not stand out."""
    thresholds, pvalues, count = [], [], 0
    while count < limit:
        null = _null_after(
            count, family.law(*spectrum.bulk(count).moments), spectrum, n_sim, context
        )
        thresholds.append(np.quantile(null, 1 - alpha))
        pvalues.append(_pvalues(null, spectrum.eigenvalues[count]))
        if not spectrum.eigenvalues[count] > thresholds[-1]:
            break
        count += 1
    tested = slice(len(thresholds))
    stages = stage_table(
        spectrum.eigenvalues[tested],
        thresholds,
        pvalue=pvalues,
        n_sim=n_sim,
        **family.parameters(*spectrum.bulk(np.arange(len(thresholds))).moments),
    )
    noise = family.law(*spectrum.bulk(count).moments)
    return SpikeCount(count, noise, stages, count == limit > 0, spectrum)


def count_with_known_law(
    spectrum: Spectrum,
    law: NoiseLaw,
    alpha: float,
    limit: int,
    n_sim: int,
    context: Context,
    *,
    shrink: bool,
) -> SpikeCount:
    """Section 3.1: count the eigenvalues over Algorithm 1's threshold.

    With `shrink`, which the paper does not have, the spikes found so far are set aside and the
    threshold is simulated again for what remains, until no more are found.
    """
    values = spectrum.eigenvalues[:limit]
    thresholds, pvalues = np.empty((2, limit))
    count = 0
    while count < limit:
        null = _null_after(count, law, spectrum, n_sim, context)
        thresholds[count:] = np.quantile(null, 1 - alpha)
        pvalues[count:] = _pvalues(null, values[count:])
        found = int(np.count_nonzero(values[count:] > thresholds[count:]))
        count += found
        if not (shrink and found):
            break
    tested = slice(count + 1)
    stages = stage_table(values[tested], thresholds[tested], pvalue=pvalues[tested], n_sim=n_sim)
    return SpikeCount(count, law, stages, count == limit > 0, spectrum)


def _null_after(
    removed: int, law: NoiseLaw, spectrum: Spectrum, n_sim: int, context: Context
) -> Floats:
    """Sorted top eigenvalues of the noise that remains, over the data's own divisor."""
    bulk = spectrum.bulk(removed)
    top = top_eigenvalues(context, law, int(bulk.n), int(bulk.d), n_sim, removed)
    return np.sort(top) / bulk.scale


def _pvalues(null: Floats, observed: Floats) -> Floats:
    return (1 + len(null) - np.searchsorted(null, observed)) / (1 + len(null))
