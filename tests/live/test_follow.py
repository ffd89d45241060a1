import random

import psycopg
import pytest
from following import TABLE, backlog, drain, table, worker
from helpers import (
    column,
    groups,
    rows,
    tables_holding,
    texts_by_id,
    ticket_rows,
    topic_of,
    wait_for,
)

from store import NotFound, Store, StoreError, Unavailable
from store.db import triggers, vectors
from store.encoders.transformer import TransformerEncoder
from store.live import apply


def test_follow_loads_the_table_as_a_query_would(cli, store, app, url):
    done = cli("follow", "tickets")
    assert (
        "40 added" in done.out
        and "id = id, date = created_at, metadata = subject + status" in done.err
    )
    with Store(url, "queried") as queried:
        queried.ingest(query="select * from tickets order by id", source="tickets")
        assert queried.documents() == store.documents()
    assert "40 unchanged" in cli("follow", "tickets").out
    assert "Follows tickets." in cli("status").out


def test_a_dry_run_installs_nothing(cli, store, app):
    assert "40 added" in cli("follow", "tickets", "--dry-run").out
    assert (
        rows(store, "select from pg_trigger where not tgisinternal") == []
        and not store.status().collections
    )


def test_a_running_worker_gives_a_new_row_its_topic_tags_and_group(followed, app, url):
    text = "My parcel never arrived and the tracking page shows nothing"
    app.execute("insert into tickets (id, body) values (100, %s)", [text])
    with worker(url) as log:
        wait_for(lambda: any("refreshed" in line for line in log))
        followed.tag("lost", like=text, include="100")
        with app.transaction(force_rollback=True):
            app.execute("insert into tickets (id, body) values (101, 'Never committed')")
        app.execute(
            "insert into tickets (id, body) values (102, %s), (103, %s)", [text + "!", text]
        )
        wait_for(lambda: groups(followed).get("102") == groups(followed).get("103") == "100")
        assert topic_of(followed)["102"] == topic_of(followed)["100"]
        assert "102" in [document.id for document in followed.documents(tag="lost")]
        app.execute("delete from tickets where id = 100")
        wait_for(lambda: groups(followed).get("103") == "102")
        app.execute("update tickets set body = 'The app crashes' where id = 103")
        wait_for(lambda: texts_by_id(followed) == table(app))
    assert "103" not in groups(followed) and "parcel" not in "".join(log)
    assert column(followed, "select count(*) from store.runs where kind = 'find-dupes'") == [1]


def test_a_change_to_another_column_embeds_nothing(followed, app, monkeypatch):
    monkeypatch.setattr(TransformerEncoder, "encode", lambda *_, **__: pytest.fail("embedded"))
    app.execute("update tickets set status = 'closed' where id <= 3")
    assert backlog(followed) == (3, 0, 0)
    drain(followed)
    assert [document.id for document in followed.documents(where="status=closed")] == [
        "1",
        "2",
        "3",
    ]


def test_writers_need_no_rights_and_wait_for_nothing(followed, app, url):
    with followed._context.database.write() as busy, app.transaction(force_rollback=True):
        busy.execute("select from collections for update")
        busy.execute("select from queue for update")
        app.execute(
            "create role clerk; grant all on tickets to clerk; set local role clerk; set local lock_timeout = 50"
        )
        app.execute(
            """insert into tickets (body) values ('a'); update tickets set id = -id;
               delete from tickets; truncate tickets"""
        )
        app.execute("reset role")
        assert app.execute("select pending from store.backlog").fetchone() == (1 + 82 + 41 + 1,)


def test_follow_never_makes_writers_queue_behind_a_long_transaction(store, app, url, monkeypatch):
    monkeypatch.setattr(triggers, "SECONDS_TO_GET_LOCK", 0.5)
    with app.transaction():
        app.execute("insert into tickets (body) values ('Still open')")
        with pytest.raises(Unavailable, match="kept tickets in use"):
            store.follow("tickets")
    assert store.status().collections[0].follows == []
    assert store.follow("tickets").added == 41


