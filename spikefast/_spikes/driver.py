"""Hands a spectrum to the rule, and asks for more eigenvalues until none could change the count.

Three things can be asked of Lanczos: more eigenvalues; a smaller `slack`, which is the relative
error allowed in each; and more steps, which resolve the density of the unseen eigenvalues better.
"""

from dataclasses import replace

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._linalg.edge import DEPENDENCE
from spikefast._linalg.lanczos import RESOLVING_STEPS
from spikefast._linalg.spectrum import Spectrum
from spikefast._prepare.prepare import Preparation, Prepared, prepare
from spikefast._prepare.spectra import Spectra
from spikefast._spikes import calibrated, paper, truncation
from spikefast._spikes.crowd import find_crowd
from spikefast._spikes.options import CountOptions, Verdict
from spikefast._spikes.result import SpikeCount
from spikefast._theory.family import Family
from spikefast._theory.tracy_widom import relative_scale

FIRST_SLACK_SCALES = 3  # of Tracy and Widom, which is under half of any threshold
LEAST_FIRST_SLACK = 0.004  # in a huge matrix those scales are smaller than is worth reaching
EDGE_SLACK = DEPENDENCE  # no edge is known more exactly
AFFORDABLE_ORDER = 10_000  # a whole spectrum then takes about a minute
# In a larger one, a suspected spike is followed only this far. With far more cells than genes, the
# bulk takes the lumpy shape of the genes' own variances, and has dips that are no gaps.
DEEPEST_SUSPECTED = 800


def prepare_for(data: Dataset, preparation: Preparation, options: CountOptions) -> Prepared:
    """The data as this rule takes them: the paper's puts no weights on the samples."""
    if options.rule == "paper":
        preparation = replace(preparation, equalize=False)
    return prepare(data, preparation)


def count_spectrum(spectrum: Spectrum, options: CountOptions) -> SpikeCount:
    """The count of just these eigenvalues."""
    verdict = _apply_rule(spectrum, options)
    return _finished(verdict, options, _n_needed(verdict, options))


def count_prepared(prepared: Prepared, options: CountOptions, is_aside: bool = False) -> SpikeCount:
    """The count of a matrix, from as few of its eigenvalues as will do.

    If the user named the number of components, the count `is_aside`. It then does not compute a
    whole spectrum only because a gap could hide in it, and its `at_limit` says so.
    """
    spectra = Spectra(prepared)
    n_wanted, slack, n_steps = calibrated.LOOK_AHEAD, 0.0, 0
    if options.tests_gaps:
        slack = max(FIRST_SLACK_SCALES * relative_scale(*prepared.data.shape), LEAST_FIRST_SLACK)
        n_steps = RESOLVING_STEPS
        if prepared.profile is not None and (verdict := _under_a_known_edge(spectra, options)):
            return _finished(verdict, options, n_needed=0)
    while True:
        spectrum = spectra.at_least(n_wanted, slack, n_steps)
        verdict = _apply_rule(spectrum, options)
        n_known = len(spectrum.eigenvalues)
        n_needed = _n_needed(verdict, options)
        n_steps_needed = truncation.steps_needed(spectrum) if options.tests_gaps else 0
        if options.tests_gaps and truncation.may_hide_a_gap(spectrum):
            if is_aside:
                # So wide a spectrum can pass for a crowd. Only the signs of a gap are followed.
                seen = tuple(place for place in verdict.suspected if place <= n_known)
                n_needed = _n_needed(verdict._replace(suspected=seen), options)
                n_steps_needed = 0
            elif n_needed and spectrum.max_rank <= AFFORDABLE_ORDER:
                n_needed = spectrum.max_rank
        if verdict.doubt:  # an eigenvalue's error could change the count
            n_wanted = max(n_wanted, min(n_needed, n_known))
            slack = verdict.doubt / 2
        elif n_needed > n_known:  # there must be more of them
            n_wanted = n_needed
        elif n_steps_needed > n_steps + 2:  # fewer more would not repay another round
            n_steps = n_steps_needed
        else:
            return _finished(verdict, options, n_needed)


def _under_a_known_edge(spectra: Spectra, options: CountOptions) -> Verdict | None:
    """The count from Lanczos's first steps, if all that it leaves is plainly independent noise.

    Most of the work is otherwise to tell the largest eigenvalues of the noise apart.
    """
    spectrum = spectra.at_least(1, EDGE_SLACK, RESOLVING_STEPS)
    if spectrum.unseen is None:
        return None
    crowd = find_crowd(spectrum)
    edge = crowd.edge if np.isfinite(crowd.edge) else spectrum.noise_floor
    n_over = np.count_nonzero(spectrum.eigenvalues > edge)
    if n_over + calibrated.FOLLOWERS >= len(spectrum.eigenvalues):
        return None
    verdict = _apply_rule(spectrum, options)
    return verdict if verdict.result.n_spikes == n_over else None


def _apply_rule(spectrum: Spectrum, options: CountOptions) -> Verdict:
    model = options.model
    limit = min(options.max_spikes or spectrum.rank, spectrum.rank, len(spectrum.eigenvalues))
    if not isinstance(model, Family):
        return paper.count_with_known_law(spectrum, model, options, limit)
    if options.rule == "paper":
        return paper.count_with_fitted_law(spectrum, model, options, limit)
    return calibrated.count_by_gaps(spectrum, model, options, limit)


def _n_needed(verdict: Verdict, options: CountOptions) -> int:
    """How many eigenvalues the spectrum must have, for the rest not to change the count."""
    spectrum, count = verdict.result.spectrum, verdict.result.n_spikes
    if not spectrum.rest_sum or count == options.max_spikes:
        return 0
    if not options.tests_gaps:
        furthest = count
    elif spectrum.n_exact_groups:
        furthest = spectrum.n_exact_groups
    else:
        furthest = _last_suspected(verdict)
    return min(furthest + verdict.look_ahead, spectrum.max_rank)


def _last_suspected(verdict: Verdict) -> int:
    """The place of the last eigenvalue that may be a spike, as far as it is affordable to look."""
    spectrum, count = verdict.result.spectrum, verdict.result.n_spikes
    suspected = [*verdict.suspected, truncation.last_dip(spectrum)]
    if spectrum.max_rank > AFFORDABLE_ORDER:
        suspected = [] if verdict.needs_all else [k for k in suspected if k <= DEEPEST_SUSPECTED]
    elif verdict.needs_all:
        return spectrum.max_rank
    furthest = max([count, *suspected])
    if furthest >= len(spectrum.eigenvalues):  # its place is only estimated, so look further
        furthest += furthest // 8
    return furthest


def _finished(verdict: Verdict, options: CountOptions, n_needed: int) -> SpikeCount:
    """The result with its settings, and `at_limit` if unseen eigenvalues could hold more spikes."""
    result, spectrum = verdict.result, verdict.result.spectrum
    is_short = n_needed > len(spectrum.eigenvalues)
    may_hide_more = options.tests_gaps and truncation.may_hide_a_gap(spectrum)
    return replace(
        result,
        at_limit=result.at_limit or is_short or may_hide_more,
        settings=options.settings | spectrum.settings,
    )
