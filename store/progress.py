"""How long operations tell their caller what they are doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """Says nothing. Subclass it to draw bars or write a log."""

    def message(self, text: str) -> None:
        """Something the user should know."""

    @contextmanager
    def task(self, description: str, total: int | None = None) -> Iterator[Advance]:
        """A step of `total` units; the caller reports each finished amount."""
        yield lambda amount: None
