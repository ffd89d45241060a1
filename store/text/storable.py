"""PostgreSQL holds neither NUL nor half of a surrogate pair."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> tuple[str, int]:
    """The text with U+FFFD in place of such characters, and how many there were."""
    return _UNSTORABLE.subn("\ufffd", text)
