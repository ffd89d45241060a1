"""The passages of long texts, each with a vector of its own."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute(
        """create table store.passages (
               collection_id integer not null,
               -- The vector of the whole text.
               vector_id bigint not null,
               number integer not null,
               embedding vector not null,
               text text not null,
               primary key (collection_id, vector_id, number)
           )"""
    )
    # Search reads every vector and few texts, so the texts should leave the row first.
    op.execute("alter table store.passages alter embedding set storage main")
