"""Chooses the few quotes that a report holds by default: short, typical and free of personal details."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from store.report.texts import MARGIN, Held
from store.text.masking import EVERY_KIND, IDENTITY, details, mask
from store.text.masking.decoding import LINE_BREAK_TAG
from store.text.masking.kinds import PLACEHOLDER, Kind
from store.text.masking.people import People
from store.text.words import words

_LONGEST = 280  # characters
_ENOUGH_WORDS = 4  # other than stop words
_TOO_ALIKE = 0.7  # Jaccard of their words
_BREAK_TAG = re.compile(LINE_BREAK_TAG, re.I)
_CODE_BLOCK = re.compile(r"```|\{(?:code|noformat)\b")
_SENTENCE_END = re.compile(r"[.!?।](?=\s)|[。！？\n]")
_NAME, _HANDLE = re.escape(Kind.NAME.placeholder), re.escape(Kind.HANDLE.placeholder)
# Whom a message is to and from, and a link that ends it, say nothing about its subject.
_OPENING = re.compile(
    rf"\A(?:[\s.]*{_HANDLE}[,:]?|\s*(?:hi|hello|hey|dear),? {_NAME}[,!.:])+", re.I
)
_CLOSING = re.compile(
    rf"(?:(?<=[.!?\n])\s{{0,4}}(?:[\w ]{{1,20}},|[-~]|(?=\n))\s{{0,4}}{_NAME}\.?|(?<=[.!?])(?: {_HANDLE}){{1,9}})"
    rf"\s*\Z"
)
_LAST_LINKS = re.compile(rf"(?:\s{re.escape(Kind.LINK.placeholder)}){{1,5}}\s*\Z")
# What each fault adds to a text's cost, in places of the order by typicality.
_PER_PLACEHOLDER, _PER_POSSIBLE_NAME, _PER_MISSING_WORD, _CUT, _PER_SYMBOL = 8, 6, 4, 4, 1
_SYMBOL = re.compile(r"[{}<>=|\\_#*/]")


@dataclass(frozen=True)
class _Quote:
    text: str
    # True if nothing in it had to be masked, and it has no long number or code.
    is_clean: bool
    cost: int


class Quoter:
    """A document is given by its position in `documents`. Without `people`, nothing is masked or avoided."""

    def __init__(self, people: People | None, documents: Sequence[Held]) -> None:
        self._people, self._documents = people, documents
        # Every quote that was chosen so far.
        self.quoted: dict[int, str] = {}

    def typical(self, numbers: Sequence[int], most: int) -> list[int]:
        """Some that read well and differ from each other, of documents that come the most typical first."""
        quotes = self._cleanest(numbers)
        costs = {number: numbers.index(number) + own.cost for number, own in quotes.items()}
        said: dict[int, set[str]] = {}
        for number in sorted(costs, key=costs.__getitem__):
            own = set(quotes[number].text.lower().split())
            if all(len(own & other) < _TOO_ALIKE * len(own | other) for other in said.values()):
                said[number] = own
        return self._keep(list(said)[:most], quotes)

    def examples(self, numbers: Sequence[int], most: int) -> list[int]:
        quotes = self._cleanest(numbers)
        return self._keep(list(quotes)[:most], quotes)

    def clean(self, numbers: Sequence[int], most: int) -> list[int]:
        """It may find none."""
        quotes = self._cleanest(numbers)
        return self._keep([number for number in quotes if quotes[number].is_clean][:most], quotes)

    def _keep(self, numbers: list[int], quotes: dict[int, _Quote]) -> list[int]:
        self.quoted |= {number: quotes[number].text for number in numbers}
        return numbers

    def _cleanest(self, numbers: Sequence[int]) -> dict[int, _Quote]:
        """The clean quotes, or if there is none, the masked ones."""
        quotes = {number: self._quote(self._documents[number]) for number in numbers}
        return {number: own for number, own in quotes.items() if own.is_clean} or quotes

    def _quote(self, document: Held) -> _Quote:
        text, people = _BREAK_TAG.sub("\n", html.unescape(document.text)), self._people
        if people:
            hidden = replace(
                IDENTITY, known_names=lambda own: chain(people.mentions(own), people.strangers(own))
            )
            text = mask(text, hidden)
        if document.is_cut:
            text = text[:-MARGIN]
        text = _CLOSING.sub("", _LAST_LINKS.sub("", _OPENING.sub("", text))).strip() or text
        text, is_cut = _shortened(text)
        said = words(PLACEHOLDER.sub(" ", text).lower())
        masks = len(PLACEHOLDER.findall(text)) + len(details(text, EVERY_KIND)) if people else 0
        cost = (
            _PER_PLACEHOLDER * masks
            + _PER_POSSIBLE_NAME * (sum(map(people.may_be_name, set(said))) if people else 0)
            + _PER_MISSING_WORD * max(0, _ENOUGH_WORDS - len(said))
            + _CUT * is_cut
            + _PER_SYMBOL * len(_SYMBOL.findall(text))
        )
        return _Quote(text + " …" * (is_cut or document.is_cut), not masks, cost)


def _shortened(text: str) -> tuple[str, bool]:
    """Without empty lines. It is cut before a block of code, and after a sentence if it is long."""
    lines = [" ".join(line.split()) for line in text.splitlines()]
    whole = "\n".join(filter(None, lines))
    text = _CODE_BLOCK.split(whole)[0] or whole
    if len(text) > _LONGEST:
        ends = [end.end() for end in _SENTENCE_END.finditer(text, _LONGEST // 8, _LONGEST)]
        space = text.rfind(" ", _LONGEST // 2, _LONGEST)
        text = text[: ends[-1] if ends else space if space > 0 else _LONGEST]
    return text.strip(), text != whole
