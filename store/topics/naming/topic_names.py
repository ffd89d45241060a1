"""Asks for the names of topics, and works out from them which topics are one."""

from collections.abc import Container, Mapping, Set
from dataclasses import dataclass

from store.db.collections import Collection
from store.support.http import RequestFailed
from store.topics.algorithms import joining
from store.topics.algorithms.name_checks import ranked_names
from store.topics.algorithms.namer import Brief, Proposal
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.sample import Sample
from store.topics.naming.session import Session
from store.topics.revision import Stored

_SHARE_OF_TIME = 0.8  # the rest is for the themes
_MAX_TOPICS = 250  # that are read for one run; no model names more in that time


@dataclass(frozen=True)
class Proposed:
    # The collection and its topics, as they were when the namer was asked.
    collection: Collection
    records: Mapping[int, TopicRecord]
    briefs: Mapping[int, Brief]
    # The best first.
    names: Mapping[int, list[Proposal]]
    # For a topic that is to end, the one that takes it in. One that is to become general is its own heir.
    heirs: Mapping[int, int]


def waiting_topics(records: Mapping[int, TopicRecord], namer: str) -> set[int]:
    return {
        topic
        for topic, record in records.items()
        if record.is_live and record.named_size and record.namer != namer
        if not (record.is_hidden or record.is_named or record.is_general)
    }


def propose_names(
    session: Session, joinable: Container[int], only: Container[int] | None
) -> Proposed | None:
    """Returns None if nothing was answered."""
    with session.context.snapshot() as (snapshot, collection):
        stored = Stored(session.context, snapshot, collection)
        records = stored.records
        waiting = {
            topic
            for topic in waiting_topics(records, session.name)
            if only is None or topic in only
        }
        if not waiting or stored.centres is None:
            return None
        sample = stored.sample(stored.texts.topics)
        topics = [
            topic
            for topic in sample.members
            if not (records[topic].is_hidden or records[topic].is_general)
        ]
        topics.sort(
            key=lambda topic: (topic not in waiting, records[topic].section, -sample.sizes[topic])
        )
        briefs, spellings = sample.briefs(records[topic] for topic in topics[:_MAX_TOPICS])

    questions = {topic: brief for topic, brief in briefs.items() if topic in waiting}
    names = session.ask_each("Naming topics", questions, session.namer.name_topic, _SHARE_OF_TIME)
    if not names:
        return None
    if not session.namer.is_trusted:
        earlier = {topic: record.label for topic, record in records.items() if record.is_written}
        names = ranked_names(briefs, names, earlier, sample.embed, spellings)
    best = {topic: offered[0].name for topic, offered in names.items() if offered}
    free = {topic for topic in briefs if topic in joinable and not records[topic].is_pinned}
    heirs = _heirs(session, sample, records, briefs, best, free) if free else {}
    # Outside feedback, such as in news, a topic can have a subject that no word names.
    if not session.namer.is_trusted and any(record.is_general for record in records.values()):
        apart = {topic: best[topic] for topic in (free & best.keys()) - {*heirs, *heirs.values()}}
        heirs |= joining.general_heirs(joining.without_subject(sample, briefs, apart), records)
    return Proposed(collection, records, briefs, names, heirs)


def _heirs(
    session: Session,
    sample: Sample,
    records: Mapping[int, TopicRecord],
    briefs: Mapping[int, Brief],
    best: Mapping[int, str],
    free: Set[int],
) -> dict[int, int]:
    """For each `free` topic that is the same problem as another, the one that takes it in."""
    topics = list(briefs)
    if len(topics) < 2 or session.has_given_up:
        return {}
    names = [best.get(topic, records[topic].label) for topic in topics]
    try:
        groups = session.namer.same_topics(list(zip(names, briefs.values(), strict=True)))
    except RequestFailed:  # the names are worth keeping without it
        groups = None
    if groups is None:
        groups = joining.same_by_name(names)
    return joining.heirs(
        [[records[topics[index]] for index in group] for group in groups], free, sample.sizes
    )
