"""Removes what surrounds a message without being part of it.

Every repetition is bounded or anchored, so that no text takes more than linear time.
"""

import html
import re

_HTML_TAGS = (
    "a|b|i|u|p|s|br|hr|em|h[1-6]|ul|ol|li|dl|dt|dd|tr|td|th|div|img|pre|sub|sup|span|font|code|"
    "body|head|html|meta|link|title|table|tbody|thead|strong|small|center|section|article|"
    "header|footer|blockquote|details|summary|o:p|!doctype"
)
_HIDDEN_HTML = re.compile(
    r"<(script|style)\b(?:(?!<\1\b).)*?</\1>|<!--(?:(?!<!--).)*?-->", re.I | re.S
)
_HTML_BREAK = re.compile(r"<(?:br|/?(?:p|div|li|tr|h[1-6]))\b[^<>]{0,500}>", re.I)
# Attributes need an "=", so that "a <b and c> d" stays a sentence.
_HTML_TAG = re.compile(
    rf"</?(?:{_HTML_TAGS})(?:\s+html|\s[^<>=]{{1,200}}=[^<>]{{0,2000}})?\s?/?>", re.I
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|[a-z]{2,8});", re.I)

_REPLY_HEADER = re.compile(
    r"^(?:on (?=[^\n]{0,40}\d)[^\n]{5,200}\n?[^\n]{0,100}wrote:"
    r"|am [^\n]{5,200}schrieb[^\n]{0,100}:"
    r"|le [^\n]{5,200}a écrit ?:"
    r"|el [^\n]{5,200}escribió:"
    r"|\d{4}[^\n]{5,200}작성:"
    r"|[^\n]{5,200} ने लिखा:"
    r"|-{2,20} ?(?:original message|원본 메[일시지]{1,2}) ?-{2,20}"
    r"|from: [^\n]{1,200}\nsent: [^\n]{1,200}(?=\nto: ))[ \t]*$",
    re.I | re.M,
)
_QUOTED_LINE = re.compile(r"^[ \t]{0,8}>(?![=\d]).*$", re.M)
_STACK_FRAME = re.compile(
    r"\bat [\w$./<>@-]{1,300}\([\w$. -]{0,120}(?::\d+|Method|Source)\)(?: ~?\[[^\]\n]{0,200}\])?"
    r"|^[ \t]*at [^\n]{1,300}(?::\d+:\d+\)?|:line \d+)[ \t]*$"
    r"|^[ \t]*\.\.\. \d+ (?:more|common frames omitted).*$"
    r'|^[ \t]*File "[^"\n]{1,500}", line \d+.*(?:\n {4}.*)*'
    r"|^Traceback \(most recent call last\):"
    r"|^[ \t]*#\d+ +0x[0-9a-f]+ .*$",
    re.M,
)
_LINK = re.compile(
    r"!?\[([^\[\]\n]{0,300})\]\([^()\s]{1,2000}\)|\[([^\[\]|\n]{1,300})\|https?:[^\[\]\s]{1,2000}\]"
)
_URL = re.compile(r"\b(?:https?://|ftp://|www\.)[!#-;=?-\\^-z|~]+", re.I)
_MENTION = re.compile(r"(?<![\w@.])@[A-Za-z_][A-Za-z0-9_]{0,40}|\[~[\w:.@-]{1,80}\]")
_WIKI_MARKUP = re.compile(
    r"\{(?:code|noformat|quote|color|panel)(?::[^{}\n]{0,200})?\}|\{\{|\}\}|```\w{0,20}|\*\*"
    r"|^h[1-6]\. |^#{1,6} |![\w .-]{1,100}\.(?:png|jpe?g|gif)(?:\|[^!\n]{0,100})?!",
    re.M,
)
_FORWARDING = re.compile(r"\b(?:below|fyi|fwd?|forward(?:ed|ing))\b|아래|전달|नीचे", re.I)
_WORDS_OF_A_REPLY = 3


def strip_noise(text: str) -> str:
    """The text without markup, quoted replies, stack frames, URLs and mentions."""
    if "<" in text:
        text = _HTML_TAG.sub(" ", _HTML_BREAK.sub("\n", _HIDDEN_HTML.sub(" ", text)))
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "\n" in text:
        text = _strip_quoted_replies(text)
    text = _STACK_FRAME.sub(" ", text)
    text = _LINK.sub(lambda link: link[1] or link[2] or " ", text)
    return _WIKI_MARKUP.sub(" ", _MENTION.sub(" ", _URL.sub(" ", text)))


def _strip_quoted_replies(text: str) -> str:
    header = _REPLY_HEADER.search(text)
    if header:
        reply, thread = text[: header.start()], text[header.end() :]
        if _QUOTED_LINE.match(thread.lstrip("\n")):
            text = reply + _REPLY_HEADER.sub("", thread)  # answers may follow the quoted lines
        elif len(reply.split()) >= _WORDS_OF_A_REPLY and not _FORWARDING.search(reply):
            text = reply  # under "FYI" or "see below", the thread is the message
    return _QUOTED_LINE.sub("", text)
