"""A Monte Carlo test of each gene against the negative binomial (Mi, Di and Schafer)."""

from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters.analysis import Analysis, Screen, fewest_replicates
from spikefast._data.dataset import Dataset
from spikefast._data.inputs import as_dataset
from spikefast._prepare.kinds import check_counts
from spikefast._runtime.arrays import Floats, Ints, Mask, frozen
from spikefast._runtime.checks import check_count
from spikefast._runtime.chunk import BLOCK_VALUES
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.executors import check_executor, completed
from spikefast._runtime.streams import Seed
from spikefast._runtime.threads import run_tasks, spans
from spikefast._theory.negative_binomial import nb_sample, pearson_residuals

MOST_REPLICATES = 10**7
TIE = 1e-4  # low counts give equal D, which rounding must not split
ENOUGH = 128  # replicates with a larger D, after which a gene stops by default
_REPLICATES, _BLOCK = range(2)  # purposes of random streams


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit:
    """One entry for each gene. The fitted variance is mean + dispersion mean^2.

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> sf.nb_goodness_of_fit(counts[:, :20]).pvalues.shape
    (20,)
    """

    pvalues: Floats
    mean: Floats
    dispersion: Floats
    statistic: Floats
    """D: the squared distance of the sorted Pearson residuals from their simulated medians."""
    scores: Floats
    """D in standard deviations of its replicates, which orders genes with equal p-values."""
    n_sim: int
    feature_names: Any = None

    def __repr__(self) -> str:
        return (
            f"{np.count_nonzero(self.pvalues <= 0.05):,} of {len(self.pvalues):,} genes depart "
            f"from the negative binomial at p <= 0.05 ({self.n_sim:,} replicates)"
        )


class _Block(NamedTuple):
    """A task that can be sent to another process."""

    counts: Floats  # genes x samples
    genes: Ints
    kept_shares: Floats | None
    n_sim: int
    enough: int
    context: Context


