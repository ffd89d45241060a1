"""`rename-theme`. A theme that a person named keeps that name and its topics through later runs."""

from dataclasses import replace

from store.analysis.results import Correction
from store.context import Context
from store.db import collections, corrections
from store.db.collections import Collection
from store.db.transaction import Row, Transaction
from store.errors import NotFound, StoreError
from store.text.storable import storable
from store.topics import placement, storage
from store.topics.algorithms.record import ThemeRecord
from store.topics.naming import name_topics
from store.topics.queries import require_topics

KIND = "rename-theme"


def rename(context: Context, theme_id: int, name: str) -> None:
    """A blank name brings back a built-in one."""
    name = " ".join(storable(name)[0].split())
    with (
        context.exclusive(context.current(), placement.KIND),
        context.database.write() as transaction,
    ):
        collection = collections.require(transaction, context.collection, lock=True)
        require_topics(transaction, collection)
        live = {
            record.theme_id
            for record in storage.read_records(transaction, collection).values()
            if record.is_live
        }
        themes = {
            id_: theme
            for id_, theme in storage.read_themes(transaction, collection).items()
            if id_ in live
        }
        if theme_id not in themes:
            raise NotFound(
                f"There is no theme {theme_id}.", "`store topics ID` shows a topic's theme."
            )
        before = themes.pop(theme_id)
        if name.casefold() in {theme.label.casefold() for theme in themes.values()}:
            raise StoreError("Another theme is already called that.", "Choose another name.")
        run_id = corrections.begin(
            transaction,
            collection,
            context.editor,
            KIND,
            {"theme_id": theme_id, "name": name},
            [f"theme {theme_id}"],
        )
        # A built-in name may have a document's words, so it is logged where a deletion erases it.
        wording = {"label": before.label, "namer": before.namer}
        earlier = {"is_named": True, **wording} if before.is_named else {}
        corrections.record(
            transaction, collection, run_id, earlier, None if before.is_named else wording
        )
        _save(transaction, collection, ThemeRecord(theme_id, name, is_named=bool(name)))
    if not name:
        name_topics(context)


def undo(context: Context, correction: Row) -> Correction:
    with corrections.undoing(context.database, context.collection, context.editor, correction) as (
        transaction,
        collection,
    ):
        theme = ThemeRecord(correction["parameters"]["theme_id"])
        _save(
            transaction,
            collection,
            replace(theme, **correction["earlier"] | (correction["wording"] or {})),
        )
    return Correction(KIND, [], 0, "the theme's new name")


def _save(transaction: Transaction, collection: Collection, theme: ThemeRecord) -> None:
    storage.save_themes(transaction, collection, [theme])
    if not theme.label:
        storage.name_themes_after_a_topic(transaction, collection, [theme.theme_id])
