"""Leaves out the pieces of text that a collection has shown to be boilerplate.

A piece is a sentence or line, a field's label, a stack frame, a link's host or an @mention. It is
known by a hash, so that the collection keeps no copy of deleted text. `recurrence` learns them.
"""

import hashlib
import re
from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from store.text.syntax import FRAME, HOST

LINE, SENTENCE, LABEL, TIMESTAMP, STACK_FRAME, MENTION, LINK_HOST = (
    "line sentence label timestamp frame mention host".split()
)
_SENTENCE_END = re.compile(r"(?<=[.!?।])\s+|(?<=[。！？])")
_LABEL = re.compile(r"(?:[^\s\d.:\x01]{1,30} ){0,3}[^\s\d.:\x01]{1,30}:(?= +\S)")
_TIMESTAMP = re.compile(r"[\[(][\d:./ apm,-]{4,30}[\])](?= +\S)")
# Two words such as "Thanks Ann," open a scripted sentence differently each time.
_GREETING = re.compile(r"[^\s\d,]{1,20} [^\s\d,]{1,20},(?= +[^\s\d])")
_MENTION_OR_HOST = re.compile(rf"(?<![\w@])@[a-z_][a-z0-9_]{{0,40}}(?![\w/@-])|{HOST}\S+")
_TOKEN = re.compile(r"[^\s!-/:-@\[-`{-~\x01\x02]+(?:[.:,/-]\d+)*")
_DIGIT = re.compile(r"\d")
_TOP_FRAMES = 2  # these show where a crash happened, so they stay however often it recurs


class Segment(NamedTuple):
    text: str
    kind: str
    # The hash of its words, with those that hold a digit masked.
    key: str
    words: tuple[str, ...]
    ends_line: bool

    @property
    def numbers(self) -> list[str]:
        return [word for word in self.words if _DIGIT.search(word)]

    def wording(self, ignored: Set[str]) -> str:
        """Returns the segment's text, with "#" for each number that the model still sees."""
        visible_numbers = {number for number in self.numbers if self.key_of(number) not in ignored}
        return _TOKEN.sub(lambda word: "#" if word[0] in visible_numbers else word[0], self.text)

    def key_of(self, number: str) -> str:
        """Returns the key of a number within this segment.

        A number is left out with its segment only if it recurs there too, as a version number may.
        """
        return piece_key(f"{self.key} {number}")


def piece_key(wording: str) -> str:
    return hashlib.blake2b(wording.encode(), digest_size=6).hexdigest()


@lru_cache(maxsize=10_000)
def _segment(text: str, kind: str, ends_line: bool) -> Segment:
    words = tuple(_TOKEN.findall(text))
    masked = " ".join("0" if _DIGIT.search(word) else word for word in words)
    return Segment(
        text, kind, piece_key(f"{masked}{':' if kind == LABEL else ''}"), words, ends_line
    )


def segments(text: str) -> Iterator[Segment]:
    """Yields a text's segments. `text` must come from `without_syntax`, in lower case."""
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.startswith(FRAME):
            yield _segment(line[1:], STACK_FRAME, True)
            continue
        if stamp := _TIMESTAMP.match(line):
            yield _segment(stamp[0], TIMESTAMP, False)
            line = line[stamp.end() :].lstrip()
        if label := _LABEL.match(line):
            yield _segment(label[0], LABEL, False)
            line = line[label.end() :].lstrip()
        if label and (greeting := _GREETING.match(line)):
            yield _segment(greeting[0], SENTENCE, False)
            line = line[greeting.end() :].lstrip()
        sentences = list(filter(None, _SENTENCE_END.split(line)))
        for number, sentence in enumerate(sentences, 1):
            kind = (
                SENTENCE
                if len(sentences) > 1
                else LABEL
                if sentence.endswith(":") and not label
                else LINE
            )
            yield _segment(sentence, kind, number == len(sentences))


def mentions_and_hosts(text: str) -> list[str]:
    return _MENTION_OR_HOST.findall(text)


def without_boilerplate(text: str, ignored: Set[str]) -> str:
    """Returns the text without the pieces whose keys are in `ignored`.

    Each word of a stack trace is also kept only once, since its frames repeat their packages.
    """
    if ignored or FRAME in text:
        parts, frame_depth, is_dated = [], 0, False
        frame_words: set[str] = set()
        for segment in segments(text):
            frame_depth = frame_depth + 1 if segment.kind == STACK_FRAME else 0
            remaining = segment.text
            if segment.key in ignored and not 0 < frame_depth <= _TOP_FRAMES:
                remaining = " ".join(
                    number for number in segment.numbers if segment.key_of(number) not in ignored
                )
                # Only the first timestamp is kept. It dates a transcript, while one per line would outweigh
                # the words.
                if segment.kind == TIMESTAMP:
                    remaining, is_dated = "" if is_dated else remaining, True
            if frame_depth:
                remaining = " ".join(
                    word for word in dict.fromkeys(remaining.split()) if word not in frame_words
                )
                frame_words.update(remaining.split())
            # A sentence of Chinese or Japanese is not followed by a space.
            parts += [
                remaining,
                "\n"
                if segment.ends_line
                else ""
                if remaining.endswith(("。", "！", "？"))
                else " ",
            ]
        text = _MENTION_OR_HOST.sub(
            lambda match: "" if piece_key(match[0]) in ignored else match[0], "".join(parts)
        )
    return text.replace(HOST, "")
