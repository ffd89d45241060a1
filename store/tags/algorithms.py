"""Learns one category from a description and a few answers, and estimates how many texts are in it.

Ridge regression scores the texts. The texts nearest to the description serve as positive examples, and
distant texts as negative ones. The answers' leave-one-out scores then set the cut, which is the score from
which a text has the tag.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from store.support.arrays import Array, unit
from store.text.ngrams import Ngrams

# These were chosen on other labels of the tweets and Banking77 than the reported ones, and on YNAT.
_NEAREST = 20  # texts assumed to be positive, in a pool of a thousand or more
_MIN_SHORT_TEXTS = 20  # the mean of fewer would reflect their subject, not their shortness
_FAR = 800  # texts assumed to be negative
_FAR_QUANTILE = 0.7  # they are drawn from the texts that score below this quantile
_WEIGHT_OF_NEAREST, _WEIGHT_OF_FAR = 0.3, 0.05  # relative to an answer or a description
_BIAS = 0.1  # the square of a constant feature
# Priors, each with its spread: the cut, on a scale from the median text (0) to the best ones (1), and the
# slope of the logistic curve around it.
_CUT, _CUT_SPREAD = 0.5, 0.12
_SLOPE, _SLOPE_SPREAD = 12.0, 0.4
_MAX_ANSWERS = 1500  # the regression's time grows with the cube of this
# Questions are taken in turn from the ranks at these multiples of the expected count, so that they also test
# the cut.
_ASK_AT = (1, 0.6, 1.8, 0.8, 1.3)
_MODEL_ERROR = 1.2  # widens the range, since the true curve is not logistic
QUESTIONS = 200  # how many are prepared for each tag


@dataclass(frozen=True)
class Pool:
    """The texts that tags are fitted on, in a random order."""

    mean: Array
    points: Array
    ngrams: Ngrams
    rows: Any
    # The directions that all texts share, and that short texts share. Unless they are removed from a
    # description, a few words in another language would be nearest to "ok" and "thanks".
    common_axes: Array

    @classmethod
    def fit(cls, vectors: Array, texts: Sequence[str]) -> "Pool":
        mean = vectors.sum(axis=0) / (len(vectors) + 1)
        ngrams, rows = Ngrams.fit(texts)
        common = [mean]
        if len(texts) >= _MIN_SHORT_TEXTS * 10:
            common.append(
                vectors[
                    np.argsort(list(map(len, texts)), kind="stable")[
                        : max(_MIN_SHORT_TEXTS, len(texts) // 20)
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
    """A fitted tag as plain arrays, so that it can be stored. The weighted features plus the bias are log-odds."""

    mean: Array
    features: Array
    idf: Array
    vector_weights: Array
    ngram_weights: Array
    bias: Array

    def scores(self, vectors: Array, texts: Sequence[str]) -> Array:
        """Returns each text's score, from 0 to 1. A text has the tag if it scores at least 0.5."""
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
    # Rows of the pool to ask about, the most informative first.
    questions: Array


def _logistic(log_odds: Array) -> Array:
    probabilities: Array = 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))
    return probabilities


