"""What a PCA has learnt, with which it scores new samples and rebuilds data from scores.

With X the transformed data, C the features' scales and D the design, the model is

    X C = D effects + (residual scores) components + noise

The scores that the user gets are the residual ones plus their share of the covariates.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.inputs import as_dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.design import Design
from spikefast._linalg.operator import Operator
from spikefast._pca.confounding import CovariateShare
from spikefast._pca.shallow import DepthCalibration
from spikefast._prepare.covariates import Covariates
from spikefast._prepare.factor_model import LEAST_NOISE, FactorModel
from spikefast._prepare.log_normalize import LogNormalize
from spikefast._prepare.missing import read_with_gaps, with_values
from spikefast._prepare.prepare import Prepared
from spikefast._prepare.transforms import Transform
from spikefast._runtime.arrays import Floats, Mask
from spikefast._runtime.context import Context


@dataclass(frozen=True, eq=False)
class LinearModel:
    transform: Transform
    covariates: Covariates | None
    centered: bool
    feature_names: Any
    mean: Floats
    """Of each feature of X, under the samples' weights. It is 0 if there was no centring."""
    scales: Floats
    effects: Floats
    """Design columns x features."""
    components: Floats
    share: CovariateShare | None
    calibration: DepthCalibration | None
    context: Context
    variances: Floats
    """Of the scores."""
    total_variance: float
    gap_model: FactorModel | None
    """What filled the fitted samples, if they had missing values."""

    @classmethod
    def fit(
        cls,
        prepared: Prepared,
        components: Floats,
        share: CovariateShare | None,
        variances: Floats,
        total_variance: float,
    ) -> "LinearModel":
        operator = prepared.operator
        calibration = None
        if isinstance(prepared.transform, LogNormalize) and not prepared.has_missing:
            calibration = DepthCalibration.fit(prepared.transform, prepared.data)
        return cls(
            transform=prepared.transform,
            covariates=prepared.covariates,
            centered=operator.centered,
            feature_names=prepared.data.feature_names,
            mean=_weighted_means(operator, prepared.effects),
            scales=operator.scales,
            effects=prepared.effects,
            components=components,
            share=share,
            calibration=calibration,
            context=prepared.data.context,
            variances=variances,
            total_variance=total_variance,
            gap_model=None if prepared.gaps is None else prepared.gaps.model,
        )

    def scores(self, data: Any, covariates: Any, inflation: Floats | float) -> Floats:
        """(X C - D effects) components' times the inflation, plus the covariates' share."""
        dataset, design = self._checked(data, covariates)
        loadings = (self.components * self.scales).T
        if self.calibration is None or dataset.has_nan:
            scores = Operator.of(self._complete(dataset, design), centered=False).times(loadings)
        else:
            scores = self.calibration.project(dataset, loadings)
        scores -= design @ (self.effects @ self.components.T)
        scores *= inflation
        if self.share is not None:
            scores += self.share.of(design[:, int(self.centered) :])
        return scores

    def residuals(self, data: Any, covariates: Any) -> Floats:
        """X C - D effects for new samples, as a dense array."""
        dataset, design = self._checked(data, covariates)
        values = self._complete(dataset, design).read(slice(None)).toarray()
        return values * self.scales - design @ self.effects

    def reconstruct(self, scores: Floats) -> Floats:
        """From scores back to X, with the features' means but no effect of the covariates."""
        result = scores @ self._unscaled(self.components)
        result += self.mean
        return result

    def filled_values(self, prepared: Prepared, factors: Floats) -> tuple[Mask, Floats] | None:
        """Where the fitted samples were observed, and their expectations less the covariates.

        As in `reconstruct`, the covariates' share of the scores stays, shrunk by the `factors`.
        """
        if prepared.gaps is None:
            return None
        values = prepared.gaps.expected.data.values
        if self.covariates is not None and self.share is not None:
            design = prepared.operator.design.columns[:, : len(self.effects)]
            fit = np.where(self.scales > 0, design @ self._unscaled(self.effects), self.mean)
            values = (
                values - fit + self.reconstruct(self.share.of(self.covariates.columns) * factors)
            )
        return prepared.gaps.is_seen, values

    def _complete(self, dataset: Dataset, design: Floats) -> Transformed:
        """X for new samples, with each missing value's expectation."""
        transformed = self.transform.apply(dataset)
        if not transformed.has_nan:
            return transformed
        dataset.refuse_infinite()
        values, _ = read_with_gaps(transformed)
        if self.gap_model is not None and not self.centered:  # that model always has a mean
            design = np.hstack([np.ones((len(design), 1)), design])
        model = self.gap_model or self._as_factor_model()
        return with_values(dataset, model.fill(values, design, self.context.workers))

    def _as_factor_model(self) -> FactorModel:
        """Probabilistic PCA: what the components leave is noise, equal in every scaled feature."""
        n_rest = max(int(np.count_nonzero(self.scales)) - len(self.variances), 1)
        rest = max(
            self.total_variance - float(self.variances.sum()), LEAST_NOISE * self.total_variance
        )
        noise = rest / n_rest
        loadings = self.components * np.sqrt((self.variances - noise).clip(0))[:, None]
        deviations = self._unscaled(np.full(len(self.scales), noise**0.5))
        return FactorModel(self._unscaled(self.effects), self._unscaled(loadings), deviations)

    def _unscaled(self, rows: Floats) -> Floats:
        """From the units of X C to those of X. A feature that was left out gets 0."""
        return rows / np.where(self.scales > 0, self.scales, np.inf)

    def _checked(self, data: Any, covariates: Any) -> tuple[Dataset, Floats]:
        """New samples with the fitted features, and their design D."""
        dataset = self._with_own_features(as_dataset(data, self.context, fewest_samples=1))
        if (covariates is None) != (self.covariates is None):
            raise ValueError("give the new samples' covariates if, and only if, pca was given some")
        design = Design.of_mean(dataset.shape[0], self.centered).columns
        if self.covariates is not None:
            design = np.hstack([design, self.covariates.apply(covariates, dataset)])
        return dataset, design

    def _with_own_features(self, data: Dataset) -> Dataset:
        """The fitted features in their order, by name if both sides have names."""
        names, own = data.feature_names, self.feature_names
        if names is not None and own is not None and not np.array_equal(names, own):
            complaint = "the new samples must have the same features, but"
            places = {name: j for j, name in enumerate(names.tolist())}
            if len(places) < len(names):
                raise ValueError(f"{complaint} some are repeated")
            if missing := [name for name in own.tolist() if name not in places]:
                raise ValueError(f"{complaint} {missing[0]!r} is missing")
            order = [places[name] for name in own.tolist()]
            data = replace(data, values=data.values[:, order], feature_names=own)
        if data.shape[1] != len(self.mean):
            raise ValueError(
                f"the new samples must have {len(self.mean):,} features, not {data.shape[1]:,}"
            )
        return data


def _weighted_means(operator: Operator, effects: Floats) -> Floats:
    """The fit at the design's weighted mean. A feature that was left out has its plain mean."""
    if not operator.centered:
        return np.zeros(operator.shape[1])
    design, means = operator.design, operator.transformed.moments.means.copy()
    if len(effects) > 1 or design.is_weighted:
        middle = np.average(design.columns[:, : len(effects)], 0, np.square(design.weights))
        np.divide(middle @ effects, operator.scales, out=means, where=operator.scales > 0)
    return means