def test_a_table_that_is_never_quiet_is_loaded_and_a_single_round_ends(store, app, monkeypatch):
    written, write = [], apply.Applier._write

    def with_a_new_row(*given):
        assert len(written) < 20, "it never ends"
        written.append(app.execute("insert into tickets (body) values ('One more')"))
        return write(*given)

    monkeypatch.setattr(apply.Applier, "_write", with_a_new_row)
    monkeypatch.setattr(apply, "BATCH", 30)
    store.follow("tickets", text="body")
    store.worker(once=True)
    assert {str(id_) for id_ in range(1, 41)} <= texts_by_id(store).keys()


def test_follow_says_so_if_the_table_loses_its_text_column_during_the_load(store, app, monkeypatch):
    apply_next = apply.Applier.apply_next

    def then_drop_the_column(*given, **options):
        done = apply_next(*given, **options)
        assert done, "it never ends"
        app.execute("alter table tickets drop column body")
        return done

    monkeypatch.setattr(apply.Applier, "apply_next", then_drop_the_column)
    monkeypatch.setattr(apply, "BATCH", 30)
    with pytest.raises(Unavailable, match=r"Changes to tickets are paused.*body"):
        store.follow("tickets", text="body")
    assert len(store.documents()) == 30


def test_a_single_round_applies_a_queue_of_many_batches(store, app):
    store.follow("tickets", text="body", model="lsa:8")
    app.execute(
        "insert into tickets (body) select 'refund ' || n from generate_series(1, %s) n",
        [3 * apply.BATCH],
    )
    store.worker(once=True)
    assert len(store.documents()) == 40 + 3 * apply.BATCH


def test_a_reload_in_one_transaction_deletes_only_what_is_gone(followed, app):
    app.execute(
        """create table copy as select * from tickets; truncate tickets;
           insert into tickets select * from copy where id > 2"""
    )
    followed.worker(once=True)
    assert (texts_by_id(followed), backlog(followed)) == (table(app), (0, 0, 0))


def test_a_row_that_cannot_be_stored_blocks_no_other(cli, store, app):
    app.execute("alter table tickets add extra jsonb")
    store.follow("tickets")
    app.execute(
        """insert into tickets (id, body, extra) values
           (101, repeat('long ', 1000001), null), (102, 'Fine', null),
           (103, 'Secret words', ('{"a":' || repeat('[', 200) || repeat(']', 200) || '}')::jsonb),
           (104, 'Secret words', '{"a.b": 1, "a": {"b": 2}}')"""
    )
    drain(store)
    reasons = dict(rows(store, "select raw, reason from store.rejects"))
    assert reasons.keys() == {"101", "103", "104"} and "over the limit" in reasons["101"]
    assert (store.get("102").text, backlog(store), tables_holding(store, "secret")) == (
        "Fine",
        (0, 3, 0),
        [],
    )
    assert "3 queued rows set aside" in cli("status").out
    app.execute(
        "update tickets set extra = null where id = 103; delete from tickets where id in (101, 104)"
    )
    drain(store)
    assert (texts_by_id(store), backlog(store)) == (table(app), (0, 0, 0))


