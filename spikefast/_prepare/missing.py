"""Fills the gaps in a matrix, twice over. docs/guides/preparing.md gives the method.

Each missing value's expectation is the best guess at it, so scores and clusters are made from
those. But guesses have no noise, and would distort the spectrum. So the count is made from a
matrix in which each one also has a draw of its noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.redundancy import identical_samples
from spikefast._data.transformed import Transformed
from spikefast._prepare.covariates import Covariates
from spikefast._prepare.detection import look_faint
from spikefast._prepare.factor_model import FactorModel, Pattern, fit_factors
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
    pattern: Pattern
    design: Floats
    """Ones, and the covariates."""
    is_faint: bool
    """Whether values are missing because they are low, and not only at random."""
    is_seen_enough: Mask
    """The features that have enough values to be used."""

    @classmethod
    def of(cls, observed: Transformed, covariates: Covariates | None) -> "Gaps":
        values, pattern = read_with_gaps(observed)
        n, n_seen = len(values), pattern.n_seen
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
        return cls(observed, values, pattern, design, is_faint, is_seen_enough)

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
        return fit_factors(
            self.values, self.pattern, self.design, means, spreads, self.is_faint, self._ranks
        )

    @cached_property
    def expected(self) -> Transformed:
        """With each missing value's expectation."""
        means, _ = self._predictions
        return filled(self.observed.data, self.values, self.pattern, means)

    def drawn(self) -> Transformed:
        """With a draw from each missing value's law. It is the same draw in every call."""
        means, deviations = self._predictions
        draws = np.random.default_rng(1).standard_normal(self.values.shape, np.float32)
        # The draws go by rank and not by position, so they follow a sample or feature that moves.
        feature_ranks = np.argsort(np.argsort(self.observed.moments.variances))
        draws = draws[self._ranks].take(feature_ranks, axis=1).take(self.pattern.places)
        return filled(self.observed.data, self.values, self.pattern, means + deviations * draws)

    def describe(self) -> list[str]:
        """Sentences for the notes."""
        n_missing = len(self.pattern.places)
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
    def _predictions(self) -> tuple[Floats, Floats]:
        return self.model.predict(self.values, self.pattern, self.design)

    @cached_property
    def _ranks(self) -> Ints:
        """Each sample's rank by its sum. Copies share one, so that they stay copies when filled."""
        ranks = np.argsort(
            np.argsort(np.fmax(self.values, self.observed.moments.means).sum(axis=1))
        )
        for members in identical_samples(self.observed.data):
            ranks[members] = ranks[members].min()
        return ranks


def read_with_gaps(observed: Transformed) -> tuple[Floats, Pattern]:
    """All of X, which may be the caller's own array, and where it has NaN."""
    values = observed.read(slice(None)).as_matrix()
    is_missing = np.isnan(values)
    unseen = np.flatnonzero(is_missing.all(axis=1))
    if len(unseen):
        names = some_of([repr(observed.data.sample(i)) for i in unseen])
        raise ValueError(f"drop the samples in which every value is missing (NaN): {names}")
    return values, Pattern(is_missing)


def filled(data: Dataset, values: Floats, pattern: Pattern, at_gaps: Floats) -> Transformed:
    """A complete copy of the values, with the names of `data`."""
    complete = values.copy()
    complete.ravel()[pattern.places] = at_gaps
    return Transformed(replace(data, values=complete, unmasked=None))
