"""What a namer is told about a topic or a theme, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from store.support.arrays import Array

MAX_WORDS = 6  # of a name


@dataclass(frozen=True)
class Brief:
    """A topic that needs a name. All its texts are in one language, and have no personal details."""

    language: str
    tone: str
    keywords: list[str]
    # Some members, in lower case, with their points in the space of the topics.
    texts: list[str]
    points: Array
    # A few typical ones, which may be sent to another program, and their documents' `seq`.
    examples: list[str]
    seqs: list[int]


@dataclass(frozen=True)
class Member:
    """A topic, as a part of its theme."""

    label: str
    keywords: list[str]
    size: int


@dataclass(frozen=True)
class Proposal:
    name: str
    # The namer's own opinion. Only differences count, and one of 0.5 is large.
    confidence: float
    description: str = ""
    # Whether it is a phrase of the texts themselves.
    is_quoted: bool = False


class Namer(Protocol):
    # True for a large model, whose answer is taken as it is. Other proposals are checked against the texts.
    is_trusted: bool

    def name_topic(self, brief: Brief) -> list[Proposal]:
        """May be empty, as for a language that it cannot write."""

    def name_theme(self, members: Sequence[Member]) -> list[Proposal]:
        """`members` come with the largest first."""

    def same_topics(self, topics: Sequence[tuple[str, Brief]]) -> list[list[int]] | None:
        """Groups, by position, the named topics that are one problem. None if it cannot judge that."""
