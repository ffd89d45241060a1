"""What the methods of `Store` return. Every class here can be imported from `store`."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

from store.errors import UsageError, require_threshold

DEFAULT_THRESHOLD = 0.95

# Documents


@dataclass(frozen=True)
class Document:
    """A stored document, with its topic if it has one that is shown."""

    id: str
    text: str
    source: str
    metadata: dict[str, Any]
    created_at: datetime | None
    label: str | None
    topic_id: int | None
    topic: str | None


@dataclass
class IngestResult:
    """From `added` to `not_sampled`, the counts add up to `read`."""

    collection: str
    model: str = ""
    read: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    blank: int = 0
    set_aside: int = 0
    blocked: int = 0
    not_sampled: int = 0
    pruned: int = 0
    # Of those updated, how many had a text and now have none.
    emptied: int = 0
    embedded: int = 0
    without_vector: int = 0
    replaced_characters: int = 0
    unreadable_dates: int = 0
    changed_anything: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    # Columns that were not stored because their names suggest a password or a key.
    left_out: list[str] = field(default_factory=list)
    first_rejects: list[str] = field(default_factory=list)
    preview: list[str] = field(default_factory=list)
    estimated_seconds: float | None = None


@dataclass
class ExportResult:
    """What `export` wrote, and the duplicates that it left out."""

    documents: int = 0
    # By how they differ from their group's keeper.
    left_out: Counter[str] = field(default_factory=Counter)
    duplicate_settings: DuplicateSettings | None = None


@dataclass(frozen=True)
class ReembedResult:
    """The model that the collection now has, and the work that it took."""

    model: str
    documents: int
    embedded: int
    without_vector: int


@dataclass(frozen=True)
class Match:
    """A document that a search found."""

    id: str
    similarity: float
    text: str
    # The values asked for with `show`.
    shown: dict[str, Any]
    # The part of the text that matched best. All of a short text, and for `neighbours`.
    passage: str


@dataclass(frozen=True)
class Boilerplate:
    """A piece of text that recurs around different messages."""

    id: str
    # text, frame, mention or host.
    kind: str
    # How many different texts have it, in a sample of up to 10,000.
    texts: int
    # False once someone has turned it back on.
    ignored: bool
    text: str


# Duplicates


@dataclass(frozen=True)
class DuplicateSettings:
    """What counts as a duplicate: the options of `find-dupes`."""

    threshold: float = DEFAULT_THRESHOLD
    within: str | None = None
    within_days: float | None = None

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        if self.within_days is not None and not 0 <= self.within_days < 1e7:
            raise UsageError(
                f"--within-days takes a number of days from 0 up, not {self.within_days}."
            )

    def __str__(self) -> str:
        within = f", within the same {self.within}" if self.within else ""
        days = "" if self.within_days is None else f", within {self.within_days:g} days"
        return f"threshold {self.threshold:g}{within}{days}"


@dataclass(frozen=True)
class Member:
    """A row of `store.duplicates`."""

    collection: str
    document_id: str
    keeper_id: str
    text: str
    similarity: float
    difference: str
    threshold: float


@dataclass(frozen=True)
class Group:
    """Documents that are all close to the oldest of them, which is called the keeper."""

    size: int
    # The keeper comes first.
    members: list[Member]


@dataclass(frozen=True)
class Duplicates:
    """The stored duplicate groups, the largest first, and their totals."""

    settings: DuplicateSettings
    documents: int
    group_count: int
    # Members other than keepers, by how they differ from theirs.
    differences: dict[str, int]
    # Members that repeat an older one word for word, which `unique_documents` leaves out.
    copies: int
    groups: list[Group]
    # How many documents this run had to compare: fewer than `documents` if it was incremental.
    compared: int = 0

    @property
    def duplicates(self) -> int:
        return sum(self.differences.values())


class Pair(NamedTuple):
    """Two documents at or above the threshold, the older first."""

    id_a: str
    id_b: str
    similarity: float


@dataclass(frozen=True)
class LikelyDuplicate:
    """A row of `store.likely_duplicates`."""

    document_id: str
    original_id: str
    rank: int
    score: float
    text: str
    original_text: str


@dataclass(frozen=True)
class ExamplePair:
    """A real pair of documents from a band of similarity."""

    id_a: str
    id_b: str
    similarity: float
    difference: str
    text_a: str
    text_b: str


@dataclass(frozen=True)
class Band:
    """A range of similarity, and what a threshold at its lower end would find."""

    threshold: float
    up_to: float
    # Documents that would be members of a group, not keepers, at this threshold.
    duplicates: int
    share: float
    # An estimate counts documents that are this close to any older one, so it errs high.
    is_estimate: bool
    examples: list[ExamplePair]


@dataclass(frozen=True)
class Score:
    """How well one threshold agrees with the labelled pairs."""

    threshold: float
    precision: float | None
    recall: float
    f1: float


@dataclass(frozen=True)
class LabelledCalibration:
    """The score of each threshold on labelled pairs, and the best ones."""

    pairs: int
    scores: list[Score]
    recommended: Score
    # The lowest threshold with a precision of 95%, for when duplicates are dropped unread.
    cautious: Score | None


@dataclass(frozen=True)
class Duplicate:
    """A stored document that is at least as similar to a checked text as the threshold asks."""

    id: str
    similarity: float


@dataclass(frozen=True)
class LikelyOriginal:
    """A stored document that a checked text may repeat in other words."""

    id: str
    # How far it stands out from the other candidates; near zero or below if it does not.
    score: float
    similarity: float


@dataclass(frozen=True)
class Check:
    """What the store makes of a text that it does not hold. Each list has its best first."""

    topic_id: int | None
    topic: str | None
    tags: list[str]
    # Predicted, if the collection has at least two labels.
    label: str | None
    duplicates: list[Duplicate]
    likely: list[LikelyOriginal]


# Topics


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


@dataclass(frozen=True)
class Theme:
    """A group of related topics."""

    theme_id: int
    label: str
    size: int
    topics: list[Topic]


def by_theme(topics: list[Topic]) -> list[Theme]:
    """The largest first."""
    grouped = defaultdict(list)
    for topic in topics:
        grouped[topic.theme_id, topic.theme].append(topic)
    themes = (Theme(*key, sum(topic.size for topic in own), own) for key, own in grouped.items())
    return sorted(themes, key=lambda theme: -theme.size)


@dataclass(frozen=True)
class Clustering:
    """The topics after `cluster`, the largest first, and what the run changed."""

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


@dataclass(frozen=True)
class Breakdown:
    """A topic's documents that have one value of a key, as in `store.breakdown`."""

    topic_id: int
    topic: str
    # None for the documents without the key.
    value: str | None
    documents: int
    # Of all documents with this value, the share that is in the topic.
    share: float
    # That share, divided by the topic's share of all documents.
    lift: float


