"""Turns a document into the text that the model and the labels see."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from store.errors import UsageError
from store.text.boilerplate import without_boilerplate
from store.text.recurrence import find_boilerplate
from store.text.syntax import without_syntax

# Raise it with any change to what `prepare` returns: the next write then embeds the changed texts again.
RULES_VERSION = 2
BOILERPLATE_SAMPLE = 10_000  # texts to learn from; enough to find what one text in 2,000 has

_INVISIBLE = re.compile("[\x01\x02\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
# Anything but white space, digits and ASCII punctuation.
_LETTER = re.compile(r"[^\s!-@\[-`{-~]")
_CONTENT = re.compile(r"[^\s!-/:-@\[-`{-~]")


def is_blank(text: str) -> bool:
    return not _INVISIBLE.sub("", text).strip()


def normalise(text: str) -> str:
    return _LINE_BREAK.sub("\n", unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)))


@dataclass(frozen=True)
class Preparation:
    clean: bool = True
    strip: tuple[str, ...] = ()
    # The keys of the boilerplate that was learned, and of the pieces that the user turned back on.
    learned: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    version: int = RULES_VERSION

    def __post_init__(self) -> None:
        for pattern in self.strip:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"--strip '{pattern}' is not a valid pattern: {error}.") from None

    @cached_property
    def ignored(self) -> frozenset[str]:
        return self.learned - self.kept

    def prepare(self, text: str) -> str:
        """Returns the model's input, which is empty only for a blank text."""
        return " ".join(self.lines(text).split())

    def lines(self, text: str) -> str:
        """Returns the model's input with its line breaks still in it, because phrases must not cross them."""
        plain = self.plain(text)
        if not self.clean:
            return plain
        cleaned = without_boilerplate(plain, self.ignored)
        return (
            cleaned
            if _LETTER.search(cleaned) or not _LETTER.search(plain)
            else without_boilerplate(plain, frozenset())
        ).strip()

    def plain(self, text: str) -> str:
        """Returns the text in lower case and without markup, but still with its boilerplate."""
        cleaned = _LINE_BREAK.sub("\n", text)
        for pattern in self.strip:
            cleaned = re.sub(pattern, " ", cleaned, flags=re.M)
        cleaned = normalise(cleaned)
        if self.clean:
            cleaned = without_syntax(cleaned)
        return (cleaned if _CONTENT.search(cleaned) else normalise(text)).lower().strip()

    def with_boilerplate_of(self, texts: Iterable[str]) -> "Preparation":
        if not self.clean:
            return self
        return replace(self, learned=self.learned | find_boilerplate(map(self.plain, texts)))

    def to_json(self) -> dict[str, Any]:
        lists = {
            "strip": list(self.strip),
            "learned": sorted(self.learned),
            "kept": sorted(self.kept),
        }
        return {"clean": self.clean, "version": self.version} | lists

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Preparation":
        learned, kept = (frozenset(saved.get(name, ())) for name in ("learned", "kept"))
        return cls(saved["clean"], tuple(saved["strip"]), learned, kept, saved["version"])
