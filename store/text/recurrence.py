"""Learns which pieces of text are boilerplate: those that recur around otherwise different messages.

Recurring is not enough, since a common complaint or a pasted error recurs too. So a piece must look
like part of a form or footer, and the rest of each text must be a message of its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from store.text.boilerplate import (
    LABEL,
    LINE,
    STACK_FRAME,
    Segment,
    mentions_and_hosts,
    piece_key,
    segments,
)
from store.text.syntax import HOST

_LONG_BLOCK = 15  # words; two people do not write so many alike, so they were copied
_MESSAGES_FOR_LONG = 5
# A short line could be what several people had to say, so it takes more of them.
_MESSAGES_FOR_SHORT = 10
_SHARE_FOR_SHORT = 0.02
_SHARE_FOR_MENTION_ANYWHERE = 0.1  # one that is not used to address anyone may be an annotation
_SHARE_FOR_FRAME = 0.8  # what nearly all texts have tells none of them apart
_SHARE_ALONE = 0.2  # a piece that is this often the whole text is a message
_CHARACTERS_READ = 6000  # from each end of a text
_LEADING_MENTIONS = re.compile(r"\W{0,3}(?:rt )?(?:@\w+\W{1,3})+")
# Words by which a writer points at text that is pasted below.
_POINTER = re.compile(
    r":\s*$|(?:\b(?:this|these|following|below|message|error|warning|says|said|shows)\b"
    r"|이런|다음|아래|오류|에러|메시지|यह|नीचे|संदेश|त्रुटि)(?!: +\S)"
)
# How a pasted error starts. It is what its sender has to say, however many others paste it too.
_FAILURE = re.compile(
    r"^\W*(?:error|fatal)\b|\b(?:\w*exception|could not|couldn't|failed|unable to|denied|declined"
    r"|timed out|unavailable|invalid)\b|실패|오류가|विफल"
)
_FULL_STOPS = tuple(".!?।。！？")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")


@dataclass(frozen=True)
class _Use:
    """One text's use of a recurring segment."""

    # The words of the text that do not recur, and the recurring blocks that it has.
    message: frozenset[str]
    blocks: frozenset[str]
    is_in_long_block: bool
    is_marginal: bool
    is_pointed_at: bool
    # A short sentence may be a request, as "Please cancel my order." is. A heading or a field is not.
    is_sentence: bool
    is_heading: bool


def find_boilerplate(texts: Iterable[str]) -> set[str]:
    """The keys of the pieces to ignore. `texts` come from `without_syntax`, in lower case."""
    distinct = sorted({_both_ends(text) for text in texts})
    split = [[segment for segment in segments(text) if segment.words] for text in distinct]
    counts = Counter(key for own in split for key in {segment.key for segment in own})
    uses: dict[str, list[_Use]] = defaultdict(list)
    for own in split:
        for key, use in dict(_uses(own, counts)).items():
            uses[key].append(use)
    # The same few words around two different blocks introduce them, and are not the message.
    blocks_around = defaultdict(set)
    for use in (use for own in uses.values() for use in own if use.blocks):
        blocks_around[use.message].add(use.blocks)
    introductions = {
        message
        for message, seen in blocks_around.items()
        if len(seen) > 1 and not frozenset.intersection(*seen)
    }
    found = {key for key, own in uses.items() if _is_boilerplate(own, len(distinct), introductions)}
    numbers = Counter(
        key
        for own in split
        for key in {
            segment.key_of(number)
            for segment in own
            if segment.key in found
            for number in segment.numbers
        }
    )
    return (
        found
        | {key for key, count in numbers.items() if count >= _MESSAGES_FOR_LONG}
        | _addresses(distinct)
    )


def _both_ends(text: str) -> str:
    return (
        text
        if len(text) <= 2 * _CHARACTERS_READ
        else f"{text[:_CHARACTERS_READ]}\n{text[-_CHARACTERS_READ:]}"
    )


def _words(segment: Segment) -> list[str]:
    """Without numbers. In scripts that have no spaces, two characters count as a word."""
    words = [word for word in segment.words if word.isalpha() or not any(map(str.isdigit, word))]
    if segment.text.isascii():
        return words
    return [
        part
        for word in words
        for part in (re.findall("..?", word) if _UNSPACED.match(word) else [word])
    ]


