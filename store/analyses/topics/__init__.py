"""Topics and themes in the database."""
