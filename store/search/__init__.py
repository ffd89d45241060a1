"""Nearest documents to a text or to a document."""