def _uses(own: Sequence[Segment], counts: Counter[str]) -> Iterator[tuple[str, _Use]]:
    recurs = [counts[segment.key] >= _MESSAGES_FOR_LONG for segment in own]
    if not any(recurs):
        return
    words = list(map(_words, own))
    message = frozenset(word for at in range(len(own)) if not recurs[at] for word in words[at])
    labels = len(
        {segment.key for at, segment in enumerate(own) if recurs[at] and segment.kind == LABEL}
    )

    def is_slot(at: int) -> bool:
        """A speaker or a greeting, which differs from copy to copy of one script."""
        return not recurs[at] and len(words[at]) <= 3 and own[at].text.endswith((",", ":"))

    def block_length(at: int) -> int:
        """Its words and those of its neighbours. A whole sentence does not count far commoner ones."""
        is_sentence = len(words[at]) >= 4 or at == 0
        most = 2 * counts[own[at].key] if is_sentence and own[at].kind != LABEL else float("inf")
        length = len(words[at])
        for step in (-1, 1):
            near = at + step
            while length < _LONG_BLOCK and 0 <= near < len(own):
                if recurs[near] and counts[own[near].key] <= most:
                    length += len(words[near])
                elif not is_slot(near):
                    break
                near += step
        return length

    is_long = [recurs[at] and block_length(at) >= _LONG_BLOCK for at in range(len(own))]
    # What is in exactly as many texts as a block belongs to the same frame, however far from it.
    frames = {counts[segment.key] for at, segment in enumerate(own) if is_long[at]}
    for at, segment in enumerate(own):
        is_long[at] |= counts[segment.key] >= _MESSAGES_FOR_SHORT and counts[segment.key] in frames
    blocks = frozenset(segment.key for at, segment in enumerate(own) if is_long[at])
    before = None  # the last segment of the text's own
    is_failure = False  # whether this line starts as an error does
    for at, segment in enumerate(own):
        if at == 0 or own[at - 1].ends_line or not recurs[at - 1]:
            is_failure = recurs[at] and bool(_FAILURE.search(segment.text))
        if not recurs[at]:
            before = None if is_slot(at) and not segment.ends_line else segment
            continue
        if at > 0 and own[at - 1] is before and not before.ends_line and segment.text.endswith(":"):
            before = segment  # the writer's own line ends with it, as in "… It shows this:"
        # A field of a form, or a line such as "Sent from my phone" that stands apart from a longer message.
        is_field = labels > 1 and (
            segment.kind == LABEL or (len(words[at]) < 4 and at > 0 and recurs[at - 1])
        )
        is_aside = (
            segment.kind in (LINE, LABEL)
            and segment.ends_line
            and len(message) > max(len(words[at]), 4)
        )
        is_aside &= at > 0 or segment.text.endswith((",", ":"))  # a first line may be the subject
        is_frame = segment.kind == STACK_FRAME
        is_pointed_at = not is_frame and (
            is_failure or bool(before and labels < 2 and _POINTER.search(before.text))
        )
        is_sentence = not is_field and segment.text.endswith(_FULL_STOPS)
        yield (
            segment.key,
            _Use(
                message,
                blocks,
                is_long[at] or is_frame,
                is_field or is_aside,
                is_pointed_at,
                is_sentence,
                at == 0 and segment.ends_line and not is_sentence,
            ),
        )


def _is_boilerplate(uses: list[_Use], texts: int, introductions: set[frozenset[str]]) -> bool:
    if sum(not use.message for use in uses) >= _SHARE_ALONE * len(uses) and not any(
        len(use.blocks) > 1 for use in uses
    ):
        return False
    if 2 * sum(use.is_pointed_at for use in uses) > len(uses):
        return False
    uses = [use for use in uses if len(use.message) >= 2 and use.message not in introductions]
    if _has_different_messages((use for use in uses if use.is_in_long_block), _MESSAGES_FOR_LONG):
        return True
    if len(uses) >= _SHARE_FOR_FRAME * texts:
        marginal = [use for use in uses if use.is_marginal or use.is_heading]
    else:
        marginal = [use for use in uses if use.is_marginal and not use.is_sentence]
    return len(marginal) >= _SHARE_FOR_SHORT * texts and _has_different_messages(
        marginal, _MESSAGES_FOR_SHORT
    )


def _has_different_messages(uses: Iterable[_Use], needed: int) -> bool:
    different: list[frozenset[str]] = []
    for use in uses:
        if all(
            2 * len(use.message & other) < max(len(use.message), len(other)) for other in different
        ):
            different.append(use.message)
            if len(different) == needed:
                return True
    return False


def _addresses(texts: Sequence[str]) -> set[str]:
    """The accounts that many messages are addressed to, and the hosts that many links lead to."""
    anywhere = Counter(found for text in texts for found in set(mentions_and_hosts(text)))
    leading = Counter(
        found
        for text in texts
        if (start := _LEADING_MENTIONS.match(text))
        for found in set(mentions_and_hosts(start[0]))
    )
    needed = max(_MESSAGES_FOR_SHORT, _SHARE_FOR_SHORT * len(texts))
    return {
        piece_key(found)
        for found, count in anywhere.items()
        if (count if found.startswith(HOST) else leading[found]) >= needed
        or count >= max(needed, _SHARE_FOR_MENTION_ANYWHERE * len(texts))
    }
