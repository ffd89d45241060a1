"""Duplicate groups: screened in NumPy, decided by pgvector."""