def learn(
    pool: Pool,
    weights: Array,
    descriptions: Sequence[str],
    described: Array,
    answers: Mapping[int, bool],
) -> Learned:
    """Fits a tag to its descriptions and answers.

    `weights` has the number of documents with each text. `answers` are keyed by row of the pool, the oldest
    first. `described` has the descriptions' vectors, which are zeros if there is no model.
    """
    from scipy import sparse

    asked, is_yes = np.array(list(answers), np.int64), np.array(list(answers.values()), bool)
    seeds = unit(described - described @ pool.common_axes @ pool.common_axes.T)
    seed_rows = (
        pool.ngrams.transform(descriptions).astype(np.float32) if descriptions else pool.rows[:0]
    )
    examples = asked[:0] if descriptions else asked[is_yes]
    initial_scores = pool.points @ (seeds.sum(axis=0) + pool.points[examples].sum(axis=0))
    initial_scores += pool.rows @ (seed_rows.sum(axis=0) + pool.rows[examples].sum(axis=0))

    is_unanswered = ~np.isin(np.arange(len(initial_scores)), asked)
    top_count = int(np.clip(len(initial_scores) // 30, 1, _NEAREST))
    nearest = np.argsort(-initial_scores, kind="stable")[:top_count]
    nearest = nearest[is_unanswered[nearest] & (initial_scores[nearest] > 0)]
    far = np.flatnonzero(
        is_unanswered & (initial_scores < np.quantile(initial_scores, _FAR_QUANTILE))
    )[:_FAR]
    fitted = np.concatenate([asked[-_MAX_ANSWERS:], nearest, far])
    counts = len(asked[-_MAX_ANSWERS:]), len(nearest), len(far), len(seeds)
    targets = np.concatenate([is_yes[-_MAX_ANSWERS:], np.repeat([1.0, 0.0, 1.0], counts[1:])])
    example_weights = np.repeat([1, _WEIGHT_OF_NEAREST, _WEIGHT_OF_FAR, 1], counts)

    points, rows = (
        np.concatenate([pool.points[fitted], seeds]),
        sparse.vstack([pool.rows[fitted], seed_rows], "csr"),
    )
    inverse = np.linalg.inv(
        (points @ points.T + (rows @ rows.T).toarray()) / 2 + _BIAS + np.diag(1 / example_weights)
    )
    dual = inverse @ targets
    vector_weights, ngram_weights = (
        (dual @ part / 2).astype(np.float32) for part in (points, rows)
    )
    bias = _BIAS * dual.sum()
    raw = pool.points @ vector_weights + pool.rows @ ngram_weights + bias
    # Rows that were fitted on get their leave-one-out score.
    raw[fitted] = (targets - dual / np.diag(inverse))[: len(fitted)]

    median = np.median(raw)
    scale = max(np.sort(raw)[-top_count:].mean() - median, 1e-3)
    standardised = (raw - median) / scale
    low, expected, high = _count(
        standardised[is_unanswered], weights[is_unanswered], standardised[asked], is_yes
    )
    ranked = np.flatnonzero(is_unanswered)[np.argsort(-standardised[is_unanswered], kind="stable")]
    tagged = int(np.searchsorted(np.cumsum(weights[ranked]) - weights[ranked] / 2, expected))
    # Halfway between the last text that is in and the first that is not.
    cut = standardised[ranked[tagged - 1 : tagged + 1]].mean() if 0 < tagged < len(ranked) else _CUT
    if not tagged and len(ranked):
        cut = max(_CUT, standardised[ranked[0]] + 0.05)

    scores = _logistic(_SLOPE * (standardised - cut))
    scores[asked] = is_yes
    known = weights[asked] @ is_yes
    size = max(1, weights @ (scores >= 0.5))
    factor = _SLOPE / scale
    offset = np.array(factor * (bias - median) - _SLOPE * cut)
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


def _count(scores: Array, weights: Array, answered_scores: Array, is_yes: Array) -> Array:
    """Returns the 5th, 50th and 95th percentile of the number of members.

    The percentiles are over a grid of cuts and slopes, each weighted by its posterior probability given the
    answers.
    """
    cuts, slopes = (
        grid.reshape(-1, 1)
        for grid in np.meshgrid(np.linspace(-0.5, 1.5, 101), _SLOPE * 2 ** np.linspace(-1.5, 2, 8))
    )
    # Student's t with four degrees of freedom, so that answers can move the cut far.
    log_posterior = (
        -2.5 * np.log1p(((cuts - _CUT) / _CUT_SPREAD) ** 2 / 4)
        - 0.5 * (np.log(slopes / _SLOPE) / _SLOPE_SPREAD) ** 2
    )
    log_posterior = log_posterior[:, 0] - np.logaddexp(
        0, -slopes * (answered_scores - cuts) * np.where(is_yes, 1, -1)
    ).sum(axis=1)
    documents, edges = np.histogram(scores, 100, weights=weights)
    counts = _logistic(slopes * ((edges[1:] + edges[:-1]) / 2 - cuts)) @ documents
    posterior = np.exp(log_posterior - log_posterior.max())
    percentiles: Array = np.quantile(
        counts, [0.05, 0.5, 0.95], weights=posterior, method="inverted_cdf"
    )
    return percentiles


def _questions(ranked: Array, tagged: int) -> Array:
    """Returns the rows to ask about, taken in turn from around each of the ranks that `_ASK_AT` gives."""
    distance = np.abs(np.arange(len(ranked)) - max(tagged, 1) * np.array(_ASK_AT)[:, None])
    in_turn = np.argsort(distance, axis=1, kind="stable")[:, :QUESTIONS].T.ravel()
    return ranked[list(dict.fromkeys(in_turn.tolist()))[:QUESTIONS]]
