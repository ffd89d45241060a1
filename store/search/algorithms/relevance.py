"""Decides which texts are about a subject. The answer may be none.

A cosine cannot say so: short, empty texts are near everything, and some text is always the nearest. So a
first score counts how much nearer a text is to the subject than to unrelated phrases, and how many of the
subject's words it has. If even the best texts do not stand out, the subject is absent. Otherwise they show how
this pile words the subject, and a second score finds the texts that are like them.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from store.support.arrays import Array, unit
from store.text.search_terms import search_terms, stem

# These were chosen on the tweets, the Korean fitness reviews, Banking77 and CLINC150.
# The first score's unit is the usual spread of an unrelated phrase's similarities to the pile.
_WORD_WEIGHT = 4.0  # of having all of the subject's words
_PRESENT_FROM = 8.0  # the best texts' mean
_ALONE_FROM = 10.0  # one text's, where too few are about the subject to learn from
_BEST = 10  # texts that decide whether it is present; twice as many show how it is worded
_MAX_EXAMPLES = 300
_FEEDBACK_SHARE = 0.75
_ADDED_WORDS, _ADDED_WEIGHT = 8, 3.0
_DAMPING = (
    4.0  # a direction along which the pile varies more than this many times the mean counts less
)
_CUT = 0.4  # of the second score, on a scale from the median text (0) to the best ones (1)
_RIVAL_MARGIN = 0.25  # on that scale; a text may well be about two subjects
_MAX_WORDS = 32  # each costs a query


def stems_of(text: str) -> frozenset[str]:
    return frozenset(map(stem, search_terms(text)))


@dataclass(frozen=True)
class Background:
    """What is usual in the pile, from a sample of its texts."""

    mean: Array
    covariance: Array
    whitening: Array
    # The share of the texts that have each stem.
    shares: Mapping[str, float]
    size: int

    @classmethod
    def fit(cls, vectors: Array, stems: Sequence[Set[str]]) -> Background:
        mean = vectors.mean(axis=0)
        covariance = (vectors - mean).T @ (vectors - mean) / len(vectors)
        damping = _DAMPING * max(np.trace(covariance), 1e-6) / len(mean)
        whitening = np.linalg.inv(covariance + damping * np.eye(len(mean), dtype=np.float32))
        counts = Counter(one for of_text in stems for one in of_text)
        shares = {one: count / len(stems) for one, count in counts.items()}
        return cls(mean, covariance, whitening, shares, len(stems))

    def spread(self, directions: Array) -> Array:
        """The standard deviation of the texts along a direction, or along each of several."""
        deviations: Array = np.sqrt(
            np.maximum((directions @ self.covariance * directions).sum(axis=-1), 1e-12)
        )
        return deviations


class Pile(Protocol):
    """The distinct texts, in a fixed order."""

    @property
    def background(self) -> Background: ...

    def products(self, direction: Array) -> Array:
        """Each text's vector times the direction."""

    def having(self, stem: str) -> Array:
        """Whether each text has a word with this stem."""

    def read(self, rows: Array) -> tuple[Array, Sequence[Set[str]]]:
        """These texts' vectors and stems."""


@dataclass(frozen=True)
class Subject:
    """A fitted subject as plain arrays, so that it can be stored. A text that scores 0 or more is about it.

    Its stems are kept as checksums, so that no word of a deleted text stays behind.
    """

    direction: Array
    stems: Array
    weights: Array
    offset: Array
    # A text with all of these stems is about it, whatever it scores.
    literal: Array

    def scores(self, vectors: Array, stems: Sequence[Set[int]]) -> Array:
        """`stems` has `checksums(stems_of(text))` for each text."""
        literal, weights = (
            set(self.literal.tolist()),
            dict(zip(self.stems.tolist(), self.weights, strict=True)),
        )
        of_words = [sum(weights[one] for one in weights.keys() & of_text) for of_text in stems]
        scores = vectors @ self.direction + np.array(of_words) + self.offset
        return _with_literal(
            scores, np.array([bool(literal) and literal <= of_text for of_text in stems])
        )


