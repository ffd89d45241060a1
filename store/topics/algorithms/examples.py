"""Adds centres for the texts that people moved to another topic."""

from dataclasses import replace

import numpy as np

from store.support.arrays import Array
from store.topics.algorithms.partition import link
from store.topics.algorithms.space import Centres, members_of

_ALIKE = 0.3  # mean cosine; moved texts that are this alike share a centre
# A few examples say little about how far their subject reaches, so a text must be this near to follow them.
_MIN_SCORE = 0.45


def with_examples(centres: Centres, points: Array, topics: Array) -> Centres:
    parts = np.zeros(len(points), np.int64)
    for rows in members_of(topics).values():
        parts[rows] = link(points[rows], _ALIKE)
    added = Centres.fit(centres.space, points, topics, parts)
    added = replace(added, floors=np.full(len(added.floors), _MIN_SCORE))
    return replace(centres.plus(added), examples=len(added.floors))
