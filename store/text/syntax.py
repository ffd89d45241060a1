"""Removes markup, and reduces links and stack frames to their words. It drops no word of a message.

Every repetition is bounded or anchored, so that no text takes more than linear time.
"""

import html
import re
from urllib.parse import unquote

# Marks that `boilerplate` reads and then removes. They are control characters, which `fold` drops.
HOST, FRAME = "\x01", "\x02"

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

# A question about <table> is not HTML. A page or a mail starts with a tag, or has these.
_SIGN_OF_HTML = re.compile(
    r"\A\s*<[!a-z][^<>]{0,2000}>(?=.*?<)|</(?:p|a|div|span|li|b|i|strong|em)>|\S<br ?/?>|<a href=",
    re.I | re.S,
)
_ADDRESS = re.compile(r"""\b(?:href|src|alt)=["']?(?!data:|cid:)([^"'<>]{1,2000})""", re.I)
_QUOTE_MARKS = re.compile(r"^[ \t]{0,8}(?:>(?![=\d]) ?){1,20}", re.M)
_TIMESTAMP = re.compile(r"^[\[(][\d./ ,-]{0,12}\d:\d\d[\d:., apm]{0,12}[\])] +(?=\S)", re.I | re.M)
_STACK_FRAME = re.compile(
    r"\bat ([\w$./<>@-]{1,300}\([\w$. -]{0,120}(?::\d+|Method|Source)\)(?: ~?\[[^\]\n]{0,200}\])?)"
    r"|^[ \t]*at ([^\n]{1,300}(?::\d+:\d+\)?|:line \d+))[ \t]*$"
    r'|^[ \t]*File ("[^"\n]{1,500}", line \d+.*)'
    r"|^[ \t]*#\d+ +0x[0-9a-f]+ (.*)$",
    re.M,
)
_OMITTED_FRAMES = re.compile(r"^[ \t]*\.\.\. \d+ (?:more|common frames omitted)[ \t]*$", re.M)
_FRAME_WORD = re.compile(r"[^\W\d]\w*")
_LINK = re.compile(
    r"!?\[([^\[\]\n]{0,300})\]\(([^()\s]{1,2000})\)|\[(?:([^\[\]|\n]{1,300})\|)?(https?:[^\[\]\s]{1,2000})\]"
)
_URL = re.compile(
    r"\b(?:(?:https?|ftp)://(?:www\.)?|www\.)([\w.-]{0,253}[a-z0-9])([!#-;=?-\\^-z|~]*)",
    re.I | re.A,
)
_URL_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")
_JIRA_MENTION = re.compile(r"\[~([\w:.@-]{1,80})\]")
_WIKI_MARKUP = re.compile(
    r"\{(?:code|noformat|quote|color|panel)(?::[^{}\n=]{0,10}|:([^{}\n]{0,200}))?\}|\{\{|\}\}|```|\*\*"
    r"|!([\w .-]{1,100})\.(?:png|jpe?g|gif)(?:\|[^!\n]{0,100})?!"
)
_HEADING = re.compile(r"^(?:h[1-6]\.|#{1,6}) +(.{0,300}?):?[ \t]*$", re.M)


def without_html(text: str) -> str:
    """Removes only the tags that HTML has. A parser would also drop "<ann@example.com>" and "List<String>"."""
    if "<" in text and _SIGN_OF_HTML.search(text) and not _is_about_html(text):
        # Outside a page or a mail, a script is something that the writer quotes.
        if _HTML_BREAK.search(text):
            text = _HTML_BREAK.sub("\n", _HIDDEN_HTML.sub(" ", text))
        text = _HTML_TAG.sub(lambda tag: f" {' '.join(_ADDRESS.findall(tag[0]))} ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def without_syntax(text: str) -> str:
    if "\n" in text:
        # The first timestamp dates a transcript, while one on each line would outweigh the words.
        if first := _TIMESTAMP.search(text):
            text = text[: first.end()] + "\n" + _TIMESTAMP.sub("", text[first.end() :])
        text = _HEADING.sub(r"\1:", _OMITTED_FRAMES.sub("", _QUOTE_MARKS.sub("", text)))
    text = _STACK_FRAME.sub(_frame_words, text)
    if "[" in text:
        text = _JIRA_MENTION.sub(r"@\1", _LINK.sub(_link_parts, text))
    return _WIKI_MARKUP.sub(r" \1\2 ", _URL.sub(_url_words, text))


def _is_about_html(text: str) -> bool:
    """Whether the text discusses HTML: it does not start with a tag, and has a code block that may quote some."""
    return not text.lstrip().startswith("<") and any(
        mark in text for mark in ("`", "{code", "{noformat")
    )


def _frame_words(frame: re.Match[str]) -> str:
    """Returns a stack frame's words as a marked line. Line numbers are dropped, as they change between releases."""
    return f"\n{FRAME}{' '.join(_FRAME_WORD.findall(frame[frame.lastindex or 0]))}\n"


def _link_parts(link: re.Match[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, link.groups())))


def _url_words(url: re.Match[str]) -> str:
    return f"{HOST}{url[1]} {' '.join(_URL_WORD.findall(unquote(url[2])))} "
