"""Gathers what the report shows, from the stored results."""

from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sqlalchemy import select

from store.analysis import runner
from store.context import Context
from store.db import tables
from store.db.collections import Collection
from store.db.filters import Filter
from store.db.transaction import Transaction, is_among
from store.duplicates.queries import read_groups
from store.duplicates.results import Duplicates
from store.errors import EmptyError, NotAllowed
from store.explore import documents as explore
from store.explore.comparison import compare_topics
from store.explore.outline import outline
from store.explore.overview import overview
from store.explore.results import Outline, Overview
from store.insights.digest import digest, with_masked_names
from store.insights.person_fields import is_person_field, read_names
from store.insights.quoter import MARGIN, TYPICAL, Quoter
from store.insights.quotes import Quotes
from store.insights.results import Digest
from store.insights.timeline import Timeline
from store.map.analysis import POSITIONS, place_documents
from store.pages.filter_words import in_words
from store.report import texts as held_texts
from store.report.texts import Held
from store.support.arrays import Array, evenly_spaced
from store.text import masking
from store.text.masking import EVERY_KIND, IDENTITY, NOTHING, Hidden
from store.text.masking.kinds import PLACEHOLDER, Kind
from store.text.masking.people import People
from store.text.words import words

# How much of the documents' texts a report holds.
Extent = Literal["none", "quotes", "all"]

_GROUPS, _MEMBERS = 8, 4
_UNUSUAL = 8
_QUOTES = 3  # for each topic and duplicate group
# Several documents are read for each quote, so that some of them have no personal details.
_CANDIDATES_PER_QUOTE = 5
_FIELDS = 6
_FIELD_SAMPLE = 2000  # documents
_MAX_VALUE_LENGTH = 60  # characters; a field with longer values may hold pieces of documents
_WORDS = 30
_TEXTS_FOR_WORDS = 4000  # the commonest words are stable long before this
_MIN_TEXTS_PER_WORD = 3  # distinct texts; a rarer word would give away a text that is not quoted
_DOTS = 8000


@dataclass(frozen=True)
class Content:
    """What the report shows. It is already masked, and is written to the page as it is.

    Documents are referred to by their position in `held`.
    """

    name: str
    # The filters, in words.
    chosen: list[str]
    stored: list[str]
    out_of_date: list[str]
    overview: Overview
    digest: Digest
    # False if the filters leave out the period that trends are compared with.
    has_earlier: bool
    duplicates: Duplicates | None
    held: list[Held]
    unusual: list[int]
    words: list[str]
    # For each dot: its document or -1, its x and y, and its topic.
    dots: list[tuple[int, float, float, int]]
    # Each topic's quoted documents, unless all texts or none are held.
    quotes: dict[int, list[int]]


