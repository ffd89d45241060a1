"""Keeps users' text from controlling a terminal."""

import re

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Replaces control characters with their escape codes, so that a terminal shows them and does not act on them."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
