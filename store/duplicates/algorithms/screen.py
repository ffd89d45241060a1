"""Screens pairs by their sketches: yields every pair of rows that may reach the threshold, and few others."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import batched

import numpy as np

from store.duplicates.algorithms.cells import STEPS, Piece, cell_centres, divide
from store.duplicates.algorithms.sketch import radius
from store.support.arrays import Array, spans
from store.support.workers import Executor

Pairs = tuple[Array, Array]

_TILE_ROWS = 256  # with the columns, a tile of 1 MB, which stays in a core's cache
_TILE_COLUMNS = 1024
_PIECE_PAIRS_PER_UNIT = 8  # enough work to outweigh handing it to a thread or worker
# A unit of work returns early after this many, so that a dense clump of texts cannot fill the memory.
_CANDIDATES_PER_UNIT = 50_000


@dataclass(frozen=True)
class Points:
    """The sketches of all rows, and the conditions that a pair must meet."""

    sketches: Array
    # How many of a sketch's axes the first pass uses.
    narrow: int
    threshold: float
    # If given, a pair needs equal keys, and times no further apart than the window.
    keys: Array | None = None
    times: Array | None = None
    window: float = 0

    def may_pair(self, a: Array, b: Array) -> Array:
        allowed = np.ones(np.broadcast(a, b).shape, bool)
        if self.keys is not None:
            allowed &= self.keys[a] == self.keys[b]
        if self.times is not None:
            allowed &= np.abs(self.times[a] - self.times[b]) <= self.window
        return allowed


@dataclass(frozen=True)
class _Join:
    points: Points
    left: list[Piece]
    right: list[Piece]


@dataclass(frozen=True)
class _Unit:
    """A unit of work: pairs of pieces to compare. An interrupted unit resumes at `first_row` of its first pair."""

    piece_pairs: list[tuple[int, int]]
    first_row: int = 0


def candidates(
    executor: Executor, points: Points, left: Array, right: Array | None = None
) -> Generator[Pairs]:
    """Yields batches of candidate pairs between `left` and `right`, or within `left` if there is no `right`.

    In each pair the lower row comes first.
    """
    if not len(left) or (right is not None and not len(right)):
        return
    centres = cell_centres(points.sketches, left if right is None else min(left, right, key=len))
    reach = radius(points.threshold)
    left_pieces = divide(points.sketches, left, centres, points.narrow, reach)
    right_pieces = (
        left_pieces
        if right is None
        else divide(points.sketches, right, centres, points.narrow, reach)
    )
    piece_pairs = [
        (a, b)
        for a in range(len(left_pieces))
        for b in range(a if right is None else 0, len(right_pieces))
    ]
    units = [_Unit(list(batch)) for batch in batched(piece_pairs, _PIECE_PAIRS_PER_UNIT)]
    join = _Join(points, left_pieces, right_pieces)
    while units:
        paused = []
        with closing(executor.map(_screen, join, units)) as results:
            for (a, b), rest in results:
                paused += rest
                if len(a):
                    yield np.minimum(a, b), np.maximum(a, b)
        units = paused


def _screen(join: _Join, unit: _Unit) -> tuple[Pairs, list[_Unit]]:
    """Returns a unit's candidate pairs, and what remains of the unit if it stopped early."""
    pair_batches: list[Pairs] = [(np.empty(0, np.int64), np.empty(0, np.int64))]
    count = 0

    def result(rest: list[_Unit]) -> tuple[Pairs, list[_Unit]]:
        a, b = zip(*pair_batches, strict=True)
        return (np.concatenate(a), np.concatenate(b)), rest

    for done, (left, right) in enumerate(unit.piece_pairs):
        first_row = 0 if done else unit.first_row
        for next_row, pairs in _tiles(join.points, join.left[left], join.right[right], first_row):
            pair_batches.append(_recheck(join.points, *pairs))
            count += len(pair_batches[-1][0])
            if count > _CANDIDATES_PER_UNIT:
                return result([_Unit(unit.piece_pairs[done:], next_row)])
    return result([])


def _tiles(
    points: Points, left: Piece, right: Piece, first_row: int
) -> Iterator[tuple[int, Pairs]]:
    """Yields the pairs of two pieces whose short sketches are within the radius, with the row to resume from.

    Rows are sorted by their distance to the plane between the two cells. The pairs within reach then form a
    staircase in the matrix of products, and only the tiles that touch it are multiplied.
    """
    left_steps, right_steps = left.steps[right.cell], right.steps[left.cell]
    left_near = _within(left_steps, STEPS - int(right_steps.min()))
    right_near = _within(right_steps, STEPS - int(left_steps.min()))
    if not len(left_near) or not len(right_near):
        return
    # With the last two columns swapped, a product is (radius² - distance²) / 2.
    a, b = left.factors.take(left_near, axis=0), right.factors.take(right_near, axis=0)
    a[:, -2], a[:, -1] = a[:, -1] + radius(points.threshold) ** 2 / 2, 1
    starts = np.arange(first_row, len(left_near), _TILE_ROWS)
    ends = np.searchsorted(
        right_steps[right_near], STEPS - left_steps[left_near[starts]], side="right"
    )
    products, passes = (np.empty(_TILE_ROWS * _TILE_COLUMNS, kind) for kind in (np.float32, bool))
    hits: list[Array] = []
    count = 0
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        block = a[start : start + _TILE_ROWS]
        for column in range(start if left is right else 0, end, _TILE_COLUMNS):
            others = b[column : min(end, column + _TILE_COLUMNS)]
            size = len(block) * len(others)
            np.matmul(block, others.T, out=products[:size].reshape(len(block), -1))
            offsets = np.greater_equal(products[:size], 0, out=passes[:size]).nonzero()[0]
            if len(offsets):
                hits.append(np.divmod(offsets, len(others)) + np.array([[start], [column]]))
                count += len(offsets)
        if hits and (count > _CANDIDATES_PER_UNIT or start == starts[-1]):
            i, j = np.concatenate(hits, axis=1)
            if left is right:
                i, j = i[i < j], j[i < j]
            yield start + _TILE_ROWS, (left.rows[left_near[i]], right.rows[right_near[j]])
            hits, count = [], 0


def _within(steps: Array, max_steps: int) -> Array:
    """Returns the indices of the rows that are at most `max_steps` from the plane, the nearest first."""
    near = np.flatnonzero(steps <= max_steps) if max_steps >= 0 else np.empty(0, np.int64)
    return near[np.argsort(steps[near], kind="stable")]


def _recheck(points: Points, a: Array, b: Array) -> Pairs:
    """Returns the pairs whose keys and dates allow them, and whose full sketches are within the radius."""
    allowed = points.may_pair(a, b)
    a, b = a[allowed], b[allowed]
    close = np.empty(len(a), bool)
    for span in spans(len(a), 512):
        gaps = points.sketches.take(a[span], axis=0) - points.sketches.take(b[span], axis=0)
        close[span] = np.einsum("ij,ij->i", gaps, gaps) <= radius(points.threshold) ** 2
    return a[close], b[close]
