"""Has the collection's language model name the topics and themes that it has not been asked about.

This happens after a run has been published with key phrases, so a model that fails or is slow
loses nothing. No transaction is open while it writes.
"""

import time
from collections.abc import Callable, Container, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from store.context import Context
from store.db import changes, collections, runs
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import StoreError
from store.support.http import RequestFailed
from store.support.wording import counted
from store.topics import namers, placement, storage
from store.topics.algorithms import joining, themes
from store.topics.algorithms.name_checks import (
    assign_names,
    is_fit,
    ranked_names,
    ranked_theme_names,
)
from store.topics.algorithms.namer import Brief, Namer, Proposal
from store.topics.algorithms.plain_names import general_topic_name, plain_theme_name
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.algorithms.sample import Sample
from store.topics.results import Event
from store.topics.revision import Revision, Stored, apply, completed

T = TypeVar("T")

SECONDS = 60  # after which a run leaves the remaining names to later runs
_SHARE_FOR_TOPICS = 0.8  # of that time; the rest is for their themes
_MAX_TOPICS = 250  # that are read for one run; no model names more in that time
_REFUSALS = (400, 403, 422, 451)  # the statuses with which a content filter turns down one request
_MAX_REFUSALS = 3  # in a row, after which the fault cannot be in the texts


@dataclass
class Named:
    events: list[Event] = field(default_factory=list)
    has_changed: bool = False
    # Topics and themes that a later run will ask about.
    left: int = 0


def name_topics(
    context: Context,
    new: Container[int] = (),
    joinable: Container[int] = (),
    only: Container[int] | None = None,
) -> Named:
    """`new` topics get no event for their name, and `joinable` ones may be merged into another.

    With `only`, no other topic and no theme is named.
    """
    with context.reading() as (transaction, collection):
        name = namers.remembered(transaction, collection) or namers.default(context.progress)
        if name == namers.NONE or not transaction.may_write():
            return Named()
        records = storage.read_records(transaction, collection)
        theme_records = storage.read_themes(transaction, collection)
    if not (_waiting_topics(records, name) or _waiting_themes(records, theme_records, name)):
        return Named()
    result, problem = Named(), None
    try:
        naming = _Naming(context, name, namers.load(name, context.progress), result)
        naming.name_topics(new, joinable, only)
        if only is None:
            naming.name_themes()
        problem = naming.problem
    except StoreError as error:
        problem = error
    with context.reading() as (transaction, collection):
        records = storage.read_records(transaction, collection)
        topics_left = len(_waiting_topics(records, name))
        themes_left = len(
            _waiting_themes(records, storage.read_themes(transaction, collection), name)
        )
    result.left = topics_left + themes_left
    if result.left and (problem or only is None):
        what = counted(topics_left, "topic") if topics_left else counted(themes_left, "theme")
        why = problem.cause if problem else "The next run names more."
        context.progress.message(f"Key phrases stand in for the names of {what} for now. {why}")
    return result


def _waiting_topics(records: Mapping[int, TopicRecord], namer: str) -> list[TopicRecord]:
    return [
        record
        for record in records.values()
        if record.is_live and record.named_size and record.namer != namer
        if not (record.is_hidden or record.is_named or record.is_general)
    ]


def _waiting_themes(
    records: Mapping[int, TopicRecord], theme_records: Mapping[int, ThemeRecord], namer: str
) -> dict[int, list[TopicRecord]]:
    """The themes that need a heading, with their topics. One topic, and praise, are named without a model."""
    shown = themes.shown_by_theme(
        [record for record in records.values() if record.is_live and not record.is_hidden]
    )
    return {
        theme_id: members
        for theme_id, members in shown.items()
        if len(members) > 1 and not all(record.section for record in members)
        if theme_records[theme_id].namer != namer and not theme_records[theme_id].is_named
    }


