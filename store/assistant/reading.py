"""The tools that only read. Each docstring is what the assistant is told about the tool."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from store import Alert, Topic, UsageError
from store.assistant.answers import Writer, as_data, page
from store.insights import wording
from store.insights.person_fields import is_person_field
from store.support.wording import counted
from store.web.requests import Filters, Name, Text, TopicId

_DOCUMENTS = 40  # read for one page
_SHORT_QUOTE = 140  # characters
_FIELDS, _VALUES = 30, 12

Chosen = Annotated[
    Filters | None, Field(description="Narrows the documents. Dates are YYYY-MM-DD.")
]
Skip = Annotated[int, Field(ge=0, le=10**7, description="How many rows earlier pages had.")]


def _given(filters: Filters | None) -> dict[str, Any]:
    return filters.model_dump(exclude_defaults=True) if filters else {}


def _within(given: dict[str, Any], topic_id: int) -> dict[str, Any]:
    return given | {"topic": topic_id}


def describe_store(writer: Writer) -> str:
    """Start here. Says what a collection holds: its size, dates, tags, and the fields to filter or compare by."""
    store = writer.store
    outline, counts = store.outline(), store.overview()
    lines = [f"{len(counts.topics)} topics; {counts.without_topic:,} documents have none."]
    if "cluster" not in outline.stored or "cluster" in outline.out_of_date:
        lines.append(
            "The topics are missing or out of date. A person can renew them with `store run`."
        )
    if period := wording.period(store.digest()):
        lines.append(f"Dated {period}.")
    lines += [
        f"Tag {writer.quoted(tag.tag)}: {tag.size:,} ({tag.true_count})"
        for tag in store.tags(refit=False)
    ]
    for field in outline.fields[:_FIELDS]:
        is_listed = field.is_category and not (
            writer.mask and is_person_field(field.name, field.values)
        )
        values = (
            ", ".join(map(writer.quoted, field.values[:_VALUES])) if is_listed else "not listed"
        )
        lines.append(
            f"Field {writer.quoted(field.key)}{' (numeric)' if field.is_numeric else ''}, values: {values}"
        )
    return page(
        f"{writer.quoted(store.collection)} has {counted(counts.documents, 'document')}.", lines
    )


def main_problems(writer: Writer, filters: Chosen = None) -> str:
    """The five largest problems, with counts, mean rating and quotes.

    With `since` in the filters, each is compared with the equally long period before.
    """
    digest = writer.store.digest(mask=writer.mask, **_given(filters))
    lines = [
        f"Topic {problem.topic_id} {as_data(problem.topic)}: {wording.figures(problem, digest)}\n  "
        + "\n  ".join(map(as_data, problem.quotes))
        for problem in digest.problems
    ]
    return page(
        f"{wording.period(digest)} {wording.headline(digest)}".strip(),
        [*lines, wording.remainder(digest)],
    )


def topic_lines(
    writer: Writer, topics: Sequence[Topic], quotes: int, given: dict[str, Any]
) -> Iterator[str]:
    for topic in topics:
        kind = " (praise)" if topic.is_praise else " (no subject)" if topic.is_general else ""
        best = writer.store.quotes(quotes, mask=writer.mask, **_within(given, topic.topic_id))
        yield "\n  ".join(
            [
                f"Topic {topic.topic_id} {writer.quoted(topic.label)}{kind}: {topic.size:,} documents",
                f"keywords {writer.quoted(', '.join(topic.keywords[:8]))}",
                *(as_data(quote, _SHORT_QUOTE) for quote in best),
            ]
        )


def list_topics(writer: Writer, filters: Chosen = None, skip: Skip = 0) -> str:
    """Every topic with its id, size, keywords and two quotes: problems first, then praise and texts without a subject.

    A document has one topic at most. Names are made by a small model, so read a topic before you rely on one.
    """
    topics = writer.store.topics(**_given(filters))
    return page(
        counted(len(topics), "topic"),
        topic_lines(writer, topics[skip:], 2, _given(filters)),
        len(topics),
        skip,
    )


def read_topic(
    writer: Writer,
    topic_id: TopicId,
    order: Literal["newest", "typical"] = "newest",
    filters: Chosen = None,
    skip: Skip = 0,
) -> str:
    """A topic's documents; topic 0 has those without one.

    The newest are a fair sample, and show whether it mixes subjects. The typical ones show its core.
    """
    given = _within(_given(filters), topic_id)
    listing = writer.store.browse(_DOCUMENTS, skip=skip, order=order, **given)
    name = writer.store.outline().topics.get(topic_id, "Not shown" if topic_id else "No topic")
    lines = writer.documents([document.id for document in listing.documents])
    return page(
        f"Topic {topic_id} {writer.quoted(name)}: {listing.total:,} documents",
        lines,
        listing.total,
        skip,
    )


def search(writer: Writer, text: Text, filters: Chosen = None, skip: Skip = 0) -> str:
    """Finds and counts the documents that are about a subject, in any language and any topic. There may be none.

    The count is a guess, often low for a broad subject.
    """
    ids = [match.id for match in writer.store.search(text, all=True, **_given(filters))]
    heading = (
        f"Count, as a guess: {counted(len(ids), 'document')} about this."
        if ids
        else "No document seems to be about this."
    )
    return page(
        heading, writer.documents(ids[skip : skip + _DOCUMENTS], with_topic=True), len(ids), skip
    )


def trends_and_alerts(writer: Writer, filters: Chosen = None) -> str:
    """The topics and tags that are new, rising or falling, and the days on which one was far above its usual.

    `since` and `until` choose the period. By default it is the last weeks of the data.
    """
    store, given = writer.store, _given(filters)
    topics = store.trending(**given)
    trends: list[tuple[str, Any]] = [
        (f"Topic {one.topic_id} {writer.quoted(one.topic)}", one)
        for one in topics.topics + topics.falling
    ]
    tags = store.tag_trending(**given)
    trends += [(f"Tag {writer.quoted(one.tag)}", one) for one in tags.topics + tags.falling]
    lines = [
        f"{name} is {one.direction}: {one.count:,} ({one.share:.1%}), "
        f"before {one.previous_count:,} ({one.previous_share:.1%})"
        for name, one in trends
    ] or ["Nothing clearly rose or fell." if topics.is_comparable else "Too little to compare."]

    def alert_line(alert: Alert) -> str:
        return f"Alert on {alert.day}: {writer.quoted(alert.name)} had {alert.documents:,}, usually {alert.usual:g}"

    heading = f"The {topics.days} days from {topics.since}, against those before."
    return page(
        heading, [*lines, *(list(map(alert_line, store.alerts(**given))) or ["No alerts."])]
    )


def breakdown(
    writer: Writer,
    field: Name,
    measure: Annotated[
        bool, Field(description="Rank by what they do to this numeric field's mean.")
    ] = False,
    between: Annotated[
        list[Name], Field(max_length=2, description="Two values: only the topics that differ.")
    ] = [],  # noqa: B006
    of: Literal["topics", "tags"] = "topics",
    filters: Chosen = None,
    skip: Skip = 0,
) -> str:
    """Topics or tags by the values of a field, such as a version, or by what they cost in stars or time."""
    store, given = writer.store, _given(filters)
    values = next(
        (known.values for known in store.outline().fields if field in (known.key, known.name)), []
    )
    if writer.mask and is_person_field(field.removeprefix("metadata."), values):
        raise UsageError("That field names people, so its values are not shown.")
    if between and (len(between) == 1 or measure or of == "tags"):
        raise UsageError(
            "`between` takes two values, is for topics, and does not go with `measure`."
        )

    def name(row: Any) -> str:
        return (
            f"Tag {writer.quoted(row.tag)}"
            if of == "tags"
            else f"Topic {row.topic_id} {writer.quoted(row.topic)}"
        )

    rows: Sequence[Any]
    if measure:
        rows = (store.tag_measure if of == "tags" else store.measure)(field, **given)
        heading = "Impact is how much the overall mean would change without those documents."
        lines = (
            f"{name(row)}: {row.documents:,}, mean {row.mean:.2f}, impact {row.impact or 0:+.3f}"
            for row in rows[skip:]
        )
    elif between:
        rows = store.differences(field, between[0], between[1], **given)
        heading = f"{counted(len(rows), 'topic')} clearly differ: the share of the first value, and of the second."
        lines = (
            f"{name(row)}: {row.first_share:.1%}, {row.second_share:.1%}" for row in rows[skip:]
        )
    else:
        rows = (store.tag_breakdown if of == "tags" else store.breakdown)(field, **given)
        heading = "Documents with each value, and their share of all that have the value."
        lines = (
            f"{name(row)} {writer.quoted(row.value or '')}: {row.documents:,} ({row.share:.1%})"
            for row in rows[skip:]
        )
    return page(heading, lines, len(rows), skip)


def check(writer: Writer, text: Text) -> str:
    """Says whether a new text repeats a stored document, and which topic and tags it would get. Stores nothing."""
    found = writer.store.check(text, 10)
    topic = f"topic {found.topic_id} {writer.quoted(found.topic)}" if found.topic_id else "no topic"
    lines = [
        *(f"Duplicate: {line}" for line in writer.documents([one.id for one in found.duplicates])),
        *(
            f"May repeat: {line}"
            for line in writer.documents([one.id for one in found.likely if one.score > 0])
        ),
    ]
    tags = ", ".join(map(writer.quoted, found.tags)) or "none"
    return page(f"It would get {topic}. Tags: {tags}.", lines or ["It repeats no stored document."])


TOOLS = (
    describe_store,
    main_problems,
    list_topics,
    read_topic,
    search,
    trends_and_alerts,
    breakdown,
    check,
)
