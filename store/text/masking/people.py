"""Learns names from a collection's fields and greetings, so that other mentions of those people are found too."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import pairwise

import regex

from store.text.masking.decoding import Decoded
from store.text.masking.introductions import introduced_names
from store.text.masking.kinds import Detail, Kind
from store.text.masking.name_words import (
    KOREAN_NAME,
    is_capitalised,
    is_ordinary,
    korean_name_at_start,
    names_nobody,
)
from store.text.stop_words import HINGLISH, latin_language

# In these scripts, a name is joined to the next word or particle.
_UNSPACED = r"\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|[[\p{{L}}\p{{M}}\d]--[{_UNSPACED}]]+", regex.V1)
_MAX_UNSPACED_LENGTH = 6  # characters
_DOMAIN = re.compile(r"@[\w-]+(?:\.[\w-]+)+")
_WITHIN_NAME = re.compile(r"[ ._'’-]|, ")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:\n])\W*$")
_PRESENTS = re.compile(r"\b(?:am|i['’]m|this is|hi|hello|hey|thanks|thank you),? $", re.I)
_REACH = 12  # characters before a word that those two patterns read
_FAMILIAR_TEXTS = 3  # a word that is in this many texts is familiar
# A word in at least this number and this share of the texts is the company or its product, unless it is
# greeted in the last share of them.
_EVERYWHERE, _EVERYWHERE_SHARE, _GREETED_SHARE = 20, 0.02, 0.2


def _words(text: str) -> list[str]:
    return [match[0] for match in _WORD.finditer(text)]


def _opens_sentence(text: str, start: int) -> bool:
    return bool(_OPENS_SENTENCE.search(text[max(0, start - _REACH) : start]))


class People:
    def __init__(
        self, names: Iterable[str], texts: Sequence[str], categories: Iterable[Sequence[str]]
    ) -> None:
        """`names` are values of fields, such as "Ann Lee", "ann_lee92" or "ann.lee@example.com".

        `categories` has the values of each other field, such as the brands that customers write to.
        """
        self._words: set[str] = set()
        self._pairs: set[tuple[str, str]] = set()
        # How many texts have each word in any case, and in lower case.
        self._in_texts: Counter[str] = Counter()
        self._in_lower_case: Counter[str] = Counter()
        greeted: Counter[str] = Counter()
        for text in (Decoded(text).text for text in texts):
            written = set(_words(text))
            self._in_texts.update(set(map(str.lower, written)))
            self._in_lower_case.update(filter(str.islower, written))
            introduced = " ".join(text[start:end] for start, end, _ in introduced_names(text))
            greeted.update(set(_words(introduced.lower())))
        everywhere = max(_EVERYWHERE, _EVERYWHERE_SHARE * len(texts))
        for word, count in greeted.items():
            is_rare = self._in_texts[word] < everywhere and not is_ordinary(word)
            if is_rare or count >= _GREETED_SHARE * self._in_texts[word]:
                self._words.add(word)
        for values in categories:
            greeted_values = self._words.intersection(map(str.lower, values))
            if 2 * len(greeted_values) <= len(values):
                self._words -= greeted_values
        for name in names:
            self._add(name)

    def with_names(self, names: Iterable[str]) -> People:
        """A copy that also knows these names."""
        more = copy(self)
        more._words, more._pairs = set(self._words), set(self._pairs)
        for name in names:
            more._add(name)
        return more

    def _add(self, name: str) -> None:
        words = _words(_DOMAIN.sub(" ", Decoded(name).text.lower()))
        self._words.update(word for word in words if not word.isdigit())
        parts = [part for word in words if (part := word.rstrip("0123456789")).isalpha()]
        self._words.update(part for part in parts if len(part) > 2)
        for first, second in pairwise(parts):
            self._pairs |= {(first, second), (second, first)}
        # Korean calls a person by the given name, without the family's syllable.
        self._words.update(word[1:] for word in words if re.fullmatch(KOREAN_NAME, word))

    def mentions(self, text: str) -> Iterator[Detail]:
        """Yields the known names in a decoded text. The words of one name make one detail."""
        if not self._words:
            return
        name: Detail | None = None
        previous = None
        for word in _WORD.finditer(text):
            if word[1]:
                yield from self._in_unspaced(word[0], word.start())
                continue
            gap = text[previous.end() : word.start()] if previous else ""
            follows_name = name is not None and previous is not None and name.end == previous.end()
            if previous and self._is_full_name(previous[0], gap, word[0]):
                start = name.start if name and follows_name else previous.start()
            elif name and follows_name and gap == " " and self._is_family_name(word[0]):
                start = name.start
            elif self._is_mention(word[0], text, word.start()):
                start = word.start()
            else:
                start = None
            if start is not None:
                if name and name.start != start:
                    yield name
                name = Detail(start, word.end(), Kind.NAME)
            previous = word
        if name:
            yield name

    def _is_everyday(self, word: str) -> bool:
        word = word.lower()
        return names_nobody(word) or (
            self._in_lower_case[word] >= _FAMILIAR_TEXTS and is_ordinary(word)
        )

    def _is_full_name(self, first: str, gap: str, second: str) -> bool:
        if (first.lower(), second.lower()) not in self._pairs or not _WITHIN_NAME.fullmatch(gap):
            return False
        if names_nobody(first) and names_nobody(second):
            return False
        has_capitals = is_capitalised(first) and is_capitalised(second)
        return has_capitals or not (self._is_everyday(first) and self._is_everyday(second))

    def _is_family_name(self, word: str) -> bool:
        return (
            is_capitalised(word)
            and not self._is_everyday(word)
            and (word.lower() in self._words or not is_ordinary(word))
        )

    def _is_mention(self, word: str, text: str, start: int) -> bool:
        """Whether this occurrence of a word names a known person. A customer called Bill must not get "bill" masked."""
        if word.lower() not in self._words or len(word) < (2 if is_capitalised(word) else 3):
            return False
        if not is_ordinary(word):
            return True
        if not self._is_everyday(word):
            return not word.islower() or bool(
                _PRESENTS.search(text[max(0, start - _REACH) : start])
            )
        may_name = not names_nobody(word) or word in ("Will", "May")
        return may_name and is_capitalised(word) and not _opens_sentence(text, start)

    def _in_unspaced(self, run: str, offset: int) -> Iterator[Detail]:
        for start in range(len(run) - 1):
            for end in range(min(len(run), start + _MAX_UNSPACED_LENGTH), start + 1, -1):
                word = run[start:end]
                if word in self._words and (
                    run.startswith(("님", "씨"), end)
                    or (len(word) > 2 and re.fullmatch(KOREAN_NAME, word))
                    or (not is_ordinary(word) and (len(word) > 2 or not start or word < "가"))
                ):
                    yield Detail(offset + start, offset + end, Kind.NAME)
                    break

    def strangers(self, text: str) -> Iterator[Detail]:
        """Yields words that look like a name and that hardly any other text has. Many are places or misspellings."""
        words = list(_WORD.finditer(text))
        # There is a dictionary only for English, and German capitalises every noun.
        if latin_language([word[0].lower() for word in words]) not in (None, HINGLISH):
            return
        for match in words:
            word, start = match[0], match.start()
            if match[1]:
                word = korean_name_at_start(word)
            elif (
                not (word.istitle() and word.isalpha())
                or text.startswith(("'t", "’t"), match.end())
                or names_nobody(word)
                or (_opens_sentence(text, start) and is_ordinary(word))
            ):
                continue
            if len(word) > 2 and self._in_texts[word.lower()] < _FAMILIAR_TEXTS:
                yield Detail(start, start + len(word), Kind.NAME)

    def may_be_name(self, word: str) -> bool:
        """Whether a word has no other meaning, and texts mostly give it a capital."""
        word = word.lower()
        is_mostly_capitalised = 2 * self._in_lower_case[word] < self._in_texts[word]
        return word.islower() and is_mostly_capitalised and not is_ordinary(word)
