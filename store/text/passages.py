"""Cuts a long text into passages, and finds a passage again in the text as it was written."""

import re
from collections import Counter
from itertools import islice, pairwise

import regex

from store.text.preparation import normalise

# A unit is about a word: longer runs, such as class names or text without spaces, count as several.
_UNIT = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,3}|[^\s\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,12}"
)
LONG_TEXT = 300  # units; about what the default model reads at once
# In units. Shorter passages are found more often, but below this their mean is a poor vector for the
# whole text. See `passage-length` in docs/benchmarks.md.
PASSAGE = 60
_WORD = regex.compile(r"\w+")  # unlike in `re`, it includes the vowel signs of Indian scripts
_ANCHOR_WORDS = 3  # in a row are enough to find a place in a text


def is_long(prepared: str) -> bool:
    return (
        len(prepared) > 2 * LONG_TEXT
        and next(islice(_UNIT.finditer(prepared), LONG_TEXT, None), None) is not None
    )


def split_passages(prepared: str, length: int = PASSAGE) -> list[str]:
    """Parts of about equal length, cut at the end of a sentence where one is near."""
    starts = [unit.start() for unit in _UNIT.finditer(prepared)]
    count = -(-len(starts) // length)
    reach = len(starts) // count // 5
    cuts = [0]
    for part in range(1, count):
        even = len(starts) * part // count
        near = sorted(range(even - reach, even + reach + 1), key=lambda at: abs(at - even))
        ends = (
            at
            for at in near
            if prepared[starts[at - 1] : starts[at]].endswith((". ", "! ", "? ", "। ", "。"))
        )
        cuts.append(starts[next(ends, even)])
    return [prepared[start:end].strip() for start, end in pairwise([*cuts, len(prepared)])]


def as_written(passage: str, text: str, position: float) -> str:
    """The stretch of `text` that a prepared passage came from, which is about at `position`, from 0 to 1."""
    found = list(_WORD.finditer(text))
    words, wanted = [normalise(word[0]).lower() for word in found], _WORD.findall(passage)
    offsets = {tuple(wanted[at : at + _ANCHOR_WORDS]): at for at in reversed(range(len(wanted)))}
    hits = [
        (at, offsets[run])
        for at in range(len(words))
        if (run := tuple(words[at : at + _ANCHOR_WORDS])) in offsets
    ]
    if not hits:
        return passage
    # Where the passage starts, by each run of words that it shares with the text. Most agree.
    votes = Counter(at - offset for at, offset in hits)
    start = max(votes, key=lambda start: (votes[start], -abs(start - position * len(words))))
    near = [(at, offset) for at, offset in hits if abs(at - offset - start) <= len(wanted)]
    first = min(near, key=lambda hit: (hit[1], abs(hit[0] - hit[1] - start)))[0]
    last = max(near, key=lambda hit: (hit[1], -abs(hit[0] - hit[1] - start)))[0]
    if last < first:
        return passage
    end = found[min(last + _ANCHOR_WORDS, len(found)) - 1].end()
    return text[found[first].start() : end + text.startswith((".", "।", "。", "!", "?"), end)]
