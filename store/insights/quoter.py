"""Chooses quotes that are short, typical and free of personal details."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Protocol

from store.text.masking import EVERY_KIND, IDENTITY, details, mask
from store.text.masking.decoding import LINE_BREAK_TAG
from store.text.masking.kinds import PLACEHOLDER, Kind
from store.text.masking.people import People
from store.text.replies import split_message
from store.text.words import words

MARGIN = 300  # extra characters read, so that masking sees a detail that spans the cut
TYPICAL = 30  # documents that a topic's quotes are chosen from
_MAX_LENGTH = 280  # characters
_MIN_WORDS = 4  # other than stop words
_MAX_OVERLAP = 0.7  # Jaccard of their words
_BREAK_TAG = re.compile(LINE_BREAK_TAG, re.I)
_CODE_BLOCK = re.compile(r"```|\{(?:code|noformat)\b")
_SENTENCE_END = re.compile(r"[.!?।](?=\s)|[。！？\n]")
_NAME, _HANDLE = re.escape(Kind.NAME.placeholder), re.escape(Kind.HANDLE.placeholder)
# A greeting, a sign-off and links at the end are removed, since they say nothing about the subject.
_GREETING = re.compile(
    rf"\A(?:[\s.]*{_HANDLE}[,:]?|\s*(?:hi|hello|hey|dear),? {_NAME}[,!.:])+", re.I
)
_SIGN_OFF = re.compile(
    rf"(?:(?<=[.!?\n])\s{{0,4}}(?:[\w ]{{1,20}},|[-~]|(?=\n))\s{{0,4}}{_NAME}\.?|(?<=[.!?])(?: {_HANDLE}){{1,9}})"
    rf"\s*\Z"
)
_LAST_LINKS = re.compile(rf"(?:\s{re.escape(Kind.LINK.placeholder)}){{1,5}}\s*\Z")
# What each fault adds to a text's cost, measured in ranks of the order by typicality.
_PER_PLACEHOLDER, _PER_POSSIBLE_NAME, _PER_MISSING_WORD, _CUT, _PER_SYMBOL = 8, 6, 4, 4, 1
_PER_SWEAR_WORD = 30
_SWEARING = re.compile(
    r"\b(?:\w*(?:fuck|shit)\w*|f[*#]+\w*|wtf|ass(?:hole)?s?|bitch\w*|chutiy\w*|[bm]c)\b|씨발|시발|존나|병신|ㅅㅂ",
    re.I,
)
_SYMBOL = re.compile(r"[{}<>=|\\_#*/]")


class Quotable(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def is_cut(self) -> bool:
        """Whether the text goes on. It then has `MARGIN` characters more than can be quoted."""


@dataclass(frozen=True)
class _Quote:
    text: str
    # True if nothing in it had to be masked, and it has no long number or code.
    is_clean: bool
    cost: int


class Quoter:
    """Chooses quotes from `documents`, which it refers to by position.

    Without `people`, personal details are neither masked nor avoided.
    """

    def __init__(self, people: People | None, documents: Sequence[Quotable]) -> None:
        self._people, self._documents = people, documents
        # Every quote that was chosen so far.
        self.quoted: dict[int, str] = {}

    def typical(self, numbers: Sequence[int], limit: int) -> list[int]:
        """Chooses up to `limit` documents that read well and differ from each other.

        `numbers` lists the candidates, the most typical first.
        """
        quotes = self._cleanest(numbers)
        costs = {number: numbers.index(number) + quote.cost for number, quote in quotes.items()}
        chosen_words: dict[int, set[str]] = {}
        for number in sorted(costs, key=costs.__getitem__):
            quote_words = set(quotes[number].text.lower().split())
            if all(
                len(quote_words & other) < _MAX_OVERLAP * len(quote_words | other)
                for other in chosen_words.values()
            ):
                chosen_words[number] = quote_words
        return self._keep(list(chosen_words)[:limit], quotes)

    def examples(self, numbers: Sequence[int], limit: int) -> list[int]:
        quotes = self._cleanest(numbers)
        return self._keep(list(quotes)[:limit], quotes)

    def clean(self, numbers: Sequence[int], limit: int) -> list[int]:
        """Chooses up to `limit` documents without personal details. There may be none."""
        quotes = self._cleanest(numbers)
        return self._keep([number for number in quotes if quotes[number].is_clean][:limit], quotes)

    def quote(self, number: int) -> str:
        return self._quote(self._documents[number]).text

    def _keep(self, numbers: list[int], quotes: dict[int, _Quote]) -> list[int]:
        self.quoted |= {number: quotes[number].text for number in numbers}
        return numbers

    def _cleanest(self, numbers: Sequence[int]) -> dict[int, _Quote]:
        """The clean quotes, or if there is none, the masked ones."""
        quotes = {number: self._quote(self._documents[number]) for number in numbers}
        return {number: quote for number, quote in quotes.items() if quote.is_clean} or quotes

    def _quote(self, document: Quotable) -> _Quote:
        text, people = _BREAK_TAG.sub("\n", html.unescape(document.text)), self._people
        if people:
            hidden = replace(
                IDENTITY,
                known_names=lambda decoded: chain(
                    people.mentions(decoded), people.strangers(decoded)
                ),
            )
            text = mask(text, hidden)
        if document.is_cut:
            text = text[:-MARGIN]
        text = split_message(text).written
        text = _SIGN_OFF.sub("", _LAST_LINKS.sub("", _GREETING.sub("", text))).strip() or text
        text, is_cut = _shortened(text)
        content_words = words(PLACEHOLDER.sub(" ", text).lower())
        masks = len(PLACEHOLDER.findall(text)) + len(details(text, EVERY_KIND)) if people else 0
        cost = (
            _PER_PLACEHOLDER * masks
            + _PER_POSSIBLE_NAME
            * (sum(map(people.may_be_name, set(content_words))) if people else 0)
            + _PER_MISSING_WORD * max(0, _MIN_WORDS - len(content_words))
            + _PER_SWEAR_WORD * len(_SWEARING.findall(text))
            + _CUT * is_cut
            + _PER_SYMBOL * len(_SYMBOL.findall(text))
        )
        ellipsis = " …" if is_cut or document.is_cut else ""
        return _Quote(text + ellipsis, not masks, cost)


def _shortened(text: str) -> tuple[str, bool]:
    """Returns the text without empty lines, and whether it was cut.

    It is cut before a block of code and, if it is long, at the end of a sentence.
    """
    lines = [" ".join(line.split()) for line in text.splitlines()]
    whole = "\n".join(filter(None, lines))
    text = _CODE_BLOCK.split(whole)[0] or whole
    if len(text) > _MAX_LENGTH:
        ends = [end.end() for end in _SENTENCE_END.finditer(text, _MAX_LENGTH // 8, _MAX_LENGTH)]
        space = text.rfind(" ", _MAX_LENGTH // 2, _MAX_LENGTH)
        text = text[: ends[-1] if ends else space if space > 0 else _MAX_LENGTH]
    return text.strip(), text != whole
