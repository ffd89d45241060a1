"""Gives fitted topics what people read: names, descriptions, keywords, examples and themes."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

import numpy as np

from store.support.arrays import Array, unit
from store.text.spelling import Spellings
from store.topics.algorithms import themes
from store.topics.algorithms.keywords import Vocabulary
from store.topics.algorithms.labels import choose_labels
from store.topics.algorithms.names import TEXTS_PER_GROUP, Phrasebook
from store.topics.algorithms.sentences import typical_sentence
from store.topics.algorithms.space import NO_TOPIC, directions_of, members_of

_EXAMPLES = 5  # as many as people read
TYPICAL_TEXTS = 10  # of a topic, that its description and its capitals come from
_GROWTH = 2  # a topic that is this many times larger or smaller than when it was named has changed
_SHARE_NEW_TO_REGROUP = 1 / 3  # of the topics


@dataclass(frozen=True)
class TopicRecord:
    topic_id: int
    theme_id: int | None = None
    label: str = ""
    keywords: list[str] = field(default_factory=list)
    is_live: bool = True
    # Someone renamed it.
    is_named: bool = False
    # Someone chose its members, by a merge, a split or a move.
    is_shaped: bool = False
    is_hidden: bool = False
    description: str = ""
    # The documents, by `seq`, that the description was taken or written from.
    quoted: list[int] = field(default_factory=list)
    # Its size when it was named; None if it is to be named again.
    named_size: int | None = None
    # The chat model that was asked about it since then, and whether its label is that model's answer.
    namer: str | None = None
    is_written: bool = False

    @property
    def is_pinned(self) -> bool:
        """Someone corrected it, so it keeps its members."""
        return self.is_named or self.is_shaped or self.is_hidden


@dataclass(frozen=True)
class Description:
    topics: list[TopicRecord]
    themes: dict[int, str]
    # Rows of the sample, the most typical first.
    examples: dict[int, list[int]]


@dataclass(frozen=True)
class Sample:
    """Distinct texts with their topics."""

    points: Array
    book: Phrasebook
    topics: Array
    # Each topic's documents in the whole collection.
    sizes: Mapping[int, int]
    # For some rows, a document that has the text: its `seq`, and its text as it was given.
    documents: Callable[[list[int]], list[tuple[int, str]]]


def describe(
    sample: Sample,
    known: Mapping[int, TopicRecord],
    known_themes: Mapping[int, str],
    *,
    regroup: bool,
    reshaped: Set[int | None],
    texts_were_removed: bool,
) -> Description:
    """`reshaped` are the topics that have split or taken in another."""
    members, book = members_of(sample.topics), sample.book
    records = {topic: known.get(topic, TopicRecord(topic)) for topic in members}

    def has_changed(record: TopicRecord) -> bool:
        topic = record.topic_id
        if topic in reshaped or not record.named_size:
            return True
        # A name must not keep a deleted document's words alive.
        is_quoted = texts_were_removed and not (record.is_written or record.is_named)
        parts = re.split(", | & ", record.label) if is_quoted else []
        if any(book.having_words_of(part).isdisjoint(members[topic].tolist()) for part in parts):
            return True
        return not 1 / _GROWTH < sample.sizes[topic] / record.named_size < _GROWTH

    changed = {topic for topic, record in records.items() if has_changed(record)}
    directions = directions_of(sample.points, members)
    records, spellings = _worded(sample, members, directions, records, changed)
    for topic, own in _keywords(book, members).items():
        records[topic] = replace(records[topic], keywords=own)

    as_members = [
        themes.Member(records[topic].label, rows, sample.sizes[topic])
        for topic, rows in members.items()
    ]
    previous = np.array([record.theme_id or NO_TOPIC for record in records.values()])
    centres, first_free = np.array(list(directions.values())), 1 + max(known_themes, default=0)
    if regroup or np.mean(previous == NO_TOPIC) > _SHARE_NEW_TO_REGROUP:
        theme_ids = themes.group(centres, as_members, previous, first_free, book)
    else:
        theme_ids = themes.extend(centres, previous, first_free)
    topics = [
        replace(record, theme_id=int(id_))
        for record, id_ in zip(records.values(), theme_ids, strict=True)
    ]
    kept = {} if texts_were_removed else _unchanged_themes(topics, known, known_themes, changed)
    return Description(
        topics,
        themes.names(_shown_members(topics, as_members), kept, book, spellings),
        {
            topic: rows[_central_but_varied(sample.points[rows])].tolist()
            for topic, rows in members.items()
        },
    )


def _worded(
    sample: Sample,
    members: Mapping[int, Array],
    directions: Mapping[int, Array],
    records: Mapping[int, TopicRecord],
    changed: Set[int],
) -> tuple[dict[int, TopicRecord], Spellings]:
    """Names the changed topics, and describes those and any that have no description."""
    book, typical = sample.book, {}
    for topic, record in records.items():
        if topic in changed or not record.description:
            rows = np.array(book.in_one_language(members[topic]))
            order = np.argsort(-sample.points[rows] @ directions[topic], kind="stable")
            typical[topic] = rows[order[:TYPICAL_TEXTS]].tolist()
    read = [row for rows in typical.values() for row in rows]
    documents = dict(zip(read, sample.documents(read), strict=True))
    spellings = Spellings(text for _, text in documents.values())
    wanted = {
        topic: rows
        for topic, rows in members.items()
        if topic in changed and not records[topic].is_named
    }
    earlier = {topic: record.label for topic, record in records.items()}
    reserved = {label for topic, label in earlier.items() if topic not in wanted}
    labels = choose_labels(book, sample.points, wanted, directions, earlier, reserved)
    worded = dict(records)
    for topic, rows in typical.items():
        record = records[topic]
        if topic in changed:
            label = labels.get(topic, record.label)
            label = (
                record.label
                if label.casefold() == record.label.casefold()
                else spellings.spell(label)
            )
            record = replace(
                record, label=label, named_size=sample.sizes[topic], namer=None, is_written=False
            )
        at, sentence = typical_sentence(
            record.label, [book.originals[row] for row in rows], [documents[row][1] for row in rows]
        )
        worded[topic] = replace(record, description=sentence, quoted=[documents[rows[at]][0]])
    return worded, spellings


def _keywords(book: Phrasebook, members: Mapping[int, Array]) -> dict[int, list[str]]:
    read = {topic: rows[:TEXTS_PER_GROUP].tolist() for topic, rows in members.items()}
    vocabulary = Vocabulary(book.texts[row] for rows in read.values() for row in rows)
    ends = np.cumsum(list(map(len, read.values()))).tolist()
    ranked = vocabulary.rank(
        {topic: range(end - len(read[topic]), end) for topic, end in zip(read, ends, strict=True)}
    )
    return {topic: list(map(vocabulary.spell, terms)) for topic, terms in ranked.items()}


def _shown_members(
    topics: Sequence[TopicRecord], members: Sequence[themes.Member]
) -> dict[int, list[themes.Member]]:
    """Each theme's topics. Hidden ones count only in a theme that has no others."""
    shown = {topic.theme_id for topic in topics if not topic.is_hidden}
    found: dict[int, list[themes.Member]] = {}
    for topic, member in zip(topics, members, strict=True):
        if not topic.is_hidden or topic.theme_id not in shown:
            found.setdefault(topic.theme_id or NO_TOPIC, []).append(member)
    return found


def _unchanged_themes(
    topics: Sequence[TopicRecord],
    known: Mapping[int, TopicRecord],
    labels: Mapping[int, str],
    changed: Set[int],
) -> dict[int, str]:
    """The labels of the themes that have the same topics as before, none of them changed."""
    now, before = ({(t.topic_id, t.theme_id) for t in own} for own in (topics, known.values()))
    touched = {
        theme
        for topic, theme in now | before
        if topic in changed or (topic, theme) not in now & before
    }
    return {theme: label for theme, label in labels.items() if label and theme not in touched}


def _central_but_varied(points: Array) -> list[int]:
    centrality = points @ unit(points.sum(axis=0))
    chosen = [int(centrality.argmax())]
    while len(chosen) < min(_EXAMPLES, len(points)):
        value = centrality - 0.6 * (points @ points[chosen].T).max(axis=1)
        value[chosen] = -np.inf
        chosen.append(int(value.argmax()))
    return chosen
