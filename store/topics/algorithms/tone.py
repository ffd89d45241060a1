"""Tells praise from the rest of a pile of feedback, and finds the texts that have no subject.

The model puts "low fees" right beside "high fees". So praise is clustered apart from everything else,
or a problem would share its topic with the people who do not have it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array

# Gives a unit vector for each phrase, from the collection's own model; None if that is not at hand.
Embed = Callable[[list[str]], Array | None]

PRAISE, COMPLAINT, NEUTRAL = "praise", "complaint", "neutral"
# What people write about anything at all. They only have to mark a region of the model's space.
_WITHOUT_SUBJECT = {
    PRAISE: """good|very good|nice app|great|excellent|awesome|love it|thank you|thanks so much|the best
        |great service|very useful|highly recommended|amazing experience|well done|perfect
        |works great, very happy with it|좋아요|너무 좋아요|최고예요|감사합니다|정말 만족합니다|강력 추천합니다
        |बहुत अच्छा|बहुत बढ़िया है|धन्यवाद""",
    COMPLAINT: """bad|very bad|worst app|terrible|useless|hate it|the worst|terrible experience|never again
        |do not use this|waste of time|so disappointed|awful|fix it please|this sucks|shame on you
        |별로예요|최악이다|정말 실망입니다|짜증나요|쓰레기|बहुत बेकार|सबसे खराब""",
    NEUTRAL: "ok|hello|yes|hmm|lol|no comment|please help|what?|ㅋㅋㅋ|네|음|ठीक है",
}
_REQUESTS = """it does not work|there is a problem with this|i keep getting an error|please add this feature
    |why is this happening?|i have been waiting for a long time|how do i do this?|i can't do it
    |this needs to be improved|it is too expensive|something is missing|can you help me with this?
    |작동이 안 됩니다|개선이 필요합니다|यह काम नहीं कर रहा"""
# They show how near any message with a subject is to the phrases above, which depends on the model.
_WITH_SUBJECT = """the heating in the second bedroom stopped last week|my invoice shows the old address
    |can i bring a bicycle on the night train?|the printer jams on thick paper|the soup arrived cold
    |my daughter's lesson was moved to the evening|the zip of the jacket broke after a month"""
# Warmth is 0 for the mean complaint or request above, and 1 for the mean praise. These three were
# chosen on the tweets and the broker's reviews.
_PLAIN_PRAISE = 0.7
_PRAISE = 0.38
_PRAISE_IF_RATED_WELL = 0.22
_MIN_PLAIN_PRAISE = 0.01  # of the texts; a pile with less is not feedback, but news or tickets
_MIN_RATINGS = 30
_MIN_CORRELATION = 0.3  # with warmth, or the field is not a rating after all
_GOOD_RATING = 0.75  # of the way from the lowest to the highest, such as four stars of five


def _phrases(listed: str) -> list[str]:
    return [phrase.strip() for phrase in listed.split("|")]


@dataclass(frozen=True)
class Landmarks:
    """The phrases above, as one model sees them."""

    empty: Array
    tones: Array
    usual_closeness: float
    coldest: Array
    warmest: Array

    @classmethod
    def embed(cls, embed: Embed) -> Landmarks | None:
        groups = list(map(_phrases, (*_WITHOUT_SUBJECT.values(), _REQUESTS, _WITH_SUBJECT)))
        vectors = embed([phrase for group in groups for phrase in group])
        if vectors is None:
            return None
        praise, complaints, neutral, requests, subjects = np.split(
            vectors, np.cumsum(list(map(len, groups[:-1])))
        )
        empty = np.vstack([praise, complaints, neutral])
        return cls(
            empty,
            np.repeat(list(_WITHOUT_SUBJECT), list(map(len, groups[:3]))),
            float(np.median((subjects @ empty.T).max(axis=1))),
            np.vstack([complaints, requests]).mean(axis=0),
            praise.mean(axis=0),
        )

    def warmth(self, vectors: Array) -> Array:
        direction = self.warmest - self.coldest
        warmth: Array = (vectors - self.coldest) @ direction / (direction @ direction)
        return warmth

    def emptiness(self, vectors: Array) -> tuple[Array, Array]:
        """How little each text says, from 0 for a usual message to 1, and the tone of its nearest phrase."""
        closeness = vectors @ self.empty.T
        scaled = (closeness.max(axis=1) - self.usual_closeness) / (1 - self.usual_closeness)
        return scaled, self.tones[closeness.argmax(axis=1)]


@dataclass(frozen=True)
class Tones:
    """Each array has an entry for each text."""

    is_praise: Array
    # Whether its writers gave a poor rating. False where the pile has none.
    is_complaint: Array
    emptiness: Array
    # The tone that it has if it turns out to have no subject.
    general_tone: Array

    @classmethod
    def unknown(cls, count: int) -> Tones:
        nowhere = np.zeros(count, bool)
        return cls(nowhere, nowhere, np.zeros(count), np.full(count, NEUTRAL))


def read_tones(
    landmarks: Landmarks, vectors: Array, points: Array, neighbours: Array, ratings: Array
) -> Tones:
    """`ratings` run from 0 to 1, and are NaN where a text has none."""
    warmth, is_rated = landmarks.warmth(vectors), ~np.isnan(ratings)
    has_ratings = (
        is_rated.sum() >= _MIN_RATINGS
        and np.ptp(ratings[is_rated]) > 0
        and np.corrcoef(warmth[is_rated], ratings[is_rated])[0, 1] >= _MIN_CORRELATION
    )
    # One text's warmth is noisy, so its neighbours count as much.
    smoothed = (warmth + warmth[neighbours[:, :10]].mean(axis=1)) / 2
    is_praise = is_complaint = np.zeros(len(vectors), bool)
    if has_ratings:
        satisfaction = _satisfaction(points, ratings >= _GOOD_RATING, is_rated)
        is_praise = (satisfaction > 0.6) & (smoothed > _PRAISE_IF_RATED_WELL)
        is_complaint = satisfaction < 0.4
    elif np.mean(warmth > _PLAIN_PRAISE) >= _MIN_PLAIN_PRAISE:
        is_praise = smoothed > _PRAISE
    return Tones(is_praise, is_complaint, *landmarks.emptiness(vectors))


def _satisfaction(points: Array, is_good: Array, is_rated: Array) -> Array:
    """The chance of a good rating, by ridge regression on the text, averaged with the real rating if any.

    People give five stars with a complaint, so the text counts too.
    """
    known, mean = points[is_rated], is_good[is_rated].mean()
    weights = np.linalg.solve(
        known.T @ known + np.eye(points.shape[1]), known.T @ (is_good[is_rated] - mean)
    )
    predicted = points @ weights + mean
    satisfaction: Array = np.where(is_rated, (predicted + is_good) / 2, predicted)
    return satisfaction