@dataclass(frozen=True)
class Correction:
    """A change that a person made, or that `undo` took back."""

    # The command, such as "merge-topics".
    kind: str
    topic_ids: list[int]
    # How many documents changed their topic.
    documents: int
    # What it was, such as "the removal of 'refunds'", where `kind` does not say enough.
    subject: str = ""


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
class Trend:
    """A topic's share of a period's documents, against the period before."""

    topic_id: int
    topic: str
    count: int
    share: float
    previous_count: int
    previous_share: float
    # None for a topic that the earlier period did not have.
    lift: float | None
    # "new", "rising" or "falling".
    direction: str


@dataclass(frozen=True)
class Trending:
    """The topics whose share has clearly changed, and the period that was compared."""

    since: date
    # The first day that is left out.
    until: date
    documents: int
    previous_documents: int
    # The new and the rising ones.
    topics: list[Trend]
    falling: list[Trend]
    # False where either period has too few documents to tell, so that no topic is listed.
    is_comparable: bool

    @property
    def days(self) -> int:
        """The length of each period."""
        return (self.until - self.since).days


# Tags


@dataclass(frozen=True)
class Question:
    """A document whose answer would teach a tag much."""

    id: str
    text: str


@dataclass(frozen=True)
class Tag:
    """A row of `store.tags`."""

    tag: str
    size: int
    answers: int
    # The true count is probably between these; None while there are too few answers to say.
    low: int | None
    high: int | None
    descriptions: list[str]
    # As many as were asked for.
    questions: list[Question] = field(default_factory=list)


# Other analyses


@dataclass(frozen=True)
class Outlier:
    """A row of `store.outliers`."""

    document_id: str
    score: float
    nearest_topic_id: int | None
    nearest_topic: str | None
    text: str


@dataclass(frozen=True)
class Confusion:
    """How often held-out texts with one label were given another."""

    label: str
    predicted: str
    count: int


@dataclass(frozen=True)
class Classification:
    """What the classifier learned from, and how well it did."""

    method: str
    labels: int
    examples: int
    held_out: int
    # On texts that the model had not seen; None if there were too few to hold any out.
    accuracy: float | None
    confusions: list[Confusion]
    predicted: int


@dataclass(frozen=True)
class Reason:
    """A labelled document that is near the classified text."""

    id: str
    label: str
    similarity: float
    text: str


@dataclass(frozen=True)
class Prediction:
    """The label of a text, with the estimated chance that it is right."""

    label: str
    confidence: float
    # With the method `nearest`, the labelled examples that decided.
    reasons: list[Reason]


@dataclass(frozen=True)
class WordCount:
    """How often a word occurs, and in how many documents."""

    word: str
    count: int
    documents: int


@dataclass(frozen=True)
class DocumentWords:
    """One row of the document-term matrix, without its zeros."""

    id: str
    counts: dict[str, int]


@dataclass(frozen=True)
class RunResult:
    """What each step of `run` gave."""

    ingested: IngestResult | None
    # None in a dry run of an ingest, which stores nothing to analyse.
    duplicates: Duplicates | None
    clustering: Clustering | None
    outliers: list[Outlier]


