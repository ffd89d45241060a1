"""Short stand-ins for vectors, and the cells that they are grouped in. Duplicates and search both use them."""

import numpy as np

from store.support.arrays import Array, evenly_spaced, positions_by_value, spans
from store.support.workers import Threads

_BLOCK = 2_000_000  # scores at a time


def sketch(vectors: Array, mean: Array, axes: Array) -> Array:
    """Returns each vector's coordinates on the orthonormal `axes`, followed by the length of what is left.

    Two sketches are never further apart than their vectors, so screening by sketches loses no close pair.
    """
    centred = vectors - mean
    coordinates = centred @ axes
    rest = np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", coordinates, coordinates)
    return np.column_stack([coordinates, np.sqrt(np.maximum(rest, 0))])


def find_centres(points: Array, rows: Array, count: int) -> Array:
    """Returns up to `count` centres, from a few rounds of k-means on a sample of the rows."""
    sample = points[rows[evenly_spaced(len(rows), 100 * count)]]
    centres: Array = sample[evenly_spaced(len(sample), count)]
    for _ in range(6 if count > 1 else 0):
        members = positions_by_value(nearest_centres(sample, centres))
        centres = np.array([sample[positions].mean(axis=0) for positions in members.values()])
    return centres


def nearest_centres(points: Array, centres: Array) -> Array:
    def for_block(_: None, span: slice) -> Array:
        nearest: Array = closeness_to(points[span], centres).argmax(axis=1)
        return nearest

    blocks = spans(len(points), 1 + _BLOCK // len(centres))
    return np.concatenate(list(Threads().map(for_block, None, blocks)))


def closeness_to(points: Array, centres: Array) -> Array:
    """Returns a score for each point and centre, which is highest for the point's nearest centre."""
    closeness: Array = points.astype(centres.dtype, copy=False) @ centres.T
    closeness -= (centres * centres).sum(axis=1) / 2
    return closeness
