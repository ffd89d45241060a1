"""Fields (metadata keys and built-in columns of documents), and the `--where` conditions on them."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Numeric, Text, case, exists, func, literal, select

from store.db import changes
from store.db.collections import Collection
from store.db.tables import documents
from store.db.transaction import Transaction
from store.errors import StoreError, UsageError

_BUILT_IN_COLUMNS = ("id", "source", "label", "created_at")
_RANGE = re.compile(
    r"([^=]+?)(<=|>=|<|>)(\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?\s*)", re.S | re.A
)
_EQUALITY = re.compile(r"(.+?)(!?=)(.*)", re.S)
_RANGES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Field:
    """A metadata key, or one of the columns that every document has."""

    name: str
    is_metadata: bool

    @classmethod
    def parse(cls, spelling: str) -> Field:
        """The inverse of `str(field)`. For a key that a user typed, use `resolve`."""
        if (column := spelling.removeprefix("document.")) in _BUILT_IN_COLUMNS:
            return cls(column, False)
        return cls(spelling.removeprefix("metadata."), True)

    def __str__(self) -> str:
        return self.name if self == Field.parse(self.name) else f"metadata.{self.name}"

    @property
    def aspect(self) -> str:
        """The field's name in the log of changes."""
        return changes.metadata_aspect(self.name) if self.is_metadata else self.name

    @property
    def json(self) -> ColumnElement[Any]:
        """A metadata key's value, as it is stored."""
        return documents.c.metadata.op("->")(literal(self.name, Text))

    @property
    def value(self) -> ColumnElement[Any]:
        """A document's value, as text."""
        if self.is_metadata:
            return documents.c.metadata.op("->>", return_type=Text)(literal(self.name, Text))
        if self.name == "created_at":
            return func.to_char(documents.c.created_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
        return documents.c[self.name]


def resolve(transaction: Transaction, collection: Collection, key: str) -> Field:
    """The field that a key means. A mistyped or ambiguous key is refused rather than guessed."""

    def is_used(field: Field) -> bool:
        used = field.value.is_not(None)
        if field.is_metadata:
            used = documents.c.metadata.bool_op("?")(literal(field.name, Text))
        return bool(transaction.value(select(exists().where(collection.owns(documents), used))))

    spelled, bare = Field.parse(key), Field(key, True)
    if key in _BUILT_IN_COLUMNS and is_used(bare):
        if is_used(spelled):
            raise StoreError(
                f"The key '{key}' is ambiguous: it is a column of every document and also a metadata key.",
                f"Write document.{key} or metadata.{key}.",
            )
        return bare
    if not spelled.is_metadata or is_used(spelled):
        return spelled
    if is_used(bare):  # a key that itself starts with "metadata."
        return bare
    metadata_keys = transaction.column(
        """select distinct jsonb_object_keys(metadata)
           from (select metadata from document_rows where collection_id = %(c)s limit 1000) few
           order by 1 limit 40""",
        c=collection.id,
    )
    keys = ", ".join(dict.fromkeys([*metadata_keys, *_BUILT_IN_COLUMNS]))
    raise StoreError(
        f"No document in '{collection.name}' has the key '{key}'.", f"Use one of: {keys}."
    )


class Test(NamedTuple):
    """One `--where`, as it was typed."""

    key: str
    sign: str
    value: str

    @classmethod
    def parse(cls, typed: str) -> Test:
        parts = _RANGE.fullmatch(typed) or _EQUALITY.fullmatch(typed)
        if not parts or parts[1].endswith(("<", ">")):
            raise UsageError(
                f"--where takes KEY=VALUE, KEY!=VALUE, or <, <=, > or >= with a number, not '{typed}'."
            )
        return cls(parts[1].strip(), parts[2], parts[3])


@dataclass(frozen=True)
class Comparison:
    """A test of one field. With the sign "=", any of the values will do."""

    field: Field
    sign: str
    values: tuple[str, ...]

    @property
    def condition(self) -> ColumnElement[bool]:
        if self.sign in _RANGES:
            number = func.as_number(self.field.value, type_=Numeric)
            in_range: ColumnElement[bool] = _RANGES[self.sign](number, Decimal(self.values[0]))
            return in_range
        has_value: ColumnElement[bool] = func.coalesce(self.field.value, "").in_(self.values)
        if self.field.is_metadata:
            items = func.jsonb_array_elements_text(self.field.json).column_valued("item")
            has_item = select(items).where(items.in_(self.values)).correlate(documents).exists()
            has_value |= case(
                (func.jsonb_typeof(self.field.json) == "array", has_item), else_=False
            )
        return has_value if self.sign == "=" else ~has_value


def comparisons(
    transaction: Transaction, collection: Collection, where: Iterable[str]
) -> list[Comparison]:
    """Parses the `--where` options into comparisons, all of which have to hold.

    Several `=` tests of one field become one comparison that accepts any of their values.
    """
    accepted_values, others = defaultdict(list), []
    for key, sign, value in map(Test.parse, where):
        field = resolve(transaction, collection, key)
        if sign == "=":
            accepted_values[field].append(value)
        else:
            others.append(Comparison(field, sign, (value,)))
    return [
        *(Comparison(field, "=", tuple(values)) for field, values in accepted_values.items()),
        *others,
    ]


def commonest_values(
    transaction: Transaction, collection: Collection, field: Field, limit: int
) -> list[str]:
    values = select(field.value.label("value")).where(collection.owns(documents)).subquery()
    distinct_values = select(values.c.value).where(values.c.value != "").group_by(values.c.value)
    return transaction.column(
        distinct_values.order_by(func.count().desc(), values.c.value).limit(limit)
    )