def checksums(stems: Iterable[str]) -> list[int]:
    return [zlib.crc32(one.encode()) for one in stems]


def among_rivals(scores: Array, rivals: Sequence[Array]) -> Array:
    """Lowers a subject's scores where another subject of the same list fits a text far better."""
    return np.minimum(scores, scores - np.max(rivals, axis=0) + _RIVAL_MARGIN) if rivals else scores


def _with_literal(scores: Array, is_literal: Array) -> Array:
    return np.where(is_literal, np.maximum(scores, 0), scores)


def fit_subject(
    pile: Pile, wordings: Sequence[str], embedded: Array, examples: Array | None = None
) -> tuple[Subject, Array]:
    """Returns the subject and each text's score.

    `embedded` has the vectors of the `wordings`, and then those of unrelated phrases. `examples` are rows that
    are known to be about it, the most typical first.
    """
    embedded, unrelated = np.split(embedded, [len(wordings)])
    background, having = pile.background, cache(pile.having)
    wanted = list(dict.fromkeys(stem(term) for text in wordings for term in search_terms(text)))[
        :_MAX_WORDS
    ]
    rarities = {one: np.log1p(len(having(one)) / (having(one).sum() + 0.5)) for one in wanted}
    weights = Counter(_shares(rarities, _WORD_WEIGHT))
    spread = background.spread(unrelated - unrelated.mean(axis=0)).mean()
    direction = (unit(embedded.mean(axis=0)) - unrelated.mean(axis=0)) / spread

    def scored() -> Array:
        scores: Array = pile.products(direction) + sum(
            weight * having(one) for one, weight in weights.items()
        )
        return scores

    scores = scored()
    count = int(np.clip(len(scores) // 50, 1, _BEST))  # a small pile has few texts on any subject
    best = np.argsort(-scores, kind="stable")[: 2 * count]
    cut = top = _ALONE_FROM
    if examples is not None:
        best = examples[: max(2 * count, len(examples) // 2)][:_MAX_EXAMPLES]
    if examples is not None or scores[best[:count]].mean() >= _PRESENT_FROM:
        vectors, stems = pile.read(best)
        feedback = background.whitening @ (vectors.mean(axis=0) - background.mean)
        direction = (1 - _FEEDBACK_SHARE) * direction / background.spread(direction)
        direction = direction + _FEEDBACK_SHARE * feedback / background.spread(feedback)
        direction = direction / background.spread(direction)
        weights.update(_shares(_typical_stems(stems, background), _ADDED_WEIGHT))
        scores = scored()
        top = np.sort(scores)[-min(len(best), 2 * count) :].mean()
        cut = np.median(scores) + _CUT * (top - np.median(scores))
    scale = 1 / max(top - np.median(scores), 1e-3)
    literal = wanted if len(wordings) == 1 else []
    subject = Subject(
        (scale * direction).astype(np.float32),
        np.array(checksums(weights), np.int64),
        scale * np.array(list(weights.values())),
        np.array(-scale * cut),
        np.array(checksums(literal), np.int64),
    )
    is_literal = np.all(list(map(having, literal)), axis=0) & bool(literal)
    return subject, _with_literal(scale * (scores - cut), is_literal)


def _shares(weights: Mapping[str, float], total: float) -> dict[str, float]:
    return {one: total * weight / sum(weights.values()) for one, weight in weights.items()}


def _typical_stems(stems: Sequence[Set[str]], background: Background) -> dict[str, float]:
    """Returns the stems that these texts have far more often than the pile does, each with a weight."""
    gains = {}
    for one, count in sorted(Counter(one for of_text in stems for one in of_text).items()):
        share, usual = count / len(stems), background.shares.get(one, 0) + 1 / background.size
        if count > 1 and share > 2 * usual:
            gains[one] = share * np.log(share / usual)
    return dict(sorted(gains.items(), key=lambda item: -item[1])[:_ADDED_WORDS])
