"""Finds the topics that are one problem in other words, once they have names."""

from collections.abc import Mapping, Sequence, Set

from store.topics.algorithms.key_phrases import meaning_of
from store.topics.algorithms.name_checks import weigh
from store.topics.algorithms.namer import Brief
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.sample import Sample
from store.topics.algorithms.tone import NEUTRAL, PRAISE


def same_by_name(names: Sequence[str]) -> list[list[int]]:
    """Groups, by position, the names that differ only in order, inflection or small words.

    Names that are merely close, such as "Delayed flights" and "Cancelled flights", are often different problems.
    """
    groups: dict[frozenset[str], list[int]] = {}
    for index, name in enumerate(names):
        groups.setdefault(meaning_of(name) or frozenset([name]), []).append(index)
    return list(groups.values())


def heirs(
    groups: Sequence[Sequence[TopicRecord]], free: Set[int], sizes: Mapping[int, int]
) -> dict[int, int]:
    """For each `free` topic in a group, the one that takes it in: one that has to stay, or else the largest.

    Praise is never joined with a problem.
    """
    heir_of: dict[int, int] = {}
    for group in groups:
        for section in {record.section for record in group}:
            topics = {
                record.topic_id for record in group if record.section == section
            } - heir_of.keys()
            topics -= set(heir_of.values())
            if topics:
                heir = min(topics, key=lambda topic: (topic in free, -sizes[topic], topic))
                heir_of |= dict.fromkeys((topics & free) - {heir}, heir)
    return heir_of


def without_subject(
    sample: Sample, briefs: Mapping[int, Brief], names: Mapping[int, str]
) -> list[int]:
    """The topics whose best name is true of hardly any of their texts, the largest first."""
    topics = [
        topic
        for topic, name in names.items()
        if weigh(briefs[topic], [name], sample.embed)[0].shows_no_subject
    ]
    return sorted(topics, key=lambda topic: -sample.sizes[topic])


def general_heirs(topics: Sequence[int], records: Mapping[int, TopicRecord]) -> dict[int, int]:
    """For each of these topics, the general one that takes it in. Where none exists, the first is its own heir."""
    of_tone = {
        record.tone: topic
        for topic, record in records.items()
        if record.is_general and record.is_live and not record.is_hidden
    }
    return {topic: of_tone.setdefault(general_tone(records[topic]), topic) for topic in topics}


def general_tone(record: TopicRecord) -> str:
    return PRAISE if record.tone == PRAISE else NEUTRAL
