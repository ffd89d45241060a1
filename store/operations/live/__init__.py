"""Following tables, and the worker that applies queued changes."""
