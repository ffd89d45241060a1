"""Says in words which filters are on, for the workbench's chips and the report's heading."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from store.db.fields import Test
from store.db.filters import is_set, moment
from store.explore.results import Outline
from store.options import Filters
from store.readers.options import listed
from store.support.wording import day

_SIGNS = {
    "=": "is",
    "!=": "is not",
    "<": "is under",
    "<=": "is at most",
    ">": "is over",
    ">=": "is at least",
}


class Phrase(NamedTuple):
    # The filter's name and value. For `where`, the value is a single test.
    name: str
    value: Any
    text: str


def in_words(
    filters: Filters, outline: Outline, shown: Callable[[str, str], str] = lambda _, value: value
) -> Iterator[Phrase]:
    """Yields a phrase for each filter that is set.

    `shown` takes a key and a value and returns the value to display, which it may mask. A filter
    without an entry in `wordings` is described by its name.
    """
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
    for name, setting in filters.items():
        if name in wordings and is_set(setting):
            yield Phrase(name, setting, wordings[name](setting))
        elif name != "where" and is_set(setting):
            yield Phrase(name, setting, name if setting is True else f"{name}: {setting}")
