"""Turns a document into the text that the model and the labels see."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from store.errors import UsageError
from store.text.boilerplate import pieces_of_sentences, without_boilerplate
from store.text.folding import LINE_BREAK, fold
from store.text.passages import CONTEXT
from store.text.recurrence import find_boilerplate
from store.text.replies import Message, split_message
from store.text.syntax import without_html, without_syntax

# Raise it with any change to what `prepare` returns: the next write then embeds the changed texts again.
RULES_VERSION = 3
BOILERPLATE_SAMPLE = 10_000  # texts to learn from; enough to find what one text in 2,000 has

# Anything but white space, digits and ASCII punctuation.
_LETTER = re.compile(r"[^\s!-@\[-`{-~]")
_CONTENT = re.compile(r"[^\s!-/:-@\[-`{-~]")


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
        """Returns the model's input, which is empty only for a blank text.

        Quoted history and a form's usual answers count for little, and follow the mark `CONTEXT`.
        """
        return CONTEXT.join(" ".join(part.split()) for part in self._cleaned(text) if part)

    def lines(self, text: str) -> str:
        """Returns what the sender wrote, with its line breaks still in it, because phrases must not cross them."""
        return self._cleaned(text).written

    def plain(self, text: str) -> str:
        """Returns what the sender wrote in lower case and without markup, but still with its boilerplate."""
        return self._plain(text).written

    def _cleaned(self, text: str) -> Message:
        plain = self._plain(text)
        if not self.clean:
            return plain
        written, answers = without_boilerplate(plain.written, self.ignored, self.kept)
        quoted, _ = without_boilerplate(plain.context, self.ignored, self.kept)
        if _LETTER.search(written) or not _LETTER.search(plain.written):
            return Message(written, f"{answers} {quoted}".strip())
        # The sender wrote nothing but boilerplate, such as a signature above a forward.
        return Message(quoted or without_boilerplate(plain.written, set(), set())[0], "")

    def _plain(self, text: str) -> Message:
        stripped = LINE_BREAK.sub("\n", text)
        for pattern in self.strip:
            stripped = re.sub(pattern, " ", stripped, flags=re.M)
        written, quoted = fold(stripped), ""
        if self.clean:
            written, quoted = map(without_syntax, split_message(fold(without_html(written))))
        if not _CONTENT.search(written):
            written, quoted = fold(text), ""
        return Message(written.lower().strip(), quoted.lower().strip())

    def with_boilerplate_of(self, texts: Iterable[str]) -> Preparation:
        if not self.clean:
            return self
        return replace(self, learned=self.learned | find_boilerplate(map(self.plain, texts)))

    def upgraded(self, texts: Sequence[str]) -> Preparation:
        """These rules in the current version, with the boilerplate learned anew and the user's choices kept."""
        kept = self.kept | (pieces_of_sentences(self.kept, texts) if self.kept else set())
        return replace(
            self, version=RULES_VERSION, learned=frozenset(), kept=kept
        ).with_boilerplate_of(texts)

    def to_json(self) -> dict[str, Any]:
        lists = {
            "strip": list(self.strip),
            "learned": sorted(self.learned),
            "kept": sorted(self.kept),
        }
        return {"clean": self.clean, "version": self.version} | lists

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Preparation:
        learned, kept = (frozenset(saved.get(name, ())) for name in ("learned", "kept"))
        return cls(saved["clean"], tuple(saved["strip"]), learned, kept, saved["version"])
