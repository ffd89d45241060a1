"""Groups the topics that belong together into themes, and gives each theme a first name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from store.support.arrays import Array, unit
from store.topics.algorithms import identity
from store.topics.algorithms.key_phrases import KeyPhrases
from store.topics.algorithms.name_checks import assign_names
from store.topics.algorithms.namer import Member
from store.topics.algorithms.partition import link
from store.topics.algorithms.plain_names import plain_theme_name
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.algorithms.sample import Sample
from store.topics.algorithms.space import NO_TOPIC, members_of

# Mean cosine of centred vectors, where unrelated topics score about 0. Chosen by reading the themes of
# the tweets and the Hadoop reports.
_BELONG_TOGETHER = 0.25
_SHARE_NEW_TO_REGROUP = 1 / 3  # of the topics


def arrange(
    sample: Sample,
    records: Mapping[int, TopicRecord],
    known: Mapping[int, TopicRecord],
    known_themes: Mapping[int, ThemeRecord],
    *,
    regroup: bool,
    texts_were_removed: bool,
) -> tuple[list[TopicRecord], list[ThemeRecord]]:
    """Returns the topics with their themes, and the themes. `known` has the topics as they were."""
    previous = np.array([record.theme_id or NO_TOPIC for record in records.values()])
    is_fixed = np.isin(
        previous, [theme.theme_id for theme in known_themes.values() if theme.is_named]
    )
    has_moved = [
        topic in known and known[topic].section != record.section
        for topic, record in records.items()
    ]
    previous[np.array(has_moved) & ~is_fixed] = NO_TOPIC
    directions, first_free = _directions(sample, records), 1 + max(known_themes, default=0)
    if regroup or np.mean(previous == NO_TOPIC) > _SHARE_NEW_TO_REGROUP:
        theme_ids, rest = previous.copy(), np.flatnonzero(~is_fixed)
        if len(rest):
            theme_ids[rest] = identity.match(
                previous[rest], link(directions[rest], _BELONG_TOGETHER), first_free
            )
        theme_ids = identity.number_new(
            theme_ids, np.array([sample.sizes[topic] for topic in records]), first_free
        )
    else:
        theme_ids = _extended(directions, previous, first_free)
    topics = [
        replace(record, theme_id=int(id_))
        for record, id_ in zip(records.values(), theme_ids, strict=True)
    ]

    before, now = shown_by_theme(list(known.values())), shown_by_theme(topics)
    unchanged, choices = {}, {}
    for theme_id, members in now.items():
        theme = known_themes.get(theme_id, ThemeRecord(theme_id))
        is_same = {record.label for record in members} == {
            record.label for record in before.get(theme_id, [])
        }
        # A keyword may have come from a deleted document. A language model only saw the topics' names.
        if theme.is_named or (
            is_same and theme.label and len(members) > 1 and (theme.namer or not texts_were_removed)
        ):
            unchanged[theme_id] = theme
        else:
            choices[theme_id] = _first_names(members, sample)
    lone_first = dict(sorted(choices.items(), key=lambda item: len(now[item[0]]) > 1))
    names = assign_names(lone_first, [theme.label for theme in unchanged.values()])
    renamed = [
        ThemeRecord(theme_id, names.get(theme_id, f"Theme {theme_id}")) for theme_id in choices
    ]
    return topics, [*unchanged.values(), *renamed]


def shown_by_theme(topics: Sequence[TopicRecord]) -> dict[int, list[TopicRecord]]:
    """Each theme's topics. Hidden ones count only in a theme that has no others."""
    has_shown = {topic.theme_id for topic in topics if not topic.is_hidden}
    by_theme: dict[int, list[TopicRecord]] = {}
    for topic in topics:
        if topic.theme_id and (not topic.is_hidden or topic.theme_id not in has_shown):
            by_theme.setdefault(topic.theme_id, []).append(topic)
    return by_theme


def as_members(topics: Sequence[TopicRecord], sizes: Mapping[int, int]) -> list[Member]:
    members = (
        Member(topic.label, topic.keywords, sizes.get(topic.topic_id, 0)) for topic in topics
    )
    return sorted(members, key=lambda member: -member.size)


def _directions(sample: Sample, records: Mapping[int, TopicRecord]) -> Array:
    """The topics' centres. Praise, and the general topics, each get an axis of their own, and so one theme."""
    sections = np.array([record.section for record in records.values()])
    centres = np.array([sample.directions[topic] for topic in records])
    if (
        0 < sections.astype(bool).sum() < len(sections) - 2
    ):  # beside praise, all problems look alike
        centres = unit(centres - centres[sections == 0].mean(axis=0))
    centres[sections > 0] = 0
    return np.column_stack([centres, sections == 1, sections == 2])


def _extended(directions: Array, previous: Array, first_free: int) -> Array:
    """Puts each topic that has no theme in one that it belongs with, or in a new one."""
    themes = previous.copy()
    for row in np.flatnonzero(previous == NO_TOPIC):
        closeness = {
            theme: float((directions[rows] @ directions[row]).mean())
            for theme, rows in members_of(themes).items()
        }
        themes[row] = max(closeness, key=closeness.__getitem__)
        if closeness[themes[row]] < _BELONG_TOGETHER:
            themes[row] = max(first_free, themes.max() + 1)
    return themes


def _first_names(topics: Sequence[TopicRecord], sample: Sample) -> list[str]:
    if len(topics) == 1:
        return [topics[0].label]
    names = [
        proposal.name for proposal in KeyPhrases().name_theme(as_members(topics, sample.sizes))
    ]
    if all(topic.section for topic in topics):
        names.insert(0, plain_theme_name(sample.main_language, is_general=topics[0].is_general))
    return names
