"""What `classify` returns."""

from dataclasses import dataclass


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
