"""`count_spikes`: checks the options, and hands the spectrum to a rule."""

from dataclasses import replace
from typing import Any, Literal

from spikefast._decomposition.prepare import Prepared, as_spectrum
from spikefast._decomposition.spectrum import Spectrum
from spikefast._matrix.transforms import Transform
from spikefast._runtime.checks import (
    MOST_REPLICATES,
    check_between,
    check_choice,
    check_count,
    check_flag,
)
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._spikes import calibrated, paper, truncation
from spikefast._spikes.result import SpikeCount
from spikefast._spikes.suspects import with_suspects
from spikefast._theory.family import Family, Noise, check_noise
from spikefast._theory.gamma import PAPER_QUANTILE

FEWEST_REPLICATES = 20
PLAIN_REPLICATES = 2000
CLOSE_CALL_REPLICATES = (
    16384  # four times as many make two seeds agree on 98.0% of genes, not 97.6%
)
LARGEST_WHOLE = 2000  # up to this order a count comes with every eigenvalue, for plots and checks


def count_spikes(
    data: Any,
    noise: Noise = "gamma",
    rule: Literal["calibrated", "paper"] = "calibrated",
    alpha: float = 0.01,
    center: bool = True,
    transform: Transform = "auto",
    *,
    covariates: Any = None,
    equalize: bool = True,
    quantile: float = PAPER_QUANTILE,
    max_spikes: int | None = None,
    n_sim: int | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> SpikeCount:
    """Count the principal components that stand out from the noise.

    Parameters
    ----------
    data
        A samples x features array, sparse matrix, DataFrame or AnnData, or a `Spectrum`. It may
        also be a backed AnnData, an HDF5 or zarr array or a Dask array, which is read in parts.
    noise
        "gamma" or "white" fits that family to the features' noise variances. A law, such as
        `PointMass(1.0)`, is taken as known.
    rule
        "paper" is Choi and Marron's algorithm as printed. A strong spike hides itself from it, so
        it counts 0 on most real genes; "calibrated" mends that.
    alpha
        The level of the test: about the chance of counting one spike too many.
    center
        Whether to subtract each feature's mean.
    transform
        "log-normalize" is for gene counts, "log10" is log10(x + 1) for coverage, "standardize"
        gives each feature variance 1, and None leaves the values as they are. "auto" tells gene
        counts and coverage from other data, which it leaves alone.
    covariates
        Known causes of variation to remove: samples x q numbers, a DataFrame whose text columns
        are factors and whose rows are matched by name, or names of an AnnData's `obs` columns.
    equalize
        Whether to weight the samples by their noise, where it differs by more than chance.
        `rule="paper"` never does.
    quantile
        Where a fitted Gamma is cut.
    max_spikes
        A cap on the count. The default rule tests up to half of the rank in any case.
    n_sim
        Replicates for each threshold (2000). The default rule with fitted noise spends them only on
        close calls, and this is the most that one may have (16384).
    rng
        Anything that `numpy.random.default_rng` takes.
    workers
        Threads; by default as many as BLAS may use. The result does not depend on them.
    backend
        "reference" does the same in plain numpy, thousands of times more slowly.

    Returns
    -------
    SpikeCount

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> data = sf.simulate.spiked_gaussian(60, 120, [40, 20], rng=0)
    >>> sf.count_spikes(data).n_spikes
    2
    """
    context = Context.of(rng, workers, backend)
    counter = Rule(context, noise, rule, alpha, quantile, max_spikes, n_sim)
    with context.active():
        if isinstance(data, Spectrum):
            given = as_spectrum(data, context, center, transform, covariates, equalize)
            return counter.count_spectrum(given)
        prepared = counter.prepare(data, center, transform, covariates, equalize)
        if prepared.decomposition.max_rank <= LARGEST_WHOLE and not prepared.matrix.is_stored:
            prepared.decomposition.eigenvalues()
        return with_suspects(counter.count(prepared), prepared)


class Rule:
    """A way to count, with its options checked."""

    def __init__(
        self,
        context: Context,
        noise: Noise = "gamma",
        rule: str = "calibrated",
        alpha: float = 0.01,
        quantile: float = PAPER_QUANTILE,
        max_spikes: int | None = None,
        n_sim: int | None = None,
    ) -> None:
        self.is_paper = check_choice("rule", rule, ("calibrated", "paper")) == "paper"
        self.context, self.alpha = context, check_between("alpha", alpha, 0, 1)
        self.model = check_noise(noise, quantile)
        self.max_spikes = None if max_spikes is None else check_count("max_spikes", max_spikes)
        self.is_adaptive = isinstance(self.model, Family) and not self.is_paper
        self.n_sim = _replicates(n_sim, self.alpha, self.is_adaptive)
        self.settings: dict[str, Any] = {
            "noise": noise,
            "rule": rule,
            "alpha": self.alpha,
            "quantile": quantile,
        }
        self.settings |= {"max_spikes": max_spikes, "n_sim": self.n_sim, **context.settings}

    def prepare(
        self, data: Any, center: bool, transform: Transform, covariates: Any, equalize: bool
    ) -> Prepared:
        equalize = check_flag("equalize", equalize) and not self.is_paper
        return Prepared(data, self.context, center, transform, covariates, equalize)

    def count(self, prepared: Prepared) -> SpikeCount:
        """Ask for more eigenvalues, and better ones, until nothing could change the count."""
        wanted, slack, n_steps = calibrated.LOOK_AHEAD, 0.0, 0
        if self.is_adaptive:
            slack, n_steps = truncation.first_slack(*prepared.matrix.shape), truncation.FEWEST_STEPS
        while True:
            spectrum = prepared.at_least(wanted, slack, n_steps)
            result, crowd, n_needed = self._judge(spectrum)
            n_known, more = len(spectrum.eigenvalues), truncation.steps_needed(spectrum)
            errors = prepared.decomposition.errors(n_known)
            if doubt := truncation.largest_doubt(result, crowd, errors):
                wanted, slack = max(wanted, min(n_needed, n_known)), doubt / 2
            elif n_needed > n_known:
                wanted = n_needed
            elif self.is_adaptive and more > n_steps + 2:  # fewer would not repay another round
                n_steps = more
            else:
                return result

    def count_spectrum(self, spectrum: Spectrum) -> SpikeCount:
        return self._judge(spectrum)[0]

    def _judge(self, spectrum: Spectrum) -> tuple[SpikeCount, calibrated.Crowd, int]:
        """The count, any crowd, and how many eigenvalues it takes to be sure."""
        n_known, crowd = len(spectrum.eigenvalues), calibrated.NO_CROWD
        limit = min(self.max_spikes or spectrum.rank, spectrum.rank, n_known)
        common = self.alpha, limit, self.n_sim, self.context
        if not isinstance(self.model, Family):
            result = paper.count_with_known_law(
                spectrum, self.model, *common, shrink=not self.is_paper
            )
        elif self.is_paper:
            result = paper.count_with_fitted_law(spectrum, self.model, *common)
        else:
            result, crowd = calibrated.count_calibrated(spectrum, self.model, *common)
        count, n_needed = result.n_spikes, 0
        if spectrum.rest_sum and count != self.max_spikes:
            n_needed = (
                truncation.n_needed(spectrum, count, crowd.size)
                if self.is_adaptive
                else 2 * count * (count == n_known)
            )
            n_needed = min(n_needed, spectrum.order)
        is_short = n_needed > n_known or (self.is_adaptive and truncation.may_hide_a_gap(spectrum))
        settings = self.settings | spectrum.settings
        return (
            replace(result, at_limit=result.at_limit or is_short, settings=settings),
            crowd,
            n_needed,
        )


def _replicates(n_sim: int | None, alpha: float, is_adaptive: bool) -> int:
    """A plain quantile of the replicates needs some of them beyond it."""
    if n_sim is None:
        n_sim = CLOSE_CALL_REPLICATES if is_adaptive else max(PLAIN_REPLICATES, round(10 / alpha))
    if not is_adaptive and not (alpha >= 1e-6 and n_sim + 1 >= 1 / alpha):
        raise ValueError(
            f"alpha={alpha:g} is too small for this rule: it needs alpha >= 1e-6 "
            "and n_sim of at least 1/alpha - 1"
        )
    return check_count("n_sim", n_sim, FEWEST_REPLICATES, MOST_REPLICATES)
