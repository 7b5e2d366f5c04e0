"""A checked, named and lazy view of the user's matrix, which is never altered.

With X the cells after a transform, C the features' scales, W the samples' weights, and P the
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

from spikefast._matrix.stores import DaskStore, Store, sparse_bands
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.chunk import BLOCK_CELLS, Chunk, is_sparse
from spikefast._runtime.context import Context
from spikefast._runtime.progress import report_pass
from spikefast._runtime.threads import checkpoint, run_tasks, spans

TILE_CELLS = BLOCK_CELLS // 4
MOST_PARTS = 8  # sums of tiles, each made by one thread. Their number depends on the size alone.

CellMap = Callable[[Chunk, slice], Floats]
"""The transformed cells of a chunk that lies in these rows. It must keep zeros."""
_Result = TypeVar("_Result")


class Tile(NamedTuple):
    rows: slice
    columns: slice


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
    cell_map: CellMap | None = None
    scales: Floats | None = None
    weights: Floats | None = None
    design: Floats | None = None
    """Samples x independent columns. The first is all ones if the view is centred."""
    centered: bool = False
    _known: dict[str, Any] = field(default_factory=dict, repr=False)

    def view(self, **changes: Any) -> "Matrix":
        """Another view of the same cells, which shares what does not depend on the changes."""
        stale = {"moments"} if changes.keys() & {"cell_map", "values"} else set()
        if stale or changes.keys() & {"scales", "centered"}:
            stale |= {"singles", "norms"}
        stale |= {"extent", "parts 0", "parts 1"} if "values" in changes else set()
        known = {key: value for key, value in self._known.items() if key not in stale}
        return replace(self, **changes, _known=known if stale else self._known)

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
        """Whether the cells are elsewhere than in memory, so that each pass reads them afresh."""
        return isinstance(self.values, Store)

    def __getstate__(self) -> dict[str, Any]:
        """What a Dask worker needs."""
        return vars(self) | dict.fromkeys(("sample_names", "feature_names", "annotations"))

    def sample(self, i: Any) -> Any:
        """A sample's name, or else its position."""
        return int(i) if self.sample_names is None else self.sample_names[i]

    def feature(self, j: Any) -> Any:
        return int(j) if self.feature_names is None else self.feature_names[j]

    # The cells as the user gave them.

    @cached_property
    def bands(self) -> list[slice]:
        """Runs of whole rows, each with about a tile's worth of stored cells."""
        n, d = self.shape
        if self.is_stored:
            return self.values.bands()
        if self.is_sparse:
            return sparse_bands(self.values.indptr, 2 * TILE_CELLS)
        return spans(n, TILE_CELLS // d)

    def map_bands(self, job: Callable[[Chunk, slice], _Result]) -> list[_Result]:
        """job(chunk, rows) of every band, on the threads or the cluster."""
        parts = self._map(
            lambda bands: [job(self._read(rows), rows) for rows in bands],
            self.values.blocks() if self._is_remote else [[rows] for rows in self.bands],
        )
        return [result for part in parts for result in part]

    def _read(self, rows: slice, columns: slice = slice(None)) -> Chunk:
        """Only a dense matrix in memory is ever cut into columns."""
        if self.is_stored:
            return Chunk.of(self.values[rows])
        return Chunk.of(self.values if self.is_sparse else self.values[:, columns], rows)

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest cell, or 0 if that lies further out. NaN if any cell is."""

        def ends(chunk: Chunk, _: slice) -> tuple[float, float]:
            return float(chunk.cells.min(initial=0)), float(chunk.cells.max(initial=0))

        lows, highs = self._once("extent", lambda: np.transpose(self.map_bands(ends)))
        return float(lows.min()), float(highs.max())

    def totals(self) -> Floats:
        """Each sample's sum."""
        with np.errstate(over="ignore"):
            return np.concatenate(self.map_bands(lambda chunk, _: chunk.row_sums(chunk.cells)))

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

    def refuse_cells(self, is_bad: Callable[[NDArray[Any]], Any], complaint: str) -> None:
        """Raise an error that gives the place of the first bad cell, if any. Zero is never bad."""
        for rows in self.bands:
            cells, starts, columns, width = self._read(rows)
            if (bad := is_bad(cells)).any():
                first = int(np.argmax(bad))
                i = rows.start + int(np.searchsorted(starts, first, side="right")) - 1
                j = first % width if columns is None else columns[first]
                raise ValueError(
                    f"{complaint}: found {cells[first]} "
                    f"at sample {self.sample(i)!r}, feature {self.feature(j)!r}"
                )

    def refuse_non_finite(self) -> None:
        if not np.isfinite(self.extent).all():
            self.refuse_cells(np.isnan, "the data must not hold NaN (missing values)")
            self.refuse_cells(np.isinf, "the data must not hold infinite values (infinity)")

    # X, the cells after the transform.

    def transformed(self, rows: slice, columns: slice = slice(None)) -> Chunk:
        chunk = self._read(rows, columns)
        if self.cell_map is None:
            return chunk.with_cells(np.ascontiguousarray(chunk.cells, float))
        return chunk.with_cells(self.cell_map(chunk, rows))

    def _block(self, tile: Tile) -> Any:
        """Sparse cells as a Chunk, and dense ones as an array: the user's own, if it will do."""
        if self.cell_map is None and isinstance(values := self.values, np.ndarray):
            is_native = values.dtype in (np.dtype(np.float32), np.dtype(float))
            if is_native and values.strides[1] == values.itemsize and values.flags.aligned:
                return values[tile]
        chunk = self.transformed(*tile)
        return chunk if self.is_sparse else chunk.as_matrix()

    @property
    def moments(self) -> Moments:
        """This is the first pass over the cells, and refuses any that are not finite."""
        return self._once("moments", self._find_moments)

    def _find_moments(self) -> Moments:
        # Measuring from the first sample removes any offset, and makes a constant feature 0.
        n, first = self.shape[0], self.transformed(slice(0, 1)).toarray()[0]

        def add(tile: Tile, sums: Floats) -> None:
            self.context.loops.add_moments(self._block(tile), first[tile.columns], sums)

        steps, squares, sizes, n_filled = self._sum_tiles(add, axis=1, width=4).T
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
        """What is taken from each stored cell, lest an offset cost precision. P does the rest."""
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
        """S = (X - origin) C times the vectors (axis 0), or S' times them (axis 1).

        In `single` precision the tiles are kept, and the vectors go sixteen at a time.
        """
        loops = self.context.loops
        multiply = loops.add_transposed_times if axis else loops.add_times

        def add(chunk: Chunk, tile: Tile, factors: Any, out: Floats) -> None:
            multiply(chunk, factors[tile[1 - axis]], out)

        return self._multiply(add, vectors, axis, single) * self._unit

    def gram_times(self, vectors: Floats, single: bool = False) -> Floats:
        """The smaller of AA' and A'A times columns.

        With B = S'WQ, A'A is S'WWS - BB', so each tile is read once for both products.
        """
        (n, d), loops = self.shape, self.context.loops
        if n <= d:
            return self.times(self.transposed_times(vectors, single), single)
        if not single:  # BB' would cancel the digits that double precision is wanted for
            return self.transposed_times(self.times(vectors))
        squares = self.weigh(self.weigh(np.ones((n, 1)))).astype(np.float32)

        def add(chunk: Chunk, tile: Tile, factors: Any, out: Floats) -> None:
            images = loops.empty_lanes(chunk.height)
            images.fill(0)
            loops.add_times(chunk, factors, images)
            images *= squares[tile.rows]
            loops.add_transposed_times(chunk, images, out)

        product, fitted = self._multiply(add, vectors, 1, single), self._fitted(single)
        product *= self._unit**2
        return _less_product(product, fitted, vectors.T @ fitted)

    def _multiply(
        self, add: Callable[..., None], vectors: Floats, axis: int, single: bool
    ) -> Floats:
        """Sum add(chunk, tile, vectors, out) over the tiles of S/unit."""
        width, unit = vectors.shape[1], self._unit
        if not (single and width):
            return self._sum_tiles(
                lambda tile, out: add(self._shifted(tile, unit=unit), tile, vectors, out),
                axis,
                width,
            )
        kept = {} if self.is_stored else self._singles
        lanes = self.context.loops.empty_lanes(len(vectors))

        def add_tile(tile: Tile, out: Floats) -> None:
            add(
                kept.get(tile.rows.start) or self._shifted(tile, None, unit, np.float32),
                tile,
                lanes,
                out,
            )

        result = np.empty((self.shape[axis], width))
        size = max(vectors.max(initial=0), -vectors.min(initial=0)) or 1.0
        for part in spans(width, lanes.shape[1]):
            used = part.stop - part.start
            np.divide(vectors[:, part], size, out=lanes[:, :used], casting="same_kind")
            lanes[:, used:] = 0
            np.multiply(
                self._sum_tiles(add_tile, axis)[:, :used], size, out=result[:, part], dtype=float
            )
        return result

    def gram(self) -> Floats:
        """AA' if there are no more samples than features, and else A'A."""
        (n, d), loops, workers = self.shape, self.context.loops, self.context.workers

        def read(rows: slice, columns: slice, out: Floats) -> None:
            self._shifted(Tile(rows, columns), out.reshape(-1))
            if self.weights is not None:
                out *= self.weights[rows, None]

        def add(panel: slice, tile: Tile, out: Floats) -> None:
            chunk = self._shifted(tile)
            if self.weights is not None:
                chunk.cells[:] *= np.repeat(self.weights[tile.rows], np.diff(chunk.starts))
            product = chunk.as_matrix().T @ chunk.as_matrix()[:, panel]
            out += product.toarray() if self.is_sparse else product

        if self.is_stored and n <= d:
            parts = spans(n, max(4 * BLOCK_CELLS // d, 16))
            return np.hstack(
                [self.gram_times(np.eye(n, p.stop - p.start, -p.start)) for p in parts]
            )
        if self.is_stored:
            panels = spans(d, 2 * BLOCK_CELLS // d)
            gram = np.hstack(
                [self._sum_tiles(partial(add, p), 1, p.stop - p.start) for p in panels]
            )
        elif self.is_sparse:
            whole = self._shifted(Tile(slice(0, n), slice(0, d)))
            if self.weights is not None:
                whole.cells[:] *= np.repeat(self.weights, np.diff(whole.starts))
            gram = loops.sparse_gram(whole.as_matrix(), workers)
        else:
            gram = loops.dense_gram(read, self.shape, workers)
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
        return np.maximum(self.gross_squares - taken, 0)

    def feature_squares(self) -> Floats:
        """The diagonal of A'A."""
        (n, _), (means, variances, *_) = self.shape, self.moments
        if self.weights is None and self.basis.shape[1] == self.centered:
            squares = (n - 1) * variances + n * np.square(means * (not self.centered))
            return squares * self.feature_scales * self.feature_scales
        squared_weights, basis = self.weigh(self.weigh(np.ones((n, 1)))), self.weigh(self.basis)

        def add(tile: Tile, out: Floats) -> None:
            chunk, multiply = self._shifted(tile), self.context.loops.add_transposed_times
            multiply(chunk, basis[tile.rows], out[:, 1:])
            np.square(chunk.cells, out=chunk.cells)
            multiply(chunk, squared_weights[tile.rows], out[:, :1])

        sums = self._sum_tiles(add, axis=1, width=1 + basis.shape[1])
        return np.maximum(sums[:, 0] - np.square(sums[:, 1:]).sum(axis=1), 0)

    def central_moments(self) -> Floats:
        """Features x 3: the second, third and fourth of X, each feature in a unit of its own."""
        means, variances, n_filled, _ = self.moments
        units = np.where(variances > 0, variances, np.inf) ** -0.5

        def add(tile: Tile, out: Floats) -> None:
            chunk = self.transformed(*tile)
            steps = np.empty(len(chunk.cells))
            self.context.loops.shift_and_scale(
                chunk if self.is_sparse else chunk.as_matrix(),
                means[tile.columns],
                units[tile.columns],
                steps,
            )
            power = steps * (chunk.cells != 0)
            for k in range(3):
                power *= steps
                out[:, k] += chunk.column_sums(power)

        zeros = (self.shape[0] - n_filled)[:, None] * (-means * units)[:, None] ** [2, 3, 4]
        return (self._sum_tiles(add, axis=1, width=3) + zeros) / self.shape[0]

    @property
    def gross_squares(self) -> Floats:
        """The rows' sums of squares in WS, before P has taken its share."""

        def add(tile: Tile, out: Floats) -> None:
            out[:, 0] += _row_squares(self._shifted(tile))

        norms = self._once("norms", lambda: self._sum_tiles(add, axis=0, width=1))
        return self.weigh(self.weigh(norms))[:, 0]

    @cached_property
    def gross_total(self) -> float:
        """The sum of squares of S."""
        n, (means, variances, *_), scales = self.shape[0], self.moments, self.feature_scales
        with np.errstate(over="ignore"):
            offsets = (means - self.origin) * scales
            return float((n - 1) * (variances * scales) @ scales + n * offsets @ offsets)

    def _fitted(self, single: bool) -> Floats:
        """S'WQ, which is zero where subtracting the origin was all that centring had to do."""
        means, variances, _, is_constant = self.moments
        is_exact = (is_constant | (1e-8 * abs(means) < np.sqrt(variances))).all()
        is_plain = self.weights is None and not self.is_sparse and bool(is_exact)
        if self.basis.shape[1] == (self.centered and is_plain):
            return np.zeros((self.shape[1], self.basis.shape[1]))
        if single not in self._design_products:
            self._design_products[single] = self.shifted_times(self.weigh(self.basis), 1, single)
        return self._design_products[single]

    @cached_property
    def _design_products(self) -> dict[bool, Floats]:
        return {}

    def _shifted(self, tile: Tile, out: Any = None, unit: float = 1.0, dtype: Any = float) -> Chunk:
        block, scales = self._block(tile), self.feature_scales[tile.columns] / unit
        out = (
            np.empty(block.cells.size if self.is_sparse else block.size, dtype)
            if out is None
            else out
        )
        self.context.loops.shift_and_scale(block, self.origin[tile.columns], scales, out)
        return block.with_cells(out) if self.is_sparse else Chunk.of(out.reshape(block.shape))

    @property
    def _unit(self) -> float:
        """What brings the cells into the range of single precision."""
        return (self.gross_total / self.shape[0]) ** 0.5 or 1.0

    @property
    def _singles(self) -> dict[int, Chunk]:
        """The tiles of S/unit, by their first rows. They share one array, which gets huge pages."""
        if "singles" not in self._known:
            n, d = self.shape
            starts = self.values.indptr if self.is_sparse else np.arange(n + 1) * d
            cells, norms, unit = np.empty(starts[-1], np.float32), np.empty((n, 1)), self._unit

            def convert(tile: Tile) -> tuple[int, Chunk]:
                chunk, first = self._shifted(tile, unit=unit), tile.rows.start
                own = cells[starts[first] : starts[tile.rows.stop]]
                own[:] = chunk.cells
                norms[tile.rows, 0] = _row_squares(chunk) * unit * unit
                return first, chunk.with_cells(own)

            tiles = [tile for part in self._parts(0) for tile in part]
            self._known["singles"] = dict(self._map(convert, tiles))
            self._known.setdefault("norms", norms)
        return self._known["singles"]

    # How the work is cut.

    @property
    def _is_remote(self) -> bool:
        return isinstance(self.values, DaskStore)

    def _parts(self, cut: int) -> list[list[Tile]]:
        return self._once(f"parts {cut}", partial(self._cut, cut))

    def _cut(self, cut: int) -> list[list[Tile]]:
        """Runs of tiles that are cut along this axis, and span the other."""
        n, d = self.shape
        if self._is_remote:
            return [[Tile(rows, slice(0, d)) for rows in block] for block in self.values.blocks()]
        if self.is_sparse or self.is_stored:
            tiles = [Tile(rows, slice(0, d)) for rows in self.bands]
        elif cut:
            tiles = [Tile(slice(0, n), part) for part in spans(d, max(TILE_CELLS // n, 128))]
        else:
            tiles = [Tile(part, slice(0, d)) for part in spans(n, max(TILE_CELLS // d, 48))]
        n_parts = min(2 ** int(np.log2(max(len(tiles) // 4, 2))), MOST_PARTS, len(tiles))
        return [tiles[part] for part in spans(len(tiles), -(-len(tiles) // n_parts))]

    def _sum_tiles(
        self, add: Callable[[Tile, Any], object], axis: int, width: int | None = None
    ) -> Floats:
        """Let each tile add to its own rows (axis 0) or columns. No width means single lanes."""
        is_wide = isinstance(self.values, np.ndarray) and self.shape[0] < self.shape[1]
        cut = int(is_wide and width is not None)

        def add_part(tiles: list[Tile]) -> Floats:
            first, stop = tiles[0][axis].start, tiles[-1][axis].stop
            if width is None:
                out = self.context.loops.empty_lanes(stop - first)
                out.fill(0)
            else:
                out = np.zeros((stop - first, width))
            for tile in tiles:
                checkpoint()
                add(tile, out[tile[axis].start - first : tile[axis].stop - first])
            return out

        total, *others = self._map(add_part, self._parts(cut))
        if axis == cut:
            return np.concatenate([total, *others])
        total = total.copy() if self._is_remote else total  # what Dask returns may be read-only
        for other in others:
            total += other
        return total

    def _map(self, job: Callable[[Any], _Result], tasks: list[Any]) -> list[_Result]:
        """One pass over the cells."""
        report_pass()
        if self._is_remote:
            return self.values.map_blocks(job, tasks)
        results: list[Any] = [None] * len(tasks)

        def run(i: int) -> None:
            results[i] = job(tasks[i])

        run_tasks(run, range(len(tasks)), self.context.workers)
        return results

    def _once(self, name: str, compute: Callable[[], _Result]) -> _Result:
        if name not in self._known:
            self._known[name] = compute()
        return self._known[name]


def _row_squares(own: Chunk) -> Floats:
    """A sparse chunk is overwritten."""
    if own.columns is None:
        return (own.toarray()[:, None] @ own.toarray()[:, :, None]).ravel()
    return own.row_sums(np.square(own.cells, out=own.cells))


def _less_product(target: Floats, left: Floats, right: Floats) -> Floats:
    """target -= left right', with no second matrix of that size."""
    for rows in spans(len(target), TILE_CELLS // len(right)) if right.any() else ():
        target[rows] -= left[rows] @ right.T
    return target
