"""A collection records its model's prefixes, and a probe of a model whose weights are elsewhere."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("alter table store.collections add model_options jsonb not null default '{}'")
