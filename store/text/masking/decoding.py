"""Decodes a text for the detectors, and maps the positions that they find back to the text as written."""

import html
import re
import unicodedata
from bisect import bisect_right
from urllib.parse import unquote

_MAX_ROUNDS = 6  # levels of one encoding inside another; a limit keeps the time linear
_INVISIBLE = (
    "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\u20e3\ufe00-\ufe0f\ufeff"
)
_BYTE = "%(?:25)*+"  # a percent sign may itself be encoded, any number of times
LINE_BREAK_TAG = r"<(?:br ?/?|/?(?:p|div))>"
_ENCODED = re.compile(
    rf"(?=[&%<{_INVISIBLE}])(?:"
    r"&(?:amp;)*(?P<entity>#[0-9]{1,8};?|#x[0-9a-f]{1,8};?|[a-z][a-z0-9]{1,30};|nbsp)"
    # One character of UTF-8. In "5%4155552671" the percent sign is meant, since nobody encodes one letter.
    rf"|(?P<percent>{_BYTE}(?![4-7][0-9]{{7}})[0-7][0-9a-f]|{_BYTE}[c-f][0-9a-f](?:{_BYTE}[89ab][0-9a-f]){{1,3}}|%(?:25)+)"
    rf"|(?P<line_break>{LINE_BREAK_TAG})"
    rf"|</?(?:b|i|u|em|strong|span|wbr)>|[{_INVISIBLE}]+)",
    re.I,
)


class _PlainCharacters(dict[int, str]):
    """A lazily filled table for `str.translate`. Each character maps to exactly one, so positions do not move."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category, usual = unicodedata.category(character), unicodedata.normalize("NFKC", character)
        if category == "Nd":
            character = str(unicodedata.decimal(character))
        elif category == "Pd" or character in "−⁻₋⁃˗⁓➖ㅡ":
            character = "-"
        elif category == "Zs":
            character = " "
        elif character in "\x85\u2028\u2029":
            character = "\n"
        elif len(usual) == 1 and usual.isascii():  # such as full-width letters
            character = usual
        self[code] = character
        return character


_PLAIN = _PlainCharacters()


class Decoded:
    """A text without HTML entities, percent-encoding or invisible marks, and with ASCII digits, dashes and spaces."""

    def __init__(self, written: str) -> None:
        # For each round, the positions where replacements start and end: in its output, and in its input.
        self._rounds: list[tuple[list[int], list[int]]] = []
        text = written
        while len(self._rounds) < _MAX_ROUNDS and (decoded := self._decode_once(text)) != text:
            text = decoded
        self.text = text if text.isascii() else text.translate(_PLAIN)

    def _decode_once(self, text: str) -> str:
        pieces, after, before = [], [0], [0]
        for match in _ENCODED.finditer(text):
            if (replacement := _meaning(match)) != match[0]:
                pieces += [text[before[-1] : match.start()], replacement]
                start = after[-1] + match.start() - before[-1]
                after += [start, start + len(replacement)]
                before += match.span()
        if pieces:
            self._rounds.append((after, before))
        return "".join([*pieces, text[before[-1] :]])

    def as_written(self, position: int) -> int:
        """Maps a position in the decoded text to the position in the original."""
        for after, before in reversed(self._rounds):
            index = bisect_right(after, position) - 1
            position += before[index] - after[index]
        return position


def _meaning(match: re.Match[str]) -> str:
    if entity := match["entity"]:
        return html.unescape(f"&{entity}")
    if percent := match["percent"]:
        return unquote(re.sub("%(?:25)+", "%", percent))
    return "\n" if match["line_break"] else ""
