"""Words that turn a statement into its opposite."""

import re
from collections.abc import Sequence

from store.text.stop_words import HINGLISH, latin_language

_WORDS = frozenset(
    """not no never none nothing nobody nowhere neither nor without cannot unable cant dont doesnt
    didnt wont isnt wasnt arent werent hasnt havent hadnt couldnt shouldnt wouldnt
    nicht kein keine keinen ohne pas jamais aucun aucune nunca não niet geen
    नहीं नही न ना मत बिना बगैर 안 못
    nahi nahin nahii nahee nhi nhin nahe nehi bina bagair""".split()
)
_ONLY_IN_HINGLISH = frozenset({"mat", "na", "nai", "ni"})
_KOREAN = re.compile(
    "않|없|아[니닌닙님녜]|못[하해했합한할함받]|^안[되돼됩됐된됨와오해하](?!전)|^마(?:세요|십시오)"
)


def is_negation(word: str) -> bool:
    """Whether a word negates. `word` must be in lower case, with a straight apostrophe."""
    return (
        word in _WORDS
        or word.endswith("n't")
        or (not word.isascii() and bool(_KOREAN.search(word)))
    )


def count_negations(words: Sequence[str]) -> int:
    doubtful = sum(word in _ONLY_IN_HINGLISH for word in words)
    return sum(map(is_negation, words)) + (
        doubtful if doubtful and latin_language(words) == HINGLISH else 0
    )
