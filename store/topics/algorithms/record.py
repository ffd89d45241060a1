"""What is stored about a topic and a theme."""

from dataclasses import dataclass, field

from store.topics.algorithms.tone import NEUTRAL, PRAISE
from store.topics.results import section_of


@dataclass(frozen=True)
class TopicRecord:
    topic_id: int
    theme_id: int | None = None
    label: str = ""
    keywords: list[str] = field(default_factory=list)
    is_live: bool = True
    # Someone renamed it.
    is_named: bool = False
    # Someone chose its members, by a merge, a split or a move.
    is_shaped: bool = False
    is_hidden: bool = False
    description: str = ""
    # The documents, by `seq`, that the description was taken or written from.
    quoted: list[int] = field(default_factory=list)
    # Its size when it was named; None if it is to be named again.
    named_size: int | None = None
    # The language model that was asked about it since then, and whether its label is a model's answer.
    namer: str | None = None
    is_written: bool = False
    tone: str = NEUTRAL
    # Its texts have no subject.
    is_general: bool = False
    # It took in clusters that a namer found to be the same problem.
    is_joined: bool = False

    @property
    def is_pinned(self) -> bool:
        """Someone corrected it, so it keeps its members."""
        return self.is_named or self.is_shaped or self.is_hidden

    @property
    def section(self) -> int:
        return section_of(self.is_general, self.tone == PRAISE)


@dataclass(frozen=True)
class ThemeRecord:
    theme_id: int
    label: str = ""
    # Someone renamed it, so it keeps its label and its topics.
    is_named: bool = False
    # The language model that was asked about it since its topics last changed.
    namer: str | None = None
