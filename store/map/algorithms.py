"""Lays texts out in two dimensions: a sample by t-SNE, and each other text beside its nearest sampled one."""

import numpy as np

from store.support.arrays import Array, positions_by_value, principal_axes, spans, unit
from store.topics.algorithms.space import NO_TOPIC, members_of

SIZE = 100  # a drawing is about this wide
# Each topic is enlarged by this factor, since pulling texts to their centroid packs them too tightly to read.
_SPREAD = 1.25
_GRID = 60  # cells per side of the grid that is searched for room for a new topic


def draw(points: Array, topics: Array, themes: Array) -> Array:
    """Returns a position for each point, by t-SNE after pulling it towards its topic's and theme's centroids.

    Two dimensions cannot show every similarity, so without the pull a topic could be split across the map.
    """
    pulled = unit(points + 0.3 * _centroids(points, topics) + 0.45 * _centroids(points, themes))
    positions = _flatten(pulled)
    for rows in members_of(topics).values():
        centre = np.median(positions[rows], axis=0)
        offsets = positions[rows] - centre
        # Stray members are moved closer, since they would otherwise land in other topics.
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9
        positions[rows] = centre + _SPREAD * offsets * np.minimum(
            1, 2.2 * np.median(lengths) / lengths
        )
    positions -= positions.min(axis=0)
    return positions * (SIZE / (positions.max() or 1))


def _centroids(points: Array, groups: Array) -> Array:
    """Returns the centroid of each point's group, or the point itself if it has no group."""
    centres = points.copy()
    for rows in members_of(groups).values():
        centres[rows] = unit(points[rows].sum(axis=0))
    return centres


def _principal(points: Array, count: int) -> Array:
    """Returns the first `count` principal components, and a column of zeros so that there are at least two."""
    centred = points - points.mean(axis=0)
    return np.column_stack(
        [centred @ principal_axes(centred)[:, :count], np.zeros((len(points), 1))]
    )


def _flatten(points: Array) -> Array:
    from sklearn.manifold import TSNE

    reduced = _principal(points, 64)
    if len(points) < 10 or not reduced[:, 0].any():
        return reduced[:, :2]
    model = TSNE(
        perplexity=min(30, len(points) / 5),
        early_exaggeration=6,
        max_iter=400,
        angle=0.7,
        random_state=0,
    )
    return np.asarray(model.fit_transform(reduced), float)


class Landmarks:
    """Texts that already have a position. Other texts are placed next to them."""

    def __init__(self, points: Array, topics: Array, positions: Array) -> None:
        self._points, self._topics, self._positions = points, topics, positions
        # A fraction of the usual gap between landmarks.
        self._step = 0.12 * SIZE / len(points) ** 0.5

    def has(self, topic: int) -> bool:
        return bool(topic == NO_TOPIC or topic in self._topics)

    def place(self, points: Array, topics: Array, seed: int) -> Array:
        """Returns a position for each point: that of the nearest landmark in its topic, plus a little noise."""
        positions = np.empty((len(points), 2))
        for topic, rows in positions_by_value(topics).items():
            candidates = np.flatnonzero(self._topics == topic)
            candidates = candidates if len(candidates) else np.arange(len(self._topics))
            for span in spans(len(rows), 2000):
                positions[rows[span]] = self._positions[
                    candidates[(points[rows[span]] @ self._points[candidates].T).argmax(axis=1)]
                ]
        return positions + np.random.default_rng(seed).normal(0, 2 * self._step, positions.shape)

    def add_topic(self, topic: int, points: Array) -> None:
        """Adds landmarks for a new topic at the nearest free spot, so that it is not scattered over the old topics."""
        wanted = np.median(self.place(points, np.full(len(points), NO_TOPIC), topic), axis=0)
        radius = min(SIZE / 8, 2 * self._step * len(points) ** 0.5)
        across = np.linspace(
            self._positions.min() - 3 * radius, self._positions.max() + 3 * radius, _GRID
        )
        spots = np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 2)
        taken = self._positions[self._topics != NO_TOPIC]
        spots = spots[np.argsort(np.linalg.norm(spots - wanted, axis=1))]
        free = next(
            (s for s in spots if (np.linalg.norm(taken - s, axis=1) > 1.5 * radius).all()), wanted
        )
        shape = _principal(points, 2)[:, :2]
        positions = free + shape * (radius / (np.linalg.norm(shape, axis=1).max() or 1))
        self._points = np.concatenate([self._points, points])
        self._topics = np.concatenate([self._topics, np.full(len(points), topic)])
        self._positions = np.concatenate([self._positions, positions])
