"""Runs inside the transaction, and under the lock, of store.db.setup."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="store")
context.run_migrations()
