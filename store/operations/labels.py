"""Labels that people give to single documents."""

import numpy as np

from store.context import Context
from store.db import collections
from store.operations.deletion import forget_results


def set_label(context: Context, document_id: str, label: str) -> None:
    """A blank label removes the one that the document has."""
    with context.database.write() as transaction:
        collection = collections.require(transaction, context.collection, lock=True)
        seq = collections.require_document(transaction, collection, document_id)["seq"]
        transaction.execute(
            "update document_rows set label = %(label)s where (collection_id, seq) = (%(c)s, %(seq)s)",
            c=collection.id,
            seq=seq,
            label=label.strip() or None,
        )
        collections.record_new_labels(transaction, collection)
        duplicates = collections.last_analysis(transaction, collection, "duplicates")
        if duplicates and duplicates.settings["within"] == "label":
            forget_results(transaction, collection, np.array([seq]), keep_examples=True)
            collections.record_change(transaction, collection, vectors=False, rewritten=True)