def gather(context: Context, chosen: Filter, *, mask: bool, extent: Extent) -> Content:
    with context.reading() as (transaction, collection):
        chosen.condition(transaction, collection)  # a wrong filter fails before the map is drawn
    with suppress(EmptyError, NotAllowed):
        runner.run(context, POSITIONS, None, lambda *_: None)
    offered = outline(context)
    by = [
        field.key
        for field in offered.fields
        if field.is_category
        and max(map(len, field.values)) <= _MAX_VALUE_LENGTH
        and not (mask and is_person_field(field.name, field.values))
    ][:_FIELDS]
    oversampling = _CANDIDATES_PER_QUOTE if extent == "quotes" else 1
    with context.snapshot() as (transaction, collection):
        comparisons = compare_topics(context, transaction, collection, by, chosen)
        counts = replace(overview(transaction, collection, chosen), comparisons=comparisons)
        best = Quotes(context, transaction, collection, mask=mask)
        lead = with_masked_names(
            digest(Timeline(transaction, collection, chosen), None if extent == "none" else best),
            best,
        )
        groups = read_groups(transaction, collection, chosen, _GROUPS, 0, _MEMBERS * oversampling)
        unusual_ids = []
        if extent != "none" and "outliers" in offered.stored:
            listing = explore.browse(
                transaction, collection, chosen, "unusual", _UNUSUAL * oversampling, 0
            )
            unusual_ids = [entry.id for entry in listing.documents]
        member_ids = [
            member.document_id
            for group in (groups.groups if groups else ())
            for member in group.members
        ]
        seqs = held_texts.choose(transaction, collection, chosen, [*member_ids, *unusual_ids])
        read = held_texts.read(transaction, collection, seqs, counts.comparisons)
        coordinates = _map_coordinates(transaction, collection, seqs)
        names = (
            read_names(transaction, collection, _with_a_sample(transaction, collection, seqs))
            if mask
            else None
        )

    categories = [comparison.values for comparison in counts.comparisons]
    people = (
        None if names is None else People(names, [document.text for document in read], categories)
    )
    hidden = replace(IDENTITY, known_names=people.mentions) if people else NOTHING
    counts, read = _with_shown_fields(counts, read, hidden)
    number_of = {document.id: number for number, document in enumerate(read)}
    unusual = [number_of[id_] for id_ in unusual_ids]
    groups = groups and _among(groups, number_of)
    quotes: dict[int, list[int]] = {}
    if extent == "all":
        shown = {number: _as_shown(document, hidden) for number, document in enumerate(read)}
    elif extent == "quotes":
        quoter = Quoter(people, read)
        quotes = {
            topic: quoter.typical(numbers, _QUOTES)
            for topic, numbers in _by_topic(read, counts).items()
        }
        groups = groups and _with_quoted_members(groups, quoter, number_of)
        unusual = quoter.clean(unusual, _UNUSUAL)
        shown = {
            number: Held(0, "", text, False, None, read[number].topic, 0, [])
            for number, text in quoter.quoted.items()
        }
    else:
        shown, groups = {}, groups and replace(groups, groups=[])

    held, position = list(shown.values()), {number: index for index, number in enumerate(shown)}
    # A description quotes a document, which may be one that the filters leave out.
    has_descriptions = extent == "all" and not chosen
    topics = [
        replace(topic, keywords=[], description=topic.description if has_descriptions else "")
        for topic in counts.topics
    ]
    counts, lead = masking.mask_all((replace(counts, topics=topics), lead), hidden)
    position_of_id = {read[number].id: index for number, index in position.items()}
    return Content(
        masking.mask(collection.name, hidden),
        [masking.mask(part, hidden) for part in filters_in_words(chosen, offered, hidden)],
        offered.stored,
        [command for command in offered.out_of_date if command in ("cluster", "find-dupes")],
        counts,
        lead,
        "since" not in chosen.given,
        groups and _with_held_texts(groups, held, position_of_id),
        held,
        [position[number] for number in unusual],
        [] if extent == "none" else _commonest_words(collection, read, people),
        [(position.get(number, -1), x, y, read[number].topic) for number, x, y in coordinates],
        {topic: [position[number] for number in numbers] for topic, numbers in quotes.items()},
    )


def _with_a_sample(transaction: Transaction, collection: Collection, seqs: Array) -> Array:
    """Adds documents that the filters may leave out, which show what other fields there are."""
    (every,) = transaction.integers(
        select(tables.documents.c.seq).where(collection.owns(tables.documents))
    )
    return np.union1d(seqs, every[evenly_spaced(len(every), _FIELD_SAMPLE)])


def _with_shown_fields(
    counts: Overview, documents: list[Held], hidden: Hidden
) -> tuple[Overview, list[Held]]:
    """Masks the values of the compared fields.

    Drops a field that has only one value, or whose values are mostly personal details.
    """
    shown = {}
    for index, comparison in enumerate(counts.comparisons):
        values = masking.mask_field(comparison.field.name, comparison.values, hidden)
        masked = sum(value != given for value, given in zip(values, comparison.values, strict=True))
        if len(values) > 1 and 2 * masked <= sum(map(bool, values)):
            shown[index] = replace(comparison, values=values)
    return replace(counts, comparisons=list(shown.values())), [
        replace(document, values=[document.values[index] for index in shown])
        for document in documents
    ]


