"""Divides texts into clusters, with no regard to earlier runs. Clusters are numbered from 1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach
from graspologic_native import leiden_csr

from store.algorithms.topics.neighbours import nearest_neighbours, neighbour_graph
from store.support.arrays import Array, positions_by_value, principal_axes, unit
from store.support.workers import Threads

METHODS = ("auto", "kmeans", "hdbscan")
_RESOLUTIONS = 0.4 * 1.3 ** np.arange(22)  # from a handful of communities to several hundred
_LARGEST_WITH_TWO_PASSES = 12_000  # a second pass of Leiden polishes, at twice the time
_CLOSEST = 4  # neighbours that should share a community; chosen by AMI on the benchmark sets
_AGREEMENT_POWER = 5  # weighs reliability against detail; chosen in the same way
_PAST_THE_PEAK = 0.9  # a smaller dip in quality may be noise


@dataclass(frozen=True)
class Partition:
    clusters: Array
    resolution: float = 1.0
    graph: scipy.sparse.csr_array | None = None


def partition(points: Array, texts: Sequence[str], method: str, count: int | None) -> Partition:
    if len(points) == 1:
        return Partition(np.ones(1, np.int64))
    neighbours = nearest_neighbours(points, texts)
    graph = neighbour_graph(neighbours)
    best = _best_resolution(neighbours, graph, count if method == "auto" else None)
    clusters = best.clusters
    if method == "hdbscan":
        clusters = _by_density(points, neighbours)
    elif method == "kmeans" or (count and clusters.max() < count):
        clusters = _by_kmeans(points, min(count or int(clusters.max()), len(points)))
    elif count:
        clusters = merge_down(points, clusters, count)
    return Partition(clusters, best.resolution, graph)


def _best_resolution(
    neighbours: Array, graph: scipy.sparse.csr_array, count: int | None
) -> Partition:
    """Leiden communities, finer and finer, until detail costs more in reliability than it adds.

    Detail is the entropy of the cluster sizes. Reliability is the chance that a text's closest
    neighbours are in its own cluster: it stays high while splits follow real gaps in the data,
    and falls once they cut through a subject.
    """
    edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data

    passes = 2 if len(neighbours) <= _LARGEST_WITH_TWO_PASSES else 1

    def communities(_: None, resolution: float) -> Partition:
        found = leiden_csr(
            *edges, len(neighbours), resolution=resolution, iterations=passes, seed=1
        )[1]
        clusters = np.array([found[node] for node in range(len(neighbours))])
        return Partition(1 + np.unique(clusters, return_inverse=True)[1], resolution)

    # A subject in a small pile has few texts, so fewer neighbours can be expected to share it.
    closest = neighbours[:, : int(np.clip(len(neighbours) ** 0.5 / 4, 2, _CLOSEST))]
    best, highest = Partition(np.ones(len(neighbours), np.int64), 1.0), 0.0
    for candidate in Threads().map(communities, None, _RESOLUTIONS.tolist()):
        if count:
            best = candidate
            if candidate.clusters.max() >= count:
                break
            continue
        shares = np.bincount(candidate.clusters)[1:] / len(neighbours)
        agreement = np.mean(candidate.clusters[closest] == candidate.clusters[:, None])
        quality = -(shares @ np.log(shares)) * agreement**_AGREEMENT_POWER
        if quality > highest:
            best, highest = candidate, quality
        elif quality < _PAST_THE_PEAK * highest:
            break
    return best


def merge_down(points: Array, clusters: Array, count: int) -> Array:
    """Ward's merging, until `count` clusters are left."""
    members = positions_by_value(clusters)
    keys = np.array(list(members))
    sizes = np.array([len(rows) for rows in members.values()], float)
    means = np.array([points[rows].mean(axis=0) for rows in members.values()], float)
    merged = clusters.copy()
    while len(keys) > count:
        squares = (means * means).sum(axis=1)
        costs = (squares[:, None] + squares - 2 * means @ means.T) / (
            1 / sizes[:, None] + 1 / sizes
        )
        np.fill_diagonal(costs, np.inf)
        kept, gone = divmod(int(costs.argmin()), len(keys))
        means[kept] = np.average(means[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        sizes[kept] += sizes[gone]
        merged[merged == keys[gone]] = keys[kept]
        keys, sizes, means = (np.delete(column, gone, axis=0) for column in (keys, sizes, means))
    return merged


def _by_kmeans(points: Array, count: int) -> Array:
    from sklearn.cluster import KMeans

    clusters: Array = 1 + KMeans(count, n_init=3, random_state=0).fit_predict(points).astype(
        np.int64
    )
    return clusters


def _by_density(points: Array, neighbours: Array) -> Array:
    from sklearn.cluster import HDBSCAN

    # Density means little in hundreds of dimensions.
    smoothed = unit(points + sum(points[column] for column in neighbours[:, :10].T))
    reduced = unit(smoothed @ principal_axes(smoothed - smoothed.mean(axis=0))[:, :32])
    smallest = int(np.clip(len(points) ** 0.5 / 5, 2, 25))
    found = HDBSCAN(min_cluster_size=smallest, copy=False).fit_predict(reduced)
    clusters: Array = 1 + np.maximum(found, -1).astype(np.int64)
    return clusters if clusters.any() else clusters + 1
