"""`undo`: hands the last correction, answer or mark to the feature that made it."""

from store.analysis.results import Correction
from store.context import Context
from store.db.corrections import last
from store.duplicates import marks
from store.errors import EmptyError, StoreError
from store.tags import teaching as tags
from store.topics import corrections, placement, theme_corrections

_UNDO_BY_KIND = {
    tags.KIND: tags.undo,
    tags.DROP: tags.undo,
    tags.LIST: tags.undo,
    marks.KIND: marks.undo,
    theme_corrections.KIND: theme_corrections.undo,
}


def undo(context: Context, run_id: int | None) -> Correction:
    with context.exclusive(context.current(), placement.KIND):
        with context.reading() as (transaction, collection):
            correction = last(transaction, collection)
        if correction is None:
            raise EmptyError(f"'{collection.name}' has no correction to undo.")
        if run_id not in (None, correction["run_id"]):
            raise StoreError(
                "That is no longer the last change, and only the last one can be undone."
            )
        return _UNDO_BY_KIND.get(correction["kind"], corrections.undo)(context, correction)
