"""Finds and strips closing text that recurs under otherwise different messages.

A footer is remembered as a hash, so that the collection keeps no copy of deleted text.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

LONGEST_FOOTER = 4000  # characters
_SEGMENT_END = re.compile(r"\n\s*|(?<=[.!?।])[ \t]+(?=[^\s])|(?<=。)(?=[^\s])")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\s\d!-/:-@\[-`{-~]+")
_SALUTATION = re.compile(
    r"(?:[^\n]{1,50}[,:님께][ \t]*\n"
    r"|(?:dear|hi|hello|hey|प्रिय|नमस्ते)(?: [^\s,]{1,30}){0,3}?[ \t]*[,!\n])\s*"
)
_LONG_FOOTER_WORDS = 20
_OPENINGS_FOR_LONG = 5
_OPENINGS_FOR_SHORT = 10
_SHARE_FOR_SHORT = 0.02


@dataclass(frozen=True)
class _Ending:
    key: str
    start: int
    words: int


def _message_start(text: str) -> int:
    """Skips a salutation, so that a form letter under "Dear Ann," is not taken for a footer."""
    salutation = _SALUTATION.match(text)
    return salutation.end() if salutation else 0


def _endings(text: str) -> Iterator[_Ending]:
    """Each run of closing sentences or lines, shortest first. The opening is never in one."""
    earliest = max(_message_start(text), len(text) - LONGEST_FOOTER)
    cuts = [boundary.end() for boundary in _SEGMENT_END.finditer(text, earliest)]
    digest, count, end = hashlib.blake2b(digest_size=8), 0, len(text)
    for start in reversed(cuts):
        # Words alone, last first: ticket numbers and line wrapping vary within one footer.
        words = _WORD.findall(text, start, end)
        digest.update("".join(word + " " for word in reversed(words)).encode())
        count, end = count + len(words), start
        if words:
            yield _Ending(digest.hexdigest(), start, count)


def strip_footer(text: str, footers: frozenset[str]) -> str:
    if not footers:
        return text
    starts = [ending.start for ending in _endings(text) if ending.key in footers]
    return text[: starts[-1]] if starts else text


def find_footers(texts: Iterable[str]) -> dict[str, str]:
    """Footer hashes, each with an example of its wording."""
    sharing: dict[str, list[tuple[str, _Ending]]] = defaultdict(list)
    distinct = sorted(set(texts))
    for text in distinct:
        for ending in _endings(text):
            sharing[ending.key].append((text, ending))
    return {
        key: uses[0][0][uses[0][1].start :]
        for key, uses in sharing.items()
        if len(uses) >= _OPENINGS_FOR_LONG and _is_footer(uses, len(distinct))
    }


def _is_footer(uses: list[tuple[str, _Ending]], texts: int) -> bool:
    length = uses[0][1].words
    is_long = length >= _LONG_FOOTER_WORDS
    if not is_long and len(uses) < _SHARE_FOR_SHORT * texts:
        return False  # as likely an error message that several reports end with
    needed = _OPENINGS_FOR_LONG if is_long else _OPENINGS_FOR_SHORT
    different: list[set[str]] = []
    for text, ending in uses:
        opening = set(
            _WORD.findall(text, max(_message_start(text), ending.start - 1000), ending.start)
        )
        # A short ending must stand apart under a longer message, or it may be the complaint itself.
        if not is_long and (text[ending.start - 1] != "\n" or len(opening) <= max(length, 5)):
            continue
        if len(opening) >= 2 and not any(_alike(opening, other) for other in different):
            different.append(opening)
            if len(different) == needed:
                return True
    return False


def _alike(a: set[str], b: set[str]) -> bool:
    return 2 * len(a & b) >= max(len(a), len(b))
