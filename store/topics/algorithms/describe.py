"""Gives fitted topics what people read: first names, descriptions, keywords, examples and themes."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

import numpy as np

from store.support.arrays import Array, unit
from store.text.words import phrases_not_in
from store.topics.algorithms import themes
from store.topics.algorithms.key_phrases import KeyPhrases
from store.topics.algorithms.name_checks import assign_names, ranked_names
from store.topics.algorithms.plain_names import general_topic_name
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.algorithms.sample import Sample
from store.topics.algorithms.sentences import typical_sentence

_EXAMPLES = 5  # as many as people read
_GROWTH = 2  # a topic that is this many times larger or smaller than when it was named has changed


@dataclass(frozen=True)
class Description:
    topics: list[TopicRecord]
    themes: list[ThemeRecord]
    # Rows of the sample, the most typical first.
    examples: dict[int, list[int]]


def describe(
    sample: Sample,
    known: Mapping[int, TopicRecord],
    known_themes: Mapping[int, ThemeRecord],
    tones: Mapping[int, tuple[str, bool]],
    *,
    renew: bool,
    reshaped: Set[int | None],
    texts_were_removed: bool,
) -> Description:
    """`tones` has each topic's tone and whether it is general. `reshaped` topics have split or taken in another.

    With `renew`, topics that have not changed also get their tone and theme anew.
    """
    records = {}
    for topic, rows in sample.members.items():
        record = known.get(topic, TopicRecord(topic))
        is_quoted = texts_were_removed and not (record.is_written or record.is_named)
        # A name must not keep a deleted document's words alive.
        is_stale = topic in reshaped or (
            is_quoted
            and bool(phrases_not_in([record.label], [sample.texts[row] for row in rows.tolist()]))
        )
        size = record.named_size
        has_resized = not size or not 1 / _GROWTH < sample.sizes[topic] / size < _GROWTH
        # Only a namer can see that the texts of a joined topic have no subject.
        if renew or ((is_stale or has_resized) and not record.is_joined):
            tone, is_general = tones[topic]
            is_stale |= is_general != record.is_general
            record = replace(record, tone=tone, is_general=is_general)
        if has_resized and size and record.is_written and not is_stale:
            # The name stays until its language model has been asked again.
            record = replace(record, named_size=sample.sizes[topic], namer=None)
        elif has_resized or is_stale:
            record = replace(record, named_size=None)
        records[topic] = record

    records = with_wording(sample, records, records.keys())
    topics, theme_records = themes.arrange(
        sample, records, known, known_themes, regroup=renew, texts_were_removed=texts_were_removed
    )
    return Description(topics, theme_records, examples_of(sample, records.keys()))


def with_wording(
    sample: Sample, records: Mapping[int, TopicRecord], topics: Set[int]
) -> dict[int, TopicRecord]:
    """Returns these topics with new keywords, and with a name and a description where they need one."""
    worded = {
        topic: replace(records[topic], keywords=keywords)
        for topic, keywords in sample.keywords().items()
        if topic in topics
    }
    unnamed = [record for record in worded.values() if not record.named_size]
    labels = _first_names(sample, [record for record in unnamed if not record.is_named], records)
    for record in unnamed:
        topic = record.topic_id
        worded[topic] = replace(
            record,
            label=labels.get(topic, record.label),
            description="",
            named_size=sample.sizes[topic],
            namer=None,
            is_written=record.is_general and not record.is_named,
        )
    for topic, record in worded.items():
        if not record.description:
            rows = sample.typical_rows(topic)
            sources = sample.sources(rows)
            index, sentence = typical_sentence(
                record.label,
                [sample.texts[row] for row in rows],
                [source.as_given for source in sources],
            )
            worded[topic] = replace(record, description=sentence, quoted=[sources[index].seq])
    return worded


def _first_names(
    sample: Sample, wanted: list[TopicRecord], records: Mapping[int, TopicRecord]
) -> dict[int, str]:
    """Key phrases, or a plain name for a general topic. A language model may replace a key phrase later."""
    wanted = sorted(wanted, key=lambda record: -sample.sizes[record.topic_id])
    briefs, spellings = sample.briefs(wanted)
    proposals = {topic: KeyPhrases().name_topic(brief) for topic, brief in briefs.items()}
    earlier = {record.topic_id: record.label for record in wanted if not record.is_written}
    ranked = ranked_names(briefs, proposals, earlier, sample.embed, spellings)
    choices = {topic: [proposal.name for proposal in names] for topic, names in ranked.items()}
    for record in wanted:
        if record.is_general:
            choices[record.topic_id].insert(
                0, general_topic_name(record.tone, sample.main_language)
            )
    taken = [records[topic].label for topic in sample.members if topic not in choices]
    names = assign_names(choices, taken)
    return {topic: names.get(topic, f"Topic {topic}") for topic in choices}


def examples_of(sample: Sample, topics: Set[int]) -> dict[int, list[int]]:
    return {
        topic: rows[_central_but_varied(sample.points[rows])].tolist()
        for topic, rows in sample.members.items()
        if topic in topics
    }


def _central_but_varied(points: Array) -> list[int]:
    centrality = points @ unit(points.sum(axis=0))
    chosen = [int(centrality.argmax())]
    while len(chosen) < min(_EXAMPLES, len(points)):
        value = centrality - 0.6 * (points @ points[chosen].T).max(axis=1)
        value[chosen] = -np.inf
        chosen.append(int(value.argmax()))
    return chosen
