"""The options that several commands share, each declared once.

`Store` takes them as keywords, and the command line, the HTTP API and the workbench derive theirs from here.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from os import PathLike
from typing import Annotated, Any, TypedDict, get_args, get_type_hints

# One value or several.
Names = str | Sequence[str]
# A date, a time, or either in ISO 8601.
Day = date | str
# A path, "-" for standard input, an iterable of dicts or strings, or a data frame.
Source = str | PathLike[str] | Iterable[Any]


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    # The heading that it stands under in --help.
    panel: str = "Filters"
    short_flag: str | None = None


def _column(help: str) -> Option:
    return Option(help, "COLUMN", "Columns")


class Filters(TypedDict, total=False):
    """They choose documents. Each has its SQL in `db/filters.py`."""

    where: Annotated[
        Names,
        Option("KEY=VALUE, KEY!=VALUE, or KEY<=NUMBER with <, <=, > or >=. Repeatable.", "TEST"),
    ]
    topic: Annotated[int | None, Option("Only this topic; 0 for the texts without one.", "ID")]
    theme: Annotated[int | None, Option("Only the topics of this theme.", "ID")]
    tag: Annotated[str | None, Option("Only with this tag.", "NAME")]
    untagged: Annotated[bool, Option("Only with no tag.")]
    since: Annotated[Day | None, Option("From this date on.", "DATE")]
    until: Annotated[Day | None, Option("Before this date.", "DATE")]


class RowOptions(TypedDict, total=False):
    """How rows become documents, whatever they come from."""

    text: Annotated[Names, _column("The text. Repeat to join several.")]
    id: Annotated[str | None, _column("The id. The same id updates a document.")]
    date: Annotated[str | None, _column("The date, or '' for none.")]
    label: Annotated[str | None, _column("Labels for `classify` to learn from.")]
    vector: Annotated[str | None, _column("Your own vectors, in place of a model's.")]
    exclude: Annotated[Names, _column("Keep it out of the metadata. Repeatable.")]
    keep: Annotated[
        Names, _column("Store it although it looks like a password or key. Repeatable.")
    ]
    speaker: Annotated[
        Names,
        Option(
            "Whose turns of a conversation are its text; !NAME for all others. Repeatable.",
            "NAME",
            "Columns",
        ),
    ]
    source: Annotated[
        str | None, Option("Default: the name of the file or table.", "NAME", "Identity")
    ]
    id_prefix: Annotated[str | None, Option("Put before every id.", "PREFIX", "Identity")]
    replace: Annotated[bool, Option("Allow overwriting with unrelated texts.", panel="Identity")]
    date_format: Annotated[
        str | None, Option("day-first, month-first, year-first or a pattern.", "FORMAT", "Reading")
    ]
    dry_run: Annotated[bool, Option("Show what would happen and store nothing.", panel="Reading")]


class PrefixOptions(TypedDict, total=False):
    query_prefix: Annotated[
        str | None, Option("Put before a search, such as 'query: '.", "TEXT", "Embedding")
    ]
    document_prefix: Annotated[
        str | None, Option("Put before each document, such as 'passage: '.", "TEXT", "Embedding")
    ]


class PreparationOptions(PrefixOptions, total=False):
    """What the model of a new collection sees of a text."""

    strip: Annotated[
        Names, Option("Remove matches before embedding. Repeatable.", "REGEX", "Embedding")
    ]
    no_clean: Annotated[bool, Option("Keep markup and boilerplate.", panel="Embedding")]


class EmbeddingOptions(PreparationOptions, total=False):
    model: Annotated[
        str | None,
        Option(
            "A hub name or folder, lsa, lsa:N, sentence-transformers:NAME, model2vec:NAME or openai:NAME.",
            "NAME",
            "Embedding",
        ),
    ]


class FollowOptions(RowOptions, EmbeddingOptions, total=False):
    only: Annotated[
        str | None,
        Option(
            "Only the rows that pass this, such as 'deleted_at is null'.", "CONDITION", "Reading"
        ),
    ]
    yes: Annotated[
        bool,
        Option("Erase the vectors and corrections of deleted rows now.", None, "Identity", "-y"),
    ]


class LoadOptions(RowOptions, EmbeddingOptions, total=False):
    """Those of `ingest` and `run`."""

    no_id: Annotated[bool, Option("Make ids from the content instead.", panel="Columns")]
    prune: Annotated[bool, Option("Delete what is gone from this source.", panel="Identity")]
    yes: Annotated[bool, Option("Prune even more than a tenth.", None, "Identity", "-y")]
    input_format: Annotated[
        str | None,
        Option("csv, jsonl, json, txt, xlsx, xls, ods, parquet or mbox.", "KIND", "Reading"),
    ]
    no_header: Annotated[
        bool, Option("The first row is data. Columns are named 1, 2, …", panel="Reading")
    ]
    sheet: Annotated[str | None, Option("The sheet of a workbook.", "NAME", "Reading")]
    encoding: Annotated[str | None, Option("Such as cp949. Default: detected.", "NAME", "Reading")]
    query: Annotated[str | None, Option("Read the rows of this SELECT.", "SQL", "Reading")]
    source_db: Annotated[
        str | None,
        Option(
            "Where --query runs. Default: STORE_SOURCE_DATABASE_URL, else the store's database.",
            "URL",
            "Reading",
        ),
    ]
    sample: Annotated[int | None, Option("Only this many rows, at random.", "N", "Reading")]
    no_index: Annotated[
        bool, Option("Leave the search index to a later ingest.", panel="Embedding")
    ]


@cache
def declared(group: type) -> dict[str, tuple[Any, Option]]:
    """The type and description of each option of one of the classes above."""
    hints = get_type_hints(group, include_extras=True)
    return {name: (get_args(hint)[0], get_args(hint)[1]) for name, hint in hints.items()}


def checked(group: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Refuses a mistyped keyword, as Python would for a named parameter."""
    if unknown := given.keys() - declared(group).keys():
        raise TypeError(f"got an unexpected keyword argument '{min(unknown)}'")
    return dict(given)
