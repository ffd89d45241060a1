"""The space in which topics are compared, and the centres that place a document in one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array, pack, positions_by_value, unit, unpack
from store.text.language import language_of

NO_TOPIC = 0
_MIN_OF_A_LANGUAGE = 8  # the mean of fewer texts shows their subject rather than their language
_FIT_FLOOR = 0.5  # a text belongs to a topic if it scores this share of the members' median


@dataclass(frozen=True)
class Space:
    """Removes what all texts share, and what only tells their languages apart."""

    mean: Array
    language_axes: Array

    @classmethod
    def fit(cls, vectors: Array, texts: Sequence[str]) -> Space:
        languages = np.unique(list(map(language_of, texts)), return_inverse=True)[1]
        groups = [
            rows
            for rows in positions_by_value(languages).values()
            if len(rows) >= _MIN_OF_A_LANGUAGE
        ]
        axes = np.empty((0, vectors.shape[1]), np.float32)
        if len(groups) > 1 and vectors.shape[1] >= 32:
            means = np.array([vectors[rows].mean(axis=0) for rows in groups])
            axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][
                : len(groups) - 1
            ]
        # The mean of a few texts is mostly those texts, and removing it would leave nothing.
        return cls(vectors.sum(axis=0) / (len(vectors) + 1), axes)

    def project(self, vectors: Array) -> Array:
        centred = vectors - self.mean
        if len(self.language_axes):  # NumPy's product of empty matrices is slow
            centred -= centred @ self.language_axes.T @ self.language_axes
        return unit(centred)


@dataclass(frozen=True)
class Centres:
    space: Space
    directions: Array
    # A topic that is made of several clusters has a centre for each.
    topic_ids: Array
    floors: Array
    # The last this many centres are those of moved texts. They only count for a text that reaches their floor.
    examples: int = 0

    @classmethod
    def fit(cls, space: Space, points: Array, topics: Array, parts: Array | None = None) -> Centres:
        keys = topics if parts is None else topics * (parts.max() + 1) + parts
        groups = [rows for rows in positions_by_value(keys).values() if topics[rows[0]] != NO_TOPIC]
        directions = np.array([unit(points[rows].sum(axis=0)) for rows in groups], np.float32)
        floors = [floor_of(leave_one_out_scores(points[rows])) for rows in groups]
        ids = np.array([topics[rows[0]] for rows in groups], np.int64)
        return cls(space, directions.reshape(len(groups), points.shape[1]), ids, np.array(floors))

    def updated(self, new: Centres) -> Centres:
        """Returns these centres, with those of each topic in `new` replaced."""
        others = ~np.isin(self.topic_ids, new.topic_ids)
        return Centres(
            self.space, self.directions[others], self.topic_ids[others], self.floors[others]
        ).plus(new)

    def plus(self, more: Centres) -> Centres:
        return Centres(
            self.space,
            np.vstack([self.directions, more.directions]),
            np.concatenate([self.topic_ids, more.topic_ids]),
            np.concatenate([self.floors, more.floors]),
        )

    def nearest(self, points: Array, margin: float = 1) -> tuple[Array, Array, Array]:
        """The nearest topic, the score there, and whether that is `margin` times enough to belong to it."""
        if not len(self.topic_ids):
            return (
                np.full(len(points), NO_TOPIC),
                np.zeros(len(points)),
                np.zeros(len(points), bool),
            )
        scores = points @ self.directions.T
        first_example = len(self.floors) - self.examples
        to_examples = scores[:, first_example:]  # a view, so this writes to `scores`
        to_examples[to_examples < self.floors[first_example:]] = -1
        best, top = scores.argmax(axis=1), scores.max(axis=1)
        return self.topic_ids[best], top, top >= margin * self.floors[best]

    def place(self, points: Array) -> tuple[Array, Array]:
        topics, scores, fits = self.nearest(points)
        return np.where(fits, topics, NO_TOPIC), scores

    def scores_in(self, points: Array, topics: Array) -> Array:
        """Each point's score in the given topic; for one without a topic, in the nearest."""
        counts = (topics[:, None] == self.topic_ids) | (topics[:, None] == NO_TOPIC)
        scores: Array = np.where(counts, points @ self.directions.T, -1).max(axis=1, initial=-1)
        return np.minimum(scores, 1)

    def to_bytes(self) -> bytes:
        return pack(
            **vars(self.space), directions=self.directions, ids=self.topic_ids, floors=self.floors
        )

    @classmethod
    def from_bytes(cls, state: bytes) -> Centres:
        saved = unpack(state)
        space = Space(saved["mean"], saved["language_axes"])
        return cls(space, saved["directions"], saved["ids"], saved["floors"])


def floor_of(scores: Array) -> float:
    """The score that a text needs to belong to a topic whose members have these."""
    return _FIT_FLOOR * float(np.median(scores))


def leave_one_out_scores(points: Array) -> Array:
    """Each point's cosine to the others' centre, as a newcomer would score."""
    if len(points) == 1:
        return np.full(1, 1.5, np.float32)  # one text and its copies: only near-copies belong
    scores: Array = np.einsum("ij,ij->i", points, unit(points.sum(axis=0) - points))
    return scores


def directions_of(points: Array, members: Mapping[int, Array]) -> dict[int, Array]:
    return {key: unit(points[rows].sum(axis=0)) for key, rows in members.items()}


def members_of(topics: Array) -> dict[int, Array]:
    """Each topic's rows."""
    return {topic: rows for topic, rows in positions_by_value(topics).items() if topic != NO_TOPIC}
