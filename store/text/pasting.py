"""Recognises text that a writer pasted as evidence. It belongs to the message, however many others paste it too."""

import re

_POINTER = re.compile(
    r"(?:\S+ +){3}\S*:\s*\Z"  # a sentence that ends with a colon, as a speaker's name does not
    r"|(?:\b(?:this|these|following|below|message|error|warning|says|said|shows)\b"
    r"|이런|다음|아래|오류|에러|메시지|यह|नीचे|संदेश|त्रुटि)(?!: +\S)[^.!?।\n]*[.!?।]?\s*\Z",
    re.I,
)
_FAILURE = re.compile(
    r"^\W*(?:error|fatal)\b|\b(?:\w*exception|\w+error|could not|couldn't|failed|unable to|denied|declined"
    r"|timed out|unavailable|invalid)\b|실패|오류가|विफल",
    re.I,
)
_READ = 120  # characters on each side of the block's start; about a sentence


def is_pasted(text: str, start: int) -> bool:
    """Whether the writer points at the block that begins at `start`, or it begins as an error does."""
    return bool(
        _POINTER.search(text[max(0, start - _READ) : start])
        or _FAILURE.search(text[start : start + _READ])
    )
