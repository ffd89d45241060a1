"""Finds the metadata fields that say who someone is, and reads the names in them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from store.db.collections import Collection
from store.db.transaction import Transaction, array
from store.support.arrays import Array
from store.text.field_names import name_as_words
from store.text.masking.name_words import KOREAN_NAME, is_ordinary

_ROLE = (
    "author|customer|user|client|person|member|contact|agent|assignee|reporter|requester|requestor|creator"
    "|owner|reviewer|sender|recipient|submitter|commenter|poster|writer|speaker|caller|employee|manager"
    "|patient|guest|passenger|student|buyer|respondent|participant|subscriber|watcher|rep"
)
_NAME = (
    "(?:first|last|full|display|screen|nick|given|family|middle|sur|real|profile|account)? ?name"
)
_IDENTIFIER = rf"{_NAME}|handle|login|e ?mail(?: address)?|twitter"
_ADDRESS = "handle|login|ip(?: addr(?:ess)?)?|e ?mail(?: address| id)?"
# It is matched against a key's words. "Customer name" is such a field, and "customer tier" is not.
_PERSON_FIELD = re.compile(
    rf"(?:^| )(?:(?:{_ROLE})s?(?: ?(?:{_IDENTIFIER}|id|key))?|{_ADDRESS}|(?!name){_NAME})$"
    rf"|^(?:(?:your|from|to) )?(?:{_IDENTIFIER}|from|to|b?cc)$|.(?: by|assigned to|reply to)$|^assigned to$"
    r"|(?:이름|성명|성함|닉네임|아이디|이메일|(?:작성자|고객|회원|사용자|담당자|상담원)명?)$"
    r"|(?:^| )(?:नाम|लेखक|ग्राहक|उपयोगकर्ता|ईमेल)$"
)
_NOT_PERSON = re.compile(r"user agent$|(?:sort|group|order)(?:ed)? by$")
_MAX_NAME_LENGTH = 300  # characters; a field may list several people


def is_person_field(key: str, values: Sequence[str] = ()) -> bool:
    """Whether a field identifies a person.

    For an ambiguous key such as "coach name" or "product name", most values must look like full
    names.
    """
    words = name_as_words(key)
    if _PERSON_FIELD.search(words):
        return not _NOT_PERSON.search(words)
    return words.endswith("name") and 2 * sum(map(_is_full_name, values)) > len(values)


def _is_full_name(value: str) -> bool:
    words = value.split()
    if re.fullmatch(KOREAN_NAME, value):
        return not is_ordinary(value)
    return len(words) in (2, 3) and value.istitle() and not all(map(is_ordinary, words))


def read_names(
    transaction: Transaction, collection: Collection, seqs: Array, *, everywhere: bool = True
) -> set[str]:
    """Returns the names in the person fields that the documents in `seqs` have.

    With `everywhere`, those fields are read from every document, since a text may mention the author of one that
    is not quoted. Nested fields are read only from the documents in `seqs`.
    """
    pairs = transaction.rows(
        """select distinct key, value from document_rows, jsonb_each(metadata)
           where collection_id = %(c)s and seq = any(%(seqs)s::bigint[])
             and jsonb_typeof(value) in ('string', 'array', 'object')""",
        c=collection.id,
        seqs=array(seqs),
    )
    values = defaultdict(list)
    for pair in pairs:
        if isinstance(pair["value"], str):
            values[pair["key"]].append(pair["value"])
    keys = [key for key in values if is_person_field(key, values[key])]
    names = {
        name
        for pair in pairs
        if not isinstance(pair["value"], str)
        for name in _nested_names(pair["key"], pair["value"])
    }
    names.update(name for key in keys for name in values[key])
    if keys and everywhere:
        names.update(
            transaction.column(
                """select distinct metadata ->> key from document_rows, unnest(%(keys)s::text[]) key
                   where collection_id = %(c)s and jsonb_typeof(metadata -> key) = 'string'""",
                c=collection.id,
                keys=keys,
            )
        )
    return {name for name in names if len(name) <= _MAX_NAME_LENGTH}


def _nested_names(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _nested_names(f"{key}.{inner}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _nested_names(key, item)
    elif isinstance(value, str) and is_person_field(key):
        yield value
