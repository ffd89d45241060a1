"""Search by meaning and by words, and its index."""
