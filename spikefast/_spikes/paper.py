"""Choi and Marron's rules as they print them."""

import numpy as np

from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._spikes.algorithm1 import top_eigenvalues
from spikefast._spikes.options import CountOptions, Verdict
from spikefast._spikes.result import SpikeCount, stage_table
from spikefast._theory.family import Family
from spikefast._theory.law import NoiseLaw


def count_with_fitted_law(
    spectrum: Spectrum, family: Family, options: CountOptions, limit: int
) -> Verdict:
    """Section 3.2: fit to l_m onward, and stop when l_m does not stand out."""
    thresholds, pvalues, count = [], [], 0
    while count < limit:
        law = family.law(*spectrum.bulk(count).moments)
        null = _null_after(count, law, spectrum, options)
        thresholds.append(np.quantile(null, 1 - options.alpha))
        pvalues.append(_pvalues(null, spectrum.eigenvalues[count]))
        if not spectrum.eigenvalues[count] > thresholds[-1]:
            break
        count += 1
    tested = slice(len(thresholds))
    stages = stage_table(
        spectrum.eigenvalues[tested],
        thresholds,
        pvalue=pvalues,
        n_sim=options.n_replicates,
        **family.parameters(*spectrum.bulk(np.arange(len(thresholds))).moments),
    )
    noise = family.law(*spectrum.bulk(count).moments)
    return _verdict(SpikeCount(count, noise, stages, count == limit > 0, spectrum))


def count_with_known_law(
    spectrum: Spectrum, law: NoiseLaw, options: CountOptions, limit: int
) -> Verdict:
    """Section 3.1: count the eigenvalues over Algorithm 1's threshold.

    Unlike in the paper, under the calibrated rule the spikes found so far are set aside and
    the threshold is simulated again for what remains, until no more are found.
    """
    values = spectrum.eigenvalues[:limit]
    thresholds, pvalues = np.empty((2, limit))
    count = 0
    while count < limit:
        null = _null_after(count, law, spectrum, options)
        thresholds[count:] = np.quantile(null, 1 - options.alpha)
        pvalues[count:] = _pvalues(null, values[count:])
        found = int(np.count_nonzero(values[count:] > thresholds[count:]))
        count += found
        if options.rule == "paper" or not found:
            break
    tested = slice(count + 1)
    stages = stage_table(
        values[tested], thresholds[tested], pvalue=pvalues[tested], n_sim=options.n_replicates
    )
    return _verdict(SpikeCount(count, law, stages, count == limit > 0, spectrum))


def _verdict(result: SpikeCount) -> Verdict:
    """If every known eigenvalue is a spike, ask for as many again."""
    is_exhausted = result.n_spikes == len(result.eigenvalues)
    return Verdict(result, look_ahead=result.n_spikes if is_exhausted else 0)


def _null_after(removed: int, law: NoiseLaw, spectrum: Spectrum, options: CountOptions) -> Floats:
    """Sorted top eigenvalues of the noise that remains, over the data's own divisor."""
    bulk = spectrum.bulk(removed)
    top = top_eigenvalues(
        options.context, law, int(bulk.n), int(bulk.d), options.n_replicates, removed
    )
    return np.sort(top) / bulk.scale


def _pvalues(null: Floats, observed: Floats) -> Floats:
    return (1 + len(null) - np.searchsorted(null, observed)) / (1 + len(null))
