"""A semantic store on PostgreSQL: duplicates, topics and search for piles of text."""

from store.api import Store
from store.errors import ConfirmationRequired, EmptyError, StoreError, UsageError
from store.progress import Progress

__all__ = ["ConfirmationRequired", "EmptyError", "Progress", "Store", "StoreError", "UsageError"]
