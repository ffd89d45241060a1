"""What a search returns."""

from dataclasses import dataclass
from typing import Any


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
