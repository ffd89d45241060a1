"""Outliers, as `Store` returns them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outlier:
    """A row of `store.outliers`."""

    document_id: str
    score: float
    nearest_topic_id: int | None
    nearest_topic: str | None
    text: str
