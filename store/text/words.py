"""The tokenizer behind labels, word counts and `lsa`. It takes folded, lower-case text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from icu4py.breakers import WordBreaker

from store.text.folding import fold
from store.text.stop_words import stop_words_for

_KOREAN_WORD = r"[a-z0-9]{0,40}[가-힣][가-힣a-z0-9]{0,60}"
_KOREAN_RUN = re.compile(rf"((?<![a-z0-9]){_KOREAN_WORD}(?: {_KOREAN_WORD}){{0,200}})")
_HAS_KOREAN = re.compile("[가-힣]")
_HAS_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_LONE_LATIN_LETTER = re.compile("[a-zà-ɏ]")
_SAYS_LITTLE = re.compile(r"[ぁ-ゖ]+|\d\d?")  # Japanese endings, and small numbers
_JOINS_WORDS = re.compile(
    "[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff가-힣]"
)  # Thai, Japanese, Chinese, Korean
_KOREAN_NOUNS = ("NNG", "NNP", "XR", "SL", "SN")
_KOREAN_FUNCTION_WORDS = ("NNB", "NNBC", "NP", "NR", "MAG", "MAJ", "MM", "IC")
_KOREAN_VERBS = ("VV", "VA")

# (text, kind): a phrase may continue over a WORD, and ends at anything else.
WORD, LONE_WORD, STOP_WORD, LETTER, BREAK = range(5)
Token = tuple[str, int]


def words(text: str, *, keep_stop_words: bool = False, keep_letters: bool = False) -> list[str]:
    last = LETTER if keep_letters else STOP_WORD if keep_stop_words else LONE_WORD
    return [word for word, kind in tokens(text) if kind <= last]


def tokens(text: str) -> list[Token]:
    text = text.replace("’", "'")
    found: list[Token] = []
    parts = _KOREAN_RUN.split(text) if _HAS_KOREAN.search(text) else [text]
    for index, part in enumerate(parts):
        if index % 2:
            found += [morpheme.token for morpheme in korean_morphemes(part)]
        else:
            # What stands between runs of Korean is short, and mostly the same few marks.
            found += (_recurring if len(part) < 8 else _by_unicode_rules)(part)
    stop_words = stop_words_for([word for word, kind in found if kind < LETTER])
    return [
        (word, STOP_WORD if kind < LETTER and word in stop_words else kind) for word, kind in found
    ]


def _by_unicode_rules(text: str) -> list[Token]:
    return [_classify(piece) for piece in WordBreaker(text, "en") if piece != " "]


_recurring = lru_cache(maxsize=10_000)(_by_unicode_rules)


@lru_cache(maxsize=100_000)
def _classify(piece: str) -> Token:
    word = piece.removesuffix("'s").strip("_")
    if not _HAS_LETTER_OR_DIGIT.search(word):
        return piece, BREAK
    if _LONE_LATIN_LETTER.fullmatch(word):
        return word, LETTER
    return word, STOP_WORD if _SAYS_LITTLE.fullmatch(word) else WORD


@cache
def _korean_tagger() -> Any:
    from mecab_ko import Tagger

    return Tagger()


class Morpheme(NamedTuple):
    surface: str
    # Its part of speech, or several joined by "+", in the Sejong tag set.
    tags: str
    token: Token


def korean_morphemes(text: str) -> Iterator[Morpheme]:
    return map(_morpheme, _korean_tagger().parse(text).splitlines()[:-1])


@lru_cache(maxsize=100_000)
def _morpheme(line: str) -> Morpheme:
    surface, _, description = line.partition("\t")
    tags, *_, form, _, _, parts = description.split(",")
    tag = tags.partition("+")[0]
    stem = parts.partition("/")[0] if form == "Inflect" else surface
    if tag in _KOREAN_NOUNS or tag == "UNKNOWN":
        token = _classify(stem)
    elif tag in _KOREAN_VERBS:
        token = stem + "다", LONE_WORD
    else:
        token = stem, STOP_WORD if tag in _KOREAN_FUNCTION_WORDS else BREAK
    return Morpheme(surface, tags, token)


@lru_cache(maxsize=100_000)
def lemma(word: str) -> str:
    """The dictionary form of an English word; any other word as it is."""
    if not (word.isascii() and word.isalpha()):
        return word
    from simplemma import lemmatize

    return lemmatize(word, "en").lower()


@lru_cache(maxsize=20_000)
def stems(text: str) -> tuple[str, ...]:
    """The text's words without stop words, cut so that "verify" and "verification" are one."""
    return tuple(stem(lemma(word)) for word in words(fold(text).lower()))


def stem(word: str) -> str:
    return word.removesuffix("s")[:5] if word.isascii() and word.isalpha() else word


def phrases_not_in(phrases: Iterable[str], texts: Sequence[str]) -> set[str]:
    """The phrases with a word that no text has. "Ross" is not in "across", but "required" is in "we require"."""
    lines = [line for text in texts for line in text.splitlines()]

    @cache
    def words_of(line: str) -> set[str]:
        return set(words(line, keep_stop_words=True))

    def is_written(word: str) -> bool:
        holding = (line for line in lines if word in line)
        # These scripts join words, and where they divide depends on what is around them.
        if any(_JOINS_WORDS.search(word) or word in words_of(line) for line in holding):
            return True
        likeliest_first = sorted(lines, key=lambda line: word[:3] not in line)
        return any(lemma(word) in map(lemma, words_of(line)) for line in likeliest_first)

    return {phrase for phrase in phrases if not all(map(is_written, words(fold(phrase).lower())))}
