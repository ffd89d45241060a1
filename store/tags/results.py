"""Tags, as `Store` returns them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Question:
    """A document for which an answer would improve a tag most."""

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

    @property
    def true_count(self) -> str:
        """How far `size` can be trusted, in words."""
        return "a guess" if self.low is None else f"{self.low:,} to {self.high:,}"
