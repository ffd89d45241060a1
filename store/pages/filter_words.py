"""Says in words which filters are on, for the workbench's chips and the report's heading."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from store.db.fields import Test
from store.db.filters import is_set, moment
from store.explore.results import Outline
from store.options import Filters
from store.pages.rendering import day
from store.readers.options import listed

_SIGNS = {
    "=": "is",
    "!=": "is not",
    "<": "is under",
    "<=": "is at most",
    ">": "is over",
    ">=": "is at least",
}


class Phrase(NamedTuple):
    # The filter, and for `where` the test that it stands for.
    name: str
    value: Any
    text: str


def in_words(
    filters: Filters, outline: Outline, shown: Callable[[str, str], str] = lambda _, value: value
) -> Iterator[Phrase]:
    """`shown` may mask the value of a key. A filter with no wording of its own is given by its name."""
    wordings: dict[str, Callable[[Any], str]] = {
        "topic": lambda id_: f"topic: {(outline.topics | outline.hidden_topics).get(id_, 'none')}",
        "theme": lambda id_: f"theme: {outline.theme_labels.get(id_, id_)}",
        "since": lambda end: f"from {day(moment('--since', end))}",
        "until": lambda end: f"before {day(moment('--until', end))}",
    }
    for typed in listed(filters.get("where")):
        key, sign, value = Test.parse(typed)
        name = key.removeprefix("document.").removeprefix("metadata.")
        yield Phrase("where", typed, f"{name} {_SIGNS[sign]} {shown(key, value) or 'empty'}")
    for name, own in filters.items():
        if name in wordings and is_set(own):
            yield Phrase(name, own, wordings[name](own))
        elif name != "where" and is_set(own):
            yield Phrase(name, own, name if own is True else f"{name}: {own}")
