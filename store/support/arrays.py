"""Small helpers shared by the numerical code."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")


def unit(vectors: Array) -> Array:
    """Rows scaled to length one; a zero row stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Array = vectors / np.where(lengths > 0, lengths, 1)
    return scaled


def spans(total: int, size: int) -> Iterator[slice]:
    for start in range(0, total, size):
        yield slice(start, min(start + size, total))


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    batch: list[T] = []
    for item in items:
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


def evenly_spaced(total: int, most: int) -> Array:
    """At most `most` positions spread over range(total)."""
    return np.linspace(0, total - 1, min(total, most)).astype(np.int64)


def positions_by_value(values: Array) -> dict[int, Array]:
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def principal_axes(centred: Array) -> Array:
    """Orthonormal columns, the direction of most variance first."""
    if centred.shape[1] <= max(len(centred), 512):
        return np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1]
    axes: Array = np.linalg.svd(centred.astype(np.float64), full_matrices=False)[2].T
    return axes


def pack(**arrays: Any) -> bytes:
    """Fitted state as plain arrays: loading it can never run code."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
