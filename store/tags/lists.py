"""Reads a list of categories: a table of names and descriptions."""

from pathlib import Path

from store.errors import StoreError
from store.progress import Progress
from store.readers.options import IngestOptions
from store.readers.sources import Input, open_input
from store.readers.table import Reject

_NAMES = (
    "name",
    "tag",
    "category",
    "title",
    "label",
    "reason",
    "이름",
    "태그",
    "카테고리",
    "분류",
    "नाम",
    "श्रेणी",
)
_DESCRIPTIONS = ("descri", "defin", "example", "like", "meaning", "설명", "예시", "विवरण")


def read_list(path: Path, progress: Progress) -> dict[str, list[str]]:
    """Returns the descriptions of each name. A name may have several rows."""
    listed: dict[str, list[str]] = {}
    with open_input(Input(path.name, path=path), IngestOptions(), progress) as table:
        columns = {column.strip().lower(): column for column in table.columns}
        name_column = next((columns[name] for name in (*_NAMES, "text") if name in columns), None)
        if name_column is None:
            raise StoreError(
                f"{path.name} has no column called name. Its columns are: {', '.join(table.columns[:12])}.",
                "Give it a first row with the headings name and description.",
            )
        described = [column for key, column in columns.items() if key.startswith(_DESCRIPTIONS)]
        if len(columns) == 2 and not columns.keys() & {"id", "code"}:
            described = [column for column in table.columns if column != name_column]
        for record in table.records:
            if isinstance(record, Reject):
                raise StoreError(
                    f"{path.name}, line {record.line}: {record.reason}. No tag was changed."
                )
            name, *descriptions = (
                _text(record.values.get(column)) for column in (name_column, *described)
            )
            if any(descriptions) and not name:
                raise StoreError(
                    f"{path.name}, line {record.line}: the name is missing. No tag was changed."
                )
            if name:
                listed.setdefault(name, []).extend(filter(None, descriptions))
    return listed


def _text(value: object) -> str:
    if isinstance(value, list):
        return ". ".join(map(_text, value))
    return "" if value is None else " ".join(str(value).split())
