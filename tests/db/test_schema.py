import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic import command as alembic_command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from following import TABLE
from helpers import ROOT, column, command, groups, rows, texts_by_id, topic_of
from sqlalchemy import NullPool, create_engine

from store import Store, StoreError
from store.db.setup import known_revisions
from store.db.tables import metadata

NEXT_REVISION = """
from alembic import op

revision, down_revision = "9998", "{last}"


def upgrade():
    view = op.get_bind().exec_driver_sql("select pg_get_viewdef('store.topics')").scalar()
    op.execute(f"create or replace view store.topics as select *, 1 as added from ({{view.rstrip(';')}}) old")
"""


def test_the_migrations_produce_the_declared_schema(store):
    with store._context.database.read() as transaction:
        transaction.set("search_path", "public")
        options = {"include_schemas": True, "version_table_schema": "store"}
        assert (
            compare_metadata(
                MigrationContext.configure(transaction.connection, opts=options), metadata
            )
            == []
        )
        keys = transaction.rows(
            """select table_name, array_agg(column_name::text order by ordinal_position) as key
               from information_schema.key_column_usage
               where table_schema = 'store' and constraint_name like '%%pkey' group by 1"""
        )
    declared = {
        table.name: table.primary_key.columns.keys()
        for table in metadata.tables.values()
        if len(table.primary_key)
    }
    assert {row["table_name"]: row["key"] for row in keys} == declared


def test_every_public_view_and_column_has_a_comment(store):
    found = rows(
        store,
        """select relname, attname, obj_description(c.oid, 'pg_class'), col_description(c.oid, attnum)
           from pg_class c join pg_attribute on attrelid = c.oid
           where relnamespace = 'store'::regnamespace and relkind = 'v'""",
    )
    public = [row for row in found if not row[2].startswith("Internal")]
    assert len({row[0] for row in public if row[1] == "collection"}) == 19
    assert [row for row in public if not row[3]] == []


def test_first_use_from_several_processes_at_once(bare_url):
    with ThreadPoolExecutor(3) as pool:
        assert all(
            "No documents" in done.out
            for done in pool.map(lambda _: command("status", "--db", bare_url), range(3))
        )
    with Store(bare_url) as store:
        assert column(
            store, "select distinct schemaname from pg_tables where schemaname !~ 'pg_|information'"
        ) == ["store"]


def test_a_newer_database_is_refused_untouched(tickets, url):
    tickets.sql("update store.alembic_version set version_num = '9999'", write=True)
    with Store(url) as later:
        for action in (later.status, later.upgrade, lambda: later.ingest(["x"])):
            with pytest.raises(StoreError, match="newer release"):
                action()
    assert column(tickets, "select version_num from store.alembic_version") == ["9999"]
    assert len(texts_by_id(tickets)) == 200


@pytest.fixture
def next_release(tmp_path):
    """Runs the CLI of a copy of the project that has one more migration."""
    package = tmp_path / "release" / "store"
    for folder, target in (
        ("store", package),
        ("cli", package / "cli"),
        ("migrations", package / "migrations"),
    ):
        shutil.copytree(ROOT / folder, target)
    (package / "migrations" / "versions" / "9998_next.py").write_text(
        NEXT_REVISION.format(last=known_revisions()[-1])
    )

    def run(*arguments):
        line = [
            sys.executable,
            "-c",
            "from store.cli.main import main; main()",
            *map(str, arguments),
        ]
        return subprocess.run(line, cwd=package.parent, capture_output=True, text=True)

    return run


def test_a_users_server_asks_for_the_upgrade_and_their_views_survive(tickets, url, next_release):
    tickets.sql("create view public.mine as select label, size from store.topics", write=True)
    before = rows(tickets, "select * from mine order by 1")
    assert "store db upgrade" in next_release("topics", "--db", url).stderr
    assert next_release("db", "upgrade", "--db", url).returncode == 0
    assert column(tickets, "select distinct added from store.topics") == [1]
    assert rows(tickets, "select * from mine order by 1") == before


def test_a_users_view_of_trending_survives_its_new_column(bare_url):
    config = Config()
    config.set_main_option("script_location", str(ROOT / "migrations"))
    engine = create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(bare_url), poolclass=NullPool
    )
    with engine.begin() as connection:
        connection.exec_driver_sql("create extension vector; create schema store")
        connection.exec_driver_sql("set local search_path = store, public")
        config.attributes["connection"] = connection
        alembic_command.upgrade(config, "0013")
        connection.exec_driver_sql(
            "create view public.mine as select * from store.trending('default', '2026-01-08', '2026-01-15')"
        )
    with Store(bare_url) as store:
        store.upgrade()
        store.ingest([{"text": "A lamp", "created_at": "2026-01-09"}])
        store.cluster()
        assert column(store, "select count from public.mine") == [1]
        query = "select count, direction from store.trending('default', '2026-01-08', '2026-01-15')"
        assert rows(store, query) == [(1, None)]


