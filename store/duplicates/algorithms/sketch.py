"""Chooses the axes of the sketches by which pairs are screened, and how many of them each pass uses."""

import math
from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array, principal_axes
from store.support.sketches import sketch

# Multiples of eight, which suit vector instructions.
_WIDTHS = (16, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512)
_MANY_ROWS = 200_000  # from here, wider sketches measured faster
# The cost of checking a candidate again on its full sketch, in units of one multiply-add in a tile.
_CANDIDATE_COST = 12_000
_TILE_OVERHEAD = 8  # in the same units, for comparing and collecting a product


def radius(threshold: float) -> float:
    """Returns the largest distance between duplicates, with slack for float32 sums and 16-bit storage."""
    return math.sqrt(2 * (1 - threshold) + 1e-4) + 0.004


def shorten(sketches: Array, width: int) -> Array:
    """Returns sketches of the first `width` axes, followed by the length of the rest."""
    rest = sketches[:, width:]
    return np.column_stack([sketches[:, :width], np.sqrt(np.einsum("ij,ij->i", rest, rest))])


@dataclass(frozen=True)
class Basis:
    mean: Array
    axes: Array
    # The first pass uses this many axes. Pairs that pass it are checked again on all axes.
    narrow: int

    @property
    def width(self) -> int:
        return int(self.axes.shape[1]) + 1

    def sketch(self, vectors: Array) -> Array:
        return sketch(vectors, self.mean, self.axes)


def sample_size(dimensions: int) -> int:
    return min(4096, max(256, 2_000_000 // dimensions))


def fit_basis(sample: Array, threshold: float, rows: int) -> Basis:
    """Fits the axes to a sample. The sample only affects speed, since any orthonormal axes give a true bound."""
    mean = sample.mean(axis=0)
    axes = principal_axes(sample - mean)[:, : _WIDTHS[-1]].astype(np.float32)
    trial = Basis(mean, axes, 0).sketch(sample[:: max(1, len(sample) // 1400)])
    # Candidates grow with the square of the rows, while cells skip ever more of the tiles.
    wide, candidate_cost = (
        (192, 8 * _CANDIDATE_COST) if rows > _MANY_ROWS else (128, _CANDIDATE_COST)
    )
    narrow = _cheapest_width(trial[0::2], trial[1::2], radius(threshold), candidate_cost)
    return Basis(mean, np.ascontiguousarray(axes[:, : max(wide, 3 * narrow)]), narrow)


def _cheapest_width(left: Array, right: Array, reach: float, candidate_cost: int) -> int:
    """Returns the number of axes for the first pass that has the lowest estimated cost per pair."""
    available: int = left.shape[1] - 1
    best, lowest_cost = available, math.inf
    for width in sorted({min(width, available) for width in _WIDTHS}):
        if width > lowest_cost:
            break
        a, b = shorten(left, width), shorten(right, width)
        squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
        passing = np.count_nonzero(squared <= reach**2) / max(1, squared.size)
        cost = width + _TILE_OVERHEAD + passing * candidate_cost
        if cost < lowest_cost:
            best, lowest_cost = width, cost
    return best
