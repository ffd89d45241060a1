"""The choices for loading a file, and what is said about a load, in the words of its form."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from store import Preview
from store.errors import StoreError
from store.support.wording import counted
from store.web.requests import Name

Role = Literal["text", "id", "date", "keep", "exclude"]
# The control that stands for each option of `ingest`.
CONTROLS = {
    "text": "The text",
    "id": "The id",
    "no-id": "A field",
    "date": "The date",
    "date-format": "Order of dates",
    "sheet": "Sheet",
    "encoding": "Encoding",
    "no-header": "The first row is data",
    "speaker": "The customer is called",
    "source": "This file is",
    "id-prefix": "Put before every id",
    "replace": "Allow overwriting",
    "prune": "Remove what is gone",
}
_OPTION = re.compile(r"--([a-z][a-z-]+)(?: (?:NAME|'[^']*'))?")


class Choices(BaseModel):
    upload: Name
    sheet: Name = ""
    encoding: Name = ""
    no_header: bool = False
    speaker: Name = ""
    dates: Literal["", "day-first", "month-first"] = ""
    id_prefix: Name = ""
    replace: bool = False
    prune: bool = False
    # The stored source that this file is a new export of, or the file's name to add a new source.
    source: Name = ""
    # The roles that the person changed, each after its column's number, as in "2:exclude". The other columns
    # get the roles that are usual in the collection, so those change with it.
    changed: list[Annotated[str, Field(pattern=r"^\d{1,3}:(text|id|date|keep|exclude)$")]] = []

    def reading(self, path: Path) -> dict[str, Any]:
        """The options of `preview`. Each upload lands in a new folder, so the file's name alone is its source."""
        return {
            "source": self.source or path.name,
            "sheet": self.sheet or None,
            "encoding": self.encoding or None,
            "no_header": self.no_header,
            "speaker": [name.strip() for name in self.speaker.split(",") if name.strip()],
        }

    def roles(self, preview: Preview) -> list[str]:
        changed = dict(item.split(":") for item in self.changed)
        return [changed.get(str(number), role) for number, role in enumerate(usual_roles(preview))]

    def options(self, path: Path, preview: Preview) -> dict[str, Any]:
        """The options of `ingest`."""
        options = self.reading(path) | {
            "sheet": preview.sheet if preview.has_choice else self.sheet or None,
            "date_format": self.dates or None,
            "id_prefix": self.id_prefix or None,
            "replace": self.replace,
            "prune": self.prune,
        }
        return options | (
            _columns(preview.columns, self.roles(preview)) if preview.has_choice else {}
        )

    def fingerprint(self, collection: str) -> str:
        """Tells whether these are the choices that the person saw the effect of. That of `prune` is always shown."""
        return hashlib.sha256(
            f"{collection} {self.model_dump(exclude={'prune'})}".encode()
        ).hexdigest()[:16]


class Submitted(Choices):
    collection: Name
    # For each column: its role now, and the one that was usual.
    role: list[Role] = []
    usual: list[Role] = []
    # What `layout` was when the page listed the columns, and what `fingerprint` was.
    listed: Name | None = None
    checked: Name | None = None

    def choices(self) -> Choices:
        choices = Choices(**self.model_dump())
        if self.listed in (None, layout(choices)):
            usual = dict(enumerate(self.usual))
            choices.changed = [
                f"{number}:{role}"
                for number, role in enumerate(self.role)
                if role != usual.get(number)
            ]
        return choices


def layout(choices: Choices) -> str:
    """The choices that decide which columns there are."""
    return f"{choices.sheet}/{choices.no_header}"


def usual_roles(preview: Preview) -> list[str]:
    roles = dict.fromkeys(preview.excluded, "exclude") | {
        preview.date or "": "date",
        preview.id or "": "id",
    }
    return [
        "text" if column in preview.text else roles.get(column or "?", "keep")
        for column in preview.columns
    ]


def _columns(names: list[str], roles: list[str]) -> dict[str, Any]:
    text, ids, dates, fields, excluded = (
        [name for name, given in zip(names, roles, strict=True) if given == role]
        for role in ("text", "id", "date", "keep", "exclude")
    )
    if not text:
        raise StoreError("Choose at least one column as the text.")
    if len(ids) > 1 or len(dates) > 1:
        raise StoreError("Only one column can be the id, and only one the date.")
    return {
        "text": text,
        "id": ids[0] if ids else None,
        "no_id": not ids,
        "date": dates[0] if dates else "",
        "keep": fields,
        "exclude": excluded or [""],
    }


def in_form_words(message: str) -> str:
    """Puts the form's controls in the place of the command's options."""
    return _OPTION.sub(
        lambda option: f"“{CONTROLS[option[1]]}”" if option[1] in CONTROLS else option[0], message
    )


def explained(error: StoreError, path: Path) -> str:
    """The error's cause, and its advice if the form can follow it."""
    advice = in_form_words(error.advice)
    is_for_the_form = advice != error.advice and not re.search(r"--|`|\B-c\b", advice)
    return f"{in_form_words(error.cause)} {advice if is_for_the_form else ''}".replace(
        f"{path.parent}/", ""
    ).strip()


def summary(counts: Mapping[str, int]) -> list[str]:
    """Sentences about the counts of a load. They read the same before it and after."""
    outcomes = {
        "added": "added",
        "updated": "overwritten",
        "unchanged": "already there",
        "blank": "blank",
        "blocked": "blocked",
        "set_aside": "rejected",
    }
    parts = ", ".join(
        f"{counts[name]:,} {word}" for name, word in outcomes.items() if name in counts
    )
    further = {
        "emptied": ("stored text", "left empty, since the file has no text there"),
        "pruned": ("stored row", "removed as gone from the file"),
        "unreadable_dates": ("date", "not readable, which leaves the document undated"),
    }
    return [
        f"{counted(counts.get('read', 0), 'row')}{': ' if parts else ''}{parts}.",
        *(
            f"{counted(counts[name], noun)} {rest}."
            for name, (noun, rest) in further.items()
            if name in counts
        ),
    ]
