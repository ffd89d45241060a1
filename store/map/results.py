"""The map, as `Store` returns it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Map:
    """Documents in two dimensions. Each list has an entry per document, and topic 0 means no topic."""

    ids: list[str]
    x: list[float]
    y: list[float]
    topics: list[int]
    # How many documents have a position and pass the filters. The lists may hold only a sample of them.
    total: int
    # Left, top, right and bottom of the whole map, whatever the filters.
    bounds: list[float]
