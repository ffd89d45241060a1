"""Places texts in two dimensions: a sample by t-SNE, and the others beside their nearest in it."""

import numpy as np

from store.support.arrays import Array, positions_by_value, principal_axes, spans, unit
from store.topics.algorithms.space import NO_TOPIC, members_of

SIZE = 100  # a drawing is about this wide
_SPREAD = 1.25  # of each topic from its middle, since the pull packs it tighter than is readable
_GRID = 60  # cells across, when room is sought for a new topic


def draw(points: Array, topics: Array, themes: Array) -> Array:
    pulled = unit(points + 0.3 * _centre_of(points, topics) + 0.45 * _centre_of(points, themes))
    places = _flatten(pulled)
    for rows in members_of(topics).values():
        middle = np.median(places[rows], axis=0)
        away = places[rows] - middle
        # A few members land in other topics, where they would only confuse.
        lengths = np.linalg.norm(away, axis=1, keepdims=True) + 1e-9
        places[rows] = middle + _SPREAD * away * np.minimum(1, 2.2 * np.median(lengths) / lengths)
    places -= places.min(axis=0)
    return places * (SIZE / (places.max() or 1))


def _centre_of(points: Array, groups: Array) -> Array:
    """Two dimensions cannot hold every likeness, so the pull to these keeps each topic in one place."""
    centres = points.copy()
    for rows in members_of(groups).values():
        centres[rows] = unit(points[rows].sum(axis=0))
    return centres


def _principal(points: Array, count: int) -> Array:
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
    """Texts that have their places, and give others theirs."""

    def __init__(self, points: Array, topics: Array, places: Array) -> None:
        self._points, self._topics, self._places = points, topics, places
        self._step = 0.12 * SIZE / len(points) ** 0.5  # a part of the usual gap between two of them

    def has(self, topic: int) -> bool:
        return bool(topic == NO_TOPIC or topic in self._topics)

    def place(self, points: Array, topics: Array, seed: int) -> Array:
        """Each beside the nearest landmark of its topic."""
        places = np.empty((len(points), 2))
        for topic, rows in positions_by_value(topics).items():
            own = np.flatnonzero(self._topics == topic)
            own = own if len(own) else np.arange(len(self._topics))
            for span in spans(len(rows), 2000):
                places[rows[span]] = self._places[
                    own[(points[rows[span]] @ self._points[own].T).argmax(axis=1)]
                ]
        return places + np.random.default_rng(seed).normal(0, 2 * self._step, places.shape)

    def add_topic(self, topic: int, points: Array) -> None:
        """A new subject gets the nearest free spot, instead of being scattered over the old ones."""
        wanted = np.median(self.place(points, np.full(len(points), NO_TOPIC), topic), axis=0)
        radius = min(SIZE / 8, 2 * self._step * len(points) ** 0.5)
        across = np.linspace(
            self._places.min() - 3 * radius, self._places.max() + 3 * radius, _GRID
        )
        spots = np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 2)
        taken = self._places[self._topics != NO_TOPIC]
        spots = spots[np.argsort(np.linalg.norm(spots - wanted, axis=1))]
        free = next(
            (s for s in spots if (np.linalg.norm(taken - s, axis=1) > 1.5 * radius).all()), wanted
        )
        shape = _principal(points, 2)[:, :2]
        places = free + shape * (radius / (np.linalg.norm(shape, axis=1).max() or 1))
        self._points = np.concatenate([self._points, points])
        self._topics = np.concatenate([self._topics, np.full(len(points), topic)])
        self._places = np.concatenate([self._places, places])
