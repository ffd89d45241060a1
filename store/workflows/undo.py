"""`undo`: hands a correction, answer or mark to the feature that made it."""

from store.analysis.results import Correction
from store.context import Context
from store.db import corrections as log
from store.duplicates import marks
from store.errors import EmptyError, StoreError
from store.tags import teaching as tags
from store.topics import corrections, placement, theme_corrections
from store.workflows.edits import read_edit

_UNDO_BY_KIND = {
    tags.KIND: tags.undo,
    tags.DROP: tags.undo,
    tags.LIST: tags.undo,
    marks.KIND: marks.undo,
    theme_corrections.KIND: theme_corrections.undo,
}


def undo(context: Context, run_id: int | None) -> Correction:
    author = context.editor.author
    with context.exclusive(context.current(), placement.KIND):
        with context.reading() as (transaction, collection):
            run_id = run_id or log.last_id(transaction, collection, author)
            if run_id is None:
                raise EmptyError(f"'{collection.name}' has no correction to undo.")
            correction = log.find(transaction, collection, run_id)
            if correction is None:
                raise StoreError("That has been undone already.")
            if not read_edit(transaction, collection, run_id).may_be_undone_by(author):
                raise StoreError(
                    f"That is {correction['author']}'s change, and only they can undo it."
                )
            if later := log.first_in_the_way(transaction, collection, correction):
                edit = read_edit(transaction, collection, later)
                raise StoreError(
                    f"A later change builds on it, and has to be undone first: {edit}."
                )
        return _UNDO_BY_KIND.get(correction["kind"], corrections.undo)(context, correction)
