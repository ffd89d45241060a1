"""Sketches of all vectors, so that any change to the documents can be regrouped on its own."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("drop table store.keeper_sketches")
    # A cache: what it lacks is computed from the vectors.
    op.execute(
        """create unlogged table store.sketches (
               collection_id integer not null,
               -- The lowest and the highest id of the vectors in this part.
               first_id bigint not null,
               last_id bigint not null,
               data bytea not null,
               primary key (collection_id, first_id)
           )"""
    )
    op.execute("alter table store.sketches alter data set storage external")
    # The groups stay. The next run that is needed is a full one.
    op.execute(
        """update store.analyses
           set state = null, facts = jsonb_build_object('documents', facts -> 'documents', 'basis_fitted_on', 0)
           where kind = 'duplicates'"""
    )
