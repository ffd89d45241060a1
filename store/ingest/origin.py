"""One source of an ingest: its name, and the options that it is read with.

A source remembers its options, so that the next ingest needs no flags and guesses nothing anew.
"""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from store.db.sources import StoredSource
from store.errors import StoreError
from store.readers.column_names import find_column, is_secret, is_title, plain, role_of
from store.readers.columns import Columns, choose_columns, columns_of_row, require_speakers
from store.readers.conversations import turns_of
from store.readers.dates import DateColumn
from store.readers.options import IngestOptions, listed
from store.readers.table import Table

_MAX_CACHED_LAYOUTS = 1000  # a limit, since every row may have different fields
_ROLES = ("id", "date", "label", "vector")
_REMEMBERED = (
    "text",
    *_ROLES,
    "no_id",
    "exclude",
    "keep",
    "speaker",
    "only",
    "id_prefix",
    "date_format",
    "sheet",
    "no_header",
)


@dataclass
class Origin:
    name: str
    # What messages call it: for a file of a folder or an archive, that file, whatever its source is called.
    shown: str
    # The absolute path of a file or folder.
    location: str | None
    # True for a file or a query, which gives all of the source's rows each time. Rows from Python
    # or standard input only add to the source.
    is_whole: bool
    options: IngestOptions
    columns: Columns
    header: list[str]
    dates: DateColumn
    # How the source was last read, as far as that is known.
    earlier: Mapping[str, Any]
    earlier_header: Sequence[str] | None
    # Text columns that stored documents may still have been read with.
    former_text: tuple[str, ...]
    # Columns that format 1 kept as metadata. Its guesses were narrower, and must not change.
    never_guessed: Set[str]
    # Whether guessed roles are remembered. False where the reader names the columns, or where
    # tables with other columns share the source.
    keeps_guesses: bool
    # Whether a source in another folder has the name that this one would have had.
    has_namesake: bool = False
    # Where the source was last read from, if that is another file and still exists.
    earlier_copy: str | None = None
    # For documents that are whole files: the id of each path.
    file_ids: dict[str, str] = field(default_factory=dict)
    is_followed_table: bool = False
    # For input whose rows have different fields: the columns chosen so far, keyed by the names and
    # types of a row's fields.
    _layout_cache: dict[object, Columns] = field(default_factory=dict)

    def columns_of(self, values: Mapping[str, Any]) -> Columns:
        if not self.columns.is_by_row:
            return self.columns
        fields = (*values, *(bool(turns_of(value)) or type(value) for value in values.values()))
        columns = self._layout_cache.get(fields) or columns_of_row(
            self.columns, self.options, values, self.never_guessed
        )
        if len(self._layout_cache) < _MAX_CACHED_LAYOUTS:
            self._layout_cache[fields] = columns
        return columns

    def secrets_among(self, names: Iterable[str]) -> list[str]:
        """The columns that are left out because their names suggest a password or a key."""
        if self.columns.is_export:
            return []
        allowed = set(map(plain, listed(self.options.keep)))
        return [
            name
            for name in filter(is_secret, names)
            if allowed.isdisjoint((plain(name), plain(name.partition(".")[0])))
        ]

    def describe_columns(self) -> str:
        layouts = self._layout_cache.values() or [self.columns]
        return "; or ".join(list(dict.fromkeys(layout.describe() for layout in layouts))[:3])

    @property
    def id_prefix(self) -> str:
        return self.options.id_prefix or ""

    @property
    def has_unsure_ids(self) -> bool:
        """Whether the id is a guess such as `ticket_id`, from rows that are only a part of their source."""
        guessed = None if self.is_whole or self.options.id else self.columns.id
        return guessed is not None and plain(guessed) != "id"

    @property
    def has_new_text_columns(self) -> bool:
        """Whether a column that the stored documents have as metadata is now the text."""
        was_text = set(self.earlier.get("text") or ())
        return bool(set(self.columns.text) & set(self.earlier_header or ()) - was_text)

    def to_remember(self) -> StoredSource:
        """The source as it is to be stored, with the options for its next ingest."""
        values = {name: getattr(self.options, name) for name in _REMEMBERED}
        columns, options = self.columns, self.options
        values["input_format"] = options.input_format or options.usual_format
        values["encoding"] = options.encoding or options.usual_encoding
        values["never_guessed"] = sorted(self.never_guessed)
        # Rows from Python may have other fields next time, so only what was asked for is kept.
        if self.is_whole and self.keeps_guesses:
            values |= {role: getattr(columns, role) or "" for role in _ROLES}
            values |= {
                "text": columns.text,
                "no_id": not columns.id,
                "former_text": self.former_text,
            }
        # The location is stored only if it ends in the name. Any other name was given with
        # --source, and the path alone must not imply it next time.
        location = self.location if self.location and is_end_of(self.name, self.location) else None
        return StoredSource(self.name, location, values, self.header)


def is_end_of(name: str, location: str) -> bool:
    return unicodedata.normalize("NFC", location).endswith(f"/{name}")


def longer_names(name: str, location: str) -> list[str]:
    """`name`, followed by the names made by putting more and more of its parent folders in front."""
    parts = PurePath(unicodedata.normalize("NFC", location)).parts[1:]
    return [
        name,
        *("/".join(parts[-count:]) for count in range(name.count("/") + 2, len(parts) + 1)),
    ]


