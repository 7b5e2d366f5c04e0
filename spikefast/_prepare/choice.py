"""From the keyword `transform` to a `Transform`."""

from typing import TypeAlias

from spikefast._data.dataset import Dataset
from spikefast._prepare.kinds import guess_kind
from spikefast._prepare.log_intensity import LogIntensity
from spikefast._prepare.log_normalize import LogNormalize
from spikefast._prepare.transforms import Log10, Standardize, Transform
from spikefast._runtime.checks import check_choice

TRANSFORMS = (Transform, Log10, LogNormalize, LogIntensity, Standardize)

TransformName: TypeAlias = str | None
"""One of `transform_names()`."""


def transform_names() -> list[TransformName]:
    return ["auto", *(transform.name for transform in TRANSFORMS)]


def choose_transform(data: Dataset, name: TransformName) -> Transform:
    """The transform of that name, not yet fitted. "auto" goes by the kind of data."""
    check_choice("transform", name, transform_names())
    if name != "auto":
        return next(transform() for transform in TRANSFORMS if transform.name == name)
    kind, doubt = guess_kind(data.with_all_features)
    chosen = next(transform() for transform in TRANSFORMS if transform.kind == kind)
    chosen.was_automatic = True
    chosen.doubt = doubt
    return chosen
