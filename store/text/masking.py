"""Masks e-mail addresses and phone, card, bank and national id numbers in text that leaves the store.

A number is masked if its form and checksum say what it is, or if the words beside it do. Dates, amounts and
most order numbers stay, because a reader needs them. `personal` is the coarser mask, for names and prompts.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar, cast

import phonenumbers
from stdnum import iban, luhn, verhoeff
from stdnum.kr import rrn

T = TypeVar("T")

EMAIL, PHONE, CARD, BANK, NATIONAL_ID = (
    "[email]",
    "[phone]",
    "[card]",
    "[bank account]",
    "[national id]",
)
PLACEHOLDER = re.compile("|".join(map(re.escape, (EMAIL, PHONE, CARD, BANK, NATIONAL_ID))))

_START, _END = r"(?<![A-Za-z\d])", r"(?![A-Za-z\d])"  # a Korean particle may follow without a space
_LOCAL_PART = r"(?<![\w.+%'-])[\w.+%'-]{1,64}"
_EMAIL = re.compile(
    rf"{_LOCAL_PART}(?:@|＠|%40| ?[\[(]at[\])] ?)"
    r"(?:(?:[A-Za-z\d-]{1,63}(?:\.| ?[\[(]dot[\])] ?)){1,8}[A-Za-z]{2,24}|(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24})"
)
# A UPI address names a bank account in India.
_UPI = re.compile(
    rf"{_LOCAL_PART}@(?:ok[a-z]{{3,12}}|pt[a-z]{{3,4}}|[a-z]{{0,10}}bank|[aiy][bpx]l|paytm|upi|sbi|icici){_END}",
    re.I,
)
_IBAN = re.compile(
    rf"{_START}[A-Z]{{2}}\d\d(?:[ -]?[A-Z\d]{{4}}){{2,7}}(?:[ -]?[A-Z\d]{{1,3}})?{_END}", re.I
)
# India's PAN, and the United Kingdom's National Insurance number.
_LETTERED_ID = re.compile(
    rf"{_START}(?:(?i:[A-Z]{{3}}[ABCFGHJLPT][A-Z]\d{{4}}[A-Z])|[A-CEGHJ-PR-TW-Z]{{2}}(?: ?\d\d){{3}} ?[A-D]){_END}"
)
_SECURITY_CODE = re.compile(rf"{_START}(cv[vc]2?(?: is)?\W{{1,3}})\d{{3,4}}{_END}", re.I)
_GAP = r"[ \xa0\u202f\u200b().\-‐‑–—−－/]"
_RUN = re.compile(rf"[+＋(]{{0,2}}\d(?:{_GAP}{{0,3}}\d){{6,}}")
_HARMLESS = re.compile(
    r"(?<![\d+.-])(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d"  # dates
    r"|(?:[12]?\d?\d\.){3}[12]?\d?\d)(?![-.]?\d)"  # IP addresses
)
_GROUP = re.compile(r"[+＋(]{0,2}(\d+)")
_MOST_GROUPS = 7
_CUE_REACH = 28  # characters
_CUES = [
    (kind, re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{others}", re.I))
    for kind, english, others in (
        (CARD, "(?<!aadhaar )(?<!aadhar )card|visa|mastercard|amex|rupay", "카드|(?<!आधार )कार्ड"),
        (BANK, "account|acct|a/c|routing", "계좌|은행|뱅크|입금|농협|신한|국민|खात|अकाउंट"),
        (
            PHONE,
            "(?:tele)?phone|tel|ph|mob(?:ile)?|cell|call|fax|whatsapp",
            "전화|연락처|휴대폰|핸드폰|फ़?ोन|फ़ोन|मोबाइल",
        ),
        (
            NATIONAL_ID,
            "aadhaa?r|ssn|social security|passport|national id",
            "주민|외국인등록|여권|आधार",
        ),
    )
]
# "Call about order 1234567" names no phone.
_OTHER_CUE = re.compile(r"order|invoice|ticket|tracking|case|ref|주문|송장|ऑर्डर|[$€£₹₩]", re.I)
# Where a number without a prefix is looked for. One with a + or a leading 0 may be from anywhere.
_USUAL_REGIONS = ("US", "IN", "KR")
_TRUNK_REGIONS = ("KR", "IN", "GB", "DE", "FR", "AU", "JP", "NL", "ID")
_WITHOUT_TRUNK = (
    phonenumbers.PhoneNumberType.MOBILE,
    phonenumbers.PhoneNumberType.FIXED_LINE_OR_MOBILE,
)
# By the lengths of their groups.
_CARD_SHAPES = {
    (4, 4, 4, 4),
    (4, 6, 5),
    (4, 6, 4),
    (4, 4, 4, 3),
    (4, 4, 4, 4, 3),
    *((n,) for n in range(13, 20)),
}


def mask(text: str) -> str:
    """Puts the kind of each detail in its place, such as "[phone]"."""
    if any(sign in text for sign in ("@", "＠", "%40", "at]", "at)")):
        text = _UPI.sub(BANK, _EMAIL.sub(EMAIL, text))
    text = _LETTERED_ID.sub(NATIONAL_ID, _IBAN.sub(_without_iban, text))
    text = _SECURITY_CODE.sub(rf"\1{CARD}", text)
    pieces, done = [], 0
    for start, end, kind in _numbers(_HARMLESS.sub(lambda found: "_" * len(found[0]), text)):
        pieces += [text[done:start], kind]
        done = end
    return "".join([*pieces, text[done:]])


def mask_all(value: T) -> T:
    """Every string in a value of dataclasses, lists and dicts."""
    masked: Any = value
    if isinstance(value, str):
        masked = mask(value)
    elif isinstance(value, list | tuple):
        masked = type(value)(map(mask_all, value))
    elif isinstance(value, dict):
        masked = {mask_all(key): mask_all(item) for key, item in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        masked = replace(
            value, **{field.name: mask_all(getattr(value, field.name)) for field in fields(value)}
        )
    return cast(T, masked)


def mask_field(name: str, value: Any) -> Any:
    """A JSON value, which may be a number. The name of its field counts as the words before it."""
    if isinstance(value, dict):
        return {mask(key): mask_field(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_field(name, item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    # The cue comes last, and any digit of the name is kept apart from the value.
    cue = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]", " ", name) + ": "
    masked = mask(f"{cue}{value}")[len(cue) :]
    return value if masked == str(value) else masked


def _without_iban(found: re.Match[str]) -> str:
    """The pattern may have taken in a short word after the number."""
    candidate = found[0]
    while len(candidate) >= 15:
        if iban.is_valid(candidate, check_country=False):
            return BANK + found[0][len(candidate) :]
        candidate = candidate.rpartition(" ")[0]
    return found[0]


def _numbers(text: str) -> Iterator[tuple[int, int, str]]:
    """A run of digits may hold several numbers, such as a card and its expiry date.

    Every stretch of its groups is tried, and those that overlap are masked as one.
    """
    for run in _RUN.finditer(text):
        groups = list(_GROUP.finditer(text, *run.span()))
        found: list[tuple[int, int, str]] = []
        if cue := _cue(text, *run.span()):
            found, groups = [(*run.span(), cue)], []
        elif re.fullmatch(r"\W*\d+\.\d+", run[0]):  # a decimal
            continue
        for first, group in enumerate(groups):
            for last in reversed(groups[first : first + _MOST_GROUPS]):
                start, end = group.start(), last.end()
                is_in_word = re.fullmatch(
                    "[A-Za-z]{2}", text[start - 1 : start] + text[end : end + 1]
                )
                if not is_in_word and (kind := _kind(text[start:end])):
                    if found and start < found[-1][1]:
                        earlier = found.pop()
                        start, end, kind = (
                            earlier[0],
                            max(end, earlier[1]),
                            CARD if kind == CARD else earlier[2],
                        )
                    found.append((start, end, kind))
                    break
        for start, end, kind in found:  # an opening bracket stays if the closing one does
            yield start + (text[start] == "(" and ")" not in text[start:end]), end, kind


def _cue(text: str, start: int, end: int) -> str | None:
    """The kind that the nearest word before the number names, or else a Korean word just after it."""
    before = text[max(0, start - _CUE_REACH) : start]
    found = [
        (cue.end(), kind)
        for kind, pattern in (*_CUES, ("", _OTHER_CUE))
        for cue in pattern.finditer(before)
    ]
    if found:
        return max(found)[1] or None
    return (
        BANK
        if re.match(r"[ (]{0,2}(?:[가-힣]{1,5}(?:은행|뱅크)|계좌|농협)", text[end : end + 10])
        else None
    )


@lru_cache(4096)
def _kind(written: str) -> str | None:
    groups = [
        "".join(str(unicodedata.decimal(digit)) for digit in group)
        for group in re.findall(r"\d+", written)
    ]
    digits, shape = "".join(groups), tuple(map(len, groups))
    if not 7 <= len(digits) <= 19:
        return None
    if written.lstrip("(")[0] in "+＋" or digits.startswith("00"):
        return PHONE if _is_phone(f"+{digits.lstrip('0')}", None) else None
    # Korean numbers issued since October 2020 have no checksum, so the hyphen has to do.
    if re.fullmatch(r"\d\d(?:0[1-9]|1[0-2])[0-3]\d[1-8]\d{6}", digits) and (
        shape == (6, 7) or (shape == (13,) and rrn.is_valid(digits))
    ):
        return NATIONAL_ID
    if shape in _CARD_SHAPES and digits[0] in "2345689" and luhn.is_valid(digits):
        return CARD
    if shape in ((4, 4, 4), (12,)) and digits[0] > "1" and verhoeff.is_valid(digits):  # Aadhaar
        return NATIONAL_ID
    if shape == (3, 2, 4):  # a US Social Security number, which has no checksum
        return NATIONAL_ID
    regions = _TRUNK_REGIONS if digits[0] == "0" else _USUAL_REGIONS
    if (
        9 <= len(digits) <= 13
        and shape.count(1) <= 1
        and any(_is_phone(digits, region) for region in regions)
    ):
        return PHONE
    # Korean banks group 11 to 14 digits each in their own way, and have no common checksum.
    if (
        re.fullmatch(r"\d{3,6}(?:-\d{2,7}){2,3}", written)
        and 11 <= len(digits) <= 14
        and shape != (4, 4, 4)
    ):
        return BANK
    return None


def _is_phone(digits: str, region: str | None) -> bool:
    """With a country code the length decides, since people mistype and new ranges appear."""
    try:
        number = phonenumbers.parse(digits, region)
    except phonenumbers.NumberParseException:
        return False
    if region is None:
        return phonenumbers.is_possible_number(number)
    # Korea and India dial most numbers with a 0. Without it, only an Indian mobile is likely.
    if digits[0] != "0" and region == "KR":
        return digits.startswith("82") and phonenumbers.is_valid_number(number)
    if digits[0] != "0" and region == "IN":
        return phonenumbers.number_type(number) in _WITHOUT_TRUNK
    return phonenumbers.is_valid_number(number)
