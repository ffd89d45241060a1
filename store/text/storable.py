"""Replaces the characters that PostgreSQL cannot store: NUL, and halves of surrogate pairs."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> tuple[str, int]:
    """Returns the text with U+FFFD in place of such characters, and how many there were."""
    return _UNSTORABLE.subn("\ufffd", text)
