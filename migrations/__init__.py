"""Alembic revisions of the schema `store`."""
