"""Reads the stored groups."""

from itertools import groupby

from store.db import stored_results
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.duplicates.documents import KIND
from store.duplicates.results import Duplicates, DuplicateSettings, Group, Member


def read_duplicates(
    transaction: Transaction, collection: Collection, limit: int | None
) -> Duplicates:
    """The largest groups first. With `limit`, that many groups, each with at most six members."""
    last = stored_results.find(transaction, collection, KIND)
    settings = DuplicateSettings(**last.settings) if last else DuplicateSettings()
    own = "from duplicate_rows where collection_id = %(c)s"
    counts = transaction.rows(
        f"select seq = keeper_seq as is_keeper, difference, count(*) {own} group by 1, 2",
        c=collection.id,
    )
    # A sample of a group should show how it varies, so each wording comes once before any repeat.
    rows = transaction.rows(
        f"""select g.keeper_seq, g.size, m.similarity, m.difference, d.id, d.text
            from (select keeper_seq, count(*) as size {own}
                  group by 1 order by 2 desc, 1 limit %(groups)s) g,
            lateral (select * {own} and keeper_seq = g.keeper_seq
                     order by row_number() over (partition by words_hash order by position), position
                     limit %(members)s) m,
            lateral (select id, text from document_rows
                     where (collection_id, seq) = (%(c)s, m.seq) limit 1) d
            order by g.size desc, g.keeper_seq, m.position""",
        c=collection.id,
        groups=limit,
        members=None if limit is None else 6,
    )
    groups = []
    for (_, size), same in groupby(rows, lambda row: (row["keeper_seq"], row["size"])):
        own_rows = list(same)
        members = [
            Member(
                collection.name,
                row["id"],
                own_rows[0]["id"],
                row["text"],
                row["similarity"],
                row["difference"],
                settings.threshold,
            )
            for row in own_rows
        ]
        groups.append(Group(size, members))
    return Duplicates(
        settings,
        documents=last.facts["documents"] if last else 0,
        group_count=sum(row["count"] for row in counts if row["is_keeper"]),
        differences={row["difference"]: row["count"] for row in counts if not row["is_keeper"]},
        copies=transaction.value(
            "select count(*) from word_for_word_copies where collection_id = %(c)s", c=collection.id
        ),
        groups=groups,
    )
