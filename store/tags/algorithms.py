"""Learns one category from a description and a few answers, and estimates how many texts are in it.

Ridge regression scores the texts. The description's nearest texts stand in for the yeses that nobody has
given yet, and far texts for the noes. The answers, each scored while left out, then place the cut.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from store.support.arrays import Array, unit
from store.text.ngrams import Ngrams

# These were chosen on other labels of the tweets and Banking77 than the reported ones, and on YNAT.
_NEAREST = 20  # texts that are taken to be yeses, in a pile of a thousand or more
_SHORTEST = 20  # texts; the mean of fewer shows their subject rather than their length
_FAR = 800  # texts that are taken to be noes
_FAR_QUANTILE = 0.7
_WEIGHT_OF_NEAREST, _WEIGHT_OF_FAR = 0.3, 0.05  # against an answer or a description
_BIAS = 0.1  # the square of a constant feature
# Before any answer: where the cut lies between a middling text (0) and the best ones (1), and how sharp it is.
_CUT, _CUT_SPREAD = 0.5, 0.12
_SLOPE, _SLOPE_SPREAD = 12.0, 0.4
_MOST_ANSWERS = 1500  # the regression's time grows with the cube of this
# Questions are taken in turn at these multiples of the expected count, so that they also test the cut.
_ASK_AT = (1, 0.6, 1.8, 0.8, 1.3)
_MODEL_ERROR = 1.2  # widens the range, since the true curve is not logistic
QUESTIONS = 200


@dataclass(frozen=True)
class Pool:
    """The texts to learn among, in a random order."""

    mean: Array
    points: Array
    ngrams: Ngrams
    rows: Any
    # What all texts share, and what short ones do. Without these, a few words in another language would
    # be nearest to "ok" and "thanks".
    common_axes: Array

    @classmethod
    def fit(cls, vectors: Array, texts: Sequence[str]) -> "Pool":
        mean = vectors.sum(axis=0) / (len(vectors) + 1)
        ngrams, rows = Ngrams.fit(texts)
        common = [mean]
        if len(texts) >= _SHORTEST * 10:
            common.append(
                vectors[
                    np.argsort(list(map(len, texts)), kind="stable")[
                        : max(_SHORTEST, len(texts) // 20)
                    ]
                ].mean(axis=0)
            )
        return cls(
            mean,
            unit(vectors - mean),
            ngrams,
            rows.astype(np.float32),
            np.linalg.qr(np.array(common).T)[0],
        )


@dataclass(frozen=True)
class Tagger:
    """Plain arrays, so that it can be stored. The sum of weights and bias is the log of the odds."""

    mean: Array
    features: Array
    idf: Array
    vector_weights: Array
    ngram_weights: Array
    bias: Array

    def scores(self, vectors: Array, texts: Sequence[str]) -> Array:
        """From 0 to 1; a text has the tag from 0.5."""
        rows = Ngrams(self.features, self.idf).transform(texts)
        return _logistic(
            unit(vectors - self.mean) @ self.vector_weights + rows @ self.ngram_weights + self.bias
        )


@dataclass(frozen=True)
class Learned:
    tagger: Tagger
    # For each text of the pool.
    scores: Array
    # The true count is probably between these multiples of the tagged count.
    low: float
    high: float
    # Rows of the pool, those whose answers would teach most first.
    questions: Array


def _logistic(odds: Array) -> Array:
    chances: Array = 1 / (1 + np.exp(-np.clip(odds, -30, 30)))
    return chances


def learn(
    pool: Pool,
    weights: Array,
    descriptions: Sequence[str],
    described: Array,
    answers: Mapping[int, bool],
) -> Learned:
    """`weights` are documents per text, and `answers` are by row, the oldest first.

    `described` has the descriptions' vectors, with zeros where there is no model.
    """
    from scipy import sparse

    asked, said = np.array(list(answers), np.int64), np.array(list(answers.values()), bool)
    seeds = unit(described - described @ pool.common_axes @ pool.common_axes.T)
    seed_rows = (
        pool.ngrams.transform(descriptions).astype(np.float32) if descriptions else pool.rows[:0]
    )
    examples = asked[:0] if descriptions else asked[said]
    first = pool.points @ (seeds.sum(axis=0) + pool.points[examples].sum(axis=0))
    first += pool.rows @ (seed_rows.sum(axis=0) + pool.rows[examples].sum(axis=0))

    is_open = ~np.isin(np.arange(len(first)), asked)
    best = int(np.clip(len(first) // 30, 1, _NEAREST))
    nearest = np.argsort(-first, kind="stable")[:best]
    nearest = nearest[is_open[nearest] & (first[nearest] > 0)]
    far = np.flatnonzero(is_open & (first < np.quantile(first, _FAR_QUANTILE)))[:_FAR]
    fitted = np.concatenate([asked[-_MOST_ANSWERS:], nearest, far])
    counts = len(asked[-_MOST_ANSWERS:]), len(nearest), len(far), len(seeds)
    targets = np.concatenate([said[-_MOST_ANSWERS:], np.repeat([1.0, 0.0, 1.0], counts[1:])])
    trust = np.repeat([1, _WEIGHT_OF_NEAREST, _WEIGHT_OF_FAR, 1], counts)

    points, rows = (
        np.concatenate([pool.points[fitted], seeds]),
        sparse.vstack([pool.rows[fitted], seed_rows], "csr"),
    )
    inverse = np.linalg.inv(
        (points @ points.T + (rows @ rows.T).toarray()) / 2 + _BIAS + np.diag(1 / trust)
    )
    dual = inverse @ targets
    vector_weights, ngram_weights = (
        (dual @ part / 2).astype(np.float32) for part in (points, rows)
    )
    bias = _BIAS * dual.sum()
    raw = pool.points @ vector_weights + pool.rows @ ngram_weights + bias
    # Each is scored as if it had been left out.
    raw[fitted] = (targets - dual / np.diag(inverse))[: len(fitted)]

    middle = np.median(raw)
    scale = max(np.sort(raw)[-best:].mean() - middle, 1e-3)
    standard = (raw - middle) / scale
    low, expected, high = _count(standard[is_open], weights[is_open], standard[asked], said)
    ranked = np.flatnonzero(is_open)[np.argsort(-standard[is_open], kind="stable")]
    tagged = int(np.searchsorted(np.cumsum(weights[ranked]) - weights[ranked] / 2, expected))
    # Halfway between the last text that is in and the first that is not.
    cut = standard[ranked[tagged - 1 : tagged + 1]].mean() if 0 < tagged < len(ranked) else _CUT
    if not tagged and len(ranked):
        cut = max(_CUT, standard[ranked[0]] + 0.05)

    scores = _logistic(_SLOPE * (standard - cut))
    scores[asked] = said
    known = weights[asked] @ said
    size = max(1, weights @ (scores >= 0.5))
    factor = _SLOPE / scale
    offset = np.array(factor * (bias - middle) - _SLOPE * cut)
    tagger = Tagger(
        pool.mean,
        pool.ngrams.features,
        pool.ngrams.idf,
        factor * vector_weights,
        factor * ngram_weights,
        offset,
    )
    return Learned(
        tagger,
        scores,
        min(1, (known + low / _MODEL_ERROR) / size),
        max(1, (known + high * _MODEL_ERROR) / size),
        _questions(ranked, tagged),
    )


def _count(scores: Array, weights: Array, asked: Array, said: Array) -> Array:
    """The 5th, 50th and 95th percentile of the number of members, over all cuts and slopes that fit the answers."""
    cuts, slopes = (
        grid.reshape(-1, 1)
        for grid in np.meshgrid(np.linspace(-0.5, 1.5, 101), _SLOPE * 2 ** np.linspace(-1.5, 2, 8))
    )
    # Student's t with four degrees of freedom, so that answers can move the cut far.
    belief = (
        -2.5 * np.log1p(((cuts - _CUT) / _CUT_SPREAD) ** 2 / 4)
        - 0.5 * (np.log(slopes / _SLOPE) / _SLOPE_SPREAD) ** 2
    )
    belief = belief[:, 0] - np.logaddexp(0, -slopes * (asked - cuts) * np.where(said, 1, -1)).sum(
        axis=1
    )
    documents, edges = np.histogram(scores, 100, weights=weights)
    counts = _logistic(slopes * ((edges[1:] + edges[:-1]) / 2 - cuts)) @ documents
    chances = np.exp(belief - belief.max())
    percentiles: Array = np.quantile(
        counts, [0.05, 0.5, 0.95], weights=chances, method="inverted_cdf"
    )
    return percentiles


def _questions(ranked: Array, tagged: int) -> Array:
    distance = np.abs(np.arange(len(ranked)) - max(tagged, 1) * np.array(_ASK_AT)[:, None])
    in_turn = np.argsort(distance, axis=1, kind="stable")[:, :QUESTIONS].T.ravel()
    return ranked[list(dict.fromkeys(in_turn.tolist()))[:QUESTIONS]]
