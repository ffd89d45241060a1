"""Models that turn text into vectors, and the table that holds the vectors."""
