"""`boilerplate`: lists the recurring text that is hidden from the model, and keeps or ignores a piece."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

from store.context import Context
from store.documents.reembed import change_rules, sample_texts, upgrade_rules
from store.documents.results import Boilerplate
from store.errors import NotFound
from store.text.boilerplate import (
    LINK_HOST,
    MENTION,
    RUN,
    STACK_FRAME,
    Parsed,
    Piece,
    as_answer,
    mentions_and_hosts,
    piece_key,
)
from store.text.folding import fold
from store.text.preparation import BOILERPLATE_SAMPLE, Preparation
from store.text.syntax import HOST

_ID_LENGTH = 8
ANSWER = "answer"


@dataclass(frozen=True)
class Block:
    """Pieces that stand together, such as all those of one footer."""

    keys: tuple[str, ...]
    kind: str
    text: str
    # How many of the texts contain it.
    texts: int = 0

    @property
    def id(self) -> str:
        return min(self.keys)[:_ID_LENGTH]


def find_blocks(rules: Preparation, texts: Iterable[str], keys: Set[str]) -> list[Block]:
    """Finds these keys in the texts and groups them into blocks, those with the most words in all first.

    Where copies of a block differ, the commonest one is listed, and the others only for the keys that it lacks.
    """
    copies: Counter[Block] = Counter()
    texts_with: Counter[str] = Counter()
    for plain in map(rules.plain, texts if keys else ()):
        found = list(_blocks_in(plain, keys, rules.kept))
        copies.update(found)
        texts_with.update({key for block in found for key in block.keys})
    blocks, listed = [], set[str]()
    for block in sorted(copies, key=lambda block: (-copies[block] * len(block.keys), block.text)):
        if new := tuple(key for key in block.keys if key not in listed):
            listed.update(new)
            blocks.append(replace(block, keys=new, texts=min(texts_with[key] for key in new)))
    return sorted(blocks, key=lambda block: (-block.texts * len(block.text.split()), block.id))


def _blocks_in(plain: str, keys: Set[str], kept: Set[str]) -> Iterator[Block]:
    for name in mentions_and_hosts(plain):
        if piece_key(name) in keys:
            yield Block(
                (piece_key(name),), LINK_HOST if HOST in name else MENTION, name.replace(HOST, "")
            )
    text = Parsed(plain)
    answers = {as_answer(piece.key): piece for piece in text.pieces if piece.kind != RUN}
    pieces = [*text.pieces, *(piece._replace(key=key) for key, piece in answers.items())]

    def kind_and_choice(piece: Piece) -> tuple[str, bool]:
        kind = (
            ANSWER if piece.key in answers else STACK_FRAME if piece.kind == STACK_FRAME else "text"
        )
        return kind, piece.key in kept

    for (kind, _), alike in groupby(
        sorted(piece for piece in pieces if piece.key in keys), kind_and_choice
    ):
        touching: list[list[Piece]] = []
        end = -1
        for piece in alike:
            if piece.start > end:
                touching.append([])
            touching[-1].append(piece)
            end = max(end, piece.end)
        for group in touching:
            yield Block(tuple(piece.key for piece in group), kind, _wording(text, group))


def _wording(text: Parsed, pieces: Sequence[Piece]) -> str:
    """A number that varies is shown as "#", since it may be someone's order or phone."""
    recurring = {index for piece in pieces for index in text.indices(piece)}
    parts, position = [], text.extents[pieces[0].start][0]
    for index in range(pieces[0].start, max(piece.end for piece in pieces)):
        part = text.text[position : (position := text.extents[index][1])]
        parts.append(part if index in recurring else re.sub(r"\w.*\w|\w", "#", part))
    return " ".join(fold("".join(parts)).split())


def boilerplate(context: Context, keep: Sequence[str], ignore: Sequence[str]) -> list[Boilerplate]:
    if keep or ignore:
        upgrade_rules(context)
    rules = context.current().preparation
    blocks = find_blocks(rules, sample_texts(context, BOILERPLATE_SAMPLE), rules.learned)
    by_id = {block.id: block for block in blocks}
    for id_ in (*keep, *ignore):
        if id_ not in by_id:
            raise NotFound(
                f"There is no piece '{id_}' of boilerplate.", "`store boilerplate` lists them."
            )
    if keep or ignore:
        to_keep, to_ignore = (
            {key for id_ in ids for key in by_id[id_].keys} for ids in (keep, ignore)
        )
        rules = change_rules(
            context, lambda stored: replace(stored, kept=stored.kept - to_ignore | to_keep)
        ).preparation
    return [
        Boilerplate(block.id, block.kind, block.texts, block.keys[0] not in rules.kept, block.text)
        for block in blocks
    ]
