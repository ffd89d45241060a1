"""Some texts of each topic, and the briefs for a namer that are made from them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from store.support.arrays import Array, evenly_spaced
from store.text.language import ENGLISH, language_of
from store.text.masking import without_details
from store.text.spelling import Spellings
from store.topics.algorithms.keywords import Vocabulary
from store.topics.algorithms.namer import Brief
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.space import directions_of, members_of
from store.topics.algorithms.tone import Embed

TEXTS_PER_TOPIC = 100  # more hardly change a name, and reading them is slow
_EXAMPLES = 12
_TYPICAL = 0.7  # of the members; the examples are spread over these
_SHARE_FOR_MAIN_LANGUAGE = 0.2  # of a topic's texts, for its name to be in the pile's main language


class Source(NamedTuple):
    """A document that has one of the texts."""

    seq: int
    as_given: str


@dataclass(frozen=True)
class Sample:
    """Distinct texts, in an order that is as good as random."""

    vector_ids: Array
    points: Array
    texts: Sequence[str]
    topics: Array
    # Each topic's documents in the whole collection.
    sizes: Mapping[int, int]
    sources: Callable[[list[int]], list[Source]]
    # Gives a text as it may be sent to another program.
    shareable: Callable[[str], str]
    # Gives phrases their points in the same space.
    embed: Embed

    @cached_property
    def members(self) -> dict[int, Array]:
        return members_of(self.topics)

    @cached_property
    def directions(self) -> dict[int, Array]:
        return directions_of(self.points, self.members)

    @cached_property
    def main_language(self) -> str:
        return _commonest(map(language_of, self.texts))

    @cached_property
    def _masked(self) -> dict[int, str]:
        return {}

    def masked(self, rows: Sequence[int]) -> list[str]:
        """These texts without their personal details."""
        self._masked.update(
            (row, without_details(self.texts[row])) for row in rows if row not in self._masked
        )
        return [self._masked[row] for row in rows]

    @cached_property
    def _readable(self) -> dict[int, tuple[str, list[int]]]:
        """Each topic's language, and its first texts in that language."""
        found = {}
        for topic, rows in self.members.items():
            languages = {row: language_of(self.texts[row]) for row in rows.tolist()}
            has_main = list(languages.values()).count(
                self.main_language
            ) >= _SHARE_FOR_MAIN_LANGUAGE * len(rows)
            chosen = self.main_language if has_main else _commonest(languages.values())
            found[topic] = (
                chosen,
                [row for row in languages if languages[row] == chosen][:TEXTS_PER_TOPIC],
            )
        return found

    def keywords(self) -> dict[int, list[str]]:
        read = {topic: rows[:TEXTS_PER_TOPIC].tolist() for topic, rows in self.members.items()}
        vocabulary = Vocabulary(self.masked([row for rows in read.values() for row in rows]))
        ends = np.cumsum(list(map(len, read.values()))).tolist()
        ranked = vocabulary.rank(
            {
                topic: range(end - len(read[topic]), end)
                for topic, end in zip(read, ends, strict=True)
            }
        )
        return {topic: list(map(vocabulary.spell, terms)) for topic, terms in ranked.items()}

    def typical_rows(self, topic: int) -> list[int]:
        """A few members in the topic's language, from the most typical down to ordinary ones."""
        rows = np.array(self._readable[topic][1])
        ranked = rows[np.argsort(-self.points[rows] @ self.directions[topic], kind="stable")]
        return list(
            ranked[
                evenly_spaced(max(min(len(rows), _EXAMPLES), int(_TYPICAL * len(rows))), _EXAMPLES)
            ].tolist()
        )

    def briefs(self, records: Iterable[TopicRecord]) -> tuple[dict[int, Brief], Spellings]:
        """Also returns the capitals that the examples' writers used."""
        briefs, as_given = {}, []
        for record in records:
            topic = record.topic_id
            language, rows = self._readable[topic]
            sources = self.sources(self.typical_rows(topic))
            as_given += [source.as_given for source in sources]
            texts = self.masked(rows)
            briefs[topic] = Brief(
                language,
                record.tone,
                [
                    keyword
                    for keyword in record.keywords
                    if language_of(keyword) in (language, ENGLISH)
                ],
                texts,
                self.points[rows],
                [self.shareable(source.as_given) for source in sources],
                [source.seq for source in sources],
            )
        return briefs, Spellings(as_given)


def _commonest(languages: Iterable[str]) -> str:
    counts = Counter(languages)
    return min(counts, key=lambda language: (-counts[language], language != ENGLISH, language))