def test_a_model_that_is_down_sets_nothing_aside(followed, app, monkeypatch):
    app.execute("insert into tickets (body) values ('One'), ('Two')")
    with monkeypatch.context() as patch:
        patch.setattr(TransformerEncoder, "encode", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            followed.worker(once=True)
    assert backlog(followed) == (2, 0, 0)
    assert ("worker", "ZeroDivisionError") in [
        (r.kind, r.error) for r in followed.describe().last_runs
    ]
    drain(followed)
    assert texts_by_id(followed) == table(app)


@pytest.mark.parametrize(
    ("change", "again"),
    [
        ("rename body to message", {"text": ["subject", "message"]}),
        ("rename id to number", {"id": "number"}),
    ],
)
def test_a_renamed_column_pauses_the_link_and_fails_no_write(cli, followed, app, change, again):
    before = texts_by_id(followed)
    app.execute(
        "update tickets set status = 'seen'"
    )  # so that this session has a plan for the trigger
    app.execute(f"alter table tickets {change}")
    app.execute("insert into tickets (subject) values ('Written meanwhile')")
    assert "paused" in cli("worker", "--once", status=1).err
    assert f"Dropped or renamed: the column '{change.split()[1]}'" in cli("status").out
    assert texts_by_id(followed) == before
    result = followed.follow("tickets", **again)
    assert (result.added, result.embedded, backlog(followed)) == (1, 1, (0, 0, 0))
    app.execute("insert into tickets (subject) values ('Later')")
    drain(followed)
    assert followed.get("42").text == "Later"


def test_other_changes_to_the_table_are_followed(followed, app):
    app.execute("update tickets set status = 'seen' where id = 1")
    app.execute(
        "alter table tickets drop status, add secret text default 'hidden', alter id type integer"
    )
    app.execute("alter table tickets rename to cases; insert into cases (body) values ('After')")
    followed.worker(once=True)
    (link,) = followed.status().collections[0].follows
    assert (link.table, link.is_paused, link.problem) == (
        "cases",
        False,
        "Dropped or renamed: the column 'status'.",
    )
    assert [document.metadata for document in followed.documents()] == [{}] * 41
    app.execute("insert into cases (body) values ('Later')")
    assert column(followed, "select action from store.queue") == ["put"]
    app.execute("drop table cases")
    assert (
        followed.status().collections[0].follows[0].is_paused and followed.unfollow("tickets") == 1
    )


def test_an_excluded_column_stays_out_when_it_is_renamed(store, app):
    app.execute(
        "alter table tickets add ssn text default 'private-123', add scan bytea default 'private'"
    )
    store.follow("tickets", exclude="ssn")
    app.execute("alter table tickets rename ssn to tax_id; update tickets set status = 'seen'")
    drain(store)
    with pytest.raises(StoreError, match="may have it as one of: tax_id"):
        store.follow("tickets")
    store.follow("tickets", exclude="tax_id")
    assert tables_holding(store, "private") == []


def test_partitions(store, app):
    app.execute(
        """create table events (id int, year int, body text, primary key (id, year)) partition by list (year);
           create table old partition of events for values in (1);
           create table new partition of events for values in (2);
           insert into events select id, 1 + (id > 2)::int, body from tickets"""
    )
    store.follow("events")
    app.execute(
        "insert into new values (50, 2, 'Straight into a partition'); update events set year = 2 where id = 1"
    )
    app.execute("drop table old")
    store.worker(once=True)
    assert texts_by_id(store) == dict(app.execute("select id::text, body from events").fetchall())


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("uuid", ["00000000-0000-0000-0000-00000000000a", "00000000-0000-0000-0000-00000000000b"]),
        ("char(9)", ["a", "it's %s"]),
        ("numeric(9, 1)", ["1.0", "2.5"]),
        ("text", ["티켓 1", "$$\\{}"]),
    ],
)
def test_kinds_of_id_and_odd_names(store, app, kind, keys):
    name = '"My Schema"."Odd %s $$ table"'
    app.execute(
        f"""create schema "My Schema"; create table {name} ("The $$ Key" {kind} primary key, "50% text" text)"""
    )
    store.follow(name, text="50% text", id_prefix="x'%-")
    for key in keys:
        app.execute(f"insert into {name.replace('%', '%%')} values (%s, 'A text')", [key])
    drain(store)
    assert list(texts_by_id(store)) == [f"x'%-{key}" for key in keys]
    app.execute(f"""delete from {name.replace("%", "%%")} where "The $$ Key" = %s""", [keys[0]])
    drain(store)
    assert list(texts_by_id(store)) == [f"x'%-{keys[1]}"]


def test_rows_without_a_usable_id_are_set_aside(store, app):
    app.execute(
        "create table notes (id text, body text); insert into notes values ('a', 'The first note')"
    )
    store.follow("notes")
    app.execute(
        "insert into notes values ('a', 'The same id'), (null, 'No id'), ('  ', 'Spaces'), (repeat('x', 9000), 'Long')"
    )
    drain(store)
    assert (texts_by_id(store), backlog(store)) == ({}, (0, 4, 0))
    app.execute("delete from notes where body <> 'The first note'")
    drain(store)
    assert (texts_by_id(store), backlog(store)) == ({"a": "The first note"}, (0, 0, 0))


