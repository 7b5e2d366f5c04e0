"""The samples' principal component scores, on all of a table's genes or on some."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spikefast._clusters.options import ClusterOptions
from spikefast._clusters.table import Table
from spikefast._linalg.decomposition import rough_scores
from spikefast._linalg.lanczos import RESOLVING_STEPS
from spikefast._linalg.operator import Operator
from spikefast._pca.alignment import align
from spikefast._pca.confounding import covariate_share
from spikefast._pca.shrinkage import shrinkage
from spikefast._prepare.prepare import Preparation, Prepared, prepare
from spikefast._runtime.arrays import Floats, Mask
from spikefast._spikes.artefacts import with_artefact_notes
from spikefast._spikes.driver import count_prepared
from spikefast._spikes.options import CountOptions
from spikefast._spikes.result import SpikeCount

# With fewer samples, a type has too few in each batch to show a shift of its own.
FEWEST_ALIGNED = 100


@dataclass(eq=False)
class Scorer:
    """Each part is worked out when it is first needed, since the papers' screens need few."""

    table: Table
    options: ClusterOptions

    @cached_property
    def prepared(self) -> Prepared:
        table = self.table
        preparation = Preparation(True, table.transform, table.covariates, self.options.equalize)
        return prepare(table.data, preparation)

    @cached_property
    def count(self) -> SpikeCount:
        count = count_prepared(self.prepared, CountOptions(self.options.context))
        return with_artefact_notes(count, self.prepared)

    @property
    def operator(self) -> Operator:
        """The prepared matrix, with each missing value's expectation."""
        return self.prepared.operator

    def restricted(self, is_used: Mask | None, is_fold: bool, own_scale: bool = False) -> Operator:
        """The operator on some genes. For a fold, the others do not even help to fill gaps.

        With `own_scale`, genes are not scaled to equal noise.
        """
        operator, gaps = self.operator, self.prepared.gaps
        if is_fold and gaps is not None and is_used is not None:
            expected = gaps.using(is_used).expected
            operator = Operator.of(expected, operator.centered, operator.scales, operator.design)
        scales = operator.scales
        if own_scale and self.table.transform.measures_genes:
            scales = (scales > 0).astype(float)
        return operator.with_scales(scales if is_used is None else scales * is_used)

    def leading(self, size: int) -> Floats:
        """About so many unaligned scores on all genes, from the count's own decomposition."""
        decomposition = self.prepared.decomposition
        size = min(size, decomposition.max_rank)
        decomposition.eigenvalues(1, slack=1, n_steps=RESOLVING_STEPS)
        squares, vectors = decomposition.rough_eigenpairs(size)
        if self.operator.is_wide:
            weighted = vectors * np.sqrt(squares)
        else:
            weighted = self.operator.times(vectors, decomposition.float32)
        return self._with_covariates(self.operator, weighted)

    def rough(self, operator: Operator, size: int, is_aligned: bool = True) -> Floats:
        """About so many scores of a `restricted` operator, from a few steps of Lanczos."""
        n_genes = np.count_nonzero(operator.scales)
        size = max(min(size, operator.shape[0] - 1, int(n_genes)), 1)
        scores = self._with_covariates(operator, rough_scores(operator, size))
        return self.aligned(scores) if is_aligned else scores

    def aligned(self, scores: Floats) -> Floats:
        """With each type's batches on one another, if there are batches and enough samples."""
        if self.table.covariates is None or len(scores) < FEWEST_ALIGNED:
            return scores
        return align(scores, self.table.covariates.batches, self.options.context)

    def _with_covariates(self, operator: Operator, weighted_scores: Floats) -> Floats:
        """Each sample on its own scale, with its share of the covariates."""
        prepared, covariates = self.prepared, self.table.covariates
        scores = weighted_scores / operator.design.weights[:, None]
        if covariates is None:
            return scores
        squares = np.square(weighted_scores).sum(axis=0)
        right = operator.transposed_times(weighted_scores, float32=True)
        right /= np.where(squares > 0, squares, np.inf)
        fitted_scales = np.where(prepared.operator.scales > 0, prepared.operator.scales, np.inf)
        effects = prepared.covariate_effects * (operator.scales / fitted_scales)
        inflation = shrinkage(self.count.spectrum, self.count.n_spikes, len(squares)).inflation
        return scores + covariate_share(
            operator, covariates, effects, squares, right, inflation
        ).of(covariates.columns)
