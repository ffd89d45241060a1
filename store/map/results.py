"""The map, as `Store` returns it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Map:
    """Documents in two dimensions. The lists have an entry for each; a topic of 0 is none."""

    ids: list[str]
    x: list[float]
    y: list[float]
    topics: list[int]
    # How many documents have a position and pass the filters. Any more than are listed were not sampled.
    total: int
    # Left, top, right and bottom of the whole map, whatever the filters.
    bounds: list[float]