class _Naming:
    def __init__(self, context: Context, name: str, namer: Namer, result: Named) -> None:
        self._context, self._name, self._namer, self._result = context, name, namer, result
        self._started = time.monotonic()
        self._refusals = 0
        self.problem: StoreError | None = None

    def _ask_each(
        self,
        task: str,
        questions: Mapping[int, T],
        ask: Callable[[T], list[Proposal]],
        seconds: float,
    ) -> dict[int, list[Proposal]]:
        """Asks in the given order, until the time is up or the namer fails."""
        answers = {}
        with self._context.progress.task(task, len(questions)) as advance:
            for key, question in questions.items():
                if time.monotonic() - self._started > seconds or self._refusals >= _MAX_REFUSALS:
                    break
                try:
                    answers[key], self._refusals = list(filter(is_fit, ask(question))), 0
                except RequestFailed as error:
                    self.problem = error
                    self._refusals += 1 if error.status in _REFUSALS else _MAX_REFUSALS
                advance(1)
        return answers

    def name_topics(
        self, new: Container[int], joinable: Container[int], only: Container[int] | None
    ) -> None:
        with self._context.snapshot() as (snapshot, seen):
            stored = Stored(self._context, snapshot, seen)
            waiting = {record.topic_id for record in _waiting_topics(stored.records, self._name)}
            waiting = {topic for topic in waiting if only is None or topic in only}
            if not waiting or stored.centres is None:
                return
            sample = stored.sample(stored.texts.topics)
            shown = [
                record
                for topic in sample.members
                if not (record := stored.records[topic]).is_hidden and not record.is_general
            ]
            shown.sort(
                key=lambda record: (
                    record.topic_id not in waiting,
                    record.section,
                    -sample.sizes[record.topic_id],
                )
            )
            briefs, spellings = sample.briefs(shown[:_MAX_TOPICS])
        questions = {topic: brief for topic, brief in briefs.items() if topic in waiting}
        proposals = self._ask_each(
            "Naming topics", questions, self._namer.name_topic, _SHARE_FOR_TOPICS * SECONDS
        )
        if not self._namer.is_trusted:
            earlier = {
                topic: record.label for topic, record in stored.records.items() if record.is_written
            }
            proposals = ranked_names(briefs, proposals, earlier, sample.embed, spellings)
        if not proposals:
            return
        best = {
            topic: (proposals.get(topic) or [Proposal(stored.records[topic].label, 0)])[0].name
            for topic in briefs
        }
        free = {
            topic for topic in briefs if topic in joinable and not stored.records[topic].is_pinned
        }
        heirs = self._heirs(sample, stored.records, briefs, best, free)
        # Outside feedback, such as in news, a topic can have a subject that no word names.
        if not self._namer.is_trusted and any(
            record.is_general for record in stored.records.values()
        ):
            written = {
                topic: best[topic]
                for topic in free - {*heirs, *heirs.values()}
                if proposals.get(topic)
            }
            heirs |= joining.general_heirs(
                joining.without_subject(sample, briefs, written), stored.records
            )
        self._store(seen, stored.records, briefs, proposals, heirs, new)

    def _heirs(
        self,
        sample: Sample,
        records: Mapping[int, TopicRecord],
        briefs: Mapping[int, Brief],
        names: Mapping[int, str],
        free: Set[int],
    ) -> dict[int, int]:
        """For each topic that is the same problem as another, the one that takes it in."""
        topics = list(briefs)
        if not free or len(topics) < 2 or self._refusals >= _MAX_REFUSALS:
            return {}
        try:
            groups = self._namer.same_topics([(names[topic], briefs[topic]) for topic in topics])
        except RequestFailed:  # the names are worth keeping without it
            groups = None
        if groups is None:
            groups = joining.same_by_name([names[topic] for topic in topics])
        return joining.heirs(
            [[records[topics[index]] for index in group] for group in groups], free, sample.sizes
        )

    def _store(
        self,
        seen: Collection,
        asked: Mapping[int, TopicRecord],
        briefs: Mapping[int, Brief],
        proposals: Mapping[int, list[Proposal]],
        heirs: Mapping[int, int],
        new: Container[int],
    ) -> None:
        """Leaves out the topics that were corrected, or lost one of their examples, while the model wrote."""
        context = self._context
        with context.exclusive(seen, placement.KIND), context.database.write() as transaction:
            collection = collections.lock_unchanged(transaction, seen)
            stored = Stored(context, transaction, collection)
            removed = changes.since(transaction, collection, seen.version).of(
                changes.DELETED, changes.TEXT
            )
            valid = {
                topic
                for topic, record in asked.items()
                if stored.records[topic] == record
                if topic not in briefs or not np.isin(briefs[topic].seqs, removed).any()
            }
            heirs = {topic: heir for topic, heir in heirs.items() if {topic, heir} <= valid}
            proposals = {
                topic: names
                for topic, names in proposals.items()
                if topic in valid and topic not in heirs
            }
            records = self._renamed(stored.records, briefs, proposals, heirs)
            for topic in [topic for topic, heir in heirs.items() if topic == heir]:
                records[topic] = _as_general(
                    transaction, collection, stored.records, topic, briefs[topic].language
                )
            events = [
                Event(topic, "renamed")
                for topic, record in records.items()
                if record.label != asked[topic].label and topic not in new
            ]
            revision = completed(stored, _with_joins(stored, Revision(records, events), heirs))
            run_id = runs.record(transaction, collection, "name-topics", {"namer": self._name})
            apply(transaction, collection, revision, run_id)
            renamed = [
                record
                for topic, record in revision.records.items()
                if record.label != asked[topic].label
            ]
            storage.ask_about_themes_again(
                transaction, collection, [record.theme_id for record in renamed]
            )
            if heirs:
                changes.record(transaction, collection, Changes({placement.KIND: []}))
        self._result.events += revision.events
        self._result.has_changed = True

    def _renamed(
        self,
        records: Mapping[int, TopicRecord],
        briefs: Mapping[int, Brief],
        proposals: Mapping[int, list[Proposal]],
        ended: Container[int],
    ) -> dict[int, TopicRecord]:
        """A topic that got no usable name counts as asked too, so that it is not asked about at every run."""
        choices = {
            topic: [*(one.name for one in names), records[topic].label]
            for topic, names in proposals.items()
        }
        taken = [
            record.label
            for topic, record in records.items()
            if topic not in choices and topic not in ended
        ]
        names, renamed = assign_names(choices, taken), {}
        for topic, offered in proposals.items():
            record = replace(
                records[topic], namer=self._name, label=names.get(topic, f"Topic {topic}")
            )
            chosen = next((one for one in offered if one.name == record.label), None)
            record = replace(
                record,
                is_written=record.is_written or (chosen is not None and not chosen.is_quoted),
            )
            if chosen and self._namer.is_trusted:
                quoted = sorted({*record.quoted, *briefs[topic].seqs})
                record = replace(
                    record, description=chosen.description or record.description, quoted=quoted
                )
            renamed[topic] = record
        return renamed

    def name_themes(self) -> None:
        """A theme waits until all of its topics have been asked about, unless the namer refuses some."""
        context = self._context
        with context.reading() as (transaction, seen):
            stored = Stored(context, transaction, seen)
            waiting = _waiting_themes(
                stored.records, storage.read_themes(transaction, seen), self._name
            )
        unnamed = (
            set()
            if self.problem
            else {record.theme_id for record in _waiting_topics(stored.records, self._name)}
        )
        sizes = {topic: record.named_size or 0 for topic, record in stored.records.items()}
        members = {
            theme: themes.as_members(waiting[theme], sizes)
            for theme in sorted(waiting.keys() - unnamed)
        }
        if not members:
            return
        proposals = self._ask_each("Naming themes", members, self._namer.name_theme, SECONDS)
        if not self._namer.is_trusted:
            proposals = ranked_theme_names(members, proposals, stored.embed)
        with context.database.write() as transaction:
            collection = collections.lock_unchanged(transaction, seen)
            current = storage.read_themes(transaction, collection)
            now = _waiting_themes(
                storage.read_records(transaction, collection), current, self._name
            )
            choices = {
                theme: [*(one.name for one in names), current[theme].label]
                for theme, names in proposals.items()
                if now.get(theme) == waiting[theme]
            }
            names = assign_names(
                choices, [record.label for theme, record in current.items() if theme not in choices]
            )
            renamed = [
                ThemeRecord(theme, names.get(theme, f"Theme {theme}"), namer=self._name)
                for theme in choices
            ]
            storage.save_themes(transaction, collection, renamed)
        self._result.has_changed |= bool(renamed)


