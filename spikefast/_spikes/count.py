"""`count_spikes`: checks the options, and hands the spectrum to a rule."""

from typing import Any, Literal

from spikefast._matrix.transforms import Transform
from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.checks import MOST_REPLICATES, check_between, check_choice, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast._runtime.threads import team
from spikefast._runtime.underflow import may_underflow
from spikefast._spikes import calibrated, paper
from spikefast._spikes.bulk import Family, Noise, check_noise
from spikefast._spikes.result import SpikeCount
from spikefast._spikes.stages import Verdict
from spikefast._spikes.truncation import longer_and_longer, may_hide_more
from spikefast._theory.gamma import PAPER_QUANTILE

FEWEST_REPLICATES = 20
PLAIN_REPLICATES = 2000
CLOSE_CALL_REPLICATES = 65536


@may_underflow
def count_spikes(
    data: Any,
    noise: Noise = "gamma",
    rule: Literal["calibrated", "paper"] = "calibrated",
    alpha: float = 0.01,
    center: bool = True,
    transform: Transform = None,
    *,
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
        A samples x features array, sparse matrix, DataFrame or AnnData, or a `Spectrum`.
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
        "log10" is log10(x + 1), for read depths. "log-normalize" first scales the samples to equal
        depth, for gene counts.
    quantile
        Where a fitted Gamma is cut.
    max_spikes
        A cap on the count. The default rule tests up to half of the rank in any case.
    n_sim
        Replicates for each threshold (2000). The default rule with fitted noise spends them only on
        close calls, and this is the most that one may have (65536).
    rng
        Anything that `numpy.random.default_rng` takes.
    workers
        Threads; by default as many as BLAS may use. The result does not depend on them.
    backend
        "reference" does the same in plain numpy, thousands of times more slowly.
    """
    check_choice("rule", rule, ("calibrated", "paper"))
    alpha = check_between("alpha", alpha, 0, 1)
    model = check_noise(noise, quantile)
    if max_spikes is not None:
        check_count("max_spikes", max_spikes)
    is_adaptive = isinstance(model, Family) and rule == "calibrated"
    replicates = _replicates(n_sim, alpha, is_adaptive)
    context = Context.of(rng, workers, backend)

    def count(spectrum: Spectrum) -> Verdict:
        limit = min(max_spikes or spectrum.rank, spectrum.rank, len(spectrum.eigenvalues))
        common = alpha, limit, replicates, context
        if not isinstance(model, Family):
            return paper.count_with_known_law(spectrum, model, *common, shrink=rule != "paper")
        if rule == "paper":
            return paper.count_with_fitted_law(spectrum, model, *common)
        return calibrated.count_calibrated(spectrum, model, *common)

    with team(context.workers):
        for spectrum in longer_and_longer(data, center, transform, context):
            verdict = count(spectrum)
            if verdict.n_spikes == max_spikes or not may_hide_more(spectrum, verdict):
                break

    settings = {
        "noise": noise,
        "rule": rule,
        "alpha": alpha,
        "center": spectrum.centered,
        "transform": transform,
        "quantile": quantile,
        "max_spikes": max_spikes,
        "n_sim": replicates,
        "rng": context.seed,
        "backend": backend,
    }
    return SpikeCount.from_verdict("Choi-Marron", verdict, spectrum, settings)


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