def test_spaces_around_an_id_are_dropped_as_an_ingest_drops_them(store, app):
    app.execute("create table notes (id text primary key, body text)")
    app.execute("insert into notes values ('a ', 'Lamp broken'), (' b', 'No refund')")
    ingested = store.for_collection("ingested")
    ingested.ingest([{"id": "a ", "body": "Lamp broken"}, {"id": " b", "body": "No refund"}])
    assert store.follow("notes").added == 2
    assert texts_by_id(store) == texts_by_id(ingested) == {"a": "Lamp broken", "b": "No refund"}
    assert store.follow("notes").unchanged == 2
    app.execute("update notes set body = 'Lamp mended' where id = 'a '")
    app.execute("delete from notes where id = ' b'")
    drain(store)
    assert (texts_by_id(store), backlog(store)) == ({"a": "Lamp mended"}, (0, 0, 0))


def test_what_cannot_be_followed(cli, store, app):
    app.execute(
        "create view recent as select * from tickets; create table pairs (a int, b int, body text, primary key (a, b))"
    )
    for name, cause in (
        ("nope", "no table nope"),
        ("recent", "is a view"),
        ("pairs", "one column that identifies"),
    ):
        assert cause in cli("follow", name, status=1).err
    assert "not a table of your own" in cli("follow", "store.document_rows", status=2).err
    assert "no column 'nope'" in cli("follow", "tickets", "--text", "nope", status=1).err
    assert not store.status().collections


def test_a_row_never_replaces_an_unrelated_document(store, app):
    store.ingest(
        [
            {"id": "41", "text": "A letter from a file"},
            {"id": "1", "text": ticket_rows()[0]["text"]},
        ]
    )
    store.follow("tickets")
    app.execute("insert into tickets (body) values ('Something else entirely')")
    drain(store)
    assert (store.get("1").source, store.get("41").text) == ("tickets", "A letter from a file")
    app.execute("delete from tickets where id = 41")
    drain(store)
    assert (store.get("41").source, backlog(store)) == ("python", (0, 0, 0))


@pytest.mark.parametrize("command", [("unfollow", "tickets"), ("drop", "default", "--yes")])
def test_the_table_is_left_as_it_was(cli, followed, app, command):
    app.execute("insert into tickets (body) values ('Not applied')")
    before = table(app)
    cli(*command)
    app.execute("update tickets set status = 'later'")
    assert table(app) == before and len(texts_by_id(followed)) == (
        40 if "unfollow" in command else 0
    )
    for left in (
        "pg_trigger where not tgisinternal",
        "pg_proc where proname ~ 'queue_changes'",
        "store.queue",
        "store.links",
    ):
        assert rows(followed, f"select from {left}") == []
    with pytest.raises(NotFound):
        followed.unfollow("tickets")


def test_a_restored_link_is_paused_until_it_is_followed_again(
    cli, followed, app, bare_url, tmp_path
):
    assert "not that table or its triggers" in cli("db", "backup", tmp_path / "dump").err
    assert "store follow tickets" in cli("db", "restore", tmp_path / "dump", "--db", bare_url).err
    with Store(bare_url) as restored:
        assert restored.status().collections[0].follows[0].is_paused
        restored.sql(TABLE, write=True)
        for row in app.execute("select * from tickets where id > 1"):
            restored.sql("insert into tickets values (%s, %s, %s, %s, %s)", row, write=True)
        result = restored.follow("tickets")
        assert (result.unchanged, result.pruned, result.embedded) == (39, 1, 0)


def test_add_and_remove_from_sql(cli, store, app):
    assert "Created" in cli("create").out
    with app.transaction(force_rollback=True):
        app.execute("select store.add('default', 'never', 'Rolled back')")
    app.execute(
        """select store.add('default', 'a', 'First'), store.add('default', 'b', 'Gone'), store.remove('default', 'c');
           select store.add('default', 'a', 'Second', '{"user": {"plan": 1.10}}', '2026-03-01Z');
           select store.remove('default', 'b'), store.add('default', 'c', 'Here')"""
    )
    assert backlog(store) == (6, 0, 0) and "6 changes queued since" in cli("status").out
    cli("worker", "--once")
    assert texts_by_id(store) == {"a": "Second", "c": "Here"}
    assert rows(
        store,
        "select source, metadata::text, created_at::date::text from store.documents where id = 'a'",
    ) == [("sql", '{"user": {"plan": 1.10}}', "2026-03-01")]
    app.execute("select store.add('default', 'c', 'Queued before the delete')")
    store.delete("c")
    assert tables_holding(store, "queued before") == []
    for arguments in (
        "null, 'x'",
        "' a', 'x'",
        "'a', null",
        "'a', 'x', '[1]'",
        "repeat('a', 1001), 'x'",
    ):
        with pytest.raises(psycopg.errors.InvalidParameterValue):
            app.execute(f"select store.add('default', {arguments})")


