"""Fits what the search index is made of: axes to sketch vectors on, and cells that group the sketches."""

import math
from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array, principal_axes, unit
from store.support.sketches import find_centres, sketch

# With this share of the variance, the best 1,000 sketches held 99% of the ten nearest vectors, also
# for queries from another field.
_EXPLAINED = 0.7
_WIDTH_STEP = 32  # numbers; whole vector instructions
_MAX_WIDTH = 512  # a wider row would be moved out of its table's page
_AXES_SAMPLE = 4096  # vectors
_CELL_SIZE = 1000  # vectors; `nearest_vectors` reads a fixed number of cells
_SAMPLE_PER_CELL = 30


def cell_count(vectors: int) -> int:
    return min(math.ceil(vectors / _CELL_SIZE), math.isqrt(vectors))


def sample_size(cells: int) -> int:
    return max(_AXES_SAMPLE, _SAMPLE_PER_CELL * cells)


@dataclass(frozen=True)
class Layout:
    mean: Array
    # Orthonormal columns.
    axes: Array
    # A unit row for each cell. A sketch belongs to the cell whose direction is closest to its own.
    directions: Array

    @classmethod
    def fit(cls, sample: Array, cells: int) -> "Layout":
        few = sample[:: max(1, len(sample) // _AXES_SAMPLE)]
        mean = few.mean(axis=0)
        axes = principal_axes(few - mean).astype(np.float32)
        variance = np.square((few - mean) @ axes).sum(axis=0).cumsum()
        needed = int(np.searchsorted(variance, _EXPLAINED * variance[-1])) + 2
        width = min(_MAX_WIDTH, _WIDTH_STEP * math.ceil(needed / _WIDTH_STEP))
        axes = np.ascontiguousarray(axes[:, : width - 1])
        points = unit((sample - mean) @ axes)
        return cls(mean, axes, unit(find_centres(points, np.arange(len(points)), cells)))

    def encode(self, vectors: Array) -> tuple[Array, Array]:
        """Returns each vector's cell and its sketch."""
        sketches = sketch(vectors, self.mean, self.axes)
        return (sketches[:, :-1] @ self.directions.T).argmax(axis=1), sketches
