"""Divides texts into clusters, with no regard to earlier runs. Clusters are numbered from 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads scipy.sparse on first use, which most commands never reach
from graspologic_native import leiden_csr

from store.support.arrays import Array, positions_by_value, principal_axes, unit
from store.support.workers import Threads
from store.topics.algorithms.features import joint_features
from store.topics.algorithms.neighbours import character_ngrams, nearest_neighbours, neighbour_graph
from store.topics.algorithms.tone import Tones

METHODS = ("auto", "kmeans", "hdbscan")
_STEP = 1.3
_RESOLUTIONS = 0.4 * _STEP ** np.arange(22)  # from a handful of communities to several hundred
_LARGEST_WITH_TWO_PASSES = 12_000  # a second pass of Leiden polishes, at twice the time
_CLOSEST = 4  # neighbours that should share a community; chosen by AMI on the benchmark sets
_AGREEMENT_POWER = 5  # weighs reliability against detail; chosen in the same way
SMALL_PILE = 1000  # texts
_AS_GOOD = 0.985  # in a small pile, one neighbour can change the quality this much
_PAST_THE_PEAK = 0.9  # a smaller dip in quality may be noise
# A pile is clean if its natural clusters keep neighbours together this well, or are this tight.
_CLEAN_AGREEMENT = 0.88
_CLEAN_COHESION = 0.5
# Raw feedback has no clear gaps, so its natural clusters are too broad to name. They are cut at a
# resolution this many times higher, within these bounds. Chosen on the tweets and the broker's reviews.
_FINER = 1.3
_SPECIFIC = 2.4, 4.0
_PRAISE_RESOLUTION = 1.0  # nobody has to act on praise, so it needs less detail
# A small pile is cut less finely, so that its topics have texts to name them.
_TEXTS_FOR_RESOLUTION_ONE = 200
# Such a cut also divides a large problem. Its parts are joined again by a mix of two measures: the cosine
# of their centres, and how often coarser cuts keep them together. Chosen in the same way.
_COARSER, _COARSE_CUTS = 0.3, 6
_WEIGHT_OF_COARSE_CUTS = 1 / 3
_ONE_PROBLEM = 0.53
_MIN_TEXTS_APART = 30  # praise is only clustered apart if both it and the rest have this many
_NEIGHBOURS_VOTE = 0.2  # against the cosine to a centre; chosen on the tweets and SIB-200
_LOOK_ALIKE = 0.65  # cosine of two centres, above which a reader sees one subject
# Among several languages, a sentence and its translations form a knot that splits off from their subject.
# Centring pushes a few clusters far apart, so this much lower cosine already shows that.
_LOOK_ALIKE_AMONG_FEW = 0.4
_FEW_CLUSTERS = 15
_MAX_FOR_KMEANS_PLUS_PLUS = 300
_MAX_FROM_LEIDEN = 1500  # clusters; the finest resolution gives fewer


@dataclass(frozen=True)
class Partition:
    clusters: Array
    resolution: float = 1.0
    graph: scipy.sparse.csr_array | None = None
    neighbours: Array | None = None
    # False for a pile without clear gaps, whose clusters were cut finer than it suggests.
    is_clean: bool = True
    tones: Tones | None = None


def partition(
    points: Array,
    texts: Sequence[str],
    method: str,
    count: int | None,
    *,
    has_languages: bool = False,
    read_tones: Callable[[Array], Tones] | None = None,
) -> Partition:
    """`read_tones` is given each text's nearest neighbours."""
    if len(points) == 1:
        return Partition(np.ones(1, np.int64))
    ngrams = character_ngrams(texts)
    neighbours = nearest_neighbours(points, ngrams)
    tones = read_tones(neighbours) if read_tones else Tones.unknown(len(points))
    graph = neighbour_graph(neighbours)
    best = (
        _communities(graph, float(_RESOLUTIONS[-1]))
        if count and count > _MAX_FROM_LEIDEN
        else _best_resolution(neighbours, graph, count if method == "auto" else None)
    )
    if not count and method != "hdbscan":
        if not _is_clean(points, neighbours, best.clusters):
            best = _specific(points, texts, ngrams, best, tones.is_praise)
            graph = best.graph
        elif has_languages and best.clusters.max() <= _FEW_CLUSTERS:
            best = replace(best, clusters=_joined(points, best.clusters, _LOOK_ALIKE_AMONG_FEW))
        elif len(points) <= SMALL_PILE:  # the near-copies of each wording can form a cluster
            best = replace(best, clusters=_joined(points, best.clusters, _LOOK_ALIKE))
    clusters = best.clusters
    if method == "hdbscan":
        clusters = _by_density(points, neighbours)
    elif method == "kmeans" or (count and clusters.max() < count):
        clusters = _by_kmeans(points, min(count or int(clusters.max()), len(points)))
    elif count:
        clusters = merge_down(points, clusters, count)
    return replace(best, clusters=clusters, graph=graph, neighbours=neighbours, tones=tones)


