"""How two similar texts differ. Cosine cannot tell: opposites often score above 0.95."""

import difflib
import hashlib
from collections import Counter
from collections.abc import Iterator

import regex

from store.text.folding import fold
from store.text.negation import count_negations
from store.text.replies import split_message

# Whatever can change the meaning: a number's sign and separators, symbols, emoji, emoticons.
_TOKEN = regex.compile(
    r"\((?=\p{Sc}?[\p{N}.,]{1,30}\))|(?<=\w)[-−](?![\w-])|\*"
    r"|(?:(?<![\w)])[-−])?(?:(?<![\w.])\.)?\p{N}+(?:[.,:/]\p{N}+)*"
    r"|[\p{Han}\p{Hiragana}\p{Katakana}]\p{M}*"
    r"|\p{L}[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]*(?:['’]\p{Latin}+)*"
    # The two ends of ~~struck-out~~ text. Other tildes are decoration, as in "좋아요~~".
    r"|~~?(?<!\S~~?)(?=[^\s~][^~\n]{0,300}~)|~~?(?<=(?<!\S)~~?[^\s~][^~\n]{0,300}~~?)"
    r"|[:;]-?[()]|!=|(?<=\p{L})#|[%&]|[\p{S}--[`^~|´]]",
    regex.V1,
)
# As in "order no. 5512". In "no 5 stars" it is a negation.
_NO_FOR_NUMBER = regex.compile(r"\bno(?:[.:#][.:# ]{0,3}\p{L}{0,4}-?\d| \d{4})", regex.I)
_MAX_ALIGNED = 2000  # tokens; aligning is quadratic


def _key(token: str) -> str:
    return fold(token, keep_forms=True).lower().replace("’", "'")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_key(text)) or text.split()


def words_hash(text: str) -> bytes:
    """Returns a hash that is equal for texts with the same words, numbers and emoji in the same order."""
    return hashlib.blake2b(" ".join(_tokens(text)).encode(), digest_size=16).digest()


def difference(keeper: str, member: str) -> str:
    """Returns how a member's text differs from its keeper's: "none", "negation", "numbers" or "wording"."""
    if keeper == member:
        return "none"
    if _tokens(keeper) == _tokens(member):
        return "none"
    keeper, member = split_message(keeper).written, split_message(member).written
    ours, theirs = _tokens(keeper), _tokens(member)
    if ours == theirs:  # they quote different history
        return "wording"
    if _negations(keeper, ours) != _negations(member, theirs):
        return "negation"
    (our_numbers, our_words), (their_numbers, their_words) = _split(ours), _split(theirs)
    if our_words == their_words or (our_numbers and their_numbers and our_numbers != their_numbers):
        return "numbers"
    return "wording"


def _negations(text: str, tokens: list[str]) -> int:
    return count_negations(tokens) - len(_NO_FOR_NUMBER.findall(text))


def _split(tokens: list[str]) -> tuple[list[str], list[str]]:
    numbers = [token for token in tokens if token[-1].isdigit()]
    return numbers, [token for token in tokens if not token[-1].isdigit()]


def highlight(text: str, other: str, limit: int | None = None) -> list[tuple[str, bool]]:
    """Splits `text` into pieces, each with True if `other` lacks it.

    With `limit`, only about that many characters around the first difference are returned.
    """
    spans = list(_differing_spans(text, other))
    start, end = 0, len(text)
    if limit is not None and end > limit:
        first = spans[0][0] if spans else 0
        start = 0 if first < limit * 2 // 3 else min(first - limit // 3, end - limit)
        end = start + limit
    pieces, position = [("…", False)] if start else [], start
    for begin, finish in spans:
        if start <= begin < end:
            pieces += [(text[position:begin], False), (text[begin : min(finish, end)], True)]
            position = min(finish, end)
    pieces.append((text[position:end] + ("…" if end < len(text) else ""), False))
    return [piece for piece in pieces if piece[0]]


def _differing_spans(text: str, other: str) -> Iterator[tuple[int, int]]:
    matches = list(_TOKEN.finditer(text))
    ours, theirs = [_key(match[0]) for match in matches], list(map(_key, _TOKEN.findall(other)))
    if max(len(ours), len(theirs)) > _MAX_ALIGNED:
        surplus = Counter(ours) - Counter(theirs)
        yield from (
            match.span() for match, key in zip(matches, ours, strict=True) if key in surplus
        )
        return
    aligned = difflib.SequenceMatcher(None, theirs, ours, autojunk=len(ours) > 300)
    for change, _, _, first, last in aligned.get_opcodes():
        if change in ("replace", "insert"):
            yield matches[first].start(), matches[last - 1].end()
