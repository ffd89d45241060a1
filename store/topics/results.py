"""Topics, themes and trends, as `Store` returns them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime


@dataclass(frozen=True)
class Event:
    """A topic was born, split, merged, retired or renamed."""

    topic_id: int
    event: str
    other_topic_id: int | None = None


@dataclass(frozen=True)
class Topic:
    """A row of `store.topics`."""

    topic_id: int
    label: str
    keywords: list[str]
    size: int
    theme_id: int
    theme: str
    description: str
    # Praise, thanks or anger with no subject.
    is_general: bool = False
    is_praise: bool = False


def section_of(is_general: bool, is_praise: bool) -> int:
    """Topics are listed in three sections: 0 for problems and other subjects, 1 for praise, 2 for general ones."""
    return 2 if is_general else int(is_praise)


def in_listing_order(topics: Iterable[Topic]) -> list[Topic]:
    """By section, and within each the largest first."""
    return sorted(
        topics,
        key=lambda topic: (
            section_of(topic.is_general, topic.is_praise),
            -topic.size,
            topic.topic_id,
        ),
    )


@dataclass(frozen=True)
class Theme:
    """A group of related topics."""

    theme_id: int
    label: str
    size: int
    topics: list[Topic]

    @property
    def section(self) -> int:
        return section_of(self.topics[0].is_general, self.topics[0].is_praise)


def by_theme(topics: list[Topic]) -> list[Theme]:
    """By the section of each theme's first topic, and then the largest first. `topics` are in listing order."""
    grouped = defaultdict(list)
    for topic in topics:
        grouped[topic.theme_id, topic.theme].append(topic)
    themes = (
        Theme(*key, sum(topic.size for topic in members), members)
        for key, members in grouped.items()
    )
    return sorted(themes, key=lambda theme: (theme.section, -theme.size))


@dataclass(frozen=True)
class Clustering:
    """The topics after `cluster`, in listing order, and what the run changed."""

    topics: list[Topic]
    documents: int
    without_topic: int
    # False where nothing had changed since the last run.
    ran: bool = False
    events: list[Event] = field(default_factory=list)
    # Documents that the last run had seen, and whose topic is now another.
    moved: int = 0
    # Documents of hidden topics, which `without_topic` does not count.
    hidden: int = 0
    # True where so little of a large collection had changed that the topics were not fitted again.
    kept: bool = False
    # Topics and themes that the language model has yet to name, in a later run.
    names_left: int = 0


@dataclass(frozen=True)
class OfTopic:
    topic_id: int
    topic: str


@dataclass(frozen=True)
class Share:
    # None for the documents without the key.
    value: str | None
    documents: int
    # Of all documents with this value, the share that is in the topic.
    share: float
    # That share, divided by the topic's share of all documents.
    lift: float


@dataclass(frozen=True)
class Breakdown(Share, OfTopic):
    """A topic's documents that have one value of a key, as in `store.breakdown`."""


def in_reading_order(totals: Mapping[str, int]) -> list[str]:
    """The values of a key, the commonest first. Numbers, such as ratings, ascend, and "" comes last."""
    values = sorted(totals, key=lambda value: (-totals[value], value))
    with suppress(ValueError):
        values = sorted(values, key=lambda value: float(value or 0))
    return sorted(values, key=lambda value: not value)


@dataclass(frozen=True)
class Example:
    """A typical document of a topic. Rank 1 is the most typical."""

    topic_id: int
    rank: int
    document_id: str
    text: str


@dataclass(frozen=True)
class HistoryEntry:
    """A row of `store.topic_events`."""

    at: datetime
    topic_id: int
    event: str
    other_topic_id: int | None


@dataclass(frozen=True)
class TopicDetail:
    """A topic with its examples and history."""

    topic: Topic
    examples: list[Example]
    history: list[HistoryEntry]


@dataclass(frozen=True)
class Change:
    count: int
    share: float
    previous_count: int
    previous_share: float
    # None for a topic that the earlier period did not have.
    lift: float | None
    # "new", "rising" or "falling".
    direction: str


@dataclass(frozen=True)
class Trend(Change, OfTopic):
    """A topic's share of a period's documents, against the period before."""


@dataclass(frozen=True)
class Trending[T: Change]:
    """The topics or tags whose share has clearly changed, and the period that was compared."""

    since: date
    # The first day that is left out.
    until: date
    documents: int
    previous_documents: int
    # The new and the rising ones.
    topics: list[T]
    falling: list[T]
    # False where either period has too few documents to tell, so that no topic is listed.
    is_comparable: bool

    @property
    def days(self) -> int:
        """The length of each period."""
        return (self.until - self.since).days
