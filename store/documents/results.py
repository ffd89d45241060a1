"""What listing, exporting and embedding again return."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from store.duplicates.results import DuplicateSettings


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
class ExportResult:
    """What `export` wrote, and the duplicates that it left out."""

    documents: int = 0
    # "none" for word-for-word copies of any older member; the others by how they differ from their keeper.
    left_out: Counter[str] = field(default_factory=Counter)
    duplicate_settings: DuplicateSettings | None = None
    # Duplicates with another label than their keeper. `one_per_group` writes them, and `unique` does not.
    label_conflicts: int = 0
    # Documents left out for a near-duplicate in the collection `against`, and from what similarity.
    leaks: int = 0
    leak_threshold: float | None = None


@dataclass(frozen=True)
class ReembedResult:
    """The model that the collection now has, and the work that it took."""

    model: str
    documents: int
    embedded: int
    without_vector: int


@dataclass(frozen=True)
class Boilerplate:
    """A piece of text that recurs around different messages."""

    id: str
    # text, answer, frame, mention or host.
    kind: str
    # How many different texts have it, in a sample of up to 10,000.
    texts: int
    # False once someone has turned it back on.
    ignored: bool
    text: str


@dataclass(frozen=True)
class Listing:
    """A page of documents, and how many there are in all."""

    total: int
    documents: list[Document]
