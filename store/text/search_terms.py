"""Terms for PostgreSQL's full-text index, the same under every server locale."""

import re
from functools import lru_cache

import regex

from store.text.folding import fold

_UNSPACED = r"\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_PART = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+"
_TERM = regex.compile(rf"([{_UNSPACED}]+)|({_PART}(?:[-_./]{_PART})*)", regex.V1)
# The same for ASCII, and far quicker.
_ASCII_TERM = re.compile(r"()([a-z0-9]+(?:[-_./][a-z0-9]+)*)")
_JOINER = re.compile("[-_./]")
_MAX_TERM_LENGTH = 100
_MAX_BYTES = 900_000  # a tsvector holds 1 MB


def search_terms(text: str) -> list[str]:
    """Returns a text's distinct terms: words, codes such as "err-4021" with their parts, and character bigrams.

    Bigrams are used for Korean, Chinese, Japanese and Thai. They find a Korean noun whatever particle follows
    it, and a Chinese word without segmenting.
    """
    terms: list[str] = []
    plain = fold(text).lower()
    for unspaced, spaced in (_ASCII_TERM if plain.isascii() else _TERM).findall(plain):
        if unspaced:
            terms.extend(unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1)))
        else:
            terms.append(spaced)
            if not spaced.isalnum():
                terms.extend(_JOINER.split(spaced))
    distinct = [term for term in dict.fromkeys(terms) if len(term) <= _MAX_TERM_LENGTH]
    if len(text) > _MAX_BYTES // 20:
        return " ".join(distinct).encode()[:_MAX_BYTES].decode(errors="ignore").split()
    return distinct


_ENDINGS = ("", "e", "s", "es", "ed", "ing", "ings", "al", "als", "ation", "ations")
_INFLECTED = re.compile(rf"([a-z]{{2,}}?([a-z]))\2?(?:{'|'.join(_ENDINGS)})")


@lru_cache(maxsize=100_000)
def stem(term: str) -> str:
    """Returns an English term without its ending, so that "lags" and "lagging" are one. Others stay whole."""
    match = _INFLECTED.fullmatch(term)
    return match[1] if match else term


def forms_of(root: str) -> list[str]:
    """Returns every term that has this stem, since the index holds terms as they were written."""
    forms = (start + ending for start in (root, root + root[-1]) for ending in _ENDINGS)
    return [form for form in forms if stem(form) == root] or [root]