def _communities(graph: scipy.sparse.csr_array, resolution: float, seed: int = 1) -> Partition:
    size = graph.shape[0]
    edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data
    passes = 2 if size <= _LARGEST_WITH_TWO_PASSES else 1
    found = leiden_csr(*edges, size, resolution=resolution, iterations=passes, seed=seed)[1]
    return Partition(_renumbered(np.array([found[node] for node in range(size)])), resolution)


def _renumbered(clusters: Array) -> Array:
    return 1 + np.unique(clusters, return_inverse=True)[1]


def _agreement(neighbours: Array, clusters: Array) -> float:
    """The chance that a text's closest neighbours are in its own cluster."""
    # A subject in a small pile has few texts, so fewer neighbours can be expected to share it.
    closest = neighbours[:, : int(np.clip(len(neighbours) ** 0.5 / 4, 2, _CLOSEST))]
    return float(np.mean(clusters[closest] == clusters[:, None]))


def _best_resolution(
    neighbours: Array, graph: scipy.sparse.csr_array, count: int | None
) -> Partition:
    """Leiden communities, finer and finer, until detail costs more in agreement than it adds.

    Detail is the entropy of the cluster sizes. Agreement stays high while splits follow real gaps
    in the data, and falls once they cut through a subject.
    """

    def quality_of(found: Partition) -> float:
        shares = np.bincount(found.clusters)[1:] / len(neighbours)
        return (
            -float(shares @ np.log(shares))
            * _agreement(neighbours, found.clusters) ** _AGREEMENT_POWER
        )

    # The quality of a large graph changes smoothly, so every third resolution shows where its peak is.
    is_coarse = not count and len(neighbours) > _LARGEST_WITH_TWO_PASSES
    best, highest = Partition(np.ones(len(neighbours), np.int64), 1.0), 0.0
    for candidate in Threads().map(
        _communities, graph, _RESOLUTIONS[:: 3 if is_coarse else 1].tolist()
    ):
        if count:
            best = candidate
            if candidate.clusters.max() >= count:
                break
            continue
        quality = quality_of(candidate)
        if quality > highest:
            best, highest = candidate, quality
        elif len(neighbours) <= SMALL_PILE and quality >= _AS_GOOD * highest:
            best = candidate  # two subjects in one topic mislead more than one subject in two
        elif quality < _PAST_THE_PEAK * highest:
            break
    beside = [best.resolution / _STEP, best.resolution * _STEP] if is_coarse else []
    return max([best, *Threads().map(_communities, graph, beside)], key=quality_of)


def _membership(clusters: Array) -> scipy.sparse.csr_array:
    rows = np.arange(len(clusters))
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, clusters - 1)))


def _is_clean(points: Array, neighbours: Array, clusters: Array) -> bool:
    cohesion = np.linalg.norm(_membership(clusters).T @ points, axis=1).sum() / len(points)
    return cohesion >= _CLEAN_COHESION or _agreement(neighbours, clusters) >= _CLEAN_AGREEMENT


