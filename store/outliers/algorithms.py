"""How far a text is from its nearest neighbours and from every topic."""

import numpy as np

from store.support.arrays import Array, top_columns
from store.topics.algorithms.space import NO_TOPIC, Centres, Space

_NEIGHBOURS = 5  # fewer are noisy, and more would reach beyond a small topic
_NEAR_COPIES = 5  # an oddity that was reported more often than this is no longer one
_NEAR_COPY = 0.95  # the default threshold for duplicates
_TOPIC_WEIGHT = 0.25  # neighbours count for more, because a centre fits a wide topic poorly


def strangeness(
    raw: Array, space: Space, sample: Array, reference: Array, centres: Centres | None
) -> tuple[Array, Array]:
    points = space.project(raw)
    closeness = points @ reference.T
    count = min(1 + _NEAR_COPIES + _NEIGHBOURS, len(reference))
    near = top_columns(closeness, count)
    plain = np.einsum("ij,ikj->ik", raw, sample[near])
    order = np.argsort(-plain, axis=1)
    plain = np.take_along_axis(plain, order, axis=1)
    both = (
        plain + np.take_along_axis(closeness, np.take_along_axis(near, order, axis=1), axis=1)
    ) / 2
    # A text and its first few near-copies are not its neighbours, or a repeated oddity would look normal.
    skipped = np.minimum((plain >= _NEAR_COPY).sum(axis=1), min(1 + _NEAR_COPIES, count - 1))[
        :, None
    ]
    counted = (np.arange(count) >= skipped) & (np.arange(count) < skipped + _NEIGHBOURS)
    distance = 1 - (both * counted).sum(axis=1) / counted.sum(axis=1)
    if centres is None:
        return distance, np.full(len(raw), NO_TOPIC)
    topics, fit, _ = centres.nearest(points)
    return (1 - _TOPIC_WEIGHT) * distance + _TOPIC_WEIGHT * (1 - fit), topics