def nb_goodness_of_fit(
    counts: Any,
    n_sim: int | None = None,
    *,
    executor: Executor | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> GoodnessOfFit:
    """Test each gene against the negative binomial, refitting in each simulated replicate.

    Parameters
    ----------
    counts
        Samples x genes. They are taken as they are, with no calibration and no filter, but
        fractions are rounded.
    n_sim
        How many replicates. The default is the larger of 999 and p/log p for p genes, which Higher
        Criticism needs. With that default, a gene stops once 128 replicates have fitted worse than
        it.
    executor
        It takes the blocks of genes instead of our threads, with the same result.
    rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    GoodnessOfFit
        Each gene's fit and p-value.

    References
    ----------
    Jin and Zhang, "Clustering by IF-PCA for sequencing data".

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> fit = sf.nb_goodness_of_fit(counts[:, :20])
    >>> print((fit.pvalues > 0).all())
    True
    """
    context = Context.of(rng, workers, backend)
    matrix = as_dataset(counts, context)
    check_counts(matrix, "use ifpca, whose default screen takes any values")
    return _fit_and_test(matrix, np.arange(matrix.shape[1]), n_sim, context, executor)


def nb_screen(analysis: Analysis, n_clusters: int) -> Screen:
    """Jin and Zhang's screen, on counts thinned to one depth.

    Dropping reads at random leaves a negative binomial one, with the same dispersion; scaling and
    rounding does not. The shallowest tenth may sit out, or all would be thinned down to them.
    """
    table, options = analysis.table, analysis.options
    depths = table.depths
    least = min(np.median(depths) / 2, np.quantile(depths, 0.1, method="lower"))
    samples = np.flatnonzero(depths >= least)
    thinned = samples, depths[samples].min() / depths[samples]
    fit = _fit_and_test(
        table.data, table.genes, options.n_sim, options.context, options.executor, thinned
    )
    return Screen(fit.pvalues, fit.scores)


def residual_band(gene_counts: ArrayLike, n_sim: int, rng: Seed) -> tuple[Floats, Floats]:
    """One gene's sorted Pearson residuals, and their 2.5%, 50% and 97.5% points under its fit."""
    if np.ndim(gene_counts) != 1:
        raise ValueError("gene_counts must be one gene's counts, in one dimension")
    context = Context.of(rng)
    matrix = as_dataset(np.asarray(gene_counts)[:, None], context)
    check_counts(matrix, "draw them another way")
    counts = np.rint(matrix.columns(slice(1)))
    size = check_count("n_sim", n_sim, least=19, most=10**5), counts.size
    mean, dispersion = context.kernels.nb_fit(counts)
    simulated = nb_sample(np.random.default_rng(context.seed), mean, dispersion, size)
    rows = np.sort(np.vstack([counts, simulated]), axis=1)
    residuals = pearson_residuals(rows, *context.kernels.nb_fit(rows))
    return residuals[0], np.quantile(residuals[1:], [0.025, 0.5, 0.975], axis=0)


def _fit_and_test(
    matrix: Dataset,
    genes: Ints,
    n_sim: int | None,
    context: Context,
    executor: Executor | None,
    thinned: tuple[Ints, Floats] | None = None,
) -> GoodnessOfFit:
    """Test some of the genes, perhaps on thinned counts of some of the samples."""
    check_executor(executor)
    enough = ENOUGH if n_sim is None else 0
    if n_sim is None:
        n_sim = fewest_replicates(len(genes))
    check_count("n_sim", n_sim, least=19, most=MOST_REPLICATES)
    samples, shares = thinned or (slice(None), None)
    n = matrix.shape[0]
    # About 20 ms of work, with both the counts and the replicates' D within a block of memory.
    parts = spans(len(genes), min(2**23 // (n_sim * (n + 16)), BLOCK_VALUES // max(n, n_sim), 256))
    columns = np.empty((5, len(genes)))

    def block(part: slice) -> _Block:
        counts = matrix.columns(genes[part])[:, samples]
        return _Block(counts, genes[part], shares, n_sim, enough, context)

    def test_here(part: slice) -> None:
        columns[:, part] = _test_block(block(part))

    if executor is None:
        run_tasks(test_here, parts, context.workers)
    else:
        with closing(
            completed(executor, _test_block, ((p, block(p), 4) for p in parts))
        ) as results:
            for part, future in results:
                columns[:, part] = future.result()
    names = None if matrix.feature_names is None else matrix.feature_names[genes]
    mean, dispersion, pvalues, statistic, scores = frozen(columns)
    return GoodnessOfFit(pvalues, mean, dispersion, statistic, scores, n_sim, names)


def _test_block(block: _Block) -> Floats:
    """Rows of means, dispersions, p-values, D and standardised D."""
    kernels = block.context.kernels
    counts = np.rint(block.counts)
    rng = np.random.default_rng(block.context.key(_BLOCK, int(block.genes[0])))
    if block.kept_shares is not None:
        counts = rng.binomial(counts.astype(np.int64), block.kept_shares).astype(float)
    means, dispersions = kernels.nb_fit(counts)
    laws = np.array([means, dispersions])
    if (coarse := _on_coarse_lattice(means, dispersions, counts.shape[1])).any():
        size = int(coarse.sum()), counts.shape[1]
        laws[:, coarse] = kernels.nb_fit(
            nb_sample(rng, means[coarse, None], dispersions[coarse, None], size)
        )
    key = block.context.key(_REPLICATES)
    distances = kernels.nb_distances(counts, *laws, block.n_sim, key, block.genes, block.enough)
    return np.array([means, dispersions, *_judge(distances, block.enough)])


def _on_coarse_lattice(means: Floats, dispersions: Floats, n: int) -> Mask:
    """Where one read is many standard errors of a sorted residual.

    There the residuals lie on a lattice that each refit shifts. Only the data's would line up with
    the medians', which makes the test far too cautious. Simulating from the fit of one replicate
    shifts the data's as much as any other. At low means, or near the Poisson law, that would
    change the law's shape as well, and reject too often.
    """
    excess = means * dispersions  # its standard error is about sqrt(2/n)
    return (means >= 5) & (excess > 4 * (2 / n) ** 0.5) & (n > 25 * means * (1 + excess))


def _judge(distances: Floats, enough: int) -> Floats:
    """Rows of p-values, D and standardised D, from each gene's D followed by its replicates'."""
    observed, simulated = distances[:, 0], distances[:, 1:]
    as_large = simulated >= (observed * (1 - TIE) - TIE**2)[:, None]
    n_as_large = np.count_nonzero(as_large, axis=1)
    pvalues = (1 + n_as_large) / distances.shape[1]
    if enough:
        # Besag and Clifford: stopping at the h-th larger D, after L replicates, gives p = h/L.
        stopped = np.flatnonzero(n_as_large >= enough)
        starts = np.cumsum(n_as_large[stopped]) - n_as_large[stopped]
        pvalues[stopped] = enough / (1 + np.nonzero(as_large[stopped])[1][starts + enough - 1])
        simulated = simulated[:, : 2 * enough]
    scores = (observed - simulated.mean(axis=1)) / np.maximum(simulated.std(axis=1), TIE)
    return np.array([pvalues, observed, scores])
