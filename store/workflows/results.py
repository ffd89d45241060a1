"""What `check` and `run` return."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from store.duplicates.results import Duplicates
from store.ingest.results import IngestResult
from store.outliers.results import Outlier
from store.topics.results import Clustering


@dataclass(frozen=True)
class Duplicate:
    """A stored document that is at least as similar to a checked text as the threshold asks."""

    id: str
    similarity: float
    text: str
    created_at: datetime | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class LikelyOriginal:
    """A stored document that a checked text may repeat in other words."""

    id: str
    # How far it stands out from the other candidates; near zero or below if it does not.
    score: float
    similarity: float
    text: str
    created_at: datetime | None
    metadata: dict[str, Any]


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


@dataclass(frozen=True)
class RunResult:
    """What each step of `run` gave."""

    ingested: IngestResult | None
    # None in a dry run of an ingest, which stores nothing to analyse.
    duplicates: Duplicates | None
    clustering: Clustering | None
    outliers: list[Outlier]
    # Alerts that the webhook did not take. The next run posts them.
    unposted_alerts: int = 0


# The end of an assistant's name as an author.
ASSISTANT = " (assistant)"


@dataclass(frozen=True)
class Edit:
    """A correction, an undoing or a deletion."""

    run_id: int
    at: datetime
    # None for the command line, Python and the API.
    author: str | None
    # The command.
    kind: str
    # What the author did, such as "hid “Spam”".
    action: str
    # Whether it is a correction that has not been undone.
    is_in_force: bool

    def __str__(self) -> str:
        return f"{self.author or 'A command'} {self.action}"

    def may_be_undone_by(self, author: str | None) -> bool:
        """A person's change is their own. Anybody may undo that of a command or an assistant."""
        is_open = author is None or self.author is None or self.author.endswith(ASSISTANT)
        return self.is_in_force and (is_open or author == self.author)