def has_moved_away(location: str | None) -> bool:
    """Whether the location is unknown or no longer exists. For a ZIP member, the archive is checked."""
    if location is None:
        return True
    archive, is_member, _ = location.lower().partition(".zip/")
    return not os.path.exists(location[: len(archive) + len(".zip")] if is_member else location)


def namesakes(
    known: Mapping[str, StoredSource], name: str, location: str | None
) -> list[StoredSource]:
    """The stored sources that could be this file, the likeliest first."""
    if location is None:
        return [known[name]] if name in known else []
    same = [source for source in known.values() if source.location == location]
    alike = [
        source
        for source in known.values()
        if PurePath(source.name).name == PurePath(name).name and source.location
    ]
    return same or ([known[name]] if name in known else []) + [
        source for source in alike if source.name != name
    ]


def with_remembered(given: IngestOptions, remembered: Mapping[str, Any]) -> IngestOptions:
    """Fills in the options that were not given from the remembered ones.

    A given option wins, even if it names a column that had another role. Exclusions add up.
    """
    given_columns = {
        *listed(given.text),
        *listed(given.exclude),
        *(getattr(given, role) for role in _ROLES),
    }
    values = {
        name: value
        for name in _REMEMBERED
        if (value := remembered.get(name)) is not None
        and getattr(given, name) in (None, (), [], False)
    }
    values = {
        name: "" if name in _ROLES and value in given_columns else value
        for name, value in values.items()
    }
    if given.id or given.no_id:
        values = {name: value for name, value in values.items() if name not in ("id", "no_id")}
    if given.date is not None and given.date != remembered.get("date"):
        values.pop("date_format", None)
    if "text" in values:
        values["text"] = tuple(name for name in listed(values["text"]) if name not in given_columns)
    still_excluded = [
        name for name in listed(remembered.get("exclude")) if name not in given_columns
    ]
    values["exclude"] = (
        () if "" in listed(given.exclude) else (*still_excluded, *listed(given.exclude))
    )
    return replace(
        given,
        **values,
        usual_format=remembered.get("input_format"),
        usual_encoding=remembered.get("encoding"),
    )


def missing_columns(table: Table, given: IngestOptions, options: IngestOptions) -> dict[str, str]:
    """The remembered text, id and date columns that the table lacks, keyed by option."""
    wanted = [("text", name) for name in listed(options.text) if not given.text]
    wanted += [
        (role, getattr(options, role)) for role in ("id", "date") if getattr(given, role) is None
    ]
    return {
        role: name
        for role, name in wanted
        if name and table.columns and not find_column(name, table.columns)
    }


def describe_origin(
    name: str,
    location: str | None,
    table: Table,
    given: IngestOptions,
    stored: StoredSource | None,
    stored_keys: Set[str],
    file_name: str | None = None,
) -> Origin:
    """Chooses a source's columns, from the given options, the remembered ones and guesses.

    `stored_keys` are the columns that format 1 kept as metadata, of this source or one like it.
    """
    shown = file_name or name
    earlier = dict((stored and stored.options) or {})
    options = with_remembered(given, earlier)
    is_whole = bool(location or given.query or given.prune)
    # Rows from Python vary in shape, and format 1 too would have taken a column with a usual name.
    never_guessed = {
        key for key in stored_keys if is_whole or is_title(key) or not role_of(key, IngestOptions())
    }
    for role, column in missing_columns(table, given, options).items():
        alternative = {"text": "", "id": ", or give --no-id", "date": ", or give --date ''"}[role]
        raise StoreError(
            f"{shown} was last read with '{column}' as the {role}, but has no such column now. "
            f"Its columns are: {', '.join(table.columns[:60])}.",
            f"Name another with --{role}{alternative}.",
        )
    columns = choose_columns(
        shown,
        table,
        _with_roles(options, table),
        never_guessed=never_guessed,
        may_lack={*listed(options.exclude), options.label} - {*listed(given.exclude), given.label},
    )
    if not columns.is_by_row and (given.speaker or given.text or not stored):
        require_speakers(shown, table, columns, options.speakers)
    earlier_header = stored.header if stored else None
    former = tuple(listed(earlier.get("text")))
    if former == columns.text:
        former = tuple(earlier.get("former_text", ()))
    return Origin(
        name,
        shown,
        location,
        is_whole=is_whole,
        options=options,
        columns=columns,
        header=table.columns,
        dates=DateColumn(
            f"The column '{columns.date}' of {shown}" if columns.date else f"The date in {shown}",
            options.date_format,
            table.time_zones.get(columns.date or ""),
        ),
        earlier=earlier,
        never_guessed=never_guessed,
        keeps_guesses=not (columns.is_export or columns.is_by_row or table.roles),
        earlier_header=earlier_header,
        former_text=former if set(former) <= set(table.columns) else (),
    )


def _with_roles(options: IngestOptions, table: Table) -> IngestOptions:
    """Adds the roles that the reader has assigned to columns, unless the options name other columns."""
    return replace(
        options,
        **{
            role: name for role, name in table.roles.items() if getattr(options, role) in (None, ())
        },
    )
