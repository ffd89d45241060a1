"""Finds people's names by the words around them: greetings, introductions, titles and sign-offs."""

import re
from collections.abc import Callable, Iterator

from store.text.masking.kinds import PLACEHOLDER, Detail, Kind
from store.text.masking.name_words import (
    KOREAN_NAME,
    KOREAN_SUFFIXES,
    is_capitalised,
    is_ordinary,
    names_nobody,
)

_WORD = rf"(?!(?:and|i|from|with|my|है|हूँ|हूं)(?!\w)|{PLACEHOLDER.pattern})[^\s\d.,;:!?।|]{{1,30}}"
_WORDS = rf"({_WORD}(?: {_WORD})?)"
# How an address, a number or a link starts after the name in a signature.
_CONTACT_DETAIL = (
    rf"[ ,|/<(-]{{1,4}}(?:[\w.+-]{{1,64}}@|\+?\(?\d|https?\b|www\b|{PLACEHOLDER.pattern})"
)
# Whatever the group of one of these patterns matches may be a name.
_POSSIBLE = [
    re.compile(pattern, re.I | re.M)
    for pattern in (
        rf"(?:\b(?:my name is|mrs?\.?|ms\.|dr\.|dear)|मेरा नाम|श्री|श्रीमती) {_WORDS}",
        rf"\b(?:(?:regards|sincerely|cheers|best wishes),?\s{{1,4}}|(?:thanks|thank you|best),\n)"
        rf"{_WORDS}(?=[.!]|[ \t]*$|{_CONTACT_DETAIL})",
        r"(?:저는|제 이름은) ([가-힣]{2,4}?)(?=입니다|이라고|라고|이에요|예요|이고)",
    )
]

# `\w` leaves out the vowel signs of Indian scripts, and combining accents.
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"
_NAME_WORD = re.compile(
    rf"(?:[A-Z]\. ?){{0,2}}({_LETTER}{{1,30}}+(?:[-'’](?!s\b){_LETTER}{{1,30}}+)?)(?![\w@])"
)
_MAX_NAME_WORDS = 3
_ENDS_PHRASE = re.compile(r"[ \t]{0,3}(?:[,.!:;<(\r\n]|- |$)| (?:from|here|speaking)\b")
_ENDS_LINE = re.compile(r"[.! \t]{0,4}(?:[\r\n]|$)")
_CLOSING = r"regards|rgds|sincerely|cheers|best wishes|yours(?: truly| faithfully)?|respectfully|warmly|signed"
_THANKS = r"thanks(?: again| a lot| in advance| so much)?|thank you(?: so much| very much)?|thx"

# Says whether these words, which stand after a cue and end at this position, are a name.
Test = Callable[[list[str], str, int], bool]


def _always(words: list[str], text: str, end: int) -> bool:
    return True


def _is_titled(words: list[str], text: str, end: int) -> bool:
    return is_capitalised(words[0]) or not is_ordinary(words[0])


def _is_greeted(words: list[str], text: str, end: int) -> bool:
    """True if at least two hold: it is capitalised, it is not an ordinary word, and it ends a phrase."""
    signs = (
        is_capitalised(words[0]),
        not all(map(is_ordinary, words)),
        bool(_ENDS_PHRASE.match(text, end)),
    )
    return sum(signs) >= 2


def _is_presented(words: list[str], text: str, end: int) -> bool:
    """True if at least two hold: it is capitalised, it is not an ordinary word, and "from" or the like follows."""
    goes_on = text.startswith((" from ", " here", " speaking"), end)
    return is_capitalised(words[0]) + (not all(map(is_ordinary, words))) + goes_on >= 2


def _is_signed(words: list[str], text: str, end: int) -> bool:
    looks_like_name = all(map(str.istitle, words)) and not all(map(is_ordinary, words))
    return looks_like_name and bool(_ENDS_LINE.match(text, end))


