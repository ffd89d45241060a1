"""The algorithms of classification. They know no database."""
