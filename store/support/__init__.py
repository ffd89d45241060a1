"""Small helpers that know nothing of documents or databases."""
