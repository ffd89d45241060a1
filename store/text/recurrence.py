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

_LONG_BLOCK = 15  # words; a repeated block this long was copied, not written twice by chance
_MESSAGES_FOR_LONG = 5  # different messages that a long block must occur with
# Several people may write the same short line, so it needs more messages, and a share of all texts.
_MESSAGES_FOR_SHORT = 10
_SHARE_FOR_SHORT = 0.02
# A mention that does not open the text may be an annotation, so it needs a larger share of the texts.
_SHARE_FOR_MENTION_ANYWHERE = 0.1
_SHARE_FOR_FRAME = 0.8  # a piece in this share of the texts tells none of them apart
_SHARE_ALONE = 0.2  # a piece that is the whole text in this share of its uses is a message
_CHARACTERS_READ = 6000  # from each end of a text
_LEADING_MENTIONS = re.compile(r"\W{0,3}(?:rt )?(?:@\w+\W{1,3})+")
# Words by which a writer points at text that is pasted below.
_POINTER = re.compile(
    r":\s*$|(?:\b(?:this|these|following|below|message|error|warning|says|said|shows)\b"
    r"|이런|다음|아래|오류|에러|메시지|यह|नीचे|संदेश|त्रुटि)(?!: +\S)"
)
# How a pasted error starts. It is part of the sender's message, however many others paste it too.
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
    """Returns the keys of the pieces to ignore. `texts` must come from `without_syntax`, in lower case."""
    distinct = sorted({_both_ends(text) for text in texts})
    segmented = [[segment for segment in segments(text) if segment.words] for text in distinct]
    counts = Counter(
        key for text_segments in segmented for key in {segment.key for segment in text_segments}
    )
    uses: dict[str, list[_Use]] = defaultdict(list)
    for text_segments in segmented:
        for key, use in dict(_uses(text_segments, counts)).items():
            uses[key].append(use)
    # The same few words around two different blocks introduce them, and are not the message.
    blocks_around = defaultdict(set)
    for use in (use for key_uses in uses.values() for use in key_uses if use.blocks):
        blocks_around[use.message].add(use.blocks)
    introductions = {
        message
        for message, seen in blocks_around.items()
        if len(seen) > 1 and not frozenset.intersection(*seen)
    }
    boilerplate = {
        key
        for key, key_uses in uses.items()
        if _is_boilerplate(key_uses, len(distinct), introductions)
    }
    numbers = Counter(
        key
        for text_segments in segmented
        for key in {
            segment.key_of(number)
            for segment in text_segments
            if segment.key in boilerplate
            for number in segment.numbers
        }
    )
    return (
        boilerplate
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
    """Returns a segment's words without numbers. In scripts that have no spaces, two characters count as a word."""
    words = [word for word in segment.words if word.isalpha() or not any(map(str.isdigit, word))]
    if segment.text.isascii():
        return words
    return [
        part
        for word in words
        for part in (re.findall("..?", word) if _UNSPACED.match(word) else [word])
    ]


def _uses(text_segments: Sequence[Segment], counts: Counter[str]) -> Iterator[tuple[str, _Use]]:
    """Yields the key of each recurring segment of one text, and how the text uses it."""
    recurs = [counts[segment.key] >= _MESSAGES_FOR_LONG for segment in text_segments]
    if not any(recurs):
        return
    words = list(map(_words, text_segments))
    message = frozenset(
        word for index in range(len(text_segments)) if not recurs[index] for word in words[index]
    )
    labels = len(
        {
            segment.key
            for index, segment in enumerate(text_segments)
            if recurs[index] and segment.kind == LABEL
        }
    )

    def is_slot(index: int) -> bool:
        """Whether the segment is a speaker or a greeting, which differs from copy to copy of one script."""
        return (
            not recurs[index]
            and len(words[index]) <= 3
            and text_segments[index].text.endswith((",", ":"))
        )

    def block_length(index: int) -> int:
        """Counts the words in the run of recurring segments around this one.

        For a whole sentence, the run ends at a neighbour that is more than twice as common.
        """
        is_sentence = len(words[index]) >= 4 or index == 0
        max_count = (
            2 * counts[text_segments[index].key]
            if is_sentence and text_segments[index].kind != LABEL
            else float("inf")
        )
        length = len(words[index])
        for step in (-1, 1):
            neighbour = index + step
            while length < _LONG_BLOCK and 0 <= neighbour < len(text_segments):
                if recurs[neighbour] and counts[text_segments[neighbour].key] <= max_count:
                    length += len(words[neighbour])
                elif not is_slot(neighbour):
                    break
                neighbour += step
        return length

    is_long = [
        recurs[index] and block_length(index) >= _LONG_BLOCK for index in range(len(text_segments))
    ]
    # A segment that is in exactly as many texts as a long block is part of the same template, wherever it is.
    template_counts = {
        counts[segment.key] for index, segment in enumerate(text_segments) if is_long[index]
    }
    for index, segment in enumerate(text_segments):
        is_long[index] |= (
            counts[segment.key] >= _MESSAGES_FOR_SHORT and counts[segment.key] in template_counts
        )
    blocks = frozenset(segment.key for index, segment in enumerate(text_segments) if is_long[index])
    last_written = None  # the last segment that the writer wrote, as opposed to a recurring one
    is_failure = False  # whether this line starts as an error does
    for index, segment in enumerate(text_segments):
        if index == 0 or text_segments[index - 1].ends_line or not recurs[index - 1]:
            is_failure = recurs[index] and bool(_FAILURE.search(segment.text))
        if not recurs[index]:
            last_written = None if is_slot(index) and not segment.ends_line else segment
            continue
        if (
            index > 0
            and text_segments[index - 1] is last_written
            and not last_written.ends_line
            and segment.text.endswith(":")
        ):
            last_written = segment  # the writer's own line ends with it, as in "… It shows this:"
        # A field of a form, or a line such as "Sent from my phone" that stands apart from a longer message.
        is_field = labels > 1 and (
            segment.kind == LABEL or (len(words[index]) < 4 and index > 0 and recurs[index - 1])
        )
        is_aside = (
            segment.kind in (LINE, LABEL)
            and segment.ends_line
            and len(message) > max(len(words[index]), 4)
        )
        is_aside &= index > 0 or segment.text.endswith(
            (",", ":")
        )  # a first line may be the subject
        is_frame = segment.kind == STACK_FRAME
        is_pointed_at = not is_frame and (
            is_failure or bool(last_written and labels < 2 and _POINTER.search(last_written.text))
        )
        is_sentence = not is_field and segment.text.endswith(_FULL_STOPS)
        yield (
            segment.key,
            _Use(
                message,
                blocks,
                is_long[index] or is_frame,
                is_field or is_aside,
                is_pointed_at,
                is_sentence,
                index == 0 and segment.ends_line and not is_sentence,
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
    """Whether at least `needed` of the uses have messages that mostly differ in their words."""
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
    """Returns the keys of the accounts that many messages are addressed to, and of the hosts that many link to."""
    anywhere = Counter(address for text in texts for address in set(mentions_and_hosts(text)))
    leading = Counter(
        address
        for text in texts
        if (start := _LEADING_MENTIONS.match(text))
        for address in set(mentions_and_hosts(start[0]))
    )
    needed = max(_MESSAGES_FOR_SHORT, _SHARE_FOR_SHORT * len(texts))
    return {
        piece_key(address)
        for address, count in anywhere.items()
        if (count if address.startswith(HOST) else leading[address]) >= needed
        or count >= max(needed, _SHARE_FOR_MENTION_ANYWHERE * len(texts))
    }
