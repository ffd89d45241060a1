"""Learns one category from a description and a few answers, and estimates how many texts are in it.

Without answers, a tag is on the texts that are about its description, as a search would find them. With
answers, ridge regression scores the texts too, and counts for more the more there are. The texts that fit the
description best serve as further positive examples, and distant texts as negative ones. The answers'
leave-one-out scores then set the cut, which is the score from which a text has the tag.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from store.search.algorithms.relevance import Subject, among_rivals, checksums, stems_of
from store.support.arrays import Array, pack, unit, unpack
from store.text.ngrams import Ngrams

# These were chosen on other labels of the tweets and Banking77 than the reported ones, and on YNAT.
_NEAREST = 20  # texts assumed to be positive, in a pool of a thousand or more
_HALF_TAUGHT = 8  # answers at which the regression counts as much as the description
_FAR = 800  # texts assumed to be negative
_FAR_QUANTILE = 0.7  # they are drawn from the texts that score below this quantile
_WEIGHT_OF_NEAREST, _WEIGHT_OF_FAR = 0.3, 0.05  # relative to an answer
_BIAS = 0.1  # the square of a constant feature
# Priors, each with its spread: the cut, on a scale from the median text (0) to the best ones (1), and the
# slope of the logistic curve around it.
_CUT, _CUT_SPREAD = 0.45, 0.12
_SLOPE, _SLOPE_SPREAD = 12.0, 0.4
_MAX_ANSWERS = 1500  # the regression's time grows with the cube of this
# Questions are taken in turn from the ranks at these multiples of the expected count, so that they also test
# the cut.
_ASK_AT = (1, 0.6, 1.8, 0.8, 1.3)
_MODEL_ERROR = 1.2  # widens the range, since the true curve is not logistic
_NEAR_MISSES = 300  # texts below the cut, beyond twice those above it, that set `Learned.floor`
QUESTIONS = 200  # how many are prepared for each tag


@dataclass(frozen=True)
class Pool:
    """The texts that tags are fitted on, in a random order."""

    mean: Array
    points: Array
    ngrams: Ngrams
    rows: Any

    @classmethod
    def fit(cls, vectors: Array, texts: Sequence[str]) -> Pool:
        mean = vectors.sum(axis=0) / (len(vectors) + 1)
        ngrams, rows = Ngrams.fit(texts)
        return cls(mean, unit(vectors - mean), ngrams, rows.astype(np.float32))


@dataclass(frozen=True)
class Regression:
    mean: Array
    features: Array
    idf: Array
    vector_weights: Array
    ngram_weights: Array
    bias: Array

    def log_odds(self, vectors: Array, texts: Sequence[str]) -> Array:
        rows = Ngrams(self.features, self.idf).transform(texts)
        log_odds: Array = (
            unit(vectors - self.mean) @ self.vector_weights + rows @ self.ngram_weights + self.bias
        )
        return log_odds


@dataclass(frozen=True)
class Tagger:
    """A fitted tag. A text's log-odds are the regression's, plus a multiple of its score for the subject."""

    regression: Regression | None
    # The tag's own subject, if it has a description, and then its rivals.
    subjects: Sequence[Subject]
    subject_weight: float

    def scores(self, vectors: Array, texts: Sequence[str]) -> Array:
        """Returns each text's score, from 0 to 1. A text has the tag if it scores at least 0.5."""
        log_odds = (
            self.regression.log_odds(vectors, texts) if self.regression else np.zeros(len(texts))
        )
        if self.subjects:
            stems = [set(checksums(stems_of(text))) for text in texts]
            score, *rivals = (subject.scores(vectors, stems) for subject in self.subjects)
            log_odds = log_odds + self.subject_weight * among_rivals(score, rivals)
        return _logistic(log_odds)

    def rough_log_odds(self, vectors: Array, subject_scores: Array | float) -> Array:
        """The log-odds without the regression's n-grams, which take most of the time to score."""
        assert self.regression
        of_vectors = unit(vectors - self.regression.mean) @ self.regression.vector_weights
        log_odds: Array = of_vectors + self.subject_weight * subject_scores
        return log_odds

    def to_bytes(self) -> bytes:
        of_subjects = {
            f"{number}.{name}": array
            for number, subject in enumerate(self.subjects)
            for name, array in vars(subject).items()
        }
        regression = vars(self.regression) if self.regression else {}
        return pack(**regression, **of_subjects, subject_weight=self.subject_weight)

    @classmethod
    def from_bytes(cls, state: bytes) -> Tagger:
        arrays = unpack(state)

        def part(kind: Any, prefix: str = "") -> Any:
            return kind(*(arrays[prefix + field.name] for field in fields(kind)))

        count = sum(name.endswith(".direction") for name in arrays)
        return cls(
            part(Regression) if "bias" in arrays else None,
            [part(Subject, f"{number}.") for number in range(count)],
            float(arrays.get("subject_weight", 0)),
        )


