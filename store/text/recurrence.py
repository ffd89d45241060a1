"""Learns which pieces of text are boilerplate: those that recur around otherwise different messages.

Recurring is not enough, since a common complaint or a pasted error recurs too. So a piece must be part of a
long block or look like a line of a form or a signature, and the rest of each text must be a message of its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from store.text.boilerplate import (
    LABEL,
    LINE,
    LONG_BLOCK,
    NUMBER,
    STACK_FRAME,
    Parsed,
    Piece,
    as_answer,
    mentions_and_hosts,
    piece_key,
)
from store.text.pasting import is_pasted
from store.text.syntax import HOST

_MESSAGES_FOR_LONG = 5  # different messages that a long block must occur with
# Several people may write the same short line, so it needs more messages, and a share of all texts.
_MESSAGES_FOR_SHORT = 10
_SHARE_FOR_SHORT = 0.02
# A mention that does not open the text may be an annotation, so it needs a larger share of the texts.
_SHARE_FOR_MENTION_ANYWHERE = 0.1
# A piece in this share of the texts tells none of them apart. Words belong to one block if their numbers of
# texts are this alike, so a form's answers and the sentence that follows a frame are not part of it.
_NEARLY_ALL = 0.8
_SHARE_ALONE = 0.2  # a piece that is the whole text in this share of its uses is a message
_SHORTEST_MESSAGE = 4  # words; fewer may be a greeting with a name
_LONGEST_SLOT = 3  # words, such as a name or a date, that may differ within a block
_CHARACTERS_READ = 6000  # from each end of a text
_CHARACTERS_SAMPLED = 5_000_000  # in all
_LEADING_MENTIONS = re.compile(r"\W{0,3}(?:rt )?(?:@\w+\W{1,3})+")
_FULL_STOPS = tuple(".!?।。")


class _Use(NamedTuple):
    """One text's use of a recurring piece."""

    # The text's words that are far less common than the piece.
    message: frozenset[str]
    is_in_long_block: bool
    is_pasted: bool
    # It looks like a line of a form or a signature, rather than a subject or a request.
    is_marginal: bool
    # It follows something commoner, as each of a form's answers follows its label.
    is_answer: bool


def find_boilerplate(texts: Iterable[str]) -> set[str]:
    """Returns the keys of the pieces to ignore. `texts` must come from `without_syntax`, in lower case."""
    shuffled = sorted({_both_ends(text) for text in texts}, key=piece_key)
    sample = shuffled[: sum(size <= _CHARACTERS_SAMPLED for size in accumulate(map(len, shuffled)))]
    parsed = list(map(Parsed, sample))
    counts = Counter(key for text in parsed for key in {piece.key for piece in text.pieces})
    uses: dict[str, list[_Use]] = defaultdict(list)
    for text in parsed:
        for key, use in dict(_uses(text, counts)).items():
            uses[key].append(use)
    return _addresses(shuffled) | {
        as_answer(key) if _is_answer(key_uses) else key
        for key, key_uses in uses.items()
        if _is_boilerplate(key_uses, len(sample))
    }


def _both_ends(text: str) -> str:
    return (
        text
        if len(text) <= 2 * _CHARACTERS_READ
        else f"{text[:_CHARACTERS_READ]}\n{text[-_CHARACTERS_READ:]}"
    )


