"""Ranks proposed names by how true they are of a topic's texts, and gives every topic a different one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from store.support.arrays import Array
from store.text import masking
from store.text.folding import fold
from store.text.spelling import Spellings
from store.text.words import stems
from store.topics.algorithms.key_phrases import meaning_of
from store.topics.algorithms.namer import MAX_WORDS, Brief, Member, Proposal
from store.topics.algorithms.tone import Embed

_MAX_CHARACTERS = 80
# What each check adds to a namer's confidence. They were fitted to model-labelled grades of 1,100 names
# for topics of the tweets, the Hadoop reports, CLINC150 and the Korean fitness reviews.
_PER_CLOSENESS = 1.4
_PER_WORD_SHARE = 0.75
_REPEATS_A_WORD = -0.3
_LOYALTY = 0.15  # people rely on a name, so a new one must score this much more
# A name that is too narrow is very near a few texts and far from the rest, so a low quantile counts.
_MOST_MEMBERS = 0.3
# A name with less of both than this is true of only a corner of its topic. Set on the first graded sheet.
_MIN_WORD_SHARE, _MIN_CLOSENESS = 0.175, 0.2
# A topic whose best name is this far from its texts, and has words that this few of them use, has no subject.
_FAR, _FEW = 0.08, 0.2


@dataclass(frozen=True)
class Evidence:
    # The cosine that most of the texts reach with the name; None without a model.
    closeness: float | None
    # The share of the texts that have a word of the name: on average over its words, of which it
    # counts as having at least two, and for any of them.
    word_share: float
    any_word_share: float

    @property
    def is_weak(self) -> bool:
        return self.word_share < _MIN_WORD_SHARE and (self.closeness or 0) < _MIN_CLOSENESS

    @property
    def shows_no_subject(self) -> bool:
        return self.closeness is not None and self.closeness < _FAR and self.any_word_share < _FEW


def is_fit(proposal: Proposal) -> bool:
    """Whether it is short, whole, and free of personal details."""
    name = proposal.name
    return (
        0 < len(name.split()) <= MAX_WORDS
        and len(name) <= _MAX_CHARACTERS
        and not {"[", "\ufffd"} & set(name)
        and masking.mask(name, masking.EVERY_KIND) == name
    )


def weigh(brief: Brief, names: Sequence[str], embed: Embed) -> list[Evidence]:
    points, texts = embed(list(names)), [meaning_of(text) for text in brief.texts]
    evidence = []
    for index, name in enumerate(names):
        has_word = np.array(
            [
                [stem in text for text in texts]
                for stem in sorted(meaning_of(name) - {"not"}) or [""]
            ]
        )
        closeness = (
            None
            if points is None
            else float(np.quantile(brief.points @ points[index], _MOST_MEMBERS))
        )
        evidence.append(
            Evidence(
                closeness,
                float(has_word.mean(axis=1).sum() / max(2, len(has_word))),
                float(has_word.any(axis=0).mean()),
            )
        )
    return evidence


def ranked_names(
    briefs: Mapping[int, Brief],
    proposals: Mapping[int, list[Proposal]],
    earlier: Mapping[int, str],
    embed: Embed,
    spellings: Spellings,
) -> dict[int, list[Proposal]]:
    """Each topic's proposals, the best first, with the capitals that its writers use.

    Where even the best is true of few texts, a list of keywords comes before it.
    """
    # One batch for all topics takes a fraction of the time of a batch for each.
    names = sorted({fold(one.name).lower() for offered in proposals.values() for one in offered})
    points, row_of = embed(names), {name: row for row, name in enumerate(names)}

    def embedded(wanted: list[str]) -> Array | None:
        return None if points is None else points[[row_of[fold(name).lower()] for name in wanted]]

    ranked = {}
    for topic, offered in proposals.items():
        spelled = [replace(one, name=spellings.spell(one.name)) for one in offered]
        brief = briefs[topic]
        evidence = dict(
            zip(spelled, weigh(brief, [one.name for one in spelled], embedded), strict=True)
        )
        scores = {
            one: one.confidence
            + _PER_CLOSENESS * (found.closeness or 0)
            + _PER_WORD_SHARE * found.word_share
            + (_REPEATS_A_WORD if _repeats_a_word(one.name) else 0)
            + (
                _LOYALTY
                if fold(one.name).casefold() == fold(earlier.get(topic, "")).casefold()
                else 0
            )
            for one, found in evidence.items()
        }
        best_first = sorted(scores, key=lambda one: -scores[one])
        if best_first and evidence[best_first[0]].is_weak and len(brief.keywords) >= 3:
            # The dots say, in any language, that the topic holds much else.
            listed = ", ".join(" ".join(keyword.split()[:2]) for keyword in brief.keywords[:3])
            best_first.insert(0, Proposal(f"{spellings.spell(listed)}…", 0, is_quoted=True))
        ranked[topic] = best_first
    return ranked


def ranked_theme_names(
    themes: Mapping[int, Sequence[Member]], proposals: Mapping[int, list[Proposal]], embed: Embed
) -> dict[int, list[Proposal]]:
    """The best first. A heading should be near all of its topics, and not be the name of one."""
    ranked = {}
    for theme, offered in proposals.items():
        labels = [member.label for member in themes[theme]]
        taken = {frozenset(stems(label)) for label in labels}
        fit = [
            one
            for one in offered
            if frozenset(stems(one.name)) not in taken and not _repeats_a_word(one.name)
        ]
        points = embed([*labels, *(one.name for one in fit)])
        scores = np.array([one.confidence for one in fit])
        if points is not None and fit:
            scores += _PER_CLOSENESS * np.quantile(
                points[len(labels) :] @ points[: len(labels)].T, _MOST_MEMBERS, axis=1
            )
        ranked[theme] = [fit[index] for index in np.argsort(-scores, kind="stable").tolist()]
    return ranked


def _repeats_a_word(name: str) -> bool:
    return len(set(stems(name))) < len(stems(name))


def assign_names(choices: Mapping[int, Sequence[str]], taken: Iterable[str]) -> dict[int, str]:
    """Gives each key in turn its first choice that no other has. One whose choices are all taken gets none."""
    used, names = {name.casefold() for name in taken}, {}
    for key, offered in choices.items():
        if name := next((name for name in offered if name and name.casefold() not in used), None):
            names[key] = name
            used.add(name.casefold())
    return names
