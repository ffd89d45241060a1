"""Gives fitted topics what people read: labels, keywords, examples and themes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from store.algorithms.topics import identity
from store.algorithms.topics.labels import Term, Vocabulary, fitting_share, make_label
from store.algorithms.topics.partition import merge_down
from store.algorithms.topics.space import NO_TOPIC
from store.support.arrays import Array, positions_by_value, unit

MOST_THEMES = 25  # as many as fit on one screen, each with a colour of its own
_TEXTS_PER_TOPIC = 150  # more hardly change the keywords, and tokenizing is slow
_SHARE_TO_KEEP_A_LABEL = 0.5  # people rely on labels, so one changes only when most of it is wrong
_EXAMPLES = 5  # as many as people read
_CLOSE_ENOUGH_FOR_A_THEME = 0.2  # cosine of centred vectors, where unrelated topics score about 0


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


@dataclass(frozen=True)
class _Namer:
    vocabulary: Vocabulary
    texts_were_removed: bool

    def name(
        self, groups: Array, old_labels: Mapping[int, str], required: Mapping[int, float], noun: str
    ) -> dict[int, tuple[str, list[str]]]:
        """Each group's label and keywords.

        A group keeps its old label if the `required` share of its terms are still keywords.
        """
        rows_of = {
            key: rows.tolist()
            for key, rows in positions_by_value(groups).items()
            if key != NO_TOPIC
        }
        ranked = self.vocabulary.rank(rows_of)
        labels = {
            key: old_labels[key]
            for key, rows in rows_of.items()
            if self._still_fits(
                old_labels.get(key, ""),
                ranked[key],
                rows,
                required.get(key, _SHARE_TO_KEEP_A_LABEL),
            )
        }
        named = {}
        for key, terms in ranked.items():
            keywords = list(map(self.vocabulary.spell, terms))
            if key not in labels:
                labels[key] = make_label(keywords, set(labels.values()), f"{noun} {key}")
            named[key] = labels[key], keywords
        return named

    def _still_fits(
        self, label: str, keywords: list[Term], rows: list[int], required: float
    ) -> bool:
        # A label must not keep a deleted document's words alive.
        return not required or (
            fitting_share(label, keywords) >= required
            and (not self.texts_were_removed or self.vocabulary.has_words(label, rows))
        )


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

    namer = _Namer(vocabulary, texts_were_removed)
    # A topic that has split must fit its label wholly, and one that a person named need not at all.
    required = {record.topic_id: 1.0 for record in records if record.topic_id in have_split}
    required |= {record.topic_id: 0.0 for record in records if record.is_named}
    names = namer.name(
        topics[read], {record.topic_id: record.label for record in records}, required, "topic"
    )
    # Hidden topics help to name a theme only if it has no other topics.
    shown = {theme_of[record.topic_id] for record in records if not record.is_hidden}
    naming = {
        r.topic_id: theme_of[r.topic_id]
        for r in records
        if not r.is_hidden or theme_of[r.topic_id] not in shown
    }
    theme_names = namer.name(
        np.array([naming.get(topic, NO_TOPIC) for topic in topics[read]]), known_themes, {}, "theme"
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
