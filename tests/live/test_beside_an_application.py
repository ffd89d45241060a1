"""The application cannot tell that its table is followed, and the store equals the table."""

import time
import uuid
from datetime import timedelta

import pytest
from following import backlog, catch_up, drain, table, worker
from helpers import column, groups, rows, tables_holding, texts_by_id, topic_of, wait_for

from store import StoreError
from store.db import retention, triggers
from store.encoders.transformer import TransformerEncoder
from store.live import apply


@pytest.fixture
def role(app):
    """A role's name. Roles belong to the server, which other tests share."""
    name = f"role_{uuid.uuid4().hex}"
    app.execute(f"create role {name} login; grant create on schema public to {name}")
    return name


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the model is given from now on."""
    texts, encode = [], TransformerEncoder.encode

    def counting(self, given, **options):
        texts.extend(given)
        return encode(self, given, **options)

    monkeypatch.setattr(TransformerEncoder, "encode", counting)
    return texts


def test_lastval_stays_the_applications_own(followed, app, role):
    app.execute(
        f"grant all on tickets, tickets_id_seq to {role}; grant usage on schema store to {role}"
    )
    app.execute(f"grant execute on function store.add to {role}; set role {role}")
    app.execute(
        "insert into tickets (body) values ('New'); select store.add('default', 'a', 'Too')"
    )
    assert app.execute("select lastval()").fetchone() == (41,)


def test_the_owner_can_add_partitions_and_they_are_followed(store, app, role):
    app.execute(
        f"""alter default privileges revoke execute on functions from public; set role {role};
            create table events (id int primary key, body text) partition by range (id);
            create table first partition of events for values from (0) to (10);
            insert into events values (1, 'The lamp is broken')"""
    )
    store.follow("events")
    app.execute(
        """create table second partition of events for values from (10) to (20);
           create table third (like events including all); insert into third values (21, 'Attached');
           alter table events attach partition third for values from (20) to (30);
           insert into events values (11, 'Created'); truncate first"""
    )
    store.worker(once=True)
    assert texts_by_id(store) == {"11": "Created", "21": "Attached"}


def test_a_publication_of_all_tables_stops_nothing(store, app, write, monkeypatch):
    monkeypatch.setenv("STORE_INDEX_FROM", "10")
    app.execute("create publication everything for all tables")
    store.follow("tickets", text="body")
    store.run(write("a.jsonl", '{"text": "Lamp"}\n{broken\n'))
    app.execute("delete from tickets where id <= 3")
    store.worker(once=True)
    assert store.describe().is_indexed and len(store.documents()) == 38
    without_identity = """select relname from pg_class c
        where relnamespace = 'store'::regnamespace and relkind = 'r' and relreplident <> 'f'
          and not exists (select from pg_index where indrelid = c.oid and indisprimary)"""
    assert column(store, without_identity) == []
    store.drop("default", yes=True)


REDACT = "delete from tickets where id <= 15; update tickets set body = '[erased]' where id = 20"
MIGRATIONS = {
    "disabled triggers": f"alter table tickets disable trigger all; {REDACT}; alter table tickets enable trigger all",
    "a swapped column": """alter table tickets add body2 text; update tickets set body2 = upper(body);
        alter table tickets drop body; alter table tickets rename body2 to body""",
    "a column added again": "alter table tickets drop mood; alter table tickets add mood mood default 'calm'",
    "a renamed enum value": "alter type mood rename value 'cross' to 'angry'",
    "a swapped table": """create table new (like tickets including all);
        insert into new select * from tickets where id > 5; update new set body = 'Moved' where id = 6;
        alter table tickets rename to old; alter table new rename to tickets""",
    "a table made again": """alter table tickets rename to old; create table tickets (like old including all);
        insert into tickets select * from old where id < 9; drop table old""",
    "new ids": "update tickets set id = id + 1000",
    "a rewritten column": "alter table tickets alter body type text using left(body, 20)",
}


@pytest.mark.parametrize("migration", MIGRATIONS)
def test_a_running_worker_repairs_what_no_trigger_saw(store, app, url, migration):
    app.execute(
        "create type mood as enum ('calm', 'cross'); alter table tickets add mood mood default 'cross'"
    )
    store.follow("tickets", text="body")

    def is_equal():
        stored = {d.id: (d.text, d.metadata.get("mood")) for d in store.documents()}
        found = app.execute("select id::text, body, mood::text from tickets")
        return stored == {id_: (body, mood) for id_, body, mood in found}

    with worker(url) as log:
        wait_for(lambda: any("refreshed" in line for line in log))
        app.execute(MIGRATIONS[migration])
        wait_for(lambda: is_equal() and backlog(store) == (0, 0, 0))
    assert store.describe().follows[0].problem is None
    app.execute(
        "set session_replication_role = replica; insert into tickets (id, body) values (77, 'Later')"
    )
    drain(store)
    assert is_equal()
    assert column(
        store, "select distinct tgrelid::regclass::text from pg_trigger where not tgisinternal"
    ) == ["tickets"]


def test_a_change_without_any_sign_is_found_at_the_next_refresh(followed, app, url):
    with worker(url, every="1s"):
        wait_for(lambda: followed.describe().backlog.compared_at)
        with app.transaction():
            app.execute(f"{REDACT}; delete from store.queue")
        wait_for(lambda: texts_by_id(followed) == table(app))


def test_the_backlog_shows_a_migration_before_any_worker_has_seen_it(cli, followed, app):
    app.execute(MIGRATIONS["a swapped table"])
    assert backlog(followed) == (1, 0, 0) and "triggers are missing" in cli("status").out


def test_comparing_an_unchanged_table_writes_and_embeds_nothing(followed, app, embedded):
    app.execute("vacuum full tickets")
    followed.delete("1", block=True)
    version = "select max(version) from store.document_rows"
    before = column(followed, version)
    result = followed.follow("tickets")
    assert (result.unchanged, result.blocked, column(followed, version)) == (39, 1, before)
    assert embedded == []


@pytest.mark.parametrize(
    ("damage", "repair", "cause"),
    [
        (
            "alter table t enable row level security",
            "alter role {} bypassrls",
            "row-level security",
        ),
        ("revoke select on t from {}", "grant select on t to {}", "permission denied"),
        ("alter table t disable trigger all", "alter table t enable trigger all", "are disabled"),
        (
            "alter table t rename gone to was",
            "alter table t rename was to gone",
            '"gone" does not exist',
        ),
        ("alter table t rename to u; drop table u", None, "table is gone"),
    ],
)
def test_what_cannot_be_repaired_shows_everywhere(
    cli, store, app, url, role, damage, repair, cause
):
    store.upgrade()
    app.execute(
        f"""create table t as select id, body, false as gone from tickets; grant select, trigger on t to {role};
            grant all on schema store to {role}; grant all on all tables in schema store to {role};
            grant all on all sequences in schema store to {role}"""
    )
    as_role = ["--db", f"{url}{'&' if '?' in url else '?'}options=-crole%3D{role}"]
    cli("follow", "t", "--only", "not gone", *as_role)
    app.execute(damage.format(role))
    assert cause in cli("worker", "--once", *as_role, status=1).err
    state = store.describe().backlog
    assert cause in cli("status").out and cause in state.problem
    assert state.pending and state.oldest_at and len(store.documents()) == 40
    if repair:
        app.execute(f"{repair.format(role)}; delete from t where id = 1")
        cli("worker", "--once", *as_role)
        assert (store.describe().backlog.problem, len(store.documents())) == (None, 39)


def test_deletions_go_on_while_other_changes_wait(cli, followed, app):
    app.execute("alter table tickets rename body to message; delete from tickets where id > 5")
    app.execute("insert into tickets (message) values ('Has to wait')")
    cli("worker", "--once", status=1)
    assert (len(followed.documents()), backlog(followed)) == (5, (2, 0, 1))


@pytest.mark.parametrize("batch", [4, 500])
@pytest.mark.parametrize("statement", ["truncate tickets", "delete from tickets"])
def test_deleted_texts_leave_every_table_at_once(followed, app, monkeypatch, statement, batch):
    monkeypatch.setattr(apply, "BATCH", batch)
    followed.run(topics=4)
    words = {word for topic in followed.topics() for word in topic.keywords[:3] if len(word) > 5}
    app.execute(statement)
    catch_up(followed)
    assert (followed.documents(), followed.topics(), backlog(followed)) == ([], [], (0, 0, 0))
    assert words and tables_holding(followed, *words) == []


@pytest.mark.parametrize("is_refreshed_meanwhile", [False, True])
def test_a_refill_is_free_and_brings_the_corrections_back(
    followed, app, embedded, is_refreshed_meanwhile
):
    long = " ".join(f"Step {n} of my complaint is that the parcel is late." for n in range(40))
    app.execute("insert into tickets (body) values (%s)", [long])
    drain(followed)
    first, second, third, _ = followed.run(topics=4).clustering.topics
    followed.rename_topic(first.topic_id, "My own name")
    followed.hide_topic(third.topic_id)
    followed.label("3", "mine")
    followed.tag("mine", include="4", exclude="5")
    followed.mark("6", "7", same=True)
    moved = followed.documents(topic=first.topic_id)[0].id
    followed.move(moved, to=second.topic_id)

    def state():
        views = (
            "document_id from store.document_tags where confirmed",
            "* from store.duplicate_decisions",
        )
        answers = [rows(followed, f"select {view}") for view in views]
        passages = column(followed, "select text from store.passages order by number")
        return topic_of(followed), groups(followed), followed.get("3").label, answers, passages

    followed.run()
    before = state()
    app.execute("create table copy as select * from tickets; truncate tickets")
    followed.worker(once=True) if is_refreshed_meanwhile else catch_up(followed)
    assert followed.documents() == [] and tables_holding(followed, "parcel") == []
    embedded.clear()
    app.execute("insert into tickets select * from copy order by id desc")
    catch_up(followed)
    assert embedded == [] and topic_of(followed) == before[0]
    followed.worker(once=True)
    assert state() == before
    labels = [topic.label for topic in followed.topics()]
    assert "My own name" in labels and not any(label.startswith("Topic ") for label in labels)
    assert followed.undo().kind == "move" and topic_of(followed)[moved] == first.topic_id


def test_what_is_undone_while_a_row_is_away_does_not_come_back(followed, app):
    followed.tag("mine", include="1")
    followed.tag("mine", include="3")
    followed.mark("3", "4", same=True)
    app.execute("create table copy as select * from tickets; delete from tickets where id = 3")
    drain(followed)
    assert [followed.undo().kind for _ in range(2)] == ["mark", "tag"]
    app.execute("insert into tickets select * from copy where id = 3")
    drain(followed)
    assert followed.tags()[0].answers == 1
    assert rows(followed, "select from store.duplicate_decisions") == []


def test_another_row_under_a_deleted_id_gets_none_of_its_corrections(followed, app):
    followed.label("3", "mine")
    app.execute("delete from tickets where id = 3")
    drain(followed)
    app.execute("insert into tickets (id, body) values (3, 'Someone else')")
    drain(followed)
    assert followed.get("3").label is None


@pytest.mark.parametrize("end", ["time", "worker", "follow", "unfollow"])
def test_what_is_kept_of_deleted_rows_ends(followed, app, monkeypatch, end):
    def kept():
        return [len(rows(followed, f"select from {own.fullname}")) for own in retention.TABLES]

    followed.mark("1", "2", same=False)
    app.execute("delete from tickets where id = 1")
    followed.worker(once=True)
    assert kept() == [1, 1, 1]
    if end == "time":
        monkeypatch.setattr(retention, "KEPT_FOR", timedelta())
    {
        "time": lambda: followed.worker(once=True),
        "worker": lambda: followed.worker(once=True, yes=True),
        "follow": lambda: followed.follow("tickets", yes=True),
        "unfollow": lambda: followed.unfollow("tickets"),
    }[end]()
    assert kept() == [0, 0, 0]


def test_unfollow_leaves_no_deleted_or_redacted_text(followed, app):
    app.execute(f"{REDACT}; insert into tickets (id, body) values (50, 'New')")
    app.execute(MIGRATIONS["disabled triggers"].replace("15", "17"))
    assert followed.unfollow("tickets") == 1
    assert texts_by_id(followed) | {"50": "New"} == table(app)


def test_unfollow_applies_what_is_written_while_it_waits(followed, app, monkeypatch):
    remove = triggers.remove

    def after_a_write(*arguments):
        monkeypatch.undo()
        app.execute(REDACT)
        remove(*arguments)

    monkeypatch.setattr(triggers, "remove", after_a_write)
    assert followed.unfollow("tickets") == 0 and texts_by_id(followed) == table(app)


@pytest.mark.parametrize(
    "damage",
    ["alter table tickets rename state to was", "alter type state rename value 'gone' to 'x'"],
)
def test_deletions_go_on_when_the_condition_fails(cli, store, app, damage):
    app.execute(
        "create type state as enum ('open', 'gone'); alter table tickets add state state default 'open'"
    )
    store.follow("tickets", only="state <> 'gone'")
    app.execute(f"{damage}; delete from tickets where id > 30; {MIGRATIONS['disabled triggers']}")
    assert "paused" in cli("worker", "--once", status=1).err
    assert texts_by_id(store).keys() == table(app).keys()
    assert "may stay" in cli("unfollow", "tickets").err


def test_a_text_that_becomes_a_json_object_is_not_taken_for_blank(cli, followed, app):
    app.execute("alter table tickets alter body type jsonb using jsonb_build_object('en', body)")
    assert "40 queued rows set aside" in cli("worker", "--once", status=3).err
    assert followed.follow("tickets", text="body.en").embedded == 0


def test_a_row_that_can_no_longer_be_stored_loses_its_earlier_text(cli, store, app):
    app.execute(
        """create table notes (id int primary key, body text, v vector(2));
           insert into notes values (1, 'Private words', '[1,0]'), (2, 'Other', '[0,1]')"""
    )
    store.follow("notes", vector="v")
    app.execute("update notes set body = '[erased]', v = null where id = 1")
    assert "1 queued row set aside" in cli("worker", "--once", status=3).err
    assert (texts_by_id(store), tables_holding(store, "private")) == ({"2": "Other"}, [])


def test_passwords_and_keys_are_left_out_unless_named(cli, store, app):
    app.execute(
        "alter table tickets add password_hash text default 'hunter2', add api_key text default 'sk-1'"
    )
    assert "passwords or keys: password_hash, api_key" in cli("follow", "tickets").err
    assert tables_holding(store, "hunter2", "sk-1") == []
    store.follow("tickets", keep="api_key")
    assert store.get("1").metadata == {"subject": None, "status": "open", "api_key": "sk-1"}


def test_no_other_source_changes_a_followed_tables_document(followed, app):
    text = followed.get("5").text
    for options in ({}, {"replace": True}, {"source": "tickets"}):
        result = followed.ingest([{"id": "5", "text": f"{text}!"}], **options)
        assert "only the followed table tickets" in result.first_rejects[0]
    assert followed.ingest([{"id": "new", "text": "Lamp"}], source="tickets").set_aside == 1
    app.execute("delete from tickets where id = 5")
    drain(followed)
    assert texts_by_id(followed) == table(app)
    assert not any(text in raw for raw in column(followed, "select raw from store.rejects"))


def test_only_follows_the_rows_that_pass(cli, store, app):
    app.execute("alter table tickets add deleted_at timestamptz")
    app.execute("update tickets set deleted_at = now() where id > 30")
    assert (
        "30 added" in cli("follow", "tickets", "--only", "tickets.deleted_at is null -- soft").out
    )
    app.execute("update tickets set deleted_at = case when id <= 10 then now() end")
    drain(store)
    assert set(texts_by_id(store)) == set(map(str, range(11, 41)))
    assert store.follow("tickets").unchanged == 30
    for wrong in (
        "nope is null",
        "true); delete from tickets; select (true",
        "nextval('tickets_id_seq') > 0",
    ):
        with pytest.raises(StoreError):
            store.follow("tickets", only=wrong)
    assert len(table(app)) == 40
    assert store.follow("tickets", only="body like '%' and '{}'::jsonb = '{}'").added == 10
    assert store.follow("tickets", only="").unchanged == 40


def test_an_idle_worker_only_asks_what_is_new(followed, app, url, monkeypatch):
    database, opened = type(followed._context.database), []
    transaction = database._transaction

    def counting(*arguments):
        opened.append(time.monotonic())
        return transaction(*arguments)

    monkeypatch.setattr(database, "_transaction", counting)
    with worker(url) as log:
        wait_for(lambda: any("refreshed" in line for line in log))
        wait_for(lambda: time.monotonic() - opened[-1] > 3)
        app.execute("insert into tickets (body) values ('Wake up')")
        wait_for(lambda: texts_by_id(followed) == table(app))


def test_a_warm_process_forgets_a_collection_that_was_restored(store, tmp_path):
    store.ingest([f"The parcel number {n} is late" for n in range(5)])
    store.backup(tmp_path / "dump")
    store.ingest([f"I was charged {n} times" for n in range(30)])
    store.warm_up()
    store.drop("default", yes=True)
    store.restore(tmp_path / "dump")
    store.ingest([{"id": "new", "text": "My password does not work"}])
    assert [found.id for found in store.check("My password does not work").duplicates] == ["new"]