# What stands before a name, and the test that the name must pass.
_CUES: list[tuple[str, Test]] = [
    (r"(?:my name(?: is|['’]s)|mera naam|मेरा नाम|श्री|श्रीमती) ", _always),
    (r"मैं (?=\S{1,30}(?: \S{1,30})? बोल रह)", _always),
    (r"(?:mrs?|(?<!\d )ms|(?-i:Miss)|dr|prof|shri|smt)(?:\. ?| )", _is_titled),
    (r"(?:(?:customer|full|first|last|holder) name|^name|^from|^to|^cc) ?: ?", _is_presented),
    (r"(?<=[a-z] )hi ", _is_presented),  # inside a sentence, it is also a word of Hindi
    (
        r"(?:hi|hello|hey|hiya|dear|greetings|good (?:morning|afternoon|evening)|namaste|hola|hallo"
        r"|bonjour|नमस्ते|प्रिय),? ",
        _is_greeted,
    ),
    (rf"(?:{_CLOSING}|{_THANKS}|धन्यवाद|सादर)[,!.]?[ \t]?[\r\n]\s{{0,4}}", _is_greeted),
    (rf"(?:{_CLOSING}|{_THANKS}|धन्यवाद|सादर)(?:,? |,)(?:- ?)?|best,\s{{1,4}}", _is_greeted),
    (
        r"(?:this is|i am|i['’]m|myself|named|agent|attendant|(?:spoke|talked) (?:to|with)"
        r"|(?:thanks|kudos|shout ?out) to) ",
        _is_presented,
    ),
]
_CUE = re.compile(r"(?<!\w)(?:" + "|".join(f"({cue})" for cue, _ in _CUES) + ")", re.I | re.M)
# A name may end a message after a dash, or stand alone on a line.
_SIGNATURE = re.compile(r"(?:\s(?:--?|~) |[.!?\n]\s?(?:--?|~)|\n)(?=[^\W\d_a-z])")
_CAPITALISED = r"[A-ZÀ-Þ][a-zß-ÿ'’-]{1,30}"
# In these patterns the name stands before the cue, and is the first group.
_BEFORE_CUE = re.compile(
    rf"(?<!\w)({_CAPITALISED}(?: {_CAPITALISED}){{0,2}})(?:\"? [<(][\w.+-]{{1,64}}@| wrote:| here[,.!])"
)
_KOREAN = re.compile(
    rf"(?<![가-힣])({KOREAN_NAME})(?= ?(?:님|씨|드림|올림|입니다|이라고|라고|이에요|예요|쌤|[가-힣]{{2,4}}님"
    r"|트레이너|코치|강사|매니저|상담|기사|팀장|과장|대리|선생))"
)
_KOREAN_INTRODUCED = re.compile(
    rf"(?:저는|이름은|안녕하세요[,.!]?) ({KOREAN_NAME})(?= ?(?:입니다|이?라고 합니다))"
)
_NAME_IN_ADDRESS = re.compile(r"\b([a-z]{3,30})[._]([a-z]{3,30})\d{0,4}@", re.I)
_MAX_ADDRESSES = 20  # e-mail addresses per text whose names are searched for


def possible_names(text: str) -> Iterator[Detail]:
    for pattern in _POSSIBLE:
        for match in pattern.finditer(text):
            yield Detail(*match.span(1), Kind.POSSIBLE_NAME)


def introduced_names(text: str) -> Iterator[Detail]:
    for cue in _CUE.finditer(text):
        yield from _name_at(text, cue.end(), _CUES[(cue.lastindex or 0) - 1][1])
    for cue in _SIGNATURE.finditer(text):
        yield from _name_at(text, cue.end(), _is_signed)
    for match in _BEFORE_CUE.finditer(text):
        if not all(map(is_ordinary, match[1].split())):
            yield Detail(*match.span(1), Kind.NAME)
    if not text.isascii():
        yield from _korean_names(text)
    if "@" in text:
        for first, last in _NAME_IN_ADDRESS.findall(text)[:_MAX_ADDRESSES]:
            for match in re.finditer(rf"\b{first},? {last}\b|\b{last},? {first}\b", text, re.I):
                yield Detail(*match.span(), Kind.NAME)


def _name_at(text: str, start: int, test: Test) -> Iterator[Detail]:
    """Yields the name that begins at `start`, if the words there pass `test`."""
    words: list[str] = []
    end = position = start
    while len(words) < _MAX_NAME_WORDS and (match := _NAME_WORD.match(text, position)):
        word = match[1]
        # "Will" is a name after "Hi", though it is also a verb.
        if (names_nobody(word) and word not in ("Will", "May")) or word == "बोल":
            break
        if words and not is_capitalised(word) and (is_capitalised(words[0]) or is_ordinary(word)):
            break
        words.append(word)
        end, position = match.end(), match.end() + 1
        if not text.startswith(" ", end):
            break
    if words and test(words, text, end):
        yield Detail(start, end, Kind.NAME)


def _korean_names(text: str) -> Iterator[Detail]:
    for match in _KOREAN.finditer(text):
        if not is_ordinary(match[1]):
            yield Detail(*match.span(1), Kind.NAME)
    for match in _KOREAN_INTRODUCED.finditer(text):
        if not match[1].endswith(KOREAN_SUFFIXES):
            yield Detail(*match.span(1), Kind.NAME)
