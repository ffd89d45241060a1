"""Leaves out the pieces of text that a collection has shown to be boilerplate.

A piece is a run of eight words, a short line, a field's label, a number, a stack frame, a link's host or an
@mention. It is known by a hash, so that the collection keeps no copy of deleted text. `recurrence` learns them.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Set
from typing import NamedTuple

from store.text.folding import fold
from store.text.syntax import FRAME, HOST

RUN, LINE, LABEL, NUMBER, STACK_FRAME, MENTION, LINK_HOST = (
    "run line label number frame mention host".split()
)
# Shorter runs of a footer also turn up in what people write themselves, which would then lose them.
RUN_WORDS = 8
LONG_BLOCK = 15  # words; a repeated block this long was copied, not written twice by chance
_TOP_FRAMES = 2  # these show where a crash happened, so they stay however often it recurs
_UNSPACED = (
    "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"  # in these scripts, a character counts as a word
)
_PUNCTUATION = r"!-/:-@\[-`{-~।。、"
_WORD = re.compile(
    rf"([{_UNSPACED}]|[^\s{_PUNCTUATION}{_UNSPACED}{HOST}{FRAME}]+(?:[.:,/-]\d+)*)[{_PUNCTUATION}]*"
)
_LINE = re.compile(r"[^\n]+")
_LABEL = re.compile(r"[ \t]*(?:[^\s\d.:\x01]{1,30} ){0,3}[^\s\d.:\x01]{1,30}:(?= +\S)")
_MENTION_OR_HOST = re.compile(rf"(?<![\w@])@[a-z_][a-z0-9_]{{0,40}}(?![\w/@-])|{HOST}\S+")
_DIGIT = re.compile(r"\d")
_FORMAT_2_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+(?:[.:,/-]\d+)*")
_SENTENCE = re.compile(r".+?(?:[.!?।]\s+|。|\n|\Z)")
_FRAME_LINE = re.compile(f"{FRAME}(.*)")


class Piece(NamedTuple):
    """The words of a text from `start` up to `end`. Any number among them is a piece of its own, since it may vary."""

    start: int
    end: int
    kind: str
    key: str


def piece_key(wording: str) -> str:
    return hashlib.blake2b(wording.encode(), digest_size=6).hexdigest()


def as_answer(key: str) -> str:
    """The key under which a piece is learned as one of a form's usual answers, which count for little."""
    return piece_key(f"{key} answer")


class Parsed:
    """A text's words, and its pieces, which overlap. The text must come from `without_syntax`, in lower case."""

    def __init__(self, text: str) -> None:
        self.text = text
        # A word with a digit is "0" here.
        self.words: list[str] = []
        # Where each word is in the text, with the punctuation around it.
        self.extents: list[tuple[int, int]] = []
        self.pieces: list[Piece] = []
        prose_start = frame_depth = 0
        for line in _LINE.finditer(text):
            first = len(self.words)
            if line[0].startswith(FRAME):
                self._add_runs(prose_start, first)
                self._read(*line.span(), has_numbers=False)
                prose_start, frame_depth = len(self.words), frame_depth + 1
                if frame_depth > _TOP_FRAMES:
                    self._add(first, len(self.words), STACK_FRAME)
            elif not line[0].isspace():
                frame_depth, label = 0, _LABEL.match(text, *line.span())
                if label:
                    self._add(first, self._read(*label.span()), LABEL)
                first, end = (
                    len(self.words),
                    self._read(label.end() if label else line.start(), line.end()),
                )
                if end - first < LONG_BLOCK:
                    self._add(first, end, LABEL if line[0].rstrip().endswith(":") else LINE)
        self._add_runs(prose_start, len(self.words))

    def _read(self, start: int, end: int, *, has_numbers: bool = True) -> int:
        """Adds the words in this part of the text, and returns how many there are now."""
        for word in _WORD.finditer(self.text, start, end):
            is_number, index = has_numbers and _DIGIT.search(word[1]), len(self.words)
            if is_number:
                key = piece_key(" ".join([*self.words[-3:], "#", word[1]]))
                self.pieces.append(Piece(index, index + 1, NUMBER, key))
            self.words.append("0" if is_number else word[1])
            self.extents.append((start, start := word.end()))
        return len(self.words)

    def _add(self, start: int, end: int, kind: str) -> None:
        if (words := self.words[start:end]).count("0") < len(words):
            wording = " ".join(words) + (":" if kind == LABEL else "")
            self.pieces.append(Piece(start, end, kind, piece_key(wording)))

    def _add_runs(self, start: int, end: int) -> None:
        for first in range(start, end - RUN_WORDS + 1):
            self._add(first, first + RUN_WORDS, RUN)

    def wording(self, start: int, end: int) -> str:
        return self.text[self.extents[start][0] : self.extents[end - 1][1]]

    def indices(self, piece: Piece) -> list[int]:
        """The positions of the words that go if the piece is ignored."""
        words = range(piece.start, piece.end)
        return [index for index in words if piece.kind == NUMBER or self.words[index] != "0"]

    def split(self, ignored: Set[str], kept: Set[str]) -> tuple[str, str]:
        """Returns the text without its ignored pieces and its usual answers, and those answers."""
        dropped, answers, protected = set[int](), set[int](), set[int]()
        for piece in self.pieces:
            if piece.key in kept:
                protected.update(self.indices(piece))
            elif piece.kind != RUN and as_answer(piece.key) in ignored:
                answers.update(range(piece.start, piece.end))
            elif piece.key in ignored:
                dropped.update(self.indices(piece))
        parts, position = [], 0
        for start, end in (
            self.extents[index] for index in sorted((dropped | answers) - protected)
        ):
            parts.append(self.text[position:start])
            position = end
        return (
            " ".join(filter(None, [*parts, self.text[position:]])),
            " ".join(
                self.wording(index, index + 1).strip() for index in sorted(answers - protected)
            ),
        )


def pieces_of_sentences(keys: Set[str], texts: Iterable[str]) -> set[str]:
    """Format 2 knew a kept block by the keys of its sentences. Returns the keys of the pieces in those."""

    def is_listed(sentence: str) -> bool:
        words = ("0" if _DIGIT.search(word) else word for word in _FORMAT_2_WORD.findall(sentence))
        return piece_key(" ".join(words)) in keys

    sentences = (_SENTENCE.findall(unicodedata.normalize("NFKC", text).lower()) for text in texts)
    blocks = {fold("".join(filter(is_listed, of_text))) for of_text in sentences}
    return {piece.key for block in blocks for piece in Parsed(block).pieces}


def mentions_and_hosts(text: str) -> list[str]:
    return _MENTION_OR_HOST.findall(text)


def without_boilerplate(text: str, ignored: Set[str], kept: Set[str]) -> tuple[str, str]:
    """Returns the text without the pieces whose keys are in `ignored`, and the usual answers that were among them.

    Each word of a stack trace is also kept only once, since its frames repeat their packages.
    """
    answers = ""
    if ignored:
        text, answers = Parsed(text).split(ignored, kept)
        text = _MENTION_OR_HOST.sub(
            lambda match: "" if piece_key(match[0]) in ignored else match[0], text
        )
    seen: set[str] = set()

    def new_words(frame: re.Match[str]) -> str:
        words = [word for word in dict.fromkeys(frame[1].split()) if word not in seen]
        seen.update(words)
        return " ".join(words)

    return _FRAME_LINE.sub(new_words, text).replace(HOST, "").strip(), answers.replace(HOST, "")
