"""Separates what the sender of a message wrote from the history that it quotes.

The libraries for this know no Hindi, and miss the Korean line that Gmail writes above a quote.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from store.text.pasting import is_pasted
from store.text.speakers import AGENTS, CUSTOMERS, role_name

_FROM = "from|von|de|da|van|보낸.?사람|발신|प्रेषक|भेजने.वाला|差出人|发件人"
_TO = "to|an|à|a|para|aan|받는.?사람|수신|प्रति|को|宛先|收件人"
_SUBJECT = "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|제목|विषय|件名|主题"
_WROTE = "wrote|writes|schrieb|écrit|escribió|escreveu|scritto|작성|लिखा|写道"
_HEADER = r"[ >*]{0,8}[^\s:][^\n:]{0,20}:[^\n]{0,500}(?:\n|\Z)"
_NEXT_LINES = r"(?:[^\n]{0,500}\n){1,5}[ *]{0,8}"
# What a mail program writes above a quote.
_INTRODUCTION = re.compile(
    rf"""(?<!-)-{{2,20}}[ ]?(?:original[ ]message|원본[ ]메(?:일|시지)|मूल[ ]संदेश)[ ]?-{{2,20}}\s{{0,9}}
            (?:{_HEADER}){{0,8}}
        |^(?=[ *]{{0,8}}(?:{_FROM})[ ]?:)(?={_NEXT_LINES}(?:{_TO})[ ]?:)(?={_NEXT_LINES}(?:{_SUBJECT})[ ]?:)
            (?:{_HEADER}){{3,8}}
        # A long line is often wrapped before the address.
        |(?:\bon[ ](?:\w{{3,9}},?[ ]){{0,2}}\d[^\n]{{5,150}}\n?[^\n]{{0,60}}@[^\s]{{1,80}}\s+wrote:)
        |^(?![ ]*>)(?=[^\n]{{0,200}}(?:\d:\d\d|20\d\d|@))[^\n.!?]{{0,20}}\d[^\n]{{0,200}}
            (?:{_WROTE})[^\n:]{{0,80}}:[ ]*$""",
    re.I | re.M | re.X,
)
_FORWARDED = re.compile(
    r"\A\W{0,3}(?:fwd?|전달) ?:|forwarded message|전달된 메(?:일|시지)|अग्रेषित|फ़?ॉरवर्ड", re.I
)
_HANDS_ON = re.compile(r"\b(?:fyi|below|forwarding)\b|참고|아래|전달|नीचे", re.I)
_SHORT_NOTE = 8  # words
_MAX_FORWARDS = 5  # of a forward
_QUOTED_LINES = re.compile(r"(?:^[ \t]{0,8}>(?![=\d]).*(?:\n|\Z))+", re.M)
_FIRST_QUOTE_MARK = re.compile(r"^[ \t]{0,8}> ?", re.M)
_LONG_QUOTE = (
    20  # words; a shorter quote without an introduction is something that the writer cites
)
_TURN = re.compile(r"^(?:[\[(][^\n\])]{4,30}[\])] ?)?([^\n:]{2,20}): ", re.M)
_LETTER = re.compile(r"[^\W\d_]|[☀-➿🌀-🫿]")


class Message(NamedTuple):
    written: str
    # What says little about the message itself, such as the history that it quotes.
    context: str


def split_message(text: str) -> Message:
    """A bare forward counts as written by its sender. An agent's turns in a transcript count as quoted."""
    if not any(mark in text for mark in (":", ">", "--")):
        return Message(text, "")
    notes, introductions = [], []
    for _ in range(_MAX_FORWARDS):
        if not (introduction := _INTRODUCTION.search(text)):
            message = _split_transcript(text) or _split_long_quotes(text)
            break
        above, below = text[: introduction.start()], text[introduction.end() :]
        introductions.append(introduction[0])
        # Where the quote is marked line by line, the reply may stand between and below its lines.
        is_marked = below.lstrip().startswith(">")
        answers, quoted = _cut(below, _spans(_QUOTED_LINES, below)) if is_marked else ("", below)
        message = Message(f"{above}\n{answers}", quoted)
        if not _is_forward(message.written):
            break
        notes.append(message.written)
        text = _FIRST_QUOTE_MARK.sub("", quoted)
        message = Message(text, "")
    return Message(
        "\n".join([*notes, message.written]), "\n".join([*introductions, message.context]).strip()
    )


def _is_forward(written: str) -> bool:
    return (
        not _LETTER.search(written)
        or bool(_FORWARDED.search(written))
        or (len(written.split()) <= _SHORT_NOTE and bool(_HANDS_ON.search(written)))
    )


def _spans(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    return [match.span() for match in pattern.finditer(text)]


def _cut(text: str, quoted: Iterable[tuple[int, int]]) -> Message:
    edges = [0, *(edge for span in quoted for edge in span), len(text)]
    parts = [text[start:end] for start, end in pairwise(edges)]
    return Message("".join(parts[0::2]), "".join(parts[1::2]))


def _split_transcript(text: str) -> Message | None:
    turns = [
        (turn.start(), role in AGENTS)
        for turn in _TURN.finditer(text)
        if (role := role_name(turn[1])) in AGENTS or role in CUSTOMERS
    ]
    # A form may have the fields "User" and "System", but only a conversation goes back and forth.
    sides = "".join("a" if is_agent else "c" for _, is_agent in turns)
    if not re.search("ca+c|ac+a", sides):
        return None
    ends = [*(start for start, _ in turns[1:]), len(text)]
    return _cut(
        text, ((start, end) for (start, is_agent), end in zip(turns, ends, strict=True) if is_agent)
    )


def _split_long_quotes(text: str) -> Message:
    message = _cut(
        text,
        (
            (start, end)
            for start, end in _spans(_QUOTED_LINES, text)
            if len(text[start:end].split()) >= _LONG_QUOTE and not is_pasted(text, start)
        ),
    )
    return Message(text, "") if _is_forward(message.written) else message
