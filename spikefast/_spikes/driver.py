"""Hands a spectrum to the rule, and asks for more eigenvalues until none could change the count."""

from dataclasses import replace

from spikefast._data.dataset import Dataset
from spikefast._linalg.spectrum import Spectrum
from spikefast._prepare.prepare import Preparation, Prepared, prepare
from spikefast._prepare.spectra import Spectra
from spikefast._spikes import calibrated, paper, truncation
from spikefast._spikes.options import CountOptions, Verdict
from spikefast._spikes.result import SpikeCount
from spikefast._theory.family import Family
from spikefast._theory.tracy_widom import relative_scale

# Eigenvalues are first found to so many Tracy-Widom scales, which is under half of any threshold,
# or in a huge matrix to this share. Only those that are then in doubt are found better.
ROUGH, FINEST = 3, 0.004
AFFORDABLE_ORDER = 10_000  # a whole spectrum then takes about a minute
# In a larger one, a sign of spikes is followed only this far. With far more cells than genes, the
# bulk takes the lumpy shape of the genes' own variances, and has dips that are no gaps.
DEEPEST_SIGN = 800


def prepare_for(data: Dataset, preparation: Preparation, options: CountOptions) -> Prepared:
    """The paper's rule puts no weights on the samples."""
    if options.rule == "paper":
        preparation = replace(preparation, equalize=False)
    return prepare(data, preparation)


def count_spectrum(spectrum: Spectrum, options: CountOptions) -> SpikeCount:
    """The count of just these eigenvalues."""
    verdict = _apply_rule(spectrum, options)
    return _finished(verdict, options, _n_needed(verdict, options))


def count_prepared(prepared: Prepared, options: CountOptions) -> SpikeCount:
    """The count of a matrix, from as few of its eigenvalues as will do."""
    spectra = Spectra(prepared)
    n_wanted, slack, n_steps = calibrated.LOOK_AHEAD, 0.0, 0
    if options.tests_gaps:
        slack = max(ROUGH * relative_scale(*prepared.data.shape), FINEST)
        n_steps = truncation.FEWEST_STEPS
    while True:
        spectrum = spectra.at_least(n_wanted, slack, n_steps)
        verdict = _apply_rule(spectrum, options)
        n_known = len(spectrum.eigenvalues)
        n_needed = _n_needed(verdict, options)
        n_steps_needed = truncation.steps_needed(spectrum) if options.tests_gaps else 0
        if verdict.doubt:  # the eigenvalues must be better
            n_wanted = max(n_wanted, min(n_needed, n_known))
            slack = verdict.doubt / 2
        elif n_needed > n_known:  # there must be more of them
            n_wanted = n_needed
        elif n_steps_needed > n_steps + 2:  # the unseen must be sharper, by enough to repay a round
            n_steps = n_steps_needed
        else:
            return _finished(verdict, options, n_needed)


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
        furthest = _furthest_sign(verdict)
    return min(furthest + verdict.look_ahead, spectrum.order)


def _furthest_sign(verdict: Verdict) -> int:
    """The rank of the last eigenvalue that may be a spike, as far as it is affordable to look."""
    spectrum, count = verdict.result.spectrum, verdict.result.n_spikes
    signs = [*verdict.suspected, truncation.last_dip(spectrum)]
    if spectrum.order > AFFORDABLE_ORDER:
        signs = [] if verdict.needs_all else [rank for rank in signs if rank <= DEEPEST_SIGN]
    elif verdict.needs_all or truncation.may_hide_a_gap(spectrum):
        return spectrum.order
    furthest = max([count, *signs])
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
