"""Says, for the user, what was done to a matrix and what was noticed in it."""

from typing import Any

import numpy as np

from spikefast._data.diagnostics import Diagnostics
from spikefast._prepare.prepare import Prepared
from spikefast._runtime.arrays import Ints, frozen
from spikefast._runtime.text import some_of

FAR_NOISIER = 1.4  # twice the median sample's variance
MOST_NAMED = 10  # more noisy samples than this are a feature of the assay, and not failures


def diagnose(prepared: Prepared, empty: Ints, duplicated: list[Ints]) -> Diagnostics:
    """`empty` and `duplicated` are positions of samples."""
    name = prepared.data.sample
    is_weighted = prepared.operator.design.is_weighted
    noisy: tuple[Any, ...] = ()
    if is_weighted:
        noise = prepared.sample_noise
        loudest = np.argsort(-noise)[: np.count_nonzero(noise > FAR_NOISIER)]
        already_named = np.concatenate([empty, *duplicated])
        noisy = tuple(map(name, loudest[~np.isin(loudest, already_named)]))
    return Diagnostics(
        settings={
            "center": prepared.preparation.center,
            "transform": prepared.transform.name,
            "covariates": None if prepared.covariates is None else prepared.covariates.given,
            "equalize": prepared.preparation.equalize,
        },
        notes=_notes(prepared, noisy),
        empty_samples=tuple(map(name, empty)),
        duplicated_samples=tuple(tuple(map(name, members)) for members in duplicated),
        noisy_samples=noisy,
        sample_noise=frozen(prepared.sample_noise),
        is_weighted=is_weighted,
        is_equalized=is_weighted or prepared.profile is not None,
    )


def _notes(prepared: Prepared, noisy: tuple[Any, ...]) -> tuple[str, ...]:
    notes = [prepared.transform.describe()]
    if prepared.gaps is not None:
        notes.extend(prepared.gaps.describe())
    if prepared.covariates is not None:
        notes.append(
            f"The covariates were removed, which took {prepared.n_covariates:,} of the dimensions."
        )
        if prepared.covariates.confounded:
            notes.append(
                "These covariates coincide, wholly or in part, so their effects cannot be told "
                f"apart: {some_of(prepared.covariates.confounded)}."
            )
    if prepared.profile is not None:
        notes.append("The features were scaled to equal noise.")
    if prepared.operator.design.is_weighted:
        noise = prepared.sample_noise
        notes.append(
            f"The samples were weighted to equal noise, since theirs runs from {noise.min():.2f} "
            f"to {noise.max():.2f} times the median's."
        )
    if len(noisy) > MOST_NAMED:
        notes.append(
            f"{len(noisy):,} samples have over twice the median's noise, as shallow or unusual "
            "cells do. The weights allow for that, so they need not be dropped."
        )
    elif noisy:
        notes.append(f"Far noisier than the rest, or unlike all of them: {some_of(noisy)}.")
    return tuple(filter(None, notes))
