"""Tells an edited text from an unrelated one that has taken its place."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from store.text.search_terms import search_terms

CHARACTERS_COMPARED = 5000
_MIN_WORD_SIMILARITY = 0.75  # the share of letters in common, as after a typing mistake
# The share of the shorter text that an edit keeps. Unrelated texts share far less, and a fix or a reply far more.
_MIN_SHARED = 0.4


def are_edits(pairs: list[tuple[str, str]]) -> Iterator[bool]:
    """Yields for each pair whether much of the shorter text is in the other, as after a fix or a reply."""

    def shingles(text: str, size: int) -> set[str]:
        return {
            text[start : start + size]
            for start in range(max(1, min(len(text), CHARACTERS_COMPARED) - size + 1))
        }

    # Long texts share most short shingles by chance.
    sized = [(old, new, 4 if min(len(old), len(new)) < 200 else 8) for old, new in pairs]
    split = [(shingles(old, size), shingles(new, size)) for old, new, size in sized]
    # What most of the texts have, such as a greeting, does not make two of them related.
    counts = Counter(shingle for before, after in split for shingle in before & after)
    common = {shingle for shingle, count in counts.items() if count >= max(3, len(pairs) / 3)}
    for (old, new), (before, after) in zip(pairs, split, strict=True):
        if min(len(before - common), len(after - common)) > 10:
            before, after = before - common, after - common
        yield not old or (
            bool(new) and len(before & after) >= _MIN_SHARED * min(len(before), len(after))
        )


def is_small_edit(old: str, new: str) -> bool:
    """Whether nearly every word of the shorter text is in the other, allowing for misspellings.

    This is stricter than `are_edits`, and meant for a single pair. Two tickets often share a greeting and a
    subject, and differ only in the words that matter.
    """
    before, after = (set(search_terms(text[:CHARACTERS_COMPARED])) for text in (old, new))
    if not (before and after):
        return not old
    fewer, more = sorted((before, after), key=len)
    others = list(more - fewer)
    lacking = (
        word
        for word in fewer - more
        if not (word.isalpha() and get_close_matches(word, others, 1, _MIN_WORD_SIMILARITY))
    )
    allowed = min(len(fewer) // 8, 2 + len(fewer) // 20)
    return next(islice(lacking, allowed, None), None) is None
