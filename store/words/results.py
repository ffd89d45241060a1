"""Word counts, as `Store` returns them."""

from dataclasses import dataclass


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
