"""Finds phone, card, bank and national id numbers, by their form and checksum or by the words beside them."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

import phonenumbers
from stdnum import luhn, verhoeff
from stdnum.kr import rrn

from store.text.masking.kinds import Detail, Kind

_RUN = re.compile(r"[+(]{0,2}\d(?:[ ().+/-]{0,3}\d){6,}")
# These marks usually separate two numbers, so a number that runs across them needs more evidence.
_SEPARATOR = re.compile(r"[,:;_*|·•\t\r\n]")
_SEPARATED_RUN = re.compile(r"(?<!\d)\d++(?:[\s,:;_*|·•./-]{1,4}\d{3,}+)+")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_HOUR = r"(?:[01]?\d|2[0-4])"
_HARMLESS = re.compile(
    r"(?=\d)(?:(?<![\d+.-])"
    r"(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d"  # dates
    r"|(?:[12]?\d?\d\.){3}[12]?\d?\d"  # IP addresses
    rf"|{_HOUR}\.[0-5]\d ?- ?{_HOUR}\.[0-5]\d|[012]\d[03]0 ?- ?[012]\d[03]0"  # opening hours
    r")(?![-.]?\d)"
    rf"|(?<!\d)(?<!\d:){_HOUR}:[0-5]\d(?::[0-5]\d(?:[.,]\d{{1,3}}|\.\d{{6}})?)?(?!:?\d))"  # clock times
)
_GROUP = re.compile(r"(?:(?<!\d)[+(]{1,2})?\d+")
_MAX_GROUPS = 7  # groups of digits in one number
_CUE_REACH = 28  # characters before a number that are searched for a cue word
_CUES = [
    (kind, re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{others}", re.I))
    for kind, english, others in (
        (
            Kind.CARD,
            "(?<!aadhaar )(?<!aadhar )card|visa|mastercard|amex|rupay",
            "카드|(?<!आधार )कार्ड",
        ),
        (
            Kind.BANK_ACCOUNT,
            "account|acct|a/c|routing",
            "계좌|은행|뱅크|입금|농협|신한|국민|खात|अकाउंट",
        ),
        (
            Kind.PHONE,
            "(?:tele)?phone|tel|ph|mob(?:ile)?|cell|call|fax|whatsapp|contact|landline|dial|sms"
            r"|(?:reach|ring|text|message) (?:me|us)"
            r"|(?:my|our|his|her|mera) (?:new |old |home |work )?(?:number|num|no)",
            "전화|연락|휴대폰|핸드폰|[제내] ?번호|फ़?ोन|फ़ोन|मोबाइल|संपर्क|मेरा (?:नंबर|नम्बर)",
        ),
        (
            Kind.NATIONAL_ID,
            "aadhaa?r|ssn|social security|passport|national id",
            "주민|외국인등록|여권|आधार",
        ),
    )
]
# "Call about order 1234567" names no phone.
_OTHER_CUE = re.compile(
    r"order|invoice|ticket|tracking|case|ref|주문|송장|결제 ?번호|ऑर्डर|[$€£₹₩]", re.I
)
_BANK_AFTER = re.compile(r"[ (]{0,2}(?:[가-힣]{1,5}(?:은행|뱅크)|계좌|농협)")
# The regions that are tried for a number without a prefix, and for one with a leading 0 (the trunk prefix). A
# number with a + may be from anywhere.
_USUAL_REGIONS = ("US", "IN", "KR")
_TRUNK_REGIONS = ("KR", "IN", "GB", "DE", "FR", "AU", "JP", "NL", "ID")
_WITHOUT_TRUNK = (
    phonenumbers.PhoneNumberType.MOBILE,
    phonenumbers.PhoneNumberType.FIXED_LINE_OR_MOBILE,
)
# The ways to write a card number, as the lengths of its groups of digits.
_CARD_SHAPES = {
    (4, 4, 4, 4),
    (4, 6, 5),
    (4, 6, 4),
    (4, 4, 4, 3),
    (4, 4, 4, 4, 3),
    *((n,) for n in range(13, 20)),
}
# Visa, Mastercard, Discover and RuPay, and American Express.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|6[045])\d{14}|3[47]\d{13}")

Judge = Callable[[str], Kind | None]


def personal_numbers(text: str) -> Iterator[Detail]:
    """Yields the personal numbers in a text. They may overlap."""
    text = _HARMLESS.sub(lambda match: "#" * len(match[0]), text)
    for run in _RUN.finditer(text):
        if cue := _cue(text, run):
            yield Detail(*run.span(), cue)
        # A decimal is not masked, unless it is grouped like an Indian mobile number.
        elif not re.fullmatch(r"\W*(?!\d{5}\.\d{5}$)\d+\.\d+", run[0]):
            yield from _within(text, run, _kind)
    for run in _SEPARATED_RUN.finditer(text):
        pieces = [_digits(piece) for piece in _SEPARATOR.split(run[0])]
        if len(pieces) == 1 or sum(map(len, pieces)) < 8:
            continue
        if _THOUSANDS.fullmatch(run[0]):
            # A spreadsheet puts thousands separators in any long number, not only in amounts.
            digits = _digits(run[0].partition(".")[0])
            if len(digits) >= 10 and not digits.endswith("000"):
                is_card = _ISSUED.fullmatch(digits) and luhn.is_valid(digits)
                if kind := Kind.CARD if is_card else _cue(text, run):
                    yield Detail(*run.span(), kind)
        elif _may_be_one_number(run[0], pieces) and (cue := _cue(text, run)):
            yield Detail(*run.span(), cue)
        else:
            yield from _within(text, run, _kind_if_separated)


def _digits(written: str) -> str:
    return re.sub(r"\D", "", written)


def _may_be_one_number(written: str, pieces: list[str]) -> bool:
    """False if one piece is long enough to be a number alone, or if it reads as two amounts, such as "5000, 6000"."""
    return max(map(len, pieces)) < 10 and (sum(map(len, pieces)) >= 10 or ":" in written)


def _within(text: str, run: re.Match[str], judge: Judge) -> Iterator[Detail]:
    """Yields the numbers in a run of digit groups.

    A run may hold several numbers, such as a card and its expiry date, so every stretch of it is tried.
    """
    groups = list(_GROUP.finditer(text, *run.span()))
    may_be_card = not _OTHER_CUE.search(_words_before(text, run))
    for first, group in enumerate(groups):
        for last in reversed(groups[first : first + _MAX_GROUPS]):
            start, end = group.start(), last.end()
            if re.fullmatch("[A-Za-z]{2}", text[start - 1 : start] + text[end : end + 1]):
                continue  # inside a word, such as a hash
            written = text[start:end]
            kind = judge(written)
            if not kind and may_be_card and _is_mistyped_card(written, len(groups) == 4):
                kind = Kind.CARD
            if kind:  # an opening bracket is left unmasked if its closing one is
                is_unclosed = written[0] == "(" and ")" not in written
                yield Detail(start + 1 if is_unclosed else start, end, kind)
                break


def _words_before(text: str, run: re.Match[str]) -> str:
    return text[max(0, run.start() - _CUE_REACH) : run.start()]


def _cue(text: str, run: re.Match[str]) -> Kind | None:
    """Returns the kind that the nearest cue word before the number names, or else a Korean word just after it."""
    before = _words_before(text, run)
    kinds = {
        cue.end(): kind
        for kind, pattern in ((None, _OTHER_CUE), *_CUES)
        for cue in pattern.finditer(before)
    }
    if kinds:
        return kinds[max(kinds)]
    return Kind.BANK_ACCOUNT if _BANK_AFTER.match(text, run.end()) else None


def _is_series(groups: list[str]) -> bool:
    """Whether the groups are a series, such as years or round amounts, that looks like a card number by chance."""
    if len(set(groups)) < len(groups) or max(map(len, groups)) > 6:
        return False
    values = list(map(int, groups))
    return max(values) - min(values) < 100 or not any(value % 50 and value % 64 for value in values)


def _is_mistyped_card(written: str, is_four_groups: bool) -> bool:
    """Whether it looks like a card number with a wrong, missing or extra digit.

    Such a number fails the checksum, but still reveals the card.
    """
    groups = re.findall(r"\d+", written)
    digits, shape = "".join(groups), tuple(map(len, groups))
    if shape in ((15,), (16,), (4, 6, 5), (4, 4, 4, 4)) and _ISSUED.fullmatch(digits):
        return len(groups) == 1 or not _is_series(groups)
    is_grouped_alike = len(shape) == 4 and shape.count(4) >= 3 and 15 <= len(digits) <= 17
    return is_four_groups and is_grouped_alike and not _is_series(groups)


def _kind_if_separated(written: str) -> Kind | None:
    groups = re.findall(r"\d+", written)
    shape = tuple(map(len, groups))
    if not _SEPARATOR.search(written) or _is_series(groups):
        return None
    if shape == (8, 8):  # a card over two lines
        return _kind("".join(groups))
    is_usual = shape in _CARD_SHAPES or shape in ((4, 4, 4), (3, 3, 4), (3, 4, 4))
    return _kind(" ".join(groups)) if is_usual else None


@lru_cache(4096)
def _kind(written: str) -> Kind | None:
    groups = re.findall(r"\d+", written)
    digits, shape = "".join(groups), tuple(map(len, groups))
    if not 7 <= len(digits) <= 19:
        return None
    has_plus = written.lstrip("(")[0] == "+"
    if (has_plus or digits.startswith("00")) and _is_phone(f"+{digits.lstrip('0')}", None):
        return Kind.PHONE
    # Korean numbers issued since October 2020 have no checksum, so the hyphen has to do.
    if re.fullmatch(r"\d\d(?:0[1-9]|1[0-2])[0-3]\d[1-8]\d{6}", digits) and (
        shape == (6, 7) or (shape == (13,) and rrn.is_valid(digits))
    ):
        return Kind.NATIONAL_ID
    if shape in _CARD_SHAPES and digits[0] in "2345689" and luhn.is_valid(digits):
        return Kind.CARD
    if shape in ((4, 4, 4), (12,)) and digits[0] > "1" and verhoeff.is_valid(digits):  # Aadhaar
        return Kind.NATIONAL_ID
    if shape == (3, 2, 4):  # a US Social Security number, which has no checksum
        return Kind.NATIONAL_ID
    regions = _TRUNK_REGIONS if digits[0] == "0" else _USUAL_REGIONS
    if (
        9 <= len(digits) <= 13
        and shape.count(1) <= 1
        and not digits.startswith("00")
        and any(_is_phone(digits, region) for region in regions)
    ):
        return Kind.PHONE
    # Korean banks group 11 to 14 digits each in their own way, and have no common checksum.
    if (
        re.fullmatch(r"\d{3,6}(?:-\d{2,7}){2,3}", written)
        and 11 <= len(digits) <= 14
        and shape != (4, 4, 4)
    ):
        return Kind.BANK_ACCOUNT
    return None


def _is_phone(digits: str, region: str | None) -> bool:
    """Whether the digits are a phone number of `region`, or an international one if that is None.

    With a country code only the length is checked, since people mistype and new ranges appear.
    """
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
