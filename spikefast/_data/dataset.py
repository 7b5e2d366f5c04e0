"""The user's matrix with its names. It is only ever read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._data.stores import Store
from spikefast._data.tiling import TILE_VALUES, Tiling
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.chunk import Chunk, is_sparse
from spikefast._runtime.context import Context
from spikefast._runtime.text import some_of

FEWEST_PREVIEWED = 8  # samples, however many features they have


@dataclass(frozen=True, eq=False)
class Dataset:
    values: Any
    """Samples x features: an array, a canonical CSR matrix, or a Store."""
    context: Context
    sample_names: Any = None
    feature_names: Any = None
    annotations: Any = None
    """An AnnData's `obs`."""
    unmasked: "Dataset | None" = None
    """The data that these features were selected from."""
    log_base: float | None = None
    """The base, if an AnnData records that the values are log(1 + x)."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_stored(self) -> bool:
        """Whether the values are elsewhere than in memory, so that each pass reads them afresh."""
        return isinstance(self.values, Store)

    @property
    def is_sparse(self) -> bool:
        return self.values.is_sparse if self.is_stored else is_sparse(self.values)

    @property
    def with_all_features(self) -> "Dataset":
        """The data before any features were selected. Depths are taken from these."""
        return self.unmasked or self

    def sample(self, i: Any) -> Any:
        """A sample's name, or else its position."""
        return int(i) if self.sample_names is None else self.sample_names[i]

    def feature(self, j: Any) -> Any:
        """A feature's name, or else its position."""
        return int(j) if self.feature_names is None else self.feature_names[j]

    def select_features(self, features: Ints | Mask) -> "Dataset":
        return replace(
            self,
            values=self.values[:, features],
            feature_names=None if self.feature_names is None else self.feature_names[features],
            unmasked=self.with_all_features,
        )

    def select_samples(self, samples: Ints) -> "Dataset":
        return Dataset(
            self.values[samples],
            self.context,
            sample_names=[self.sample(i) for i in samples],
            feature_names=self.feature_names,
            unmasked=None if self.unmasked is None else self.unmasked.select_samples(samples),
            log_base=self.log_base,
        )

    def rows(self, samples: Ints) -> NDArray[Any]:
        """A new array of these samples."""
        return Chunk.of(self.values[samples]).toarray()

    def columns(self, features: slice | Ints) -> Floats:
        """A new array with these features as its rows."""
        return np.array(Chunk.of(self._transposed[features]).toarray(), dtype=float)

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling(self.values, self.context.workers)

    @cached_property
    def preview(self) -> NDArray[Any]:
        """Evenly spaced samples, about a tile's worth: enough to tell the kind of data."""
        n, d = self.shape
        size = max(FEWEST_PREVIEWED, TILE_VALUES // 2 // d)
        stride = max(n // size, 1)
        if isinstance(self.values, np.ndarray):
            return self.values[::stride]  # no copy
        return self.rows(np.arange(0, n, stride))

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest of the observed values and 0."""
        return self._survey[:2]

    @property
    def has_nan(self) -> bool:
        return self._survey[2]

    @cached_property
    def totals(self) -> Floats:
        """Each sample's sum of its observed values."""
        has_nan = self.has_nan

        def add(chunk: Chunk, _: slice) -> Floats:
            values = np.where(np.isnan(chunk.values), 0, chunk.values) if has_nan else chunk.values
            with np.errstate(over="ignore"):
                return chunk.row_sums(values)

        return np.concatenate(self.tiling.map_bands(add))

    @cached_property
    def fingerprints(self) -> NDArray[Any]:
        """Rows that are equal only where the samples are: an array itself, or two sums of each."""
        if not (self.is_sparse or self.is_stored):
            return self.values
        # Two random sums stand for a row: equal rows give the same bits, and no others do.
        probes = np.random.default_rng(0).uniform(1, 2, (self.shape[1], 2))

        def sums(chunk: Chunk, _: slice) -> Floats:
            if chunk.columns is not None:
                return chunk.as_matrix() @ probes
            return np.transpose([(chunk.toarray() * probe).sum(axis=1) for probe in probes.T])

        return np.concatenate(self.tiling.map_bands(sums))

    def refuse_values(self, is_bad: Callable[[NDArray[Any]], Any], complaint: str) -> None:
        """Raise an error that gives the place of the first bad value, if any. 0 is never bad."""
        for rows in self.tiling.bands:
            chunk = self.tiling.read(rows)
            bad = is_bad(chunk.values)
            if not bad.any():
                continue
            first = int(np.argmax(bad))
            i = rows.start + int(np.searchsorted(chunk.starts, first, side="right")) - 1
            j = first % chunk.width if chunk.columns is None else chunk.columns[first]
            raise ValueError(
                f"{complaint}: found {chunk.values[first]} "
                f"at sample {self.sample(i)!r}, feature {self.feature(j)!r}"
            )

    def refuse_non_finite(self) -> None:
        if self.has_nan:
            self.refuse_values(np.isnan, "the data must not hold NaN (missing values)")
        self.refuse_infinite()

    def refuse_infinite(self) -> None:
        if not np.isfinite(self.extent).all():
            self.refuse_values(np.isinf, "the data must not hold infinite values (infinity)")

    def refuse_negative(self, complaint: str) -> None:
        """Infinite values are refused too. Missing ones are not."""
        self.refuse_infinite()
        if self.extent[0] < 0:
            self.refuse_values(lambda values: values < 0, complaint)

    def refuse_empty_samples(self) -> None:
        """For counts."""
        empty = np.flatnonzero(self.with_all_features.totals == 0)
        if len(empty):
            names = some_of([repr(self.sample(i)) for i in empty])
            raise ValueError(f"drop the empty samples, which have no reads: {names}")

    def __getstate__(self) -> dict[str, Any]:
        """What a Dask worker needs: no names, and nothing that was worked out here."""
        return {"values": self.values, "context": self.context}

    @cached_property
    def _survey(self) -> tuple[float, float, bool]:
        """The extent, and whether any value is NaN, from one pass."""

        def survey(chunk: Chunk, _: slice) -> tuple[float, float, bool]:
            low = chunk.values.min(initial=0)
            if not np.isnan(low):
                return float(low), float(chunk.values.max(initial=0)), False
            low, high = np.nanmin(chunk.values, initial=0), np.nanmax(chunk.values, initial=0)
            return float(low), float(high), True

        lows, highs, has_nan = np.transpose(self.tiling.map_bands(survey))
        return float(lows.min()), float(highs.max()), bool(has_nan.any())

    @cached_property
    def _transposed(self) -> Any:
        whole = self.values[:] if self.is_stored else self.values
        return whole.T.tocsr() if self.is_sparse else whole.T
