"""Writes, lists, exports and re-embeds documents, and keeps the stored results in step."""
