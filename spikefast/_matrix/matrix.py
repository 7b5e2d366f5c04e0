"""A checked, named and lazy view of the user's matrix, which is never altered.

With X the values after a transform, C the features' scales, W the samples' weights, and P the
projection that removes the weighted design (the mean and any covariates), the view is

    A = P W X C

Nothing of A is stored. It is read a tile at a time, and multiplied from either side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spikefast._matrix.singles import Singles
from spikefast._matrix.stores import Store
from spikefast._matrix.tiling import TILE_VALUES, Tile, Tiling
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.chunk import BLOCK_VALUES, Chunk, is_sparse
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans

ValueMap = Callable[[Chunk, slice], Floats]
"""The transformed values of a chunk that lies in these rows. It must keep zeros."""
_Result = TypeVar("_Result")


# What a view works out once, and the fields that it hangs on. Other views share it if they can.
_CELLS = {"values", "value_map"}
_DEPENDS = {
    "tiling": {"values", "context"},
    "extent": {"values"},
    "totals": {"values"},
    "fingerprints": {"values"},
    "moments": _CELLS,
    "singles": {*_CELLS, "centered", "context"},
    "row squares": {*_CELLS, "centered", "scales"},
    "fitted": {*_CELLS, "centered", "weights", "design"},
}


class Moments(NamedTuple):
    """Of each feature, after the transform."""

    means: Floats
    variances: Floats
    n_filled: Floats
    is_constant: Mask


@dataclass(frozen=True, eq=False)
class Matrix:
    values: Any
    """Samples x features: an array, a canonical CSR matrix, or a Store."""
    context: Context
    sample_names: Any = None
    feature_names: Any = None
    annotations: Any = None
    """An AnnData's `obs`."""
    unmasked: "Matrix | None" = None
    """The matrix that these features were selected from."""
    depths: Floats | None = None
    """The samples' depths, if the user gave them."""
    value_map: ValueMap | None = None
    scales: Floats | None = None
    weights: Floats | None = None
    design: Floats | None = None
    """Samples x independent columns. The first is all ones if the view is centred."""
    centered: bool = False
    _known: dict[str, dict[bool, Any]] = field(
        default_factory=lambda: {name: {} for name in _DEPENDS}, repr=False
    )

    def view(self, **changes: Any) -> "Matrix":
        """Another view of the same values, which shares what does not depend on the changes."""
        known = {k: {} if _DEPENDS[k] & changes.keys() else kept for k, kept in self._known.items()}
        return replace(self, **changes, _known=known)

    def select(self, features: Ints | Mask) -> "Matrix":
        """The same view of some of the features."""
        return self.view(
            values=self.values[:, features],
            feature_names=None if self.feature_names is None else self.feature_names[features],
            scales=None if self.scales is None else self.scales[features],
            unmasked=self.unmasked or self,
        )

    def select_samples(self, samples: Ints) -> "Matrix":
        """Some of the samples of a matrix that has no transform, weights or design yet."""
        return Matrix(
            self.values[samples],
            self.context,
            [self.sample(i) for i in samples],
            self.feature_names,
            unmasked=self.unmasked and self.unmasked.select_samples(samples),
            depths=None if self.depths is None else self.depths[samples],
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_sparse(self) -> bool:
        return self.values.is_sparse if self.is_stored else is_sparse(self.values)

    @property
    def is_stored(self) -> bool:
        """Whether the values are elsewhere than in memory, so that each pass reads them afresh."""
        return isinstance(self.values, Store)

    def __getstate__(self) -> dict[str, Any]:
        """What a Dask worker needs."""
        return vars(self) | dict.fromkeys(("sample_names", "feature_names", "annotations"))

    def sample(self, i: Any) -> Any:
        """A sample's name, or else its position."""
        return int(i) if self.sample_names is None else self.sample_names[i]

    def feature(self, j: Any) -> Any:
        return int(j) if self.feature_names is None else self.feature_names[j]

    # The values as the user gave them.

    @property
    def tiling(self) -> Tiling:
        return self.once("tiling", lambda: Tiling(self.values, self.context.workers))

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest value, or 0 if that lies further out. NaN if any value is."""

        def ends(chunk: Chunk, _: slice) -> tuple[float, float]:
            return float(chunk.values.min(initial=0)), float(chunk.values.max(initial=0))

        lows, highs = self.once("extent", lambda: np.transpose(self.tiling.map_bands(ends)))
        return float(lows.min()), float(highs.max())

    @property
    def totals(self) -> Floats:
        """Each sample's sum."""

        def add(chunk: Chunk, _: slice) -> Floats:
            with np.errstate(over="ignore"):
                return chunk.row_sums(chunk.values)

        return self.once("totals", lambda: np.concatenate(self.tiling.map_bands(add)))

    def rows(self, samples: Ints) -> NDArray[Any]:
        """A new array of these samples."""
        return Chunk.of(self.values[samples]).toarray()

    def columns(self, features: slice | Ints) -> Floats:
        """A new array with these features as its rows."""
        return np.array(Chunk.of(self._by_feature[features]).toarray(), dtype=float)

    @cached_property
    def _by_feature(self) -> Any:
        whole = self.values[:] if self.is_stored else self.values
        return whole.T.tocsr() if self.is_sparse else whole.T

    def refuse_values(self, is_bad: Callable[[NDArray[Any]], Any], complaint: str) -> None:
        """Raise an error that gives the place of the first bad value, if any. Zero is never bad."""
        for rows in self.tiling.bands:
            values, starts, columns, width = self.tiling.read(rows)
            if (bad := is_bad(values)).any():
                first = int(np.argmax(bad))
                i = rows.start + int(np.searchsorted(starts, first, side="right")) - 1
                j = first % width if columns is None else columns[first]
                raise ValueError(
                    f"{complaint}: found {values[first]} "
                    f"at sample {self.sample(i)!r}, feature {self.feature(j)!r}"
                )

    def refuse_non_finite(self) -> None:
        if not np.isfinite(self.extent).all():
            self.refuse_values(np.isnan, "the data must not hold NaN (missing values)")
            self.refuse_values(np.isinf, "the data must not hold infinite values (infinity)")

    # X, the values after the transform.

    def transformed(self, rows: slice, columns: slice = slice(None)) -> Chunk:
        chunk = self.tiling.read(rows, columns)
        if self.value_map is None:
            return chunk.with_values(np.ascontiguousarray(chunk.values, float))
        return chunk.with_values(self.value_map(chunk, rows))

    def _block(self, tile: Tile) -> Any:
        """Sparse values as a Chunk, and dense ones as an array: the user's own, if it will do."""
        if self.value_map is None and isinstance(values := self.values, np.ndarray):
            is_native = values.dtype in (np.dtype(np.float32), np.dtype(float))
            if is_native and values.strides[1] == values.itemsize and values.flags.aligned:
                return values[tile]
        chunk = self.transformed(*tile)
        return chunk if self.is_sparse else chunk.as_matrix()

    @property
    def moments(self) -> Moments:
        """This is the first pass over the values, and refuses any that are not finite."""
        return self.once("moments", self._find_moments)

    def _find_moments(self) -> Moments:
        # Measuring from the first sample removes any offset, and makes a constant feature 0.
        n, first = self.shape[0], self.transformed(slice(0, 1)).toarray()[0]

        def add(tile: Tile, sums: Floats) -> None:
            self.context.loops.add_moments(self._block(tile), first[tile.columns], sums)

        steps, squares, sizes, n_filled = self.tiling.sum(add, axis=1, width=4).T
        with np.errstate(all="ignore"):
            n_zeros = n - n_filled
            shifts = (steps - n_zeros * first) / n
            squares = squares + n_zeros * first * first
            moments = Moments(
                first + shifts,
                np.maximum(squares - n * shifts * shifts, 0) / max(n - 1, 1),
                n_filled.copy(),
                (sizes == 0) & ((n_zeros == 0) | (first == 0)),
            )
            if not np.isfinite(4 * squares.sum()):
                self.refuse_non_finite()
                raise ValueError("the data's variance overflows: divide the data by a constant")
        return moments

    # A itself.

    @cached_property
    def basis(self) -> Floats:
        """Q, where P = I - QQ'."""
        if self.design is None:
            return np.zeros((self.shape[0], 0))
        return np.linalg.qr(self.weigh(self.design))[0]

    def weigh(self, vectors: Floats) -> Floats:
        """W times columns over the samples."""
        return vectors if self.weights is None else vectors * self.weights[:, None]

    def residuals(self, vectors: Floats) -> Floats:
        """P times columns over the samples."""
        return vectors - self.basis @ (self.basis.T @ vectors)

    @cached_property
    def origin(self) -> Floats:
        """What is taken from each stored value, lest an offset cost precision. P does the rest."""
        is_full = self.moments.n_filled == self.shape[0] if self.is_sparse else True
        return self.moments.means * (self.centered & is_full)

    @cached_property
    def feature_scales(self) -> Floats:
        return np.ones(self.shape[1]) if self.scales is None else self.scales

    @property
    def feature_variances(self) -> Floats:
        """Of X C."""
        return self.moments.variances * self.feature_scales * self.feature_scales

    def times(self, vectors: Floats, single: bool = False) -> Floats:
        """A times columns over the features."""
        product = self.shifted_times(vectors, 0, single)
        if self.weights is not None:
            product *= self.weights[:, None]
        return _less_product(product, self.basis, product.T @ self.basis)

    def transposed_times(self, vectors: Floats, single: bool = False) -> Floats:
        """A' times columns over the samples."""
        return self.shifted_times(self.weigh(self.residuals(vectors)), 1, single)

    def shifted_times(self, vectors: Floats, axis: int, single: bool = False) -> Floats:
        """S = (X - origin) C times the vectors (axis 0), or S' times them (axis 1)."""
        if single:
            product = self._singles.transposed_times if axis else self._singles.times
            return product(vectors, self._gains)

        def add(tile: Tile, out: Floats) -> None:
            loops = self.context.loops
            multiply = loops.add_transposed_times if axis else loops.add_times
            multiply(self._shifted(tile), vectors[tile[1 - axis]], out)

        return self.tiling.sum(add, axis, vectors.shape[1])

    def gram_times(self, vectors: Floats, single: bool = False) -> Floats:
        """The smaller of AA' and A'A times columns."""
        is_wide = self.shape[0] <= self.shape[1]
        if not single:
            first, second = (self.times, self.transposed_times)[:: -1 if is_wide else 1]
            return second(first(vectors))
        if is_wide:
            product = self._singles.outer_times(self.weigh(self.residuals(vectors)), self._gains)
            return self.residuals(self.weigh(product))
        # With B = S'WQ, A'A is S'WWS - BB'. That cancels digits which double precision would want.
        product = self._singles.inner_times(vectors, self._gains, self._squared_weights)
        fitted = self._fitted(True)
        return _less_product(product, fitted, vectors.T @ fitted)

    def gram(self) -> Floats:
        """AA' if there are no more samples than features, and else A'A."""
        (n, d), loops, workers = self.shape, self.context.loops, self.context.workers

        def weighted(tile: Tile, out: Any = None) -> Any:
            chunk = self._shifted(tile, out)
            if self.weights is not None:
                chunk.scale_rows(self.weights[tile.rows])
            return chunk.as_matrix()

        def add(panel: slice, tile: Tile, out: Floats) -> None:
            block = weighted(tile)
            product = block.T @ block[:, panel]
            out += product.toarray() if self.is_sparse else product

        if self.is_stored and n <= d:
            parts = spans(n, max(4 * BLOCK_VALUES // d, 16))
            return np.hstack(
                [self.gram_times(np.eye(n, p.stop - p.start, -p.start)) for p in parts]
            )
        if self.is_stored:
            panels = spans(d, 2 * BLOCK_VALUES // d)
            gram = np.hstack(
                [self.tiling.sum(partial(add, p), 1, p.stop - p.start) for p in panels]
            )
        elif self.is_sparse:
            gram = loops.sparse_gram(weighted(Tile(slice(0, n), slice(0, d))), workers)
        else:
            gram = loops.dense_gram(
                lambda rows, columns, out: weighted(Tile(rows, columns), out.reshape(-1)),
                self.shape,
                workers,
            )
        if n <= d:
            return self.project_gram(gram)
        return _less_product(gram, self._fitted(False), self._fitted(False))

    def project_gram(self, gram: Floats) -> Floats:
        """P G P = G - QH' - HQ', for H = GQ - Q Q'GQ/2. It is done in place."""
        half = gram @ self.basis
        half -= self.basis @ (self.basis.T @ half) / 2
        return _less_product(gram, np.c_[self.basis, half], np.c_[half, self.basis])

    def sample_squares(self, single: bool = False) -> Floats:
        """The diagonal of AA'. With B = S'WQ, A is WS - QB'."""
        fitted, basis = self._fitted(single), self.basis
        crossed = self.weigh(self.shifted_times(fitted, 0, single)) if fitted.any() else 0
        taken = (basis * (2 * crossed - basis @ (fitted.T @ fitted))).sum(axis=1)
        return np.maximum(self.gross_squares(single) - taken, 0)

    @cached_property
    def feature_squares(self) -> Floats:
        """The diagonal of A'A."""
        (n, _), (means, variances, *_) = self.shape, self.moments
        if self.weights is None and self.basis.shape[1] == self.centered:
            squares = (n - 1) * variances + n * np.square(means * (not self.centered))
            return squares * self.feature_scales * self.feature_scales
        basis = self.weigh(self.basis)

        def add(tile: Tile, out: Floats) -> None:
            chunk, multiply = self._shifted(tile), self.context.loops.add_transposed_times
            multiply(chunk, basis[tile.rows], out[:, 1:])
            np.square(chunk.values, out=chunk.values)
            multiply(chunk, self._squared_weights[tile.rows], out[:, :1])

        sums = self.tiling.sum(add, axis=1, width=1 + basis.shape[1])
        return np.maximum(sums[:, 0] - np.square(sums[:, 1:]).sum(axis=1), 0)

    def central_moments(self) -> Floats:
        """Features x 3: the second, third and fourth of X, each feature in a unit of its own."""
        means, variances, n_filled, _ = self.moments
        units = np.where(variances > 0, variances, np.inf) ** -0.5

        def add(tile: Tile, out: Floats) -> None:
            chunk = self.transformed(*tile)
            steps = np.empty(len(chunk.values))
            self.context.loops.shift_and_scale(
                chunk if self.is_sparse else chunk.as_matrix(),
                means[tile.columns],
                units[tile.columns],
                steps,
            )
            power = steps * (chunk.values != 0)
            for k in range(3):
                power *= steps
                out[:, k] += chunk.column_sums(power)

        zeros = (self.shape[0] - n_filled)[:, None] * (-means * units)[:, None] ** [2, 3, 4]
        return (self.tiling.sum(add, axis=1, width=3) + zeros) / self.shape[0]

    def gross_squares(self, single: bool = False) -> Floats:
        """The rows' sums of squares in WS, before P has taken its share."""

        def add(tile: Tile, out: Floats) -> None:
            chunk = self._shifted(tile)
            self.context.loops.add_row_squares(chunk, np.ones(chunk.width), out[:, 0])

        def find() -> Floats:
            return self._singles.row_squares(self._gains) if single else self.tiling.sum(add, 0, 1)

        return (self.once("row squares", find, single) * self._squared_weights)[:, 0]

    @cached_property
    def gross_total(self) -> float:
        """The sum of squares of S."""
        n, (means, variances, *_), scales = self.shape[0], self.moments, self.feature_scales
        with np.errstate(over="ignore"):
            offsets = (means - self.origin) * scales
            return float((n - 1) * (variances * scales) @ scales + n * offsets @ offsets)

    @cached_property
    def _squared_weights(self) -> Floats:
        return np.square(self.weigh(np.ones((self.shape[0], 1))))

    def _fitted(self, single: bool) -> Floats:
        """S'WQ, which is zero where subtracting the origin was all that centring had to do."""

        def find() -> Floats:
            means, variances, _, is_constant = self.moments
            is_exact = (is_constant | (1e-8 * abs(means) < np.sqrt(variances))).all()
            is_plain = self.weights is None and not self.is_sparse and bool(is_exact)
            if self.basis.shape[1] == (self.centered and is_plain):
                return np.zeros((self.shape[1], self.basis.shape[1]))
            return self.view(scales=None).shifted_times(self.weigh(self.basis), 1, single)

        return self.once("fitted", find, single) * self.feature_scales[:, None]

    def _shifted(
        self, tile: Tile, out: Any = None, scales: Floats | None = None, dtype: Any = float
    ) -> Chunk:
        """A tile of S, or of X - origin under other scales."""
        block, scales = self._block(tile), self.feature_scales if scales is None else scales
        if out is None:
            out = np.empty(block.values.size if self.is_sparse else block.size, dtype)
        origin = self.origin[tile.columns]
        self.context.loops.shift_and_scale(block, origin, scales[tile.columns], out)
        return block.with_values(out) if self.is_sparse else Chunk.of(out.reshape(block.shape))

    @cached_property
    def _units(self) -> Floats:
        """Each feature's typical distance from the origin."""
        return np.hypot(np.sqrt(self.moments.variances), self.moments.means - self.origin)

    @cached_property
    def _gains(self) -> Floats:
        return self._units * self.feature_scales

    @property
    def _singles(self) -> Singles:
        def make() -> Singles:
            scales = 1 / np.where(self._units > 1e-155, self._units, np.inf)  # no variance shows
            convert = partial(self._shifted, scales=scales, dtype=np.float32)
            return Singles(self.tiling, convert, self.context)

        return make() if self.is_stored else self.once("singles", make)  # a store's keep nothing

    def once(self, name: str, compute: Callable[[], _Result], single: bool = False) -> _Result:
        """What is listed in _DEPENDS is computed once in each precision, for all views."""
        if single not in (kept := self._known[name]):
            kept[single] = compute()
        return kept[single]


def _less_product(target: Floats, left: Floats, right: Floats) -> Floats:
    """target -= left right', with no second matrix of that size."""
    for rows in spans(len(target), TILE_VALUES // len(right)) if right.any() else ():
        target[rows] -= left[rows] @ right.T
    return target
