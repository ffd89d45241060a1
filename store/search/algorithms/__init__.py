"""Short codes of vectors, which propose a search's candidates."""
