"""Tells an edited text from an unrelated one that has taken its place."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice

from store.text.search_terms import search_terms

CHARACTERS_COMPARED = 5000
_ALIKE = 0.75  # of a word's letters, as after a typing mistake
_SHARE_KEPT = (
    0.4  # of the shorter text; unrelated texts share far less, and a fix or a reply far more
)


def are_edits(pairs: list[tuple[str, str]]) -> Iterator[bool]:
    """Whether the shorter text is mostly contained in the other, as after a fix or a reply."""

    def shingles(text: str, size: int) -> set[str]:
        return {
            text[at : at + size]
            for at in range(max(1, min(len(text), CHARACTERS_COMPARED) - size + 1))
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
            bool(new) and len(before & after) >= _SHARE_KEPT * min(len(before), len(after))
        )


def is_small_edit(old: str, new: str) -> bool:
    """Stricter, for a single pair: nearly every word of the shorter text is in the other, perhaps misspelled.

    Two tickets often share a greeting and a subject, and differ only in the words that matter.
    """
    before, after = (set(search_terms(text[:CHARACTERS_COMPARED])) for text in (old, new))
    if not (before and after):
        return not old
    fewer, more = sorted((before, after), key=len)
    others = list(more - fewer)
    lacking = (
        word
        for word in fewer - more
        if not (word.isalpha() and get_close_matches(word, others, 1, _ALIKE))
    )
    allowed = min(len(fewer) // 8, 2 + len(fewer) // 20)
    return next(islice(lacking, allowed, None), None) is None
