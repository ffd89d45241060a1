"""Every pair above a threshold, and groups of them: screened in NumPy, decided by pgvector."""
