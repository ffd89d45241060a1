"""Turns a document into the text that the model and the labels see."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from store.errors import UsageError
from store.text.footers import LONGEST_FOOTER, find_footers, strip_footer
from store.text.noise import strip_noise

# Raise it with any change to what `prepare` returns: collections then ask for `reembed`.
RULES_VERSION = 1
FOOTER_SAMPLE = 10_000  # texts that footers are learned from

_TAIL = LONGEST_FOOTER + 1000  # a footer and enough of the message to compare
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
_CONTENT = re.compile(r"[^\s!-/:-@\[-`{-~]")


def is_blank(text: str) -> bool:
    return not _INVISIBLE.sub("", text).strip()


def normalise(text: str) -> str:
    return _LINE_BREAK.sub("\n", unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)))


@dataclass(frozen=True)
class Preparation:
    clean: bool = True
    strip: tuple[str, ...] = ()
    footers: frozenset[str] = frozenset()
    version: int = RULES_VERSION

    def __post_init__(self) -> None:
        for pattern in self.strip:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"--strip '{pattern}' is not a valid pattern: {error}.") from None

    def prepare(self, text: str) -> str:
        """The model's input; empty only for a blank text."""
        return " ".join(self.lines(text).split())

    def lines(self, text: str) -> str:
        """The model's input with its line breaks, which phrases do not cross."""
        return strip_footer(self._without_noise(text), self.footers)

    def with_footers_of(self, texts: Iterable[str]) -> tuple["Preparation", list[str]]:
        """These rules plus the footers that recur in `texts`, and the new footers' wording."""
        if not self.clean:
            return self, []
        found = find_footers(self._without_noise(text)[-_TAIL:] for text in texts)
        new = [wording for key, wording in found.items() if key not in self.footers]
        return replace(self, footers=self.footers | set(found)), sorted(new, key=len, reverse=True)

    def _without_noise(self, text: str) -> str:
        kept = _LINE_BREAK.sub("\n", text)
        for pattern in self.strip:
            kept = re.sub(pattern, " ", kept, flags=re.M)
        kept = normalise(kept)
        if self.clean:
            kept = strip_noise(kept)
        return (kept if _CONTENT.search(kept) else normalise(text)).lower().strip()

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"strip": list(self.strip), "footers": sorted(self.footers)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Preparation":
        footers = frozenset(saved["footers"])
        return cls(saved["clean"], tuple(saved["strip"]), footers, saved["version"])
