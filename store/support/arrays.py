"""Small helpers shared by the numerical code."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def unit(vectors: Array) -> Array:
    """Returns the rows scaled to length one. A zero row stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Array = vectors / np.where(lengths > 0, lengths, 1)
    return scaled


def spans(total: int, size: int) -> Iterator[slice]:
    """Yields slices of at most `size` that cover range(total)."""
    for start in range(0, total, size):
        yield slice(start, min(start + size, total))


def evenly_spaced(total: int, limit: int) -> Array:
    """Returns at most `limit` positions, spread evenly over range(total)."""
    return np.linspace(0, total - 1, min(total, limit)).astype(np.int64)


def positions_by_value(values: Array) -> dict[int, Array]:
    """Maps each distinct value to the positions where it occurs."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def top_columns(scores: Array, count: int) -> Array:
    """Returns the columns of each row's `count` highest scores, highest first."""
    rows, width = scores.shape
    depth = int((width / (2 * max(1, count))) ** 0.5)
    if depth < 4:
        columns = np.argpartition(scores, -count, axis=1)[:, -count:]
        order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1, kind="stable")
        return np.take_along_axis(columns, order, axis=1)
    # The best columns lie in the groups with the highest maxima, and a maximum is far quicker than a selection.
    groups = width // depth
    maxima = scores[:, : groups * depth].reshape(rows, depth, groups).max(axis=1)
    best = np.argpartition(maxima, -count, axis=1)[:, -count:]
    left_over = np.arange(groups * depth, width)
    columns = np.column_stack(
        [
            (best[:, :, None] + groups * np.arange(depth)).reshape(rows, count * depth),
            np.broadcast_to(left_over, (rows, len(left_over))),
        ]
    )
    return np.take_along_axis(
        columns, top_columns(np.take_along_axis(scores, columns, axis=1), count), axis=1
    )


def principal_axes(centred: Array) -> Array:
    """Returns the principal axes as orthonormal columns, the direction of most variance first."""
    if centred.shape[1] <= max(len(centred), 512):
        return np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1]
    axes: Array = np.linalg.svd(centred.astype(np.float64), full_matrices=False)[2].T
    return axes


def pack(**arrays: Any) -> bytes:
    """Serialises fitted state as plain arrays, so that loading it can never run code."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
