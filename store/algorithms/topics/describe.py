"""Gives fitted topics what people read: labels, keywords, examples and themes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from store.algorithms.topics import identity
from store.algorithms.topics.labels import Vocabulary, fitting_share, make_label
from store.algorithms.topics.partition import merge_down
from store.algorithms.topics.space import NO_TOPIC
from store.support.arrays import Array, positions_by_value, unit

MOST_THEMES = 25
_TEXTS_PER_TOPIC = 150
_EXAMPLES = 5
_CLOSE_ENOUGH_FOR_A_THEME = 0.2


@dataclass(frozen=True)
class TopicRecord:
    topic_id: int
    theme_id: int | None = None
    label: str = ""
    keywords: list[str] = field(default_factory=list)
    is_live: bool = True
    is_named: bool = False
    is_merged: bool = False
    is_hidden: bool = False

    @property
    def is_pinned(self) -> bool:
        """Someone corrected it, so it keeps its members."""
        return self.is_named or self.is_merged or self.is_hidden


@dataclass(frozen=True)
class Description:
    topics: list[TopicRecord]
    themes: dict[int, str]
    # Rows of the sample, the most typical first.
    examples: dict[int, list[int]]


def describe(
    points: Array,
    texts: Sequence[str],
    topics: Array,
    known: Mapping[int, TopicRecord],
    known_themes: Mapping[int, str],
    *,
    regroup: bool,
    have_split: set[int | None],
    texts_were_removed: bool,
) -> Description:
    members = {
        topic: rows for topic, rows in positions_by_value(topics).items() if topic != NO_TOPIC
    }
    read = np.concatenate([rows[:_TEXTS_PER_TOPIC] for rows in members.values()])
    vocabulary = Vocabulary(texts[row] for row in read)
    directions = np.array([unit(points[rows].mean(axis=0)) for rows in members.values()])
    records = [known.get(topic, TopicRecord(topic)) for topic in members]
    old_themes = np.array([record.theme_id or NO_TOPIC for record in records])
    themes = _themes(directions, old_themes, 1 + max(known_themes, default=0), regroup)
    theme_of = dict(zip(members, themes.tolist(), strict=True))

    def name(
        groups: Array, kept: Mapping[int, str], given: set[int], kind: str
    ) -> dict[int, tuple[str, list[str]]]:
        rows_of = {
            key: rows.tolist()
            for key, rows in positions_by_value(groups).items()
            if key != NO_TOPIC
        }
        ranked = vocabulary.rank(rows_of)
        labels = {
            key: kept[key]
            for key, rows in rows_of.items()
            if key in given
            or (
                fitting_share(kept.get(key, ""), ranked[key])
                >= (1 if kind == "topic" and key in have_split else 0.5)
                # A label must not keep a deleted document's words alive.
                and (not texts_were_removed or vocabulary.has_words(kept[key], rows))
            )
        }
        named = {}
        for key, terms in ranked.items():
            keywords = list(map(vocabulary.spell, terms))
            if key not in labels:
                labels[key] = make_label(keywords, set(labels.values()), f"{kind} {key}")
            named[key] = labels[key], keywords
        return named

    given = {record.topic_id for record in records if record.is_named}
    names = name(
        topics[read], {record.topic_id: record.label for record in records}, given, "topic"
    )
    # Junk names a theme only where the theme has nothing else.
    shown = {theme_of[record.topic_id] for record in records if not record.is_hidden}
    naming = {
        r.topic_id: theme_of[r.topic_id]
        for r in records
        if not r.is_hidden or theme_of[r.topic_id] not in shown
    }
    theme_names = name(
        np.array([naming.get(topic, NO_TOPIC) for topic in topics[read]]),
        known_themes,
        set(),
        "theme",
    )
    return Description(
        [
            replace(
                record,
                theme_id=theme_of[record.topic_id],
                label=names[record.topic_id][0],
                keywords=names[record.topic_id][1],
            )
            for record in records
        ],
        {theme: label for theme, (label, _) in theme_names.items()},
        {
            topic: rows[_central_but_varied(points[rows])].tolist()
            for topic, rows in members.items()
        },
    )


def _themes(directions: Array, previous: Array, first_free: int, regroup: bool) -> Array:
    wanted = min(MOST_THEMES, len(directions), math.ceil(math.sqrt(2.5 * len(directions))))
    if regroup or wanted > 1.5 * len(set(previous.tolist()) - {NO_TOPIC}):
        groups = merge_down(directions, 1 + np.arange(len(directions)), wanted)
        themes = identity.match(previous, groups, first_free)
        return identity.number_new(themes, np.ones(len(themes)), first_free)
    themes = previous.copy()
    for row in np.flatnonzero(previous == NO_TOPIC):
        members = {
            theme: rows for theme, rows in positions_by_value(themes).items() if theme != NO_TOPIC
        }
        closeness = {
            theme: unit(directions[rows].sum(axis=0)) @ directions[row]
            for theme, rows in members.items()
        }
        themes[row] = nearest = max(closeness, key=closeness.__getitem__)
        if closeness[nearest] < _CLOSE_ENOUGH_FOR_A_THEME and len(members) < MOST_THEMES:
            themes[row] = max(first_free, themes.max() + 1)
    return themes


def _central_but_varied(points: Array) -> list[int]:
    centrality = points @ unit(points.sum(axis=0))
    chosen = [int(centrality.argmax())]
    while len(chosen) < min(_EXAMPLES, len(points)):
        value = centrality - 0.6 * (points @ points[chosen].T).max(axis=1)
        value[chosen] = -np.inf
        chosen.append(int(value.argmax()))
    return chosen