def _uses(text: Parsed, counts: Counter[str]) -> Iterator[tuple[str, _Use]]:
    """Yields the key of each recurring piece of one text, and how the text uses it."""
    recurring = [piece for piece in text.pieces if counts[piece.key] >= _MESSAGES_FOR_LONG]
    # For each word, the most texts that share a piece around it.
    support = [0] * len(text.words)
    for piece in sorted(recurring, key=lambda piece: counts[piece.key]):
        for index in text.indices(piece):
            support[index] = counts[piece.key]
    labels = sum(piece.kind == LABEL for piece in recurring)

    @cache
    def around(count: int) -> tuple[frozenset[str], dict[int, list[int]]]:
        """The message beside a piece that is in `count` texts, and each word's block at that count."""
        message = frozenset(
            word
            for word, texts in zip(text.words, support, strict=True)
            if 2 * texts < count and word != "0"
        )
        return message, _blocks(support, count)

    for piece in recurring:
        count, indices = counts[piece.key], text.indices(piece)
        message, blocks = around(count)
        block = blocks[indices[0]]
        is_frame, is_long = piece.kind == STACK_FRAME, len(block) >= LONG_BLOCK
        is_answer = (
            piece.kind in (LINE, NUMBER)
            and not is_long
            and _follows_commoner(support, piece, count)
        )
        is_marginal = is_answer if piece.kind == NUMBER else _is_marginal(text, piece, labels)
        yield (
            piece.key,
            _Use(
                message,
                is_frame or is_long,
                not is_frame and _is_pasted(text, block if is_long else indices),
                is_marginal and len(message) > len(indices),
                is_answer,
            ),
        )


def _follows_commoner(support: Sequence[int], piece: Piece, count: int) -> bool:
    above = takewhile(bool, reversed(support[max(0, piece.start - LONG_BLOCK) : piece.start]))
    return any(_NEARLY_ALL * texts > count for texts in above)


def _blocks(support: Sequence[int], count: int) -> dict[int, list[int]]:
    """For each word that is in about `count` texts or more: the words of its block that are in about as many."""
    blocks: dict[int, list[int]] = {}
    block: list[int] = []
    previous = 0
    for index, texts in enumerate(support):
        if texts >= _NEARLY_ALL * count:
            if index - previous > _LONGEST_SLOT + 1:
                block = []
            if _NEARLY_ALL * texts <= count:
                block.append(index)
            blocks[index], previous = block, index
    return blocks


def _is_pasted(text: Parsed, block: Sequence[int]) -> bool:
    """A block that opens the text and runs on into the writer's sentence is a frame, whatever it says."""
    end = text.extents[block[-1]][1]
    runs_on = not text.text[:end].endswith(_FULL_STOPS) and text.text[end : end + 1] == " "
    return not (block[0] == 0 and runs_on) and is_pasted(text.text, text.extents[block[0]][0])


def _is_marginal(text: Parsed, piece: Piece, labels: int) -> bool:
    if piece.kind == LABEL:
        return labels > 1 or text.text.startswith("\n", text.extents[piece.end - 1][1])
    wording = text.wording(piece.start, piece.end)
    is_subject = piece.start == 0 and not wording.endswith(",")
    return piece.kind == LINE and not (is_subject or wording.endswith(_FULL_STOPS))


def _is_boilerplate(uses: list[_Use], texts: int) -> bool:
    is_message = sum(not use.message for use in uses) >= _SHARE_ALONE * len(uses)
    if is_message or 2 * sum(use.is_pasted for use in uses) > len(uses):
        return False
    if _has_different_messages((use for use in uses if use.is_in_long_block), _MESSAGES_FOR_LONG):
        return True
    marginal = [use for use in uses if use.is_marginal or len(uses) >= _NEARLY_ALL * texts]
    needed = (
        _MESSAGES_FOR_LONG if _is_answer(uses) else _MESSAGES_FOR_SHORT
    )  # an answer is not lost
    return len(marginal) >= _SHARE_FOR_SHORT * texts and _has_different_messages(marginal, needed)


def _is_answer(uses: list[_Use]) -> bool:
    return 2 * sum(use.is_answer for use in uses) > len(uses)


def _has_different_messages(uses: Iterable[_Use], needed: int) -> bool:
    """Whether at least `needed` of the uses have messages that mostly differ in their words."""
    different: list[frozenset[str]] = []
    for use in uses:
        if len(use.message) >= _SHORTEST_MESSAGE and all(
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
