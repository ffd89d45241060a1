"""Gives each text of a sample its topic: afresh, or carrying on from the last run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from store.arrays import Array, positions_by_value
from store.errors import UsageError, require_choice, require_positive
from store.topics import identity
from store.topics.evolve import Evolution
from store.topics.neighbours import nearest_neighbours, neighbour_graph
from store.topics.partition import METHODS, Partition, merge_down, partition
from store.topics.space import NO_TOPIC, Centres, Space, fit_among, script_of

_MOST_WITHOUT_TOPIC = 0.08


@dataclass(frozen=True)
class Settings:
    topics: int | None = None
    method: str = "auto"

    def __post_init__(self) -> None:
        require_positive("--topics", self.topics)
        require_choice("--method", self.method, METHODS)
        if self.topics and self.method == "hdbscan":
            raise UsageError("hdbscan finds the number of topics itself. Leave out --topics.")


@dataclass(frozen=True)
class Past:
    """What the last run, and people since, said of the sample."""

    topics: Array
    is_settled: Array
    first_free_id: int = 1
    # Topics that someone named, merged or hid: they keep their members.
    pinned: frozenset[int] = frozenset()
    merged: frozenset[int] = frozenset()
    # The share of settled documents that may change topic; None for a fresh run.
    budget: float | None = None
    allow_exception: bool = False


@dataclass(frozen=True)
class Fitted:
    points: Array
    topics: Array
    centres: Centres
    spent: float
    made_exception: bool


def fit_topics(
    vectors: Array, texts: Sequence[str], weights: Array, settings: Settings, past: Past
) -> Fitted:
    """`weights` are documents per text."""
    space = Space.fit(vectors, np.array([script_of(text) for text in texts]))
    points = space.project(vectors)
    previous = np.where(past.is_settled, past.topics, NO_TOPIC)
    is_pinned = np.isin(previous, list(past.pinned))
    found, graph = Partition(np.ones(len(points), np.int64), 1.0), None
    if len(points) > 1:
        neighbours = nearest_neighbours(points, texts)
        graph = neighbour_graph(neighbours)
        found = partition(points, neighbours, graph, settings.method, settings.topics)
    fresh = identity.match(previous, found.clusters, past.first_free_id, past.pinned)

    spent, made_exception = 0.0, False
    if past.budget is None or graph is None or not previous.any():
        topics, is_free = np.where(is_pinned, previous, fresh), ~is_pinned
        if settings.topics:
            topics = merge_down(points, topics, settings.topics, np.array(list(past.pinned)))
    else:
        costs = np.where(past.is_settled, weights, 0)
        evolution = Evolution(graph, found.resolution, previous, costs, is_pinned)
        topics = evolution.run(
            fresh,
            past.budget * costs.sum(),
            keep_count=bool(settings.topics),
            allow_exception=past.allow_exception,
        )
        is_free = ~past.is_settled | (topics != previous)
        spent, made_exception = evolution.spent / costs.sum(), evolution.made_exception

    if not settings.topics:
        topics = _dissolve_small(topics, weights, is_free)
    is_homeless = is_free & (topics == NO_TOPIC)
    topics[is_homeless] = Centres.fit(space, points, topics).place(points[is_homeless])[0]
    topics = _release_strays(space, points, topics, weights, is_free & ~is_homeless)
    topics = identity.number_new(topics, weights, past.first_free_id)
    parts = np.where(np.isin(topics, list(past.merged)), _large_parts(topics, found.clusters), 0)
    return Fitted(points, topics, Centres.fit(space, points, topics, parts), spent, made_exception)


def _dissolve_small(topics: Array, weights: Array, is_free: Array) -> Array:
    sizes = np.bincount(topics, weights)
    is_small = sizes < min(3 if weights.sum() < 1000 else 5, sizes[1:].max(initial=0))
    is_small[topics[~is_free]] = False
    return np.where(is_small[topics], NO_TOPIC, topics)


def _release_strays(
    space: Space, points: Array, topics: Array, weights: Array, is_free: Array
) -> Array:
    """A graph gives every text a home, however poorly it fits there."""
    centres = Centres.fit(space, points, topics)
    members = positions_by_value(topics)
    shortfall = np.zeros(len(points))
    for topic, floor in zip(centres.topic_ids.tolist(), centres.floors, strict=True):
        if len(members[topic]) >= 4 and floor > 0:
            shortfall[members[topic]] = floor - fit_among(points[members[topic]])
    strays = np.flatnonzero(is_free & (shortfall > 0))
    strays = strays[np.argsort(-shortfall[strays], kind="stable")]
    room = _MOST_WITHOUT_TOPIC * weights.sum() - weights[topics == NO_TOPIC].sum()
    released = topics.copy()
    released[strays[np.cumsum(weights[strays]) <= room]] = NO_TOPIC
    return released


def _large_parts(topics: Array, clusters: Array) -> Array:
    _, inverse, sizes = np.unique(
        topics * (clusters.max() + 1) + clusters, return_inverse=True, return_counts=True
    )
    return np.where(sizes[inverse] >= 5, clusters, 0)
