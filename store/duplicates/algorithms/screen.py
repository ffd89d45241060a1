"""The screen: yields every pair of rows that may reach the threshold, and few others."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from store.duplicates.algorithms.cells import STEPS, Piece, divide, find_centres
from store.duplicates.algorithms.sketch import radius
from store.support.arrays import Array, batches, spans
from store.support.workers import Executor

Pairs = tuple[Array, Array]

_TILE_ROWS = 256  # with the columns, a tile of 1 MB, which stays in a core's cache
_TILE_COLUMNS = 1024
_PIECE_PAIRS_PER_UNIT = 8  # enough work to outweigh handing it to a thread or worker
# A unit pauses here, so that a dense clump of texts cannot fill the memory.
_CANDIDATES_PER_UNIT = 50_000


@dataclass(frozen=True)
class Points:
    sketches: Array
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
    piece_pairs: list[tuple[int, int]]
    first_row: int = 0


def candidates(
    executor: Executor, points: Points, left: Array, right: Array | None = None
) -> Generator[Pairs, None, None]:
    """Between `left` and `right`, or within `left`. In each pair the lower row comes first."""
    if not len(left) or (right is not None and not len(right)):
        return
    centres = find_centres(points.sketches, left if right is None else min(left, right, key=len))
    reach = radius(points.threshold)
    ours = divide(points.sketches, left, centres, points.narrow, reach)
    theirs = (
        ours if right is None else divide(points.sketches, right, centres, points.narrow, reach)
    )
    piece_pairs = [
        (a, b) for a in range(len(ours)) for b in range(a if right is None else 0, len(theirs))
    ]
    units = [_Unit(batch) for batch in batches(piece_pairs, _PIECE_PAIRS_PER_UNIT)]
    join = _Join(points, ours, theirs)
    while units:
        paused = []
        with closing(executor.map(_screen, join, units)) as results:
            for (a, b), rest in results:
                paused += rest
                if len(a):
                    yield np.minimum(a, b), np.maximum(a, b)
        units = paused


def _screen(join: _Join, unit: _Unit) -> tuple[Pairs, list[_Unit]]:
    found: list[Pairs] = [(np.empty(0, np.int64), np.empty(0, np.int64))]
    count = 0

    def result(rest: list[_Unit]) -> tuple[Pairs, list[_Unit]]:
        a, b = zip(*found, strict=True)
        return (np.concatenate(a), np.concatenate(b)), rest

    for done, (left, right) in enumerate(unit.piece_pairs):
        first_row = 0 if done else unit.first_row
        for next_row, pairs in _tiles(join.points, join.left[left], join.right[right], first_row):
            found.append(_look_again(join.points, *pairs))
            count += len(found[-1][0])
            if count > _CANDIDATES_PER_UNIT:
                return result([_Unit(unit.piece_pairs[done:], next_row)])
    return result([])


def _tiles(
    points: Points, left: Piece, right: Piece, first_row: int
) -> Iterator[tuple[int, Pairs]]:
    """Rows are sorted by distance to the plane, so the pairs within reach form a staircase."""
    our_steps, their_steps = left.steps[right.cell], right.steps[left.cell]
    ours = _within(our_steps, STEPS - int(their_steps.min()))
    theirs = _within(their_steps, STEPS - int(our_steps.min()))
    if not len(ours) or not len(theirs):
        return
    # With the last two columns swapped, a product is (radius² - distance²) / 2.
    a, b = left.factors.take(ours, axis=0), right.factors.take(theirs, axis=0)
    a[:, -2], a[:, -1] = a[:, -1] + radius(points.threshold) ** 2 / 2, 1
    starts = np.arange(first_row, len(ours), _TILE_ROWS)
    ends = np.searchsorted(their_steps[theirs], STEPS - our_steps[ours[starts]], side="right")
    products, passes = (np.empty(_TILE_ROWS * _TILE_COLUMNS, kind) for kind in (np.float32, bool))
    hits: list[Array] = []
    count = 0
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        block = a[start : start + _TILE_ROWS]
        for column in range(start if left is right else 0, end, _TILE_COLUMNS):
            others = b[column : min(end, column + _TILE_COLUMNS)]
            size = len(block) * len(others)
            np.matmul(block, others.T, out=products[:size].reshape(len(block), -1))
            places = np.greater_equal(products[:size], 0, out=passes[:size]).nonzero()[0]
            if len(places):
                hits.append(np.divmod(places, len(others)) + np.array([[start], [column]]))
                count += len(places)
        if hits and (count > _CANDIDATES_PER_UNIT or start == starts[-1]):
            i, j = np.concatenate(hits, axis=1)
            if left is right:
                i, j = i[i < j], j[i < j]
            yield start + _TILE_ROWS, (left.rows[ours[i]], right.rows[theirs[j]])
            hits, count = [], 0


def _within(steps: Array, most: int) -> Array:
    near = np.flatnonzero(steps <= most) if most >= 0 else np.empty(0, np.int64)
    return near[np.argsort(steps[near], kind="stable")]


def _look_again(points: Points, a: Array, b: Array) -> Pairs:
    allowed = points.may_pair(a, b)
    a, b = a[allowed], b[allowed]
    close = np.empty(len(a), bool)
    for span in spans(len(a), 512):
        gaps = points.sketches.take(a[span], axis=0) - points.sketches.take(b[span], axis=0)
        close[span] = np.einsum("ij,ij->i", gaps, gaps) <= radius(points.threshold) ** 2
    return a[close], b[close]
