"""Learns labels from vectors and texts, and how far to trust each prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from store.classify.algorithms import svm
from store.support.arrays import Array, spans, top_columns, unit
from store.support.workers import Threads
from store.text.ngrams import Ngrams

_VECTOR_WEIGHT = 1.5  # relative to the n-grams; chosen by accuracy on the benchmark sets
_NEIGHBOURS = 5  # few enough to show as the reasons
_VOTE_SHARPNESS = 15  # a neighbour 0.05 further in cosine has half the vote
_NEIGHBOUR_WEIGHTS = (0.25, 1.0)  # held-out accuracy picks one; few labels favour the larger
_FOLDS = 5  # the usual number for cross-validation
# Once this many examples are held out, the accuracy is known to about one percentage point, and the remaining
# folds are skipped.
_ENOUGH_HELD_OUT = 2000


@dataclass(frozen=True)
class Classifier:
    """A trained classifier as plain arrays, so that it can be stored.

    The pool is the set of texts in which a text's neighbours are looked up.
    """

    mean: Array
    features: Array
    idf: Array
    # Empty for the method `nearest`, which has no linear model.
    weights: Array
    offsets: Array
    pool_scores: Array
    neighbour_weight: float
    calibration: Array

    def centred(self, vectors: Array) -> Array:
        return unit(vectors - self.mean)

    def predict(
        self, vectors: Array, texts: Sequence[str], pool: Array
    ) -> tuple[Array, Array, Array]:
        """Returns each text's class number, confidence and nearest rows of the pool.

        `pool` must have been passed through `centred`.
        """
        points = self.centred(vectors)
        is_linear = bool(self.weights.size)
        near, similarities = _nearest(points, pool, skip_self=is_linear)
        if is_linear:
            ngrams = Ngrams(self.features, self.idf).transform(texts).astype(np.float32)
            linear_scores = _linear_scores(points, ngrams, self.weights, self.offsets)
            scores = _blend(linear_scores, self.pool_scores[near], self.neighbour_weight)
        else:
            scores = _votes(self.pool_scores[near], similarities)
        log_odds = _margin_features(scores) @ self.calibration[1:] + self.calibration[0]
        return scores.argmax(axis=1), 1 / (1 + np.exp(-np.clip(log_odds, -30, 30))), near


def _linear_scores(points: Array, ngrams: Any, weights: Array, offsets: Array) -> Array:
    width = points.shape[1]
    scores: Array = points @ (_VECTOR_WEIGHT * weights[:width]) + ngrams @ weights[width:] + offsets
    return scores


def _nearest(points: Array, pool: Array, *, skip_self: bool = False) -> tuple[Array, Array]:
    """Returns each point's nearest rows of the pool and their similarities. `skip_self` skips identical points."""

    def for_block(_: None, span: slice) -> tuple[Array, Array]:
        scores = points[span] @ pool.T
        if skip_self:
            np.putmask(scores, scores > 1 - 1e-5, -1)
        near = top_columns(scores, min(_NEIGHBOURS, len(pool) - 1 if skip_self else len(pool)))
        return near, np.take_along_axis(scores, near, axis=1)

    near, similarities = zip(*Threads().map(for_block, None, spans(len(points), 256)), strict=True)
    return np.concatenate(near), np.concatenate(similarities)


def _blend(scores: Array, neighbours: Array, weight: float) -> Array:
    """Averages each text's scores with those of its neighbours.

    Similar texts mostly share a label, so even unlabelled neighbours make a prediction more reliable.
    """
    blended: Array = (scores + weight * neighbours.mean(axis=1)) / (1 + weight)
    return blended


def _votes(neighbours: Array, similarities: Array) -> Array:
    """Returns each class's weighted share of the neighbours' votes, scaled by the nearest one's similarity."""
    weights = np.exp(_VOTE_SHARPNESS * (similarities - similarities[:, :1]))
    shares = np.einsum("ik,ikc->ic", weights, neighbours) / weights.sum(axis=1, keepdims=True)
    votes: Array = shares * np.maximum(similarities[:, :1], 1e-3)
    return votes