def _specific(
    points: Array,
    texts: Sequence[str],
    ngrams: scipy.sparse.csr_array,
    natural: Partition,
    is_praise: Array,
) -> Partition:
    """Clusters raw feedback finely, by meaning and words together, and its praise apart from the rest."""
    wanted = float(np.clip(_FINER * natural.resolution, *_SPECIFIC))
    sides = [(np.flatnonzero(~is_praise), wanted), (np.flatnonzero(is_praise), _PRAISE_RESOLUTION)]
    if min(len(rows) for rows, _ in sides) < _MIN_TEXTS_APART:
        sides = [(np.arange(len(points)), wanted)]
    clusters, graphs, resolutions = np.zeros(len(points), np.int64), [], []
    for rows, resolution in sides:
        features = joint_features(points[rows], [texts[row] for row in rows.tolist()], ngrams[rows])
        graph = neighbour_graph(nearest_neighbours(features))
        fine = _communities(
            graph, min(resolution, max(1, len(rows) / _TEXTS_FOR_RESOLUTION_ONE) ** 0.5)
        )
        refined = _moved_to_centres(features, graph, fine.clusters)
        if not is_praise[rows].all():
            refined = _rejoined(points[rows], graph, refined, fine.resolution)
        clusters[rows] = clusters.max() + refined
        graphs.append(graph)
        resolutions.append(
            fine.resolution * len(points) / len(rows)
        )  # the same cut of the whole graph
    order = np.argsort(np.concatenate([rows for rows, _ in sides]))
    whole = scipy.sparse.block_diag(graphs, "csr")[order][:, order]
    return Partition(clusters, resolutions[0], whole, is_clean=False)


def _moved_to_centres(features: Array, graph: scipy.sparse.csr_array, clusters: Array) -> Array:
    """A graph's community can trail off into other subjects, so each text moves to the nearest centre."""
    for _ in range(2):
        members = _membership(clusters)
        sums = members.T @ features
        scores = features @ unit(sums).T
        scores[np.arange(len(features)), clusters - 1] = np.einsum(
            "ij,ij->i", features, unit(sums[clusters - 1] - features)
        )
        votes = (graph @ members).toarray() / graph.sum(axis=1)[:, None]
        clusters = _renumbered((scores + _NEIGHBOURS_VOTE * votes).argmax(axis=1))
    return clusters


def _rejoined(
    points: Array, graph: scipy.sparse.csr_array, clusters: Array, resolution: float
) -> Array:
    def coarse_cut(_: None, seed: int) -> Array:
        return _communities(graph, _COARSER * resolution, seed).clusters

    members = _membership(clusters).T
    # The product of two such rows is the chance that a text of each cluster is in one community.
    spreads = [
        (members @ _membership(cut)).toarray() / members.sum(axis=1)[:, None]
        for cut in Threads().map(coarse_cut, None, range(_COARSE_CUTS))
    ]
    centres = (1 - _WEIGHT_OF_COARSE_CUTS) ** 0.5 * unit(members @ points)
    together = (_WEIGHT_OF_COARSE_CUTS / _COARSE_CUTS) ** 0.5 * np.hstack(spreads)
    return _renumbered(link(np.hstack([centres, together]), _ONE_PROBLEM)[clusters - 1])


def _joined(points: Array, clusters: Array, min_cosine: float) -> Array:
    directions = unit(_membership(clusters).T @ points)
    return _renumbered(link(directions, min_cosine)[clusters - 1])


def link(directions: Array, min_cosine: float) -> Array:
    """Numbers groups from 1 by average linkage: two are joined if their mean cosine is `min_cosine` or more."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(directions) == 1:
        return np.ones(1, np.int64)
    distances = np.maximum(0, 1 - (directions @ directions.T)[np.triu_indices(len(directions), 1)])
    groups: Array = fcluster(linkage(distances, "average"), 1 - min_cosine, "distance").astype(
        np.int64
    )
    return groups


def merge_down(points: Array, clusters: Array, count: int) -> Array:
    """Ward's merging, until `count` clusters are left. The larger of two keeps its number."""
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
        larger, smaller = sorted(
            divmod(int(costs.argmin()), len(keys)), key=lambda index: -sizes[index]
        )
        means[larger] = np.average(
            means[[larger, smaller]], axis=0, weights=sizes[[larger, smaller]]
        )
        sizes[larger] += sizes[smaller]
        merged[merged == keys[smaller]] = keys[larger]
        keys, sizes, means = (np.delete(column, smaller, axis=0) for column in (keys, sizes, means))
    return merged


def _by_kmeans(points: Array, count: int) -> Array:
    from sklearn.cluster import KMeans

    # k-means++ passes over all points several times for each centre, and with many centres gains little.
    model = (
        KMeans(count, n_init=3, random_state=0)
        if count <= _MAX_FOR_KMEANS_PLUS_PLUS
        else KMeans(count, init="random", n_init=1, max_iter=20, random_state=0)
    )
    clusters: Array = 1 + model.fit_predict(points).astype(np.int64)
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
