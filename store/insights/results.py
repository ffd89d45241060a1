"""Measures, alerts and the digest, and the trends and breakdowns of tags, as `Store` returns them."""

from dataclasses import dataclass
from datetime import date

from store.topics.results import Change, OfTopic, Share, Trend, Trending


@dataclass(frozen=True)
class OfTag:
    tag: str


@dataclass(frozen=True)
class TagTrend(Change, OfTag):
    """A tag's share of a period's documents, against the period before."""


@dataclass(frozen=True)
class TagBreakdown(Share, OfTag):
    """A tag's documents that have one value of a key."""


@dataclass(frozen=True)
class Impact:
    # Those that have a number under the key.
    documents: int
    mean: float
    # How much the overall mean would change without them. None if they are all there is.
    impact: float | None


@dataclass(frozen=True)
class Measure(Impact, OfTopic):
    """A row of `store.measure`."""


@dataclass(frozen=True)
class TagMeasure(Impact, OfTag):
    """A row of `store.tag_measure`."""


@dataclass(frozen=True)
class Difference(OfTopic):
    """A row of `store.differences`: a topic whose share clearly differs between two values of a key."""

    first_documents: int
    first_share: float
    second_documents: int
    second_share: float


@dataclass(frozen=True)
class Alert:
    """A day with far more documents than usual. Without a topic or a tag, it is the whole collection's."""

    day: date
    topic_id: int | None
    tag: str | None
    name: str
    documents: int
    usual: float
    examples: list[str]
    # For the whole collection: that day's largest problems, with their counts.
    problems: dict[str, int]


@dataclass(frozen=True)
class Problem(OfTopic):
    """One of the largest topics that are neither praise nor general."""

    documents: int
    share: float
    # In the equally long period before, if the digest has one.
    previous_documents: int | None
    # "new", "rising" or "falling", where the share has clearly changed.
    direction: str | None
    mean_rating: float | None
    quotes: list[str]


@dataclass(frozen=True)
class Digest:
    """One screen about the documents that pass some filters."""

    # The first and the last day, unless the documents have no dates.
    first_day: date | None
    last_day: date | None
    # Those that have a text.
    documents: int
    previous_documents: int | None
    # The field that holds the rating, if there is one.
    rating: str | None
    mean_rating: float | None
    previous_mean_rating: float | None
    problems: list[Problem]
    # The sizes of the other topics that name a subject, the largest first.
    other_problems: dict[str, int]
    # Documents in praise, and in complaints without a subject.
    praise: int
    general: int
    # None where there are too few dated days to judge any.
    alerts: list[Alert] | None
    trending: Trending[Trend] | None
