"""Fits what the search index is made of: axes to sketch vectors on, and cells that group the sketches."""

import math

import numpy as np

from store.support.arrays import Array, evenly_spaced, principal_axes, unit
from store.support.sketches import find_centres, nearest_centres

# With this share of the variance, the best 1,000 sketches held 99% of the ten nearest vectors, also
# for queries from another field.
_EXPLAINED = 0.7
_WIDTH_STEP = 32  # numbers; whole vector instructions
_MAX_WIDTH = 512  # a wider row would be moved out of its table's page
AXES_SAMPLE = 4096  # vectors
_CELL_SIZE = 250  # vectors; `nearest_vectors` reads a fixed number of cells
_SAMPLE_PER_CELL = 25


def fit_axes(sample: Array) -> tuple[Array, Array]:
    """Returns the mean, and the orthonormal columns that vectors are sketched on."""
    mean = sample.mean(axis=0)
    axes = principal_axes(sample - mean).astype(np.float32)
    variance = np.square((sample - mean) @ axes).sum(axis=0).cumsum()
    needed = int(np.searchsorted(variance, _EXPLAINED * variance[-1])) + 2
    width = min(_MAX_WIDTH, _WIDTH_STEP * math.ceil(needed / _WIDTH_STEP))
    return mean, np.ascontiguousarray(axes[:, : width - 1])


def find_cells(coordinates: Array) -> tuple[Array, Array]:
    """Returns a unit direction for each cell, and each row's cell: the one whose direction is closest to its own."""
    # Past a million vectors the cells grow too, or sorting vectors into them would take quadratic time.
    count = min(math.ceil(len(coordinates) / _CELL_SIZE), 4 * math.isqrt(len(coordinates)))
    sample = unit(
        coordinates[evenly_spaced(len(coordinates), _SAMPLE_PER_CELL * count)].astype(np.float32)
    )
    directions = unit(find_centres(sample, np.arange(len(sample)), count))
    return directions, nearest_centres(coordinates, directions)
