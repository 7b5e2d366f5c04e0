"""Choi and Marron's rules as they print them."""

import numpy as np

from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Context
from spikefast._spikes.algorithm1 import top_eigenvalues
from spikefast._spikes.bulk import Bulk, Family
from spikefast._spikes.stages import Verdict, stage_table
from spikefast._theory.law import NoiseLaw


def count_with_fitted_law(
    spectrum: Spectrum, family: Family, alpha: float, limit: int, n_sim: int, context: Context
) -> Verdict:
    """Section 3.2: fit to l_m onward, and stop when l_m does not stand out."""
    bulk = Bulk(spectrum, family)
    thresholds, pvalues, count = [], [], 0
    while count < limit:
        null = _null_after(count, bulk.law(count), spectrum, n_sim, context)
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
        **bulk.parameters(tested),
    )
    return Verdict(count, stages, bulk.law(count), count == limit > 0)


def count_with_known_law(
    spectrum: Spectrum,
    law: NoiseLaw,
    alpha: float,
    limit: int,
    n_sim: int,
    context: Context,
    *,
    shrink: bool,
) -> Verdict:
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
    return Verdict(count, stages, law, count == limit > 0)


def _null_after(
    removed: int, law: NoiseLaw, spectrum: Spectrum, n_sim: int, context: Context
) -> Floats:
    """Sorted top eigenvalues of the noise that remains, over the data's own divisor."""
    n, d = spectrum.degrees_of_freedom, spectrum.n_features
    top = top_eigenvalues(context, law, n - removed, d - removed, n_sim, removed)
    return np.sort(top) * ((n - removed) / n)


def _pvalues(null: Floats, observed: Floats) -> Floats:
    return (1 + len(null) - np.searchsorted(null, observed)) / (1 + len(null))