# Exploring


@dataclass(frozen=True)
class Listing:
    """A page of documents, and how many there are in all."""

    total: int
    documents: list[Document]


@dataclass(frozen=True)
class Connections:
    """What else the store knows of one document."""

    # Each tag that it has, with whether a person said so.
    tags: dict[str, bool]
    # The size of its duplicate group, or 0.
    group_size: int
    # The ids of its likely originals, the best first.
    originals: list[str]


@dataclass(frozen=True)
class MetadataField:
    """A key to filter or compare by, as seen in a sample of the documents."""

    # As `where` and `by` take it.
    key: str
    # Its commonest values, the commonest first.
    values: list[str]
    # True if a few values cover most of the documents that have it.
    is_category: bool

    @property
    def name(self) -> str:
        """The key as a reader knows it."""
        return self.key.removeprefix("metadata.").removeprefix("document.")


@dataclass(frozen=True)
class Outline:
    """What a collection offers to explore. It has no counts, so it is quick at any size."""

    is_empty: bool
    # False for a collection of your own vectors.
    has_model: bool
    # Labels by id.
    topics: dict[int, str]
    hidden_topics: dict[int, str]
    # Each topic's theme, by id.
    themes: dict[int, int]
    tags: list[str]
    fields: list[MetadataField]
    # The commands whose results are stored, and those of them that documents have changed since.
    stored: list[str]
    out_of_date: list[str]
    # The command that `undo` would take back, and its id in `store.runs`.
    last_correction: str | None
    last_correction_id: int | None
    follows: list[FollowedTable]
    # When the oldest change that no worker has applied was made.
    waiting_since: datetime | None


@dataclass(frozen=True)
class Period:
    """A day, week, month, quarter or year. `until` is the first day after it."""

    since: date
    until: date
    documents: int


@dataclass(frozen=True)
class Comparison:
    """Topics by the commonest values of one field. Each list has an entry per value."""

    field: MetadataField
    # "" stands for documents without a value.
    values: list[str]
    # In all topics and in none, also under a filter for one topic.
    totals: list[int]
    counts: dict[int, list[int]]
    # Documents with any other value.
    others: int


@dataclass(frozen=True)
class Overview:
    """The documents that pass some filters, counted by topic, by period and by the values of fields."""

    documents: int
    without_topic: int
    hidden: int
    # Members of duplicate groups, other than their oldest.
    duplicates: int
    # With their sizes among these documents, the largest first.
    topics: list[Topic]
    # "day", "week", "month", "quarter" or "year".
    unit: str
    periods: list[Period]
    # For each topic, its documents in each period.
    timelines: dict[int, list[int]]
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Map:
    """Documents in two dimensions. The lists have an entry for each; a topic of 0 is none."""

    ids: list[str]
    x: list[float]
    y: list[float]
    topics: list[int]
    # How many documents have a position and pass the filters. Any more than are listed were not sampled.
    total: int
    # Left, top, right and bottom of the whole map, whatever the filters.
    bounds: list[float]


@dataclass(frozen=True)
class Preview:
    """The start of a file, and the columns that an ingest would use."""

    columns: list[str]
    rows: list[list[str]]
    # Empty if it is not clear which holds the text.
    text: list[str]
    id: str | None
    date: str | None
    excluded: list[str]
    # False for documents such as PDFs, and for several tables at once.
    has_choice: bool
    note: str | None


# The database


@dataclass(frozen=True)
class RunRecord:
    """The latest run of one command."""

    kind: str
    status: str
    started_at: datetime
    error: str | None


@dataclass(frozen=True)
class FollowedTable:
    """A table that a collection follows."""

    table: str
    # Changes that wait because it is paused.
    held: int
    # What is wrong, such as a dropped column, and whether changes have to wait because of it.
    problem: str | None
    is_paused: bool


@dataclass(frozen=True)
class Backlog:
    """A row of `store.backlog`."""

    pending: int
    failed: int
    oldest_at: datetime | None
    held: int
    problem: str | None
    compared_at: datetime | None


@dataclass(frozen=True)
class CollectionStatus:
    """A collection's size and model, and the commands whose results are out of date."""

    collection: str
    documents: int
    vectors: int
    rejects: int
    labelled: int
    duplicates: int
    topics: int
    model: str
    dimensions: int | None
    is_indexed: bool
    # By command: the options of its last stored run.
    settings: dict[str, dict[str, Any]]
    out_of_date: list[str]
    last_runs: list[RunRecord]
    follows: list[FollowedTable]
    backlog: Backlog


@dataclass(frozen=True)
class Status:
    """The server and its collections."""

    server: str
    postgres_version: str
    pgvector_version: str
    collections: list[CollectionStatus]


@dataclass(frozen=True)
class SqlResult:
    """A statement's rows, and the server's status line, such as `UPDATE 3`."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    status: str
