"""Gathers what the report shows, from the stored results."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import select

from store.analyses import runner
from store.analyses.map import POSITIONS, place_documents
from store.context import Context
from store.db import tables
from store.db.collections import Collection
from store.db.filters import Filter, moment
from store.db.transaction import Transaction, is_among
from store.errors import EmptyError, NotAllowed, UsageError
from store.operations.explore import documents as explore
from store.operations.explore.outline import outline
from store.operations.explore.overview import overview
from store.operations.report import texts as held_texts
from store.operations.report.texts import Held
from store.operations.trends import trending
from store.pages.rendering import day
from store.results import Duplicates, Outline, Overview, Trending
from store.support.arrays import Array, evenly_spaced
from store.text import masking
from store.text.masking.kinds import PLACEHOLDER
from store.text.words import words

_GROUPS, _MEMBERS = 8, 4
_UNUSUAL = 8
_FIELDS = 6
_LONGEST_VALUE = 60  # characters; a field with longer values may hold pieces of documents
_WORDS = 30
_TEXTS_FOR_WORDS = 4000  # the commonest words are stable long before this
_DOTS = 8000


@dataclass(frozen=True)
class Content:
    """Nothing in here is hidden any further. Documents are named by their position in `held`."""

    name: str
    # The filters, in words.
    chosen: list[str]
    stored: list[str]
    out_of_date: list[str]
    overview: Overview
    trending: Trending | None
    # False if the filters leave out the period that trends are compared with.
    has_earlier: bool
    duplicates: Duplicates | None
    held: list[Held]
    unusual: list[int]
    words: list[str]
    # For each dot: its document, and its place.
    dots: list[tuple[int, float, float]]


def gather(context: Context, chosen: Filter, *, mask: bool, texts: bool) -> Content:
    with context.reading() as (transaction, collection):
        chosen.condition(transaction, collection)  # a wrong filter fails before the map is drawn
    with suppress(EmptyError, NotAllowed):
        runner.run(context, POSITIONS, None, lambda *_: None)
    offered = outline(context)
    by = [
        field.key
        for field in offered.fields
        if field.is_category and max(map(len, field.values)) <= _LONGEST_VALUE
    ][:_FIELDS]
    with context.snapshot() as (transaction, collection):
        counts = overview(context, transaction, collection, by, chosen)
        counts = replace(
            counts, comparisons=[own for own in counts.comparisons if len(own.values) > 1]
        )
        trends = None
        with suppress(EmptyError, UsageError):
            trends = trending(transaction, collection, None, chosen) if offered.topics else None
        groups = explore.groups(transaction, collection, chosen, _GROUPS, 0, _MEMBERS)
        unusual = (
            explore.browse(transaction, collection, chosen, "unusual", _UNUSUAL, 0).documents
            if texts and "outliers" in offered.stored
            else []
        )
        shown = [
            member.document_id
            for group in (groups.groups if groups else ())
            for member in group.members
        ]
        seqs = held_texts.choose(
            transaction, collection, chosen, [*shown, *(own.id for own in unusual)]
        )
        held = held_texts.read(transaction, collection, seqs, counts.comparisons)
        dots = _dots(transaction, collection, seqs)

    number_of = {own.id: number for number, own in enumerate(held)}
    hide: Callable[[str], str] = masking.mask if mask else str
    held = [
        _as_shown(own, hide) if texts else Held(0, "", "", False, None, own.topic, 0, [])
        for own in held
    ]
    # A description quotes a document, which may be one that the filters leave out.
    counts = replace(
        counts,
        topics=[
            replace(
                topic, keywords=[], description=topic.description if texts and not chosen else ""
            )
            for topic in counts.topics
        ],
    )
    if mask:
        comparisons = [
            replace(own, values=masking.mask_field(own.field.name, own.values))
            for own in counts.comparisons
        ]
        counts, trends = masking.mask_all(
            (replace(counts, comparisons=comparisons), trends), masking.CONTACT_AND_PAYMENT
        )
    return Content(
        hide(collection.name),
        [hide(part) for part in _in_words(chosen, offered, mask)],
        offered.stored,
        [command for command in offered.out_of_date if command in ("cluster", "find-dupes")],
        counts,
        trends,
        not chosen.since,
        groups
        and _with_held_texts(groups if texts else replace(groups, groups=[]), held, number_of),
        held,
        [number_of[own.id] for own in unusual],
        _commonest_words(collection, held) if texts else [],
        dots,
    )


def _as_shown(document: Held, hide: Callable[[str], str]) -> Held:
    text = hide(document.text)
    return replace(
        document,
        id=hide(document.id),
        text=text[: -held_texts.MARGIN] + "…" if document.is_cut else text,
    )


def _with_held_texts(
    duplicates: Duplicates, held: list[Held], number_of: dict[str, int]
) -> Duplicates:
    """A member's id becomes its number. So does the keeper's, or if it is not held, minus that of a member."""
    groups = []
    for group in duplicates.groups:
        first = group.members[0]
        keeper = str(number_of.get(first.keeper_id, f"-{number_of[first.document_id]}"))
        numbers = [number_of[member.document_id] for member in group.members]
        members = [
            replace(
                member,
                collection="",
                document_id=str(number),
                keeper_id=keeper,
                text=held[number].text,
            )
            for member, number in zip(group.members, numbers, strict=True)
        ]
        groups.append(replace(group, members=members))
    return replace(duplicates, groups=groups)


def _in_words(chosen: Filter, offered: Outline, mask: bool) -> list[str]:
    parts = []
    for test in [chosen.where] if isinstance(chosen.where, str) else chosen.where:
        key, _, value = test.partition("=")
        shown = masking.mask_field(key, value) if mask else value
        parts.append(f"{key.removesuffix('!')} is {'not ' * key.endswith('!')}{shown or 'empty'}")
    if chosen.topic is not None:
        parts.append(f"topic: {(offered.topics | offered.hidden_topics).get(chosen.topic, 'none')}")
    if chosen.tag is not None:
        parts.append(f"tag: {chosen.tag}")
    parts += [
        f"{word} {day(moment(word, end))}"
        for word, end in (("from", chosen.since), ("before", chosen.until))
        if end
    ]
    return parts


def _commonest_words(collection: Collection, held: list[Held]) -> list[str]:
    counts: Counter[str] = Counter()
    for at in evenly_spaced(len(held), _TEXTS_FOR_WORDS):
        text = PLACEHOLDER.sub(" ", held[at].text[:1000])
        counts.update(set(words(collection.preparation.lines(text))))
    return sorted(counts, key=lambda word: (-counts[word], word))[:_WORDS]


def _dots(
    transaction: Transaction, collection: Collection, seqs: Array
) -> list[tuple[int, float, float]]:
    numbers = evenly_spaced(len(seqs), _DOTS)
    point = tables.map_points.c
    stored = transaction.rows(
        select(*point["seq", "x", "y"]).where(
            collection.owns(tables.map_points), is_among(point.seq, seqs[numbers])
        )
    )
    places = {row["seq"]: (row["x"], row["y"]) for row in stored}
    if not places and not transaction.may_write():  # so it could store none
        placed, _ = place_documents(transaction, collection, 0)
        places = dict(zip(placed.seqs.tolist(), placed.places.tolist(), strict=True))
    return [
        (number, round(place[0], 2), round(place[1], 2))
        for number in numbers.tolist()
        if (place := places.get(int(seqs[number])))
    ]