@dataclass(frozen=True)
class Described:
    """What a tag's description says of the texts."""

    subjects: Sequence[Subject]
    # Each text's score for the first subject, against the others as rivals.
    scores: Array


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
    # A text whose `rough_log_odds` are lower need not be read: in the pool, none such came near the cut.
    floor: float = -np.inf


def _logistic(log_odds: Array) -> Array:
    probabilities: Array = 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))
    return probabilities


def guess(described: Described, answers: Mapping[int, bool]) -> Learned:
    """The tag by its description alone, for one that no answer has confirmed yet."""
    scores = _logistic(_SLOPE * described.scores)
    ranked = np.argsort(-described.scores, kind="stable")
    ranked = ranked[~np.isin(ranked, list(answers))]
    questions = _questions(ranked, int(np.count_nonzero(described.scores[ranked] >= 0)))
    return Learned(Tagger(None, described.subjects, _SLOPE), scores, 0, 1, questions)


def learn(
    pool: Pool, weights: Array, described: Described | None, answers: Mapping[int, bool]
) -> Learned:
    """Fits a tag to its description and answers.

    `weights` has the number of documents with each text. `answers` are keyed by row of the pool, the oldest
    first.
    """
    asked, is_yes = np.array(list(answers), np.int64), np.array(list(answers.values()), bool)
    if described:
        initial_scores = described.scores
    else:
        initial_scores = pool.points @ pool.points[asked[is_yes]].sum(axis=0)
        initial_scores += pool.rows @ pool.rows[asked[is_yes]].sum(axis=0)

    is_unanswered = ~np.isin(np.arange(len(initial_scores)), asked)
    top_count = int(np.clip(len(initial_scores) // 30, 1, _NEAREST))
    nearest = np.argsort(-initial_scores, kind="stable")[:top_count]
    nearest = nearest[is_unanswered[nearest] & (initial_scores[nearest] > 0)]
    far = np.flatnonzero(
        is_unanswered & (initial_scores < np.quantile(initial_scores, _FAR_QUANTILE))
    )[:_FAR]
    fitted = np.concatenate([asked[-_MAX_ANSWERS:], nearest, far])
    counts = len(asked[-_MAX_ANSWERS:]), len(nearest), len(far)
    targets = np.concatenate([is_yes[-_MAX_ANSWERS:], np.repeat([1.0, 0.0], counts[1:])])
    example_weights = np.repeat([1, _WEIGHT_OF_NEAREST, _WEIGHT_OF_FAR], counts)

    points, rows = pool.points[fitted], pool.rows[fitted]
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
    raw[fitted] = targets - dual / np.diag(inverse)

    median = np.median(raw)
    scale = max(np.sort(raw)[-top_count:].mean() - median, 1e-3)
    share = len(asked) ** 2 / (len(asked) ** 2 + _HALF_TAUGHT**2) if described else 1
    standardised = share * (raw - median) / scale + (1 - share) * (initial_scores + _CUT)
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
    factor = _SLOPE * share / scale
    offset = np.array(factor * (bias - median) + _SLOPE * ((1 - share) * _CUT - cut))
    regression = Regression(
        pool.mean,
        pool.ngrams.features,
        pool.ngrams.idf,
        factor * vector_weights,
        factor * ngram_weights,
        offset,
    )
    tagger = Tagger(regression, described.subjects if described else (), _SLOPE * (1 - share))
    rough = pool.points @ regression.vector_weights + tagger.subject_weight * initial_scores
    return Learned(
        tagger,
        scores,
        min(1, (known + low / _MODEL_ERROR) / size),
        max(1, (known + high * _MODEL_ERROR) / size),
        _questions(ranked, tagged),
        rough[ranked[: 2 * tagged + _NEAR_MISSES]].min(initial=np.inf),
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
