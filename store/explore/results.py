"""What the pages of the workbench are made from."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from store.admin.results import FollowedTable
from store.ingest.results import Load
from store.topics.results import Topic
from store.workflows.results import Edit


@dataclass(frozen=True)
class Connections:
    """What else the store knows of one document."""

    # Each of its tags, with whether a person confirmed it.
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
    def is_numeric(self) -> bool:
        is_number = (re.fullmatch(r"[-+]?\d*\.?\d+", value) for value in self.values)
        return not self.key.startswith("document.") and 2 * sum(map(bool, is_number)) > len(
            self.values
        )

    @property
    def name(self) -> str:
        """The key without its prefix, for display."""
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
    theme_labels: dict[int, str]
    tags: list[str]
    fields: list[MetadataField]
    # The commands whose results are stored, and those whose results predate a change to documents.
    stored: list[str]
    out_of_date: list[str]
    # What `undo` would take back.
    last_edit: Edit | None
    # The newest correction or undoing, for `Store.signed`.
    last_run_id: int
    # The loads that stopped halfway, and have not been finished since.
    stopped_loads: list[Load]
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
    # Documents with the value, whatever their topic, even when a filter chooses one topic.
    totals: list[int]
    counts: dict[int, list[int]]
    # Documents with any other value.
    others: int


@dataclass(frozen=True)
class Overview:
    """The documents that pass some filters, counted by topic, by period and by the values of fields."""

    documents: int
    # Documents without a text. They have no topic and are left out of shares.
    blank: int
    # Those with a text that pass the filters other than the topic and the theme.
    across_topics: int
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

    def share(self, topic: Topic) -> float:
        """The topic's share of the documents that have a text."""
        return topic.size / (self.documents - self.blank)
