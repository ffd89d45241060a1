"""From files, queries and Python objects to documents with vectors."""