def _as_general(
    transaction: Transaction,
    collection: Collection,
    records: Mapping[int, TopicRecord],
    topic: int,
    language: str,
) -> TopicRecord:
    """Returns the topic with a plain name, in the theme of the general topics, which is made if there is none."""
    theme_id = next(
        (record.theme_id for record in records.values() if record.is_general and record.theme_id),
        None,
    )
    themes_now = storage.read_themes(transaction, collection)
    theme = themes_now[theme_id] if theme_id else ThemeRecord(1 + max(themes_now))
    if not theme.is_named:
        storage.save_themes(
            transaction,
            collection,
            [replace(theme, label=plain_theme_name(language, is_general=True))],
        )
    tone = joining.general_tone(records[topic])
    taken = [record.label for record in records.values()]
    label = assign_names({topic: [general_topic_name(tone, language)]}, taken).get(
        topic, records[topic].label
    )
    return replace(
        records[topic],
        theme_id=theme.theme_id,
        label=label,
        tone=tone,
        is_general=True,
        is_written=True,
    )


def _with_joins(stored: Stored, revision: Revision, heirs: Mapping[int, int]) -> Revision:
    if not heirs:
        return revision
    texts, records = stored.texts, dict(revision.records)
    topics = texts.topics.copy()
    for topic, heir in heirs.items():
        topics[texts.topics == topic] = heir
        if topic != heir:
            records[topic] = replace(stored.records[topic], is_live=False)
    for heir in set(heirs.values()):
        size = int(texts.weights[topics == heir].sum())
        records[heir] = replace(
            records.get(heir, stored.records[heir]), is_joined=True, named_size=size
        )
    events = [
        *revision.events,
        *(Event(topic, "merged", heir) for topic, heir in heirs.items() if topic != heir),
    ]
    is_moved = topics != texts.topics
    return Revision(records, events, texts.ids[is_moved], topics[is_moved])
