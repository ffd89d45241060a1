"""Finds the details that can be recognised by their form, such as e-mail addresses, links and IBANs."""

import re
from collections.abc import Iterator, Set

from stdnum import iban

from store.text.masking.kinds import Detail, Kind

_START, _END = r"(?<![A-Za-z\d])", r"(?![A-Za-z\d])"  # a Korean particle may follow without a space
# A lone dot does not count: ".@ann" is how a tweet starts.
_LOCAL_PART = r"(?<![\w.+%'-])[\w.+%'-]{1,64}+(?<!^\.)(?<!\s\.)"
_AT, _DOT = r"(?:@| ?[\[(]at[\])] ?)", r"(?:\.| ?[\[(]dot[\])] ?)"
_HAS_AT = r"@|at[\])]"
_STREET = "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Boulevard|Blvd|Court|Terrace|Marg|Nagar"
# Each has a quick test that most texts fail, and a pattern. Its group, if it has one, is the detail.
_FORMS = [
    (kind, re.compile(sign, re.I), re.compile(pattern, re.I))
    for kind, sign, pattern in (
        (
            Kind.EMAIL,
            _HAS_AT,
            rf"{_LOCAL_PART}{_AT}(?:(?:[a-z\d-]{{1,63}}{_DOT}){{1,8}}[a-z]{{2,24}}"
            r"|(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24})",
        ),
        # A UPI address names a bank account in India.
        (
            Kind.BANK_ACCOUNT,
            "@",
            rf"{_LOCAL_PART}@(?:ok[a-z]{{3,12}}|pt[a-z]{{3,4}}|[a-z]{{0,10}}bank|[aiy][bpx]l|paytm|upi|sbi|icici){_END}",
        ),
        # India's PAN, and the United Kingdom's National Insurance number.
        (
            Kind.NATIONAL_ID,
            r"\d\d",
            rf"{_START}(?:[A-Z]{{3}}[ABCFGHJLPT][A-Z]\d{{4}}[A-Z]"
            rf"|(?-i:[A-CEGHJ-PR-TW-Z]{{2}}(?: ?\d\d){{3}} ?[A-D])){_END}",
        ),
        (
            Kind.CARD,
            r"\d\d\d",
            rf"{_START}(?:cv[vc]2?|security code)(?: (?:code|number|no))?(?: is|는|은)?\W{{0,3}}(\d{{3,4}}){_END}",
        ),
        (Kind.LINK, r"://|www\.", r"(?<![a-z\d])(?:https?://|www\.)\S+"),
        # An address without a full domain, such as "ann@gmail" or "root@host".
        (Kind.HANDLE, _HAS_AT, rf"{_LOCAL_PART}{_AT}[\w-]{{1,63}}(?:{_DOT}[\w-]{{1,63}}){{0,8}}"),
        (Kind.HANDLE, "@", r"(?<![a-z\d])@\w{1,40}(?:[.-]\w{1,40}){0,3}"),
        # Jira's and Reddit's mentions, and the name of a home folder.
        (Kind.HANDLE, r"\[~|u/", r"\[~[\w:.@ -]{1,80}\]|(?<![\w/])/?u/[\w-]{3,30}"),
        (Kind.HANDLE, r"home/|Users[/\\]", r"(?-i:/home/|[/\\]Users[/\\]{1,2})([\w.-]{1,40})"),
        (
            Kind.ADDRESS,
            r"\d,? [a-z]",
            rf"(?-i:(?<![\w.-])\d{{1,5}}[A-Za-z]?,? (?:[A-Z]\w{{0,20}} ){{1,3}}(?:{_STREET})\b)"
            r"|(?<![\w.-])\d{1,5} [a-z]{3,20} (?:street|road|avenue)\b",
        ),
        (
            Kind.ADDRESS,
            r"[로길] ?\d",
            r"(?<![가-힣])[가-힣]{1,6}[시군구] [가-힣\d]{2,10}[로길] ?\d{1,4}(?:-\d{1,4})?",
        ),
        # Booking references and the like mix letters with several digits.
        (
            Kind.CODE,
            r"\d",
            rf"{_START}(?=(?:[a-z]{{0,30}}\d){{2}})(?=\d{{0,30}}[a-z])(?!\d{{1,4}}[a-z]{{2,7}}\b)[a-z\d]{{6,40}}{_END}"
            r"|\b[a-z]{2}\d\d [a-z\d]{4}(?: (?=[a-z]{0,3}\d)[a-z\d]{1,4}\b){2,7}",
        ),
        # Five digits or more, however they are grouped.
        (Kind.NUMBER, r"\d", rf"{_START}[+(]{{0,2}}\d(?:[ ()./-]{{0,3}}\d){{4,}}"),
    )
]
_IBAN = re.compile(
    rf"{_START}[A-Z]{{2}}\d\d(?:[ -]?[A-Z\d]{{4}}){{2,7}}(?:[ -]?[A-Z\d]{{1,3}})?{_END}", re.I
)
_SHORTEST_IBAN = 15  # characters


def by_form(text: str, kinds: Set[Kind]) -> Iterator[Detail]:
    for kind, quick_test, pattern in _FORMS:
        if kind in kinds and quick_test.search(text):
            for match in pattern.finditer(text):
                yield Detail(*match.span(match.lastindex or 0), kind)
    for match in _IBAN.finditer(text):
        # The pattern may have taken in a short word after the number.
        candidate = match[0]
        while len(candidate) >= _SHORTEST_IBAN:
            if iban.is_valid(candidate, check_country=False):
                yield Detail(match.start(), match.start() + len(candidate), Kind.BANK_ACCOUNT)
                break
            candidate = candidate.rpartition(" ")[0]
