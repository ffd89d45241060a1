"""The one masker, for topic names, prompts, the report and exports.

The detectors read a decoded text and return spans. Callers differ only in which kinds they hide.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from store.text.field_names import name_as_words
from store.text.masking.decoding import Decoded
from store.text.masking.kinds import PLACEHOLDER, Detail, Kind

T = TypeVar("T")


@dataclass(frozen=True)
class Hidden:
    """What a caller hides."""

    kinds: frozenset[Kind]
    # Finds names that are known from elsewhere, in a decoded text.
    known_names: Callable[[str], Iterable[Detail]] = lambda _: ()


# Dates, amounts and most order numbers stay under the first two, because a reader needs them.
CONTACT_AND_PAYMENT = Hidden(
    frozenset({Kind.EMAIL, Kind.PHONE, Kind.CARD, Kind.BANK_ACCOUNT, Kind.NATIONAL_ID})
)
IDENTITY = Hidden(CONTACT_AND_PAYMENT.kinds | {Kind.NAME, Kind.HANDLE, Kind.LINK, Kind.ADDRESS})
EVERY_KIND = Hidden(frozenset(Kind))
NOTHING = Hidden(frozenset())
_LINKS, _ADDRESSES = Hidden(frozenset({Kind.LINK})), Hidden(frozenset({Kind.EMAIL, Kind.HANDLE}))

_INTRODUCTION = re.compile(
    r"(?:my name is|मेरा नाम|मैं|저는|제 이름은) \[name\](?:[가-힣]+(?: 합니다)?| बोल रह\S+ \S+| है)?",
    re.I,
)


def details(text: str, hidden: Hidden) -> list[Detail]:
    """In order. Details that overlap become one, of the longest one's kind."""
    if not hidden.kinds:
        return []
    decoded = Decoded(text)
    merged: list[Detail] = []
    longest = 0
    for own in sorted(
        _detect(decoded.text, hidden), key=lambda own: (own.start, -own.end, own.kind.value)
    ):
        if merged and own.start < merged[-1].end:
            start, end, kind = merged.pop()
            if own.end - own.start > longest:
                kind, longest = own.kind, own.end - own.start
            merged.append(Detail(start, max(end, own.end), kind))
        else:
            merged.append(own)
            longest = own.end - own.start
    return [
        Detail(decoded.as_written(start), decoded.as_written(end), kind)
        for start, end, kind in merged
    ]


def _detect(plain: str, hidden: Hidden) -> list[Detail]:
    # Imported here, since every command loads this package and most of them mask nothing.
    from store.text.masking import forms, introductions, numbers

    found = list(forms.by_form(plain, hidden.kinds))
    if Kind.PHONE in hidden.kinds:
        found += numbers.personal_numbers(plain)
    if Kind.NAME in hidden.kinds:
        found += [*introductions.introduced_names(plain), *hidden.known_names(plain)]
    if Kind.POSSIBLE_NAME in hidden.kinds:
        found += introductions.possible_names(plain)
    return [own for own in found if own.kind in hidden.kinds]


def mask(text: str, hidden: Hidden = CONTACT_AND_PAYMENT, after: str = "") -> str:
    """Puts the kind of each detail in its place, such as "[phone]". `after` is read as standing before it."""
    whole, pieces, done = after + text, [], len(after)
    for start, end, kind in details(whole, hidden):
        if end > done:
            pieces += [whole[done:start], kind.placeholder]
            done = end
    return "".join([*pieces, whole[done:]])


def mask_all(value: T, hidden: Hidden) -> T:
    """Every string in a value of dataclasses, lists and dicts."""
    masked: Any = value
    if isinstance(value, str):
        masked = mask(value, hidden)
    elif isinstance(value, list | tuple):
        masked = type(value)(mask_all(item, hidden) for item in value)
    elif isinstance(value, dict):
        masked = {mask_all(key, hidden): mask_all(item, hidden) for key, item in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        masked = replace(
            value, **{own.name: mask_all(getattr(value, own.name), hidden) for own in fields(value)}
        )
    return cast(T, masked)


def mask_field(name: str, value: Any, hidden: Hidden = CONTACT_AND_PAYMENT) -> Any:
    """A JSON value, which may be a number. The name of its field counts as the words before it."""
    if isinstance(value, dict):
        return {mask(key, hidden): mask_field(key, item, hidden) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_field(name, item, hidden) for item in value]
    if value is None or isinstance(value, bool):
        return value
    masked = mask(str(value), hidden, f"{name_as_words(name)}: ")
    return value if masked == str(value) else masked


def without_details(text: str) -> str:
    """Puts a line break in the place of each detail and introduction, so that no phrase runs across it."""
    return PLACEHOLDER.sub("\n", _INTRODUCTION.sub("\n", mask(text, EVERY_KIND)))


def without_emails_in_links(text: str) -> str:
    """Cleaning reduces a link to its words, after which an address in it could not be told from them."""
    if not any(sign in text for sign in "@%&"):
        return text
    pieces, done = [], 0
    for start, end, _ in details(text, _LINKS):
        pieces += [text[done:start], PLACEHOLDER.sub("", mask(text[start:end], _ADDRESSES))]
        done = end
    return "".join([*pieces, text[done:]])
