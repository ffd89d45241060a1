"""`boilerplate`: lists the recurring text that is hidden from the model, and keeps or ignores a piece."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

from store.context import Context
from store.documents.reembed import change_rules, sample_texts, upgrade_rules
from store.documents.results import Boilerplate
from store.errors import NotFound
from store.text.boilerplate import (
    LINK_HOST,
    MENTION,
    STACK_FRAME,
    mentions_and_hosts,
    piece_key,
    segments,
)
from store.text.preparation import BOILERPLATE_SAMPLE, Preparation
from store.text.syntax import HOST

_ID_LENGTH = 8


@dataclass(frozen=True)
class Piece:
    """Segments that always come together, such as the sentences of one footer."""

    keys: tuple[str, ...]
    kind: str
    text: str
    # How many of the texts contain it.
    texts: int

    @property
    def id(self) -> str:
        return min(self.keys)[:_ID_LENGTH]


def find_pieces(rules: Preparation, texts: Iterable[str], keys: Set[str]) -> list[Piece]:
    """Finds these keys in the texts and groups them into pieces, those with the most words in all first."""
    wordings: dict[str, tuple[str, str]] = {}
    text_numbers: dict[str, set[int]] = defaultdict(set)
    for number, plain in enumerate(map(rules.plain, texts if keys else ())):
        occurrences = [
            (s.key, STACK_FRAME if s.kind == STACK_FRAME else "text", s.wording(rules.learned))
            for s in segments(plain)
            if s.key in keys
        ]
        occurrences += [
            (piece_key(name), LINK_HOST if name.startswith(HOST) else MENTION, name)
            for name in mentions_and_hosts(plain)
        ]
        for key, kind, wording in occurrences:
            if key in keys:
                wordings.setdefault(key, (kind, wording.replace(HOST, "")))
                text_numbers[key].add(number)
    keys_by_piece = defaultdict(list)
    for key, (kind, _) in wordings.items():
        keys_by_piece[kind, key in rules.kept, frozenset(text_numbers[key])].append(key)
    pieces = [
        Piece(
            tuple(piece_keys), kind, " ".join(wordings[key][1] for key in piece_keys), len(numbers)
        )
        for (kind, _, numbers), piece_keys in keys_by_piece.items()
    ]
    return sorted(pieces, key=lambda piece: (-piece.texts * len(piece.text.split()), piece.id))


def boilerplate(context: Context, keep: Sequence[str], ignore: Sequence[str]) -> list[Boilerplate]:
    if keep or ignore:
        upgrade_rules(context)
    rules = context.current().preparation
    pieces = find_pieces(rules, sample_texts(context, BOILERPLATE_SAMPLE), rules.learned)
    by_id = {piece.id: piece for piece in pieces}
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
        Boilerplate(piece.id, piece.kind, piece.texts, piece.keys[0] not in rules.kept, piece.text)
        for piece in pieces
    ]
