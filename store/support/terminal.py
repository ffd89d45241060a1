"""Keeps users' text from controlling a terminal."""

import re

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Control characters are shown by their codes rather than obeyed."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
