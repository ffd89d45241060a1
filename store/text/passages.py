"""Cuts a long text into passages, and finds a passage again in the text as it was written."""

import re
from collections import Counter
from itertools import islice, pairwise

import regex

from store.text.folding import fold

CONTEXT = (
    "\x03"  # in a prepared text, it stands between what the sender wrote and what counts for little
)

# A unit is about a word: longer runs, such as class names or text without spaces, count as several.
_UNIT = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,3}|[^\s\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,12}"
)
LONG_TEXT = 300  # units; about what the default model reads at once
# In units. Shorter passages are found more often, but below this their mean is a poor vector for the
# whole text. See `passage-length` in docs/benchmarks.md.
PASSAGE = 60
_WORD = regex.compile(r"\w+")  # unlike in `re`, it includes the vowel signs of Indian scripts
_ANCHOR_WORDS = 3  # this many words in a row are enough to locate a passage in a text


def is_long(prepared: str) -> bool:
    return (
        len(prepared) > 2 * LONG_TEXT
        and next(islice(_UNIT.finditer(prepared), LONG_TEXT, None), None) is not None
    )


def parts_to_embed(prepared: str) -> tuple[list[str], list[str]]:
    """Returns what the sender wrote and its context, each whole or, if it is long, in passages."""
    written, _, context = prepared.partition(CONTEXT)
    return _whole_or_passages(written), _whole_or_passages(context) if context else []


def _whole_or_passages(text: str) -> list[str]:
    return split_passages(text) if is_long(text) else [text]


def split_passages(prepared: str, length: int = PASSAGE) -> list[str]:
    """Splits a text into parts of about equal length, at the end of a sentence where one is near."""
    starts = [unit.start() for unit in _UNIT.finditer(prepared)]
    count = -(-len(starts) // length)
    reach = len(starts) // count // 5
    cuts = [0]
    for part in range(1, count):
        even_cut = len(starts) * part // count
        near = sorted(
            range(even_cut - reach, even_cut + reach + 1), key=lambda index: abs(index - even_cut)
        )
        ends = (
            index
            for index in near
            if prepared[starts[index - 1] : starts[index]].endswith((". ", "! ", "? ", "। ", "。"))
        )
        cuts.append(starts[next(ends, even_cut)])
    return [prepared[start:end].strip() for start, end in pairwise([*cuts, len(prepared)])]


def as_written(passage: str, text: str, position: float) -> str:
    """Returns the part of the original `text` that a prepared passage came from, or the passage if it is not found.

    `position` is roughly where the passage is in the text, from 0 to 1.
    """
    matches = list(_WORD.finditer(text))
    words, passage_words = [fold(word[0]).lower() for word in matches], _WORD.findall(passage)
    offsets = {
        tuple(passage_words[index : index + _ANCHOR_WORDS]): index
        for index in reversed(range(len(passage_words)))
    }
    hits = [
        (index, offsets[run])
        for index in range(len(words))
        if (run := tuple(words[index : index + _ANCHOR_WORDS])) in offsets
    ]
    if not hits:
        return passage
    # Each run of words that the passage shares with the text implies a start. The commonest one is taken.
    votes = Counter(index - offset for index, offset in hits)
    start = max(votes, key=lambda start: (votes[start], -abs(start - position * len(words))))
    near = [
        (index, offset)
        for index, offset in hits
        if abs(index - offset - start) <= len(passage_words)
    ]
    first = min(near, key=lambda hit: (hit[1], abs(hit[0] - hit[1] - start)))[0]
    last = max(near, key=lambda hit: (hit[1], -abs(hit[0] - hit[1] - start)))[0]
    if last < first:
        return passage
    end = matches[min(last + _ANCHOR_WORDS, len(matches)) - 1].end()
    if text.startswith((".", "।", "。", "!", "?"), end):
        end += 1
    return text[matches[first].start() : end]
