"""Chooses each topic's label among its phrases, so that it claims no more than its members say."""

from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np

from store.support.arrays import Array
from store.text.phrases import Phrase
from store.topics.algorithms.names import Candidate, Phrasebook
from store.topics.algorithms.space import leave_one_out_scores

# These were set by reading the names of the tweets, the Korean reviews and the Hadoop reports.
_WEAKEST = -2.4  # a phrase that scores less reads badly, or is true of only a few members
_WEAKEST_RUNNER_UP = -2.0
_SOME = 0.1  # of a topic's texts; a phrase that fewer say names only a corner of it
_MANY = 0.3
_MOST = 0.5
_TIGHT = 0.5  # texts this close to their centre say one thing, even if in different words
_LOYALTY = 0.5  # people rely on a name, so a new one must score this much more
# The kinds of label, the best first.
_GOOD_PHRASE, _BROAD_PHRASE, _TWO_WORDS, _WEAK_PHRASE, _OPEN_LIST, _NARROW_PHRASE = range(6)


def choose_labels(
    book: Phrasebook,
    points: Array,
    groups: Mapping[int, Array],
    directions: Mapping[int, Array],
    earlier: Mapping[int, str],
    reserved: Set[str],
) -> dict[int, str]:
    """No two groups get the same label, one that means it, or a `reserved` one."""
    offers = [
        (kind, -score, topic, phrase)
        for topic, own in book.ranked(groups, points, directions).items()
        for kind, score, phrase in _offers(book, points, groups[topic], own, earlier[topic].lower())
    ]
    taken: set[object] = {label.casefold() for label in reserved}
    labels: dict[int, str] = {}
    for _, _, topic, phrase in sorted(offers, key=lambda offer: offer[:2]):
        keys = phrase.text.casefold(), phrase.meaning
        if topic not in labels and taken.isdisjoint(keys):
            labels[topic] = phrase.text
            taken.update(keys)
    return {topic: labels.get(topic, f"topic {topic}") for topic in groups}


def _offers(
    book: Phrasebook, points: Array, rows: Array, candidates: Sequence[Candidate], earlier: str
) -> Iterator[tuple[int, float, Phrase]]:
    """Possible labels, each with its kind and score. A better kind wins whatever the scores."""
    is_tight = np.median(leave_one_out_scores(points[rows])) >= _TIGHT
    for place, one in enumerate(candidates):
        score = one.score + _LOYALTY * (one.phrase.text == earlier)
        share = book.share_saying(rows, one.phrase)
        is_broad = share >= _MANY or (is_tight and share > 0)
        if place and one.phrase.is_lone_word and share < _MOST:  # two words say more
            yield _WEAK_PHRASE if is_broad else _NARROW_PHRASE, score, one.phrase
        elif share >= _SOME and score >= (_WEAKEST_RUNNER_UP if place else _WEAKEST):
            yield _GOOD_PHRASE, score, one.phrase
        elif is_broad:
            yield _BROAD_PHRASE if score >= _WEAKEST else _WEAK_PHRASE, score, one.phrase
        else:
            yield _NARROW_PHRASE, score, one.phrase

    spelled = book.key_words(rows)
    terms, words = tuple(spelled), list(spelled.values())
    if len(terms) >= 2 and (is_tight or book.share_with_any(rows, terms[:2]) >= _MANY):
        yield _TWO_WORDS, 0, Phrase(" & ".join(words[:2]), terms[:2], 3, False, False)
    elif len(terms) >= 2:
        # The dots say, in any language, that the topic holds much else.
        yield _OPEN_LIST, 0, Phrase(f"{', '.join(words[:3])}…", terms[:3], 3, False, False)
