"""Learns labels from vectors and texts, and how far to trust each prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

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
            width, ngrams = (
                points.shape[1],
                Ngrams(self.features, self.idf).transform(texts).astype(np.float32),
            )
            linear_scores = (
                _VECTOR_WEIGHT * points @ self.weights[:width]
                + ngrams @ self.weights[width:]
                + self.offsets
            )
            scores = _blend(linear_scores, self.pool_scores[near], self.neighbour_weight)
        else:
            scores = _votes(self.pool_scores[near], similarities)
        log_odds = _margin_features(scores) @ self.calibration[1:] + self.calibration[0]
        return scores.argmax(axis=1), 1 / (1 + np.exp(-np.clip(log_odds, -30, 30))), near


def _features(points: Array, ngrams: Any) -> Any:
    return sparse.hstack([sparse.csr_array(_VECTOR_WEIGHT * points), ngrams], format="csr")


def _nearest(points: Array, pool: Array, *, skip_self: bool = False) -> tuple[Array, Array]:
    """Returns each point's nearest rows of the pool and their similarities. `skip_self` skips identical points."""

    def for_block(_: None, span: slice) -> tuple[Array, Array]:
        scores = points[span] @ pool.T
        if skip_self:
            scores[scores > 1 - 1e-5] = -1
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
        ngrams, rows = Ngrams.fit(texts)
        features, idf, matrix = ngrams.features, ngrams.idf, _features(points, rows)
        near, _ = _nearest(points[labelled], points, skip_self=True)

    def held_out_scores(fold: int) -> tuple[Array, list[Array]]:
        held, rest = labelled[folds % _FOLDS == fold], labelled[folds % _FOLDS != fold]
        if not len(held) or len(set(classes[rest].tolist())) < 2:
            return held[:0], []
        if method == "nearest":
            neighbours, similarities = _nearest(points[held], points[rest])
            return held, [_votes(np.eye(class_count)[classes[rest][neighbours]], similarities)]
        weights, offsets = _fit_linear(matrix[rest], classes[rest], class_count)
        scores = matrix @ weights + offsets
        return held, [
            _blend(scores[held], scores[near[held]], weight) for weight in _NEIGHBOUR_WEIGHTS
        ]

    folds_needed = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // len(classes)))
    trials = [trial for trial in map(held_out_scores, range(folds_needed)) if len(trial[0])]
    guesses, scores, choice = np.full(len(classes), -1), np.empty((0, class_count)), 0
    if trials:
        held = np.concatenate([rows for rows, _ in trials])
        options = [
            np.concatenate(parts) for parts in zip(*(scored for _, scored in trials), strict=True)
        ]
        choice = int(
            np.argmax([np.mean(option.argmax(axis=1) == classes[held]) for option in options])
        )
        guesses[held] = options[choice].argmax(axis=1)
        scores = options[choice][np.argsort(held)]
    calibration = _calibrate(scores, (guesses == classes)[guesses >= 0])

    if method == "nearest":
        weights, offsets, pool_scores = (
            np.empty((0, class_count)),
            np.zeros(class_count),
            np.eye(class_count)[classes],
        )
    else:
        weights, offsets = _fit_linear(matrix[labelled], classes, class_count)
        pool_scores = matrix @ weights + offsets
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


def _fit_linear(matrix: Any, classes: Array, count: int) -> tuple[Array, Array]:
    model = LinearSVC(C=0.5, tol=0.01, dual=True, random_state=0).fit(matrix, classes)
    # With two classes there is one row of coefficients, and the first class gets its negative.
    signs = np.array([-1, 1] if len(model.classes_) == 2 else [1])
    weights, offsets = np.zeros((matrix.shape[1], count), np.float32), np.full(count, -2.0)
    weights[:, model.classes_], offsets[model.classes_] = (
        model.coef_.T * signs,
        model.intercept_ * signs,
    )
    return weights, offsets


def _calibrate(scores: Array, was_right: Array) -> Array:
    """Returns the intercept and coefficients of a logistic model of whether a prediction is right."""
    # Three pseudo-observations act as a prior when few texts were held out, or none went wrong:
    # two ties, of which one is right, and one wide margin that is right.
    prior = _margin_features(np.array([[0.0, 0.0], [0.0, 0.0], [1.0, -1.0]]))
    evidence, outcomes = (
        np.concatenate([_margin_features(scores), prior]),
        np.r_[was_right, False, True, True],
    )
    model = LogisticRegression(C=10).fit(evidence, outcomes)
    return np.concatenate([model.intercept_, model.coef_[0]])
