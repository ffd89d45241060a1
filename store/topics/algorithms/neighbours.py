"""Each text's nearest neighbours, by meaning and by character n-grams."""

from collections.abc import Sequence

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach

from store.support.arrays import Array, spans, top_columns
from store.support.workers import Threads
from store.text.tfidf import inverse_document_frequencies, tfidf

_MAX_NEIGHBOURS = 30  # as is usual for Leiden on a k-nearest-neighbour graph
_NGRAM_WEIGHT = 0.5  # against the cosine; chosen by AMI on the benchmark sets
CHARACTERS_READ = 300  # a text names its subject early
_DENSE_ROWS = 32  # at a time, in a buffer that is used again
_BUCKETS = 1 << 16  # few collisions, and a dense row still fits the cache


def nearest_neighbours(points: Array, ngrams: scipy.sparse.csr_array | None = None) -> Array:
    """With `ngrams`, the vectors propose twice as many as are kept, and shared n-grams help to order them.

    Product names and jargon mean little to a model, but much to a topic.
    """
    count = min(_MAX_NEIGHBOURS, int(len(points) ** 0.5), len(points) - 1)
    proposed = min(2 * _MAX_NEIGHBOURS, len(points) - 1)

    def for_block(_: None, span: slice) -> Array:
        scores = points[span] @ points.T
        np.fill_diagonal(scores[:, span], -2)
        if ngrams is None:
            return top_columns(scores, count)
        near = top_columns(scores, proposed)
        closeness = np.take_along_axis(scores, near, axis=1)
        closeness += _NGRAM_WEIGHT * _products(ngrams, span, near)
        return np.take_along_axis(near, top_columns(closeness, count), axis=1)

    return np.concatenate(list(Threads().map(for_block, None, spans(len(points), 256))))


def _products(rows: scipy.sparse.csr_array, span: slice, near: Array) -> Array:
    """The dot products of each row in `span` with the rows that are `near` it."""
    products, dense = (
        np.empty(near.shape, np.float32),
        np.zeros((_DENSE_ROWS, _BUCKETS), np.float32),
    )
    for part in spans(len(near), _DENSE_ROWS):
        block = rows[span.start + part.start : span.start + part.stop].tocoo()
        dense[block.row, block.col] = block.data
        others = rows[near[part].ravel()]
        # Shifting each row's columns into its owner's stretch makes all the products one.
        starts = np.arange(block.shape[0], dtype=np.int32) * _BUCKETS
        columns = others.indices + np.repeat(starts, np.diff(others.indptr[:: near.shape[1]]))
        shifted = scipy.sparse.csr_array(
            (others.data, columns, others.indptr), (others.shape[0], dense.size)
        )
        products[part] = (shifted @ dense.ravel()).reshape(-1, near.shape[1])
        dense[block.row, block.col] = 0
    return products


def character_ngrams(texts: Sequence[str]) -> scipy.sparse.csr_array:
    """TF-IDF of hashed character 3-grams and 4-grams."""
    padded = [f" {' '.join(text[:CHARACTERS_READ].split())} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    rows, columns, mixed = [], [], np.zeros(len(codes) + 1, np.uint64)
    for size in range(1, 5):
        mixed = (mixed[:-1] + codes[size - 1 :]) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
        if size >= 3:
            inside = owners[: len(mixed)] == owners[size - 1 :]
            rows.append(owners[: len(mixed)][inside])
            columns.append((mixed[inside] >> np.uint64(48)).astype(np.int32))
    cells = np.concatenate(rows), np.concatenate(columns)
    counts = scipy.sparse.csr_array(
        (np.ones(len(cells[0]), np.float32), cells), (len(texts), _BUCKETS)
    )
    return tfidf(counts, inverse_document_frequencies(counts))


def neighbour_graph(neighbours: Array) -> scipy.sparse.csr_array:
    """Symmetric, with more weight on nearer neighbours."""
    size, count = neighbours.shape
    weights = np.tile(1 / (np.arange(count) + 3.0), size)
    one_way = scipy.sparse.csr_array(
        (weights, neighbours.ravel(), np.arange(size + 1) * count), (size, size)
    )
    graph = scipy.sparse.csr_array(one_way + one_way.T)
    graph.sort_indices()
    return graph