def test_only_a_role_that_was_granted_it_may_add(store, app):
    store.create()
    with app.transaction(force_rollback=True):
        app.execute("create role adder; grant usage on schema store to adder; set local role adder")
        with pytest.raises(psycopg.errors.InsufficientPrivilege), app.transaction():
            app.execute("select store.add('default', 'a', 'A text')")
        app.execute(
            "reset role; grant execute on function store.add, store.remove to adder; set local role adder"
        )
        app.execute("select store.add('default', 'a', 'A text'); reset role")
        assert app.execute("select pending from store.backlog").fetchone() == (1,)


@pytest.mark.parametrize(
    "write",
    ["update tickets set body = '{}' where id = 1", "select store.add('default', 'x', '{}')"],
)
def test_a_slow_worker_never_overwrites_a_newer_text(followed, app, monkeypatch, write):
    real = vectors.VectorBatch.embed

    def overtaken(*arguments):
        monkeypatch.undo()
        app.execute(write.format("Newer"))
        drain(followed)
        return real(*arguments)

    app.execute(write.format("Older"))
    monkeypatch.setattr(vectors.VectorBatch, "embed", overtaken)
    drain(followed)
    assert (followed.get("x" if "add" in write else "1").text, backlog(followed)) == (
        "Newer",
        (0, 0, 0),
    )
    assert column(followed, "select count(*) from store.vectors") == column(
        followed, "select count(distinct vector_id) from store.document_rows"
    )


def test_several_workers_under_random_writes(followed, app, url, monkeypatch):
    monkeypatch.setattr(apply, "BATCH", 4)
    choose, texts = random.Random(0), [row["text"] for row in ticket_rows()]
    with worker(url, yes=True) as first, worker(url, yes=True) as second:
        for _ in range(300):
            statement = choose.choice(
                [
                    "insert into tickets (id, body) values (%(id)s, %(text)s) on conflict do nothing",
                    "update tickets set body = %(text)s where id = %(id)s",
                    "update tickets set id = id + 100 * %(id)s where id = %(id)s "
                    "and id + 100 * id not in (select id from tickets)",
                    "delete from tickets where id = %(id)s",
                ]
            )
            with app.transaction(force_rollback=choose.random() < 0.2):
                app.execute(statement, {"id": choose.randint(1, 50), "text": choose.choice(texts)})
        wait_for(lambda: backlog(followed) == (0, 0, 0))
    assert texts_by_id(followed) == table(app)
    assert all(any("added" in line for line in log) for log in (first, second))
    assert "Trying again" not in "".join(first + second)


def test_a_worker_keeps_to_the_collection_that_is_named(followed, app, cli):
    other = followed.for_collection("other")
    other.follow("tickets", text="body")
    app.execute("truncate tickets")
    cli("worker", "--once", "--yes", "-c", "default")
    assert (len(followed.documents()), len(other.documents())) == (0, 40)
    assert "no collection 'typo'" in cli("worker", "--once", "-c", "typo", status=1).err
    cli("worker", "--once", "--yes")
    assert other.documents() == []


def test_add_never_takes_over_a_followed_row(followed, app):
    app.execute("select store.add('default', '5', 'Something else')")
    drain(followed)
    assert texts_by_id(followed) == table(app) and backlog(followed) == (0, 1, 0)


def test_odd_rows_do_not_stop_a_load_and_another_workers_share_is_counted(store, app, monkeypatch):
    app.execute("create table odd (id text primary key, text text, at timetz)")
    app.execute(
        "insert into odd values ('a', 'Lamp broken', '24:00+01'), ('a ', 'No refund', null)"
    )
    monkeypatch.setattr(apply.Applier, "drain", lambda *_: drain(store))
    result = store.follow("odd")
    assert (result.added, result.set_aside, result.unchanged) == (1, 1, 0)
    assert store.get("a").metadata == {"at": "24:00:00+01"}
