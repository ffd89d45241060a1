"""Follows tables, and applies queued changes."""
