"""Moves each cell type's batches onto one another, in the space of the scores.

As in Harmony (Korsunsky and others 2019), each sample belongs softly to a few of many centres, by
its direction. Within each centre, every batch is moved to the mean of all its members. That is
repeated, as the centres follow. There is no reward for mixing, so a centre that holds one batch
alone moves nothing, and a type that only one batch has stays apart.

A large batch effect can give each batch centres of its own. So the directions in which samples have
already been moved count for less when the next round compares them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._linalg.seeding import kmeans_plusplus
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import BLOCK_VALUES
from spikefast._runtime.context import Context
from spikefast._runtime.threads import run_tasks, spans

SAMPLES_PER_CENTRE, MOST_CENTRES = 30, 100  # Harmony's
# Memberships fall with the cosine, so that all n samples together would count as one if they were
# this far off. Batches much further apart than this do not meet, however many samples there are.
REACH = 0.56
PRIOR_SIZE = 5  # a batch with so many members in a centre is moved half of the way
# On blood cells with and without interferon, fewer rounds or a smaller discount leave the monocytes
# apart. More of either begins to merge related types that each lie in one batch.
N_ROUNDS, DISCOUNT = 8, 16

Float32s = NDArray[np.float32]


class _Block(NamedTuple):
    """Some samples of one batch."""

    batch: int
    rows: slice


def align(scores: Floats, factors: list[Ints], context: Context) -> Floats:
    """For each factor in turn. One gives each sample's batch, numbered from 0."""
    unit = float(abs(scores).max(initial=0))
    if unit == 0:
        return scores.copy()
    points = (scores / unit).astype(np.float32)
    for batches in factors:
        order = np.lexsort((points[:, 0], batches))  # so the samples' own order does not matter
        points[order] = _align_sorted(points[order], batches[order], context)
    return points.astype(float) * unit


def _align_sorted(start: Float32s, batches: Ints, context: Context) -> Float32s:
    """The samples are in order of their batches."""
    n, k = start.shape
    blocks = _blocks(batches)
    noise = max(float(start.var(axis=0).min()), 1e-12)  # the last component is mostly noise
    points = start.copy()
    metric = np.eye(k, dtype=np.float32)
    # k components can hold k + 1 types, and each needs centres of its own.
    n_centres = min(max(n // SAMPLES_PER_CENTRE, 2 * (k + 1)), MOST_CENTRES, n)
    some = points[:: max(n // (SAMPLES_PER_CENTRE * n_centres), 1)]
    rng = np.random.default_rng(context.key())
    centres = kmeans_plusplus(_directions(some, noise), n_centres, rng)

    def assign(block: _Block) -> tuple[Float32s, Float32s, Float32s]:
        """Its memberships, and for each centre the sums of its points and of their directions."""
        directions = _directions(points[block.rows] @ metric, noise)
        memberships = _memberships(directions, centres, REACH / np.log(n))
        return memberships, memberships.T @ points[block.rows], memberships.T @ directions

    for _ in range(N_ROUNDS):
        assigned = run_tasks(assign, blocks, context.workers)
        sizes = np.zeros((batches[-1] + 1, len(centres), 1))
        sums = np.zeros((batches[-1] + 1, len(centres), k))
        for block, (memberships, point_sums, _) in zip(blocks, assigned, strict=True):
            sizes[block.batch, :, 0] += memberships.sum(axis=0)
            sums[block.batch] += point_sums
        common_means = sums.sum(axis=0) / sizes.sum(axis=0).clip(1e-30)
        shifts = ((sums - sizes * common_means) / (sizes + PRIOR_SIZE)).astype(np.float32)
        for block, (memberships, *_) in zip(blocks, assigned, strict=True):
            points[block.rows] -= memberships @ shifts[block.batch]
        centres = _unit_rows(sum(direction_sums for *_, direction_sums in assigned))
        metric = _discounting(start - points, noise)
    return points


def _blocks(batches: Ints) -> list[_Block]:
    levels, starts, sizes = np.unique(batches, return_index=True, return_counts=True)
    return [
        _Block(level, slice(start + part.start, start + part.stop))
        for level, start, size in zip(levels, starts, sizes, strict=True)
        for part in spans(size, BLOCK_VALUES // MOST_CENTRES)
    ]


def _directions(points: Float32s, noise: float) -> Float32s:
    """With one more coordinate the size of the noise, so a type at the origin has a direction."""
    return _unit_rows(np.pad(points, [(0, 0), (0, 1)], constant_values=noise**0.5))


def _unit_rows(rows: Any) -> Float32s:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)


def _memberships(directions: Float32s, centres: Float32s, softness: float) -> Float32s:
    """Samples x centres: exp(cosine/softness), scaled to add up to 1 for each sample."""
    memberships = directions @ (centres.T / np.float32(softness))
    np.exp(memberships, out=memberships)
    memberships /= memberships.sum(axis=1, keepdims=True)
    return memberships


def _discounting(moves: Float32s, noise: float) -> Float32s:
    """(I + DISCOUNT M/noise)^(-1/2), where M is the mean outer product of the moves so far."""
    variances, axes = np.linalg.eigh(moves.T @ moves / len(moves))
    return (axes / np.sqrt(1 + DISCOUNT * variances.clip(0) / noise)) @ axes.T