def test_the_embedded_database_migrates_itself_and_older_backups(
    tickets, home, next_release, tmp_path, bare_url
):
    tickets.backup(tmp_path / "old.dump")
    with Store() as embedded:
        embedded.restore(tmp_path / "old.dump")
    assert (
        next_release("sql", "select distinct added from store.topics", "--format", "csv").stdout
        == "added\n1\n"
    )
    assert next_release("db", "restore", tmp_path / "old.dump", "--db", bare_url).returncode == 0
    with psycopg.connect(bare_url) as connection:
        assert connection.execute("select added from store.topics").rowcount == len(
            tickets.topics()
        )


def contents(store):
    views = column(
        store,
        "select viewname from pg_views where schemaname = 'store' and viewname <> 'word_for_word_copies'",
    )
    return {view: sorted(column(store, f"select v::text from store.{view} v")) for view in views}


def test_a_backup_carries_everything_and_never_overwrites(cli, tickets, bare_url, tmp_path):
    tickets.rename_topic(1, "Mine\tand \\. yours")
    tickets.label("T-1001", "kept")
    tickets.delete("T-1002", block=True)
    path = tmp_path / "my backup.dump"
    cli("db", "backup", path)
    assert path.stat().st_mode & 0o077 == 0
    assert "never overwrites" in cli("db", "backup", path, status=1).err
    assert "never overwrites" in cli("db", "restore", path, status=1).err

    with psycopg.connect(bare_url) as connection:
        connection.execute("create schema extensions; create extension vector schema extensions")
    with Store(bare_url) as restored:
        for damaged in (b"junk", path.read_bytes()[:-30_000]):
            (tmp_path / "damaged").write_bytes(damaged)
            with pytest.raises(StoreError, match="damaged or is not a backup"):
                restored.restore(tmp_path / "damaged")
        restored.restore(path)
        assert contents(restored) == contents(tickets)
        result = restored.run(
            [{"id": "T-1002", "text": "blocked"}, {"id": "new", "text": "A new ticket"}]
        )
        assert (result.ingested.added, result.ingested.blocked) == (1, 1)
        assert restored.topic(1).topic.label == "Mine and \\. yours"


def test_dropping_pgvector_is_named_and_reembed_repairs_it(cli, tickets, url, write):
    def definitions():
        return rows(
            tickets,
            """select pg_get_functiondef(oid), obj_description(oid, 'pg_proc') from pg_proc
               where pronamespace = 'store'::regnamespace
               union all
               select relname || attname || pg_get_viewdef(c.oid, true), col_description(c.oid, attnum)
               from pg_class c join pg_attribute on attrelid = c.oid
               where relnamespace = 'store'::regnamespace and relkind = 'v' order by 1""",
        )

    own, supplied = tickets.for_collection("own"), [{"id": "a", "text": "Lamp", "v": [1, 0]}]
    own.ingest(supplied, vector="v")
    tickets.rename_topic(1, "Mine")
    tickets.tag("refunds", like="money back", include="T-1001")
    before = definitions(), topic_of(tickets), groups(tickets), tickets.neighbours("T-1001")
    with psycopg.connect(url) as connection:
        connection.execute("drop schema public cascade; create schema public")
    for arguments in (["status"], ["db", "upgrade"], ["search", "refund"]):
        assert "pgvector extension was dropped" in cli(*arguments, status=1).err
    assert "-c NAME`: own." in cli("reembed").err
    tickets.run()
    assert (
        definitions(),
        topic_of(tickets),
        groups(tickets),
        tickets.neighbours("T-1001"),
    ) == before
    assert (tickets.topic(1).topic.label, tickets.tags()[0].answers) == ("Mine", 1)

    assert "Out of date: reembed" in cli("status").out
    with pytest.raises(StoreError, match="vectors of 'own' were lost"):
        own.ingest(supplied, vector="v")
    assert "Ingest them again" in cli("reembed", "-c", "own").err
    assert own.ingest(supplied, vector="v").updated == 1
    assert column(own, "select embedding::text from store.documents where id = 'a'") == ["[1,0]"]


def test_a_followed_table_goes_on_after_pgvector_was_dropped(followed, app):
    app.execute(f"drop schema public cascade; create schema public; {TABLE}")
    app.execute("insert into tickets (id, body) values (50, 'After the reset')")
    followed.reembed()
    followed.worker(once=True)
    assert texts_by_id(followed) == {"50": "After the reset"}
