"""The one masker, for topic names, prompts, the report and exports.

The detectors read a decoded text and return spans. Callers differ only in which kinds they hide.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, cast

from store.text.field_names import name_as_words
from store.text.masking.decoding import Decoded
from store.text.masking.kinds import PLACEHOLDER, Detail, Kind


@dataclass(frozen=True)
class Hidden:
    """What a caller hides."""

    kinds: frozenset[Kind]
    # Finds names that are known from elsewhere, in a decoded text.
    known_names: Callable[[str], Iterable[Detail]] = lambda _: ()


# The first two leave dates, amounts and most order numbers visible, because a reader needs them.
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
    """Returns the personal details in the text, in order.

    Overlapping details are merged into one, which has the kind of the longest.
    """
    if not hidden.kinds:
        return []
    decoded = Decoded(text)
    merged: list[Detail] = []
    longest = 0
    for detail in sorted(
        _detect(decoded.text, hidden),
        key=lambda detail: (detail.start, -detail.end, detail.kind.value),
    ):
        if merged and detail.start < merged[-1].end:
            start, end, kind = merged.pop()
            if detail.end - detail.start > longest:
                kind, longest = detail.kind, detail.end - detail.start
            merged.append(Detail(start, max(end, detail.end), kind))
        else:
            merged.append(detail)
            longest = detail.end - detail.start
    return [
        Detail(decoded.as_written(start), decoded.as_written(end), kind)
        for start, end, kind in merged
    ]


def _detect(plain: str, hidden: Hidden) -> list[Detail]:
    # Imported here, since every command loads this package and most of them mask nothing.
    from store.text.masking import forms, introductions, numbers

    detected = list(forms.by_form(plain, hidden.kinds))
    if Kind.PHONE in hidden.kinds:
        detected += numbers.personal_numbers(plain)
    if Kind.NAME in hidden.kinds:
        detected += [*introductions.introduced_names(plain), *hidden.known_names(plain)]
    if Kind.POSSIBLE_NAME in hidden.kinds:
        detected += introductions.possible_names(plain)
    return [detail for detail in detected if detail.kind in hidden.kinds]


def mask(text: str, hidden: Hidden = CONTACT_AND_PAYMENT, after: str = "") -> str:
    """Replaces each detail with a placeholder for its kind, such as "[phone]".

    `after` is context that the detectors read before the text. It is not returned.
    """
    whole, pieces, done = after + text, [], len(after)
    for start, end, kind in details(whole, hidden):
        if end > done:
            pieces += [whole[done:start], kind.placeholder]
            done = end
    return "".join([*pieces, whole[done:]])


def mask_all[T](value: T, hidden: Hidden) -> T:
    """Masks every string in nested dataclasses, lists, tuples and dicts."""
    masked: Any = value
    if isinstance(value, str):
        masked = mask(value, hidden)
    elif isinstance(value, list | tuple):
        masked = type(value)(mask_all(item, hidden) for item in value)
    elif isinstance(value, dict):
        masked = {mask_all(key, hidden): mask_all(item, hidden) for key, item in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        masked = replace(
            value,
            **{field.name: mask_all(getattr(value, field.name), hidden) for field in fields(value)},
        )
    return cast(T, masked)


def mask_field(name: str, value: Any, hidden: Hidden = CONTACT_AND_PAYMENT) -> Any:
    """Masks a JSON value, which may be a number. The field's name is read as context before it."""
    if isinstance(value, dict):
        return {mask(key, hidden): mask_field(key, item, hidden) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_field(name, item, hidden) for item in value]
    if value is None or isinstance(value, bool):
        return value
    masked = mask(str(value), hidden, f"{name_as_words(name)}: ")
    return value if masked == str(value) else masked


def without_details(text: str) -> str:
    """Replaces each detail and self-introduction with a line break, so that no phrase spans it."""
    return PLACEHOLDER.sub("\n", _INTRODUCTION.sub("\n", mask(text, EVERY_KIND)))


def without_emails_in_links(text: str) -> str:
    """Removes e-mail addresses and handles from inside links.

    Cleaning reduces a link to its words, after which an address in it could no longer be
    recognised.
    """
    if not any(sign in text for sign in "@%&"):
        return text
    pieces, done = [], 0
    for start, end, _ in details(text, _LINKS):
        pieces += [text[done:start], PLACEHOLDER.sub("", mask(text[start:end], _ADDRESSES))]
        done = end
    return "".join([*pieces, text[done:]])