def _margin_features(scores: Array) -> Array:
    """Returns the inputs of the confidence model: the best score's lead, its square root, and the best score."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.column_stack([best - second, np.sqrt(best - second), best])


def train(
    vectors: Array, texts: Sequence[str], classes: Array, folds: Array, method: str
) -> tuple[Classifier, Array]:
    """Returns a classifier, and the class predicted for each labelled row while it was held out, or -1.

    The first len(classes) rows are labelled. Rows with the same text must have the same number in `folds`.
    """
    labelled, class_count = np.arange(len(classes)), int(classes.max()) + 1
    mean = vectors.mean(axis=0)
    points = unit(vectors - mean)
    features = idf = np.empty(0, np.int64)
    if method == "linear":
        ngrams, matrix = Ngrams.fit(texts)
        features, idf, matrix = ngrams.features, ngrams.idf, matrix.astype(np.float32)

    def fit_linear(_: None, rows: Array) -> tuple[Array, Array]:
        return svm.fit(_VECTOR_WEIGHT * points[rows], matrix[rows], classes[rows], class_count)

    folds_needed = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(classes)))
    splits = [
        (labelled[is_held], labelled[~is_held])
        for is_held in (folds % _FOLDS == fold for fold in range(folds_needed))
        if is_held.any() and len(np.unique(classes[~is_held])) > 1
    ]
    # For each split, the held-out rows' scores under each setting that is tried.
    trials: list[list[Array]] = []
    if method == "nearest":
        weights, offsets = np.empty((0, class_count)), np.zeros(class_count)
        pool_scores = np.eye(class_count)[classes]
        for held, rest in splits:
            near, similarities = _nearest(points[held], points[rest])
            trials.append([_votes(pool_scores[rest[near]], similarities)])
    else:
        (weights, offsets), *partial_fits = Threads().map(
            fit_linear, None, [labelled, *(rest for _, rest in splits)]
        )
        pool_scores = _linear_scores(points, matrix, weights, offsets)
        for (held, _), partial_fit in zip(splits, partial_fits, strict=True):
            scores = _linear_scores(points, matrix, *partial_fit)
            near, _ = _nearest(points[held], points, skip_self=True)
            trials.append(
                [_blend(scores[held], scores[near], weight) for weight in _NEIGHBOUR_WEIGHTS]
            )

    guesses, scores, choice = np.full(len(classes), -1), np.empty((0, class_count)), 0
    if trials:
        held = np.concatenate([rows for rows, _ in splits])
        options = [np.concatenate(parts) for parts in zip(*trials, strict=True)]
        choice = int(
            np.argmax([np.mean(option.argmax(axis=1) == classes[held]) for option in options])
        )
        guesses[held] = options[choice].argmax(axis=1)
        scores = options[choice][np.argsort(held)]
    calibration = _calibrate(scores, (guesses == classes)[guesses >= 0])

    fitted = Classifier(
        mean,
        features,
        idf,
        weights,
        offsets,
        pool_scores.astype(np.float32),
        _NEIGHBOUR_WEIGHTS[choice],
        calibration,
    )
    return fitted, guesses


def _calibrate(scores: Array, was_right: Array) -> Array:
    """Returns the intercept and coefficients of a logistic model of whether a prediction is right."""
    # Three pseudo-observations act as a prior when few texts were held out, or none went wrong:
    # two ties, of which one is right, and one wide margin that is right.
    prior = _margin_features(np.array([[0.0, 0.0], [0.0, 0.0], [1.0, -1.0]]))
    evidence, outcomes = (
        np.concatenate([_margin_features(scores), prior]),
        np.r_[was_right, False, True, True],
    )
    model = LogisticRegression(alpha=0.1).fit(evidence, outcomes)
    return np.concatenate([model.intercept_, model.coef_[0]])
