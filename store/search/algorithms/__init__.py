"""The algorithms of search. They know no database."""
