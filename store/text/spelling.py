"""Gives prepared text, which is in lower case, the capitals and the Hindi spellings that its writers used."""

import re
from collections import Counter
from collections.abc import Sequence

from store.text.folding import fold

_HINDI_WORD = re.compile("[\u0900-\u0963]+")
_WORD = re.compile(rf"{_HINDI_WORD.pattern}|\w+")
# The first word of a sentence has a capital anyway.
_LATER_WORD = re.compile(r"(?<=[\w,] )\w+|(?<=\w[-/.])\w+|\b\w+[A-Z]\w*")
# The share of a word's uses that its capitals need. An acronym is also written small in paths and code.
_USUAL = 0.7
_USUAL_ACRONYM = 0.3


class Spellings:
    """The words that people nearly always write with capitals, such as "JFK" and "JetBlue"."""

    def __init__(self, written: Sequence[str]) -> None:
        from simplemma import is_known

        counts = Counter(
            word
            for text in written
            if not text.isupper()
            for word in set(_LATER_WORD.findall(text))
        )
        totals: Counter[str] = Counter()
        for word, count in counts.items():
            totals[word.lower()] += count
        self._usual = {
            word.lower(): word
            for word, count in reversed(counts.most_common())
            if not word.islower()
            and count
            >= max(
                2,
                (
                    _USUAL
                    if word.isalpha() and (word.istitle() or is_known(word.lower(), "en"))
                    else _USUAL_ACRONYM
                )
                * totals[word.lower()],
            )
        }
        hindi = Counter(word for text in written for word in _HINDI_WORD.findall(text))
        self._usual |= {fold(word): word for word, _ in reversed(hindi.most_common())}

    def spell(self, phrase: str) -> str:
        return _WORD.sub(lambda word: self._usual.get(word[0].lower(), word[0]), phrase)