def _as_shown(document: Held, hidden: Hidden) -> Held:
    text = masking.mask(document.text, hidden)
    return replace(
        document,
        id=masking.mask(document.id, hidden),
        text=text[:-MARGIN] + "…" if document.is_cut else text,
    )


def _by_topic(documents: list[Held], counts: Overview) -> dict[int, list[int]]:
    """Returns the positions of each topic's most typical documents, one for each distinct text."""
    texts: dict[int, dict[str, int]] = {topic.topic_id: {} for topic in counts.topics}
    for number, document in enumerate(documents):
        texts.get(document.topic, {}).setdefault(document.text.lower(), number)
    return {topic: list(numbers.values())[:TYPICAL] for topic, numbers in texts.items()}


def _among(duplicates: Duplicates, held: Container[str]) -> Duplicates:
    """Drops the members whose ids are not in `held`.

    A keeper that the filters leave out is still counted, but its text must not be in the report.
    """
    groups = [
        replace(group, members=[member for member in group.members if member.document_id in held])
        for group in duplicates.groups
    ]
    return replace(duplicates, groups=groups)


def _with_quoted_members(
    duplicates: Duplicates, quoter: Quoter, number_of: dict[str, int]
) -> Duplicates:
    groups = []
    for group in duplicates.groups:
        members = {number_of[member.document_id]: member for member in group.members}
        quoted = quoter.examples(list(members), _QUOTES)
        groups.append(replace(group, members=[members[number] for number in quoted]))
    return replace(duplicates, groups=groups)


def _with_held_texts(
    duplicates: Duplicates, held: list[Held], number_of: dict[str, int]
) -> Duplicates:
    """Replaces each member's id with its position in `held`, and its text with the held text.

    The keeper's id becomes its position too. If the keeper is not held, it becomes the position of
    the first member with a minus sign.
    """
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


def filters_in_words(chosen: Filter, offered: Outline, hidden: Hidden) -> list[str]:
    def shown(key: str, value: str) -> str:
        masked: str = masking.mask_field(key, value, hidden)
        names_someone = value and masked == value and hidden.kinds and is_person_field(key)
        return Kind.NAME.placeholder if names_someone else masked

    return [phrase.text for phrase in in_words(chosen.given, offered, shown)]


def _commonest_words(collection: Collection, read: list[Held], people: People | None) -> list[str]:
    hidden = replace(EVERY_KIND, known_names=people.mentions) if people else NOTHING
    counts: Counter[str] = Counter()
    for text in {read[index].text[:1000] for index in evenly_spaced(len(read), _TEXTS_FOR_WORDS)}:
        text = PLACEHOLDER.sub(" ", masking.mask(text, hidden))
        counts.update(set(words(collection.preparation.lines(text))))
    common = [
        word
        for word, count in counts.items()
        if count >= _MIN_TEXTS_PER_WORD and not (people and people.may_be_name(word))
    ]
    return sorted(common, key=lambda word: (-counts[word], word))[:_WORDS]


def _map_coordinates(
    transaction: Transaction, collection: Collection, seqs: Array
) -> list[tuple[int, float, float]]:
    numbers = evenly_spaced(len(seqs), _DOTS)
    point = tables.map_points.c
    stored = transaction.rows(
        select(*point["seq", "x", "y"]).where(
            collection.owns(tables.map_points), is_among(point.seq, seqs[numbers])
        )
    )
    coordinates = {row["seq"]: (row["x"], row["y"]) for row in stored}
    if not coordinates and not transaction.may_write():  # a read-only run stored no map
        placed, _ = place_documents(transaction, collection, 0)
        coordinates = dict(zip(placed.seqs.tolist(), placed.places.tolist(), strict=True))
    return [
        (number, round(xy[0], 2), round(xy[1], 2))
        for number in numbers.tolist()
        if (xy := coordinates.get(int(seqs[number])))
    ]
