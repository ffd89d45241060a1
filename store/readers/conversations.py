"""Reads a conversation that is given as a list of turns, and picks out what the customer said."""

import ast
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from store.text.speakers import AGENTS, CUSTOMERS, role_name, same_name

# In order of preference. A turn may have several, such as a role and a name.
_SPEAKER_KEYS = """role author_type sender_type speaker from author sender sender_name author_name participant
    user username name""".split()
_CONTENT_KEYS = "content text value body message utterance parts".split()
_MAX_SPEAKERS_NAMED = 8


class Turn(NamedTuple):
    # What the speaker is called, such as a role and a name.
    names: list[str]
    text: str

    @property
    def speaker(self) -> str:
        return self.names[0]

    def is_among(self, roles: frozenset[str]) -> bool:
        return any(role_name(name) in roles for name in self.names)


def turns_of(value: Any) -> list[Turn]:
    """Returns the turns that have a text, or none if the value is not a conversation."""
    if isinstance(value, str):
        if not value.startswith("[{"):
            return []
        # A CSV cell has the list as JSON, or as Python prints it if pandas wrote the file.
        with suppress(ValueError, SyntaxError, RecursionError, TypeError):
            value = ast.literal_eval(value) if value.startswith("[{'") else json.loads(value)
    items = value.tolist() if getattr(value, "dtype", None) == "object" else value
    if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
        return []
    if any("value" in item and "from" not in item for item in items):
        return []  # pairs of a name and a value, such as a ticket's custom fields
    turns = [Turn(_names(item), _content(item)) for item in items]
    return (
        [turn for turn in turns if turn.text.strip()] if all(turn.names for turn in turns) else []
    )


def _names(turn: Mapping[str, Any]) -> list[str]:
    values = [turn.get(key) for key in _SPEAKER_KEYS]
    values = [
        part
        for value in values
        for part in (
            map(value.get, ("role", "type", "name")) if isinstance(value, Mapping) else [value]
        )
    ]
    # "type" names the speaker in LangChain's messages, and the kind of entry elsewhere.
    if role_name(str(turn.get("type"))) in CUSTOMERS | AGENTS:
        values.append(turn["type"])
    return [str(value) for value in values if isinstance(value, str | int) and value != ""]


def _content(value: Any, depth: int = 0) -> str:
    """A turn's text, which may be a list of parts, some of them images."""
    if isinstance(value, Mapping) and depth < 4:
        return next(
            filter(None, (_content(value.get(key), depth + 1) for key in _CONTENT_KEYS)), ""
        )
    if isinstance(value, list) and depth < 4:
        return "\n".join(filter(None, (_content(part, depth + 1) for part in value)))
    return value if isinstance(value, str) else ""


def customer_text(turns: Sequence[Turn], speakers: Sequence[str]) -> str:
    """Joins the turns of `speakers`, or else the customer's. Raises ValueError if it is unclear who that is.

    A speaker that starts with "!" stands for everyone else.
    """
    wanted, unwanted = (
        {
            same_name(name.removeprefix("!"))
            for name in speakers
            if name.startswith("!") == is_negated
        }
        for is_negated in (False, True)
    )
    others = [
        turn
        for turn in turns
        if not turn.is_among(AGENTS) and unwanted.isdisjoint(map(same_name, turn.names))
    ]
    if wanted:
        chosen = [turn for turn in turns if not wanted.isdisjoint(map(same_name, turn.names))]
    else:
        chosen = [turn for turn in others if turn.is_among(CUSTOMERS)]
        if not chosen and not unwanted and len({same_name(turn.speaker) for turn in others}) > 1:
            raise ValueError(
                f"its customer could be {speaker_list(others)}; name them with --speaker"
            )
        chosen = chosen or others
    return "\n".join(turn.text for turn in chosen)


def speaker_list(turns: Iterable[Turn]) -> str:
    speakers = list(dict.fromkeys(turn.speaker[:60] for turn in turns))
    more = ["others"] if len(speakers) > _MAX_SPEAKERS_NAMED else []
    return " or ".join([*speakers[:_MAX_SPEAKERS_NAMED], *more])
