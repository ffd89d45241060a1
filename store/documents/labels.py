"""Labels that people give to single documents."""

from store.context import Context
from store.db import documents
from store.documents.registry import writing


def set_label(context: Context, document_id: str, label: str) -> None:
    """A blank label removes the one that the document has."""
    with writing(context) as writer:
        seq = documents.require(writer.transaction, writer.collection, document_id)["seq"]
        writer.set_label(seq, label.strip() or None)
