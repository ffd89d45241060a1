"""Masks personal details. It errs towards masking too much, since it guards names and prompts."""

import re

_EMAIL = r"(?<![\w.+'-])[\w.+'-]{1,64}(?:@|%40| ?[\[(]at[\])] ?)[\w-]{1,63}(?:(?:\.| ?[\[(]dot[\])] ?)[\w-]{1,63}){0,8}"
_LINK = r"\b(?:https?://|www\.)\S{1,2000}"
_ACCOUNT = r"(?<![\w@])@\w{1,40}"
# Five digits or more, however they are grouped: phones, cards, accounts, postcodes and national ids.
_NUMBER = r"(?<![\da-z])[+(]{0,2}\d(?:[ ().–/-]{0,3}\d){4,}"
# Booking references, IBANs and the like mix letters with several digits.
_CODE = r"(?<![a-z\d])(?=(?:[a-z]{0,30}\d){2})(?=\d{0,30}[a-z])(?!\d{1,4}[a-z]{2,7}\b)[a-z\d]{6,40}(?![a-z\d])"
_SPACED_IBAN = r"\b[a-z]{2}\d\d [a-z\d]{4}(?: (?=[a-z]{0,3}\d)[a-z\d]{1,4}\b){2,7}"
_NAME_WORD = r"(?!(?:and|i|from|with|my|है|हूँ|हूं)(?!\w))[^\s\d.,;:!?।|]{1,30}"
_NAME = rf"{_NAME_WORD}(?: {_NAME_WORD})?"
_DETAIL = re.compile(
    rf"(?P<email>{_EMAIL})|(?P<link>{_LINK})|(?P<account>{_ACCOUNT})"
    rf"|(?P<code>{_SPACED_IBAN}|{_CODE})|(?P<number>{_NUMBER})",
    re.I,
)
# A person's name is known only by the words around it. Each pattern has the words before it as its group.
_INTRODUCED = [
    re.compile(pattern, re.I | re.M)
    for pattern in (
        rf"(\b(?:my name is|mrs?\.?|ms\.|dr\.|dear)|मेरा नाम|श्री|श्रीमती) {_NAME}",
        rf"(\b(?:regards|sincerely|cheers|best wishes),?\s{{1,4}}|\b(?:thanks|thank you|best),\n)"
        rf"{_NAME}(?=[.!]|[ \t]*$)",
        rf"(मैं) {_NAME}(?= बोल रह)",
        r"(저는|제 이름은) [가-힣]{2,4}?(?=입니다|이라고|라고|이에요|예요|이고)",
    )
]
_INTRODUCTION = re.compile(
    r"(?:my name is|मेरा नाम|मैं|저는|제 이름은) \[name\](?:[가-힣]+(?: 합니다)?| बोल रह\S+ \S+| है)?",
    re.I,
)
_NAME_IN_ADDRESS = re.compile(r"\b([a-z]{3,30})[._]([a-z]{3,30})\d{0,4}@", re.I)


def mask(text: str) -> str:
    """Puts the kind of each detail in its place, such as "[email]"."""
    names = _NAME_IN_ADDRESS.findall(text) if "@" in text else []
    text = _DETAIL.sub(lambda detail: f"[{detail.lastgroup}]", text)
    for first, last in names[:20]:
        text = re.sub(rf"\b{first},? {last}\b|\b{last},? {first}\b", "[name]", text, flags=re.I)
    for pattern in _INTRODUCED:
        text = pattern.sub(lambda found: f"{found[1].rstrip()} [name]", text)
    return text


def without_details(text: str) -> str:
    """Puts a line break in the place of each detail and introduction, so that no phrase runs across it."""
    return re.sub(
        r"\[(?:email|link|account|code|number|name)\]", "\n", _INTRODUCTION.sub("\n", mask(text))
    )


def without_emails_in_links(text: str) -> str:
    """Cleaning reduces a link to its words, after which an address in it could not be told from them."""
    if "@" not in text and "%40" not in text:
        return text
    return re.sub(_LINK, lambda link: re.sub(_EMAIL, "", link[0]), text, flags=re.I)
