"""The one place that prepares a matrix: its transform, its covariates, and equal noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._linalg.decomposition import Decomposition, refuse_too_large
from spikefast._linalg.design import Design
from spikefast._linalg.operator import Operator
from spikefast._linalg.spectrum import NoiseProfile
from spikefast._prepare import equalize
from spikefast._prepare.choice import TransformName, choose_transform
from spikefast._prepare.covariates import Covariates
from spikefast._prepare.missing import Gaps
from spikefast._prepare.transforms import Transform
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_flag


@dataclass(frozen=True, eq=False)
class Preparation:
    """The keywords that say how to prepare a matrix."""

    center: bool = True
    transform: TransformName | Transform = "auto"
    """A name, or a transform that the caller has already chosen."""
    covariates: Any = None
    """As the user gave them, or already fitted."""
    equalize: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "center", check_flag("center", self.center))
        object.__setattr__(self, "equalize", check_flag("equalize", self.equalize))


@dataclass(frozen=True, eq=False)
class Prepared:
    """The user's data as every method sees them, with what was learnt on the way."""

    preparation: Preparation
    transform: Transform
    covariates: Covariates | None
    decomposition: Decomposition
    sample_noise: Floats
    """Each sample's noise, as a standard deviation over the median sample's."""
    profile: NoiseProfile | None
    """Of the features' noise, if they were scaled by it."""
    gaps: Gaps | None = None
    """If values were missing. The operator then holds the expectation of each."""

    @property
    def has_missing(self) -> bool:
        return self.gaps is not None

    @property
    def without_draws(self) -> "Prepared":
        """Itself, since gaps hold only expectations. `_clusters/analysis.py` still asks for it."""
        return self

    @property
    def operator(self) -> Operator:
        return self.decomposition.operator

    @property
    def data(self) -> Dataset:
        """The user's own, with any gaps."""
        return self.operator.data if self.gaps is None else self.gaps.observed.data

    @property
    def n_covariates(self) -> int:
        """How many columns of the design the covariates take."""
        return 0 if self.covariates is None else len(self.covariates.kept)

    @cached_property
    def effects(self) -> Floats:
        """The weighted least-squares coefficients of X C on the mean and the covariates."""
        operator, design = self.operator, self.operator.design
        n_columns = operator.centered + self.n_covariates
        if n_columns == 0:
            return np.empty((0, operator.shape[1]))
        if self.n_covariates == 0 and not design.is_weighted:
            return (operator.transformed.moments.means * operator.scales)[None]
        inverse: Any = np.linalg.pinv(design.weigh(design.columns))[:n_columns]
        float32 = self.decomposition.float32
        effects = operator.scaled.transposed_times(design.weigh(inverse.T), float32).T
        if operator.centered:
            effects[0] += operator.scaled.shifted.origin * operator.scales
        return effects

    @property
    def covariate_effects(self) -> Floats:
        """The covariates' columns x features."""
        return self.effects[int(self.preparation.center) :]

    @property
    def degrees_of_freedom(self) -> int:
        """The divisor of the covariance."""
        return self.data.shape[0] - self.preparation.center - self.n_covariates


def prepare(data: Dataset, preparation: Preparation) -> Prepared:
    """Fit each step in turn. The data are not copied, except to single precision for Lanczos."""
    refuse_too_large(data)
    design = Design.of_mean(data.shape[0], preparation.center)
    covariates = preparation.covariates
    if covariates is not None:
        if not isinstance(covariates, Covariates):
            covariates = Covariates.fit(covariates, data, preparation.center)
        design = Design(np.hstack([design.columns, covariates.columns]))

    transform = preparation.transform
    if not isinstance(transform, Transform):
        transform = choose_transform(data, transform)
    transformed = transform.fit(data)
    scales, gaps = transform.scales, None
    if transformed.has_nan:
        gaps = Gaps.of(transformed, covariates)
        transformed, scales = gaps.expected, gaps.scales(scales)

    operator = Operator.of(transformed, preparation.center, scales, design)
    if not preparation.equalize:
        equalized = equalize.samples_only(operator, wanted=False)
    elif transform.measures_genes or (gaps is not None and gaps.is_faint):
        equalized = equalize.both_sides(operator)
    elif transform.name is None:
        equalized = equalize.both_sides_if_independent(operator, needs_a_spike=gaps is None)
    else:  # coverage is far from independent, and standardized features are as the user wants them
        equalized = equalize.samples_only(operator)
    return Prepared(preparation, transform, covariates, *equalized, gaps)
