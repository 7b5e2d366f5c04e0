"""Fills each gap in a matrix with its expectation. docs/guides/preparing.md gives the method."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed, with_gaps_from
from spikefast._prepare.covariates import Covariates
from spikefast._prepare.detection import look_faint
from spikefast._prepare.factor_model import FactorFit, FactorModel, bands
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.text import plural, some_of

FEWEST_SEEN = 3  # samples: the least that show both a feature's level and its noise
LEAST_SHARE = 0.3  # of the best-seen feature's samples. With fewer, a feature is mostly guesses.


@dataclass(frozen=True, eq=False)
class Gaps:
    """A matrix with missing values. Its model is fitted when it is first needed."""

    observed: Transformed
    """With NaN in the gaps."""
    values: Floats
    """The same, as an array."""
    is_seen: Mask
    design: Floats
    """Ones, and the covariates."""
    is_faint: bool
    """Whether values are missing because they are low, and not only at random."""
    is_seen_enough: Mask
    """The features that have enough values to be used."""

    @classmethod
    def of(cls, observed: Transformed, covariates: Covariates | None) -> "Gaps":
        values, is_seen = read_with_gaps(observed)
        n, n_seen = len(values), is_seen.sum(axis=0, dtype=np.int32)
        is_seen_enough = n_seen >= min(FEWEST_SEEN, n)
        if not is_seen_enough.any():
            raise ValueError(
                f"too many values are missing (NaN): no feature has one in {FEWEST_SEEN} samples"
            )
        means = observed.moments.means
        is_faint = look_faint(means[is_seen_enough], 1 - n_seen[is_seen_enough] / n)
        if not is_faint:  # otherwise a gap tells something, and may mark all but one group
            is_seen_enough &= n_seen >= LEAST_SHARE * n_seen.max()
        design = np.ones((n, 1))
        if covariates is not None:
            design = np.hstack([design, covariates.columns])
        return cls(observed, values, is_seen, design, is_faint, is_seen_enough)

    def using(self, is_used: Mask) -> "Gaps":
        """The same matrix, to be filled with no knowledge of the other features."""
        return replace(self, is_seen_enough=self.is_seen_enough & is_used)

    def scales(self, scales: Floats | None) -> Floats:
        """These scales, or ones, with 0 for the features that are left out."""
        return np.where(self.is_seen_enough, 1.0 if scales is None else scales, 0)

    @cached_property
    def model(self) -> FactorModel:
        means, variances, _, is_constant = self.observed.moments
        spreads = np.sqrt(variances) * (self.is_seen_enough & ~is_constant)
        if not spreads.any():
            effects = np.zeros((self.design.shape[1], len(means)))
            effects[0] = means
            return FactorModel(effects, effects[:0], spreads)
        fit = FactorFit(self.values, self.is_seen, self.design, means, spreads, self._workers)
        return fit.run(self.is_faint, self._ranks)

    @cached_property
    def expected(self) -> Transformed:
        """With each missing value's expectation."""
        filled = self.model.fill(self.values, self.design, self._workers)
        return with_values(self.observed.data, filled)

    def describe(self) -> list[str]:
        """Sentences for the notes."""
        n_missing = self.is_seen.size - np.count_nonzero(self.is_seen)
        cause = "They look lost at random"
        if self.is_faint:
            cause = "Faint features have more of them, so many look too faint to see"
        notes = [
            f"Missing values were filled from the rest of the data: {n_missing:,} of them "
            f"({n_missing / self.values.size:.1%}). {cause}."
        ]
        left_out = np.flatnonzero(~self.is_seen_enough)
        if len(left_out):
            names = some_of([self.observed.data.feature(j) for j in left_out])
            notes.append(
                f"Left out for too many missing values: {plural(len(left_out), 'feature')} "
                f"({names})."
            )
        return notes

    @cached_property
    def _ranks(self) -> Ints:
        """Each sample's rank by a sum, which does not depend on the samples' order."""
        means = self.observed.moments.means
        # Unequal weights, since centred samples all have the same plain sum.
        weights = np.sqrt(self.observed.moments.variances) * self.is_seen_enough
        sums = [with_gaps_from(self.values[rows], means) @ weights for rows in bands(self.values)]
        return np.argsort(np.argsort(np.concatenate(sums)))

    @property
    def _workers(self) -> int:
        return self.observed.data.context.workers


def read_with_gaps(observed: Transformed) -> tuple[Floats, Mask]:
    """All of X, which may be the caller's own array, and where it is not NaN."""
    values = observed.read(slice(None)).as_matrix()
    is_seen = ~np.isnan(values)
    unseen = np.flatnonzero(~is_seen.any(axis=1))
    if len(unseen):
        names = some_of([repr(observed.data.sample(i)) for i in unseen])
        raise ValueError(f"drop the samples in which every value is missing (NaN): {names}")
    return values, is_seen


def with_values(data: Dataset, values: Floats) -> Transformed:
    """Values that need no transform, under the names of `data`."""
    return Transformed(replace(data, values=values, unmasked=None))
