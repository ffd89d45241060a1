"""Tells languages apart well enough to group texts by them."""

import re
from functools import lru_cache

from store.text.stop_words import latin_language

ENGLISH, KOREAN, HINDI = "en", "[가-힣]", "[\u0900-\u097f]"  # as `language_of` returns them
_SCRIPTS = [
    re.compile(f"[{letters}]")
    for letters in (
        "가-힣",
        "\u0900-\u097f",
        "ぁ-ヺ",
        "\u4e00-\u9fff",
        "а-я",
        "\u0620-\u064a",
        "\u0980-\u0e7f",
    )
]
_WORD = re.compile(r"\w+")


@lru_cache(maxsize=20_000)  # fitting topics asks twice for each sampled text
def language_of(text: str) -> str:
    """Returns a key for the text's script or, in the Latin alphabet, its language. `text` must be in lower case."""
    prefix = text[:200]
    if not prefix.isascii():
        for letters in _SCRIPTS:
            if 5 * len(letters.findall(prefix)) >= len(prefix):
                return letters.pattern
    return latin_language(_WORD.findall(prefix)) or ENGLISH
