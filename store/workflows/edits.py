"""Who changed what: the log of corrections, in words."""

from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select

from store.db import corrections, tables
from store.db.collections import Collection
from store.db.transaction import Row, Transaction
from store.duplicates.documents import column_of
from store.support.wording import counted
from store.workflows.results import Edit

_RUN = tables.runs.c
_KINDS = (
    "rename-topic", "rename-theme", "merge-topics", "split-topic", "hide-topic", "move", "mark", "tag", "tags-from",
    "drop-tag", "delete", corrections.UNDO,
)  # fmt: skip


def read_edits(
    transaction: Transaction, collection: Collection, k: int, skip: int = 0, after: int = 0
) -> list[Edit]:
    """The newest first. `after` is a run's id."""
    return _edits(transaction, collection, _RUN.kind.in_(_KINDS) & (_RUN.run_id > after), k, skip)


def read_edit(transaction: Transaction, collection: Collection, run_id: int) -> Edit:
    return _edits(transaction, collection, _RUN.run_id == run_id, 1, 0)[0]


def _edits(
    transaction: Transaction, collection: Collection, wanted: ColumnElement[bool], k: int, skip: int
) -> list[Edit]:
    log = tables.corrections
    rows = transaction.rows(
        select(
            *_RUN["run_id", "started_at", "author", "kind", "parameters", "writes"],
            log.c.run_id.label("in_force"),
        )
        .outerjoin(log, tables.same(log, tables.runs, "run_id"))
        .where(collection.owns(tables.runs), wanted)
        .order_by(_RUN.run_id.desc())
        .limit(k)
        .offset(skip)
    )
    return [
        Edit(
            row["run_id"],
            row["started_at"],
            row["author"],
            row["kind"],
            _in_words(transaction, collection, row),
            row["in_force"] is not None,
        )
        for row in rows
    ]


def _in_words(transaction: Transaction, collection: Collection, run: Row) -> str:
    """Topics get their present names, since an earlier one may have had a deleted document's words."""
    given: dict[str, Any] = run["parameters"]

    def topic(topic_id: int) -> str:
        row = tables.topics.c
        label = transaction.value(
            select(row.label).where(collection.owns(tables.topics), row.topic_id == topic_id)
        )
        return f"“{label}”" if label else f"topic {topic_id}"

    match run["kind"]:
        case "rename-topic" | "rename-theme":
            what = run["kind"].removeprefix("rename-")
            name = f"“{given['name']}”" if given.get("name") else "automatically"
            return f"named {what} {given[f'{what}_id']} {name}"
        case "merge-topics":
            return f"merged {' and '.join(map(topic, given['absorbed']))} into {topic(given['topic_id'])}"
        case "split-topic":
            return f"split topic {given['topic_id']} into {given['into']}, of which one is {topic(given['topic_id'])}"
        case "hide-topic":
            return f"{'hid' if given['hidden'] else 'showed'} {topic(given['topic_id'])}"
        case "move":
            return f"moved {counted(given['documents'], 'document')} to {topic(given['topic_id'])}"
        case "mark":
            seqs = [int(seq) for claim in run["writes"] or () for seq in claim.split()[1:]]
            ids = column_of(transaction, collection, "id", np.array(seqs, np.int64)).values()
            pair = " and ".join(id_ or "a deleted document" for id_ in ids) or "two documents"
            if given["same"] is None:
                return f"withdrew the decision on {pair}"
            return f"marked {pair} as {'the same' if given['same'] else 'different'}"
        case "tag" if given["answers"]:
            return f"gave {counted(given['answers'], 'answer')} for the tag “{given['tag']}”"
        case "tag":
            return f"described the tag “{given['tag']}”"
        case "tags-from":
            return f"loaded a list of {counted(given['tags'], 'tag')}"
        case "drop-tag":
            return f"removed the tag “{given['tag']}”"
        case "delete":
            return f"deleted {counted(given['documents'], 'document')}"
    undone = read_edit(transaction, collection, given["run_id"])
    return f"undid this: {undone}"
