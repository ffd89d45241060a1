"""Groups topics that belong together into themes, and names each after most of its documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from store.support.arrays import Array, positions_by_value
from store.text.phrases import LONGEST_PHRASE
from store.text.spelling import Spellings
from store.topics.algorithms import identity
from store.topics.algorithms.names import Phrasebook
from store.topics.algorithms.partition import link
from store.topics.algorithms.space import NO_TOPIC, members_of

# Mean cosine of centred vectors, where unrelated topics score about 0. Chosen by AMI on the tweets and
# on SIB-200 in English and Korean.
_BELONG_TOGETHER = 0.2
_STRICTER = 0.05
_PHRASES_TRIED = 25  # of each topic
_COVERS = 0.25  # a phrase covers a topic if this share of its texts have the phrase's words
_ENOUGH = 0.7  # of a theme's documents; a name that covers these needs no more parts


@dataclass(frozen=True)
class Member:
    """A topic, as a theme sees it."""

    label: str
    rows: Array
    size: float


def group(
    directions: Array, members: Sequence[Member], previous: Array, first_free: int, book: Phrasebook
) -> Array:
    """A theme id for each topic. Themes that come out much the same keep their ids."""
    groups = np.zeros(len(members), np.int64)
    pending = [(np.arange(len(members)), _BELONG_TOGETHER)]
    while pending:
        rows, least = pending.pop()
        for own in positions_by_value(link(directions[rows], least)).values():
            # Topics that no short name covers do not belong together closely enough.
            if _cover([members[row] for row in rows[own]], book)[1] > 0.5:
                groups[rows[own]] = groups.max() + 1
            else:
                pending.append((rows[own], least + _STRICTER))
    themes = identity.match(previous, groups, first_free)
    return identity.number_new(themes, np.array([member.size for member in members]), first_free)


def extend(directions: Array, previous: Array, first_free: int) -> Array:
    """Puts each topic that has no theme in one that it belongs with, or in its own."""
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


def names(
    themes: Mapping[int, Sequence[Member]],
    kept: Mapping[int, str],
    book: Phrasebook,
    spellings: Spellings,
) -> dict[int, str]:
    """A different name for each theme. One of a single topic is called what that topic is."""
    found = {key: own[0].label for key, own in themes.items() if len(own) == 1}
    for key in sorted(themes.keys() - found.keys(), key=lambda key: key not in kept):
        taken = {name.casefold() for name in found.values()}
        largest_first = sorted(themes[key], key=lambda member: -member.size)
        options = [
            kept.get(key) or spellings.spell(_cover(themes[key], book)[0]),
            *(member.label for member in largest_first),
        ]
        found[key] = next(
            (name for name in options if name.casefold() not in taken), f"theme {key}"
        )
    return found


def _cover(members: Sequence[Member], book: Phrasebook) -> tuple[str, float]:
    """Up to three short phrases, and the share of the documents that are in the topics they cover."""
    shares = np.array([member.size for member in members]) / sum(member.size for member in members)
    if len(members) == 1:
        return members[0].label, 1
    options = _options(members, book)
    best = max(members, key=lambda member: member.size).label, float(shares.max())
    # Longer parts read better, and shorter ones leave room for more.
    for longest in (LONGEST_PHRASE, 2, 1):
        parts: list[str] = []
        covered = np.zeros(len(members), bool)
        while len(parts) < 3 and shares @ covered < _ENOUGH:
            gains = {
                text: shares @ (covers & ~covered) * worth
                for text, (covers, worth) in options.items()
                if len(text.split()) <= longest
                and len(_joined([*parts, text]).split()) <= LONGEST_PHRASE
                and set(text.lower().split()).isdisjoint(" ".join(parts).lower().split())
            }
            if not any(gains.values()):
                break
            parts.append(max(gains, key=gains.__getitem__))
            covered = covered | options[parts[-1]][0]
        if shares @ covered > best[1]:
            best = _joined(parts), float(shares @ covered)
        if best[1] > 0.6:
            break
    return best


def _options(members: Sequence[Member], book: Phrasebook) -> dict[str, tuple[Array, float]]:
    """Possible parts of a name, each with the topics that it covers and how well it reads, up to 1."""
    rows = [set(member.rows.tolist()) for member in members]
    everyone = set().union(*rows)
    options = {
        member.label: (np.arange(len(members)) == at, 1.0) for at, member in enumerate(members)
    }
    labels = {label.lower(): label for label in options}
    for member in members:
        own_words = member.label.lower().split()
        tried = [
            (one.phrase.text, book.having(one.phrase.meaning))
            for one in book.candidates(member.rows)[:_PHRASES_TRIED]
        ]
        # The last word of "lost bag" is what it may share with other topics.
        tried += [(word, book.having_words_of(word)) for word in own_words[1:][-1:]]
        for place, (text, having) in enumerate(tried):
            precision = len(having & everyone) / max(1, len(having))
            covers = np.array([len(having & own) >= _COVERS * len(own) for own in rows])
            is_short_form = covers.any() and set(text.split()) <= set(own_words)
            if (
                precision >= 0.5
                and len(having) < len(book.texts)
                and (covers.sum() > 1 or is_short_form)
            ):
                earlier, worth = options.get(
                    labels.get(text, text), (covers, precision * (0.9 - place / 100))
                )
                options[labels.get(text, text)] = covers | earlier, worth
    return options


def _joined(parts: list[str]) -> str:
    """With a sign, not a word, since the parts may be in any language."""
    if any("," in part or "&" in part for part in parts):
        return "; ".join(parts)
    return " & ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
