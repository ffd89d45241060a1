"""The main job on servers that are not store's own."""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import typer
from helpers import (
    ROOT,
    TICKETS,
    column,
    free_port,
    groups,
    rows,
    running,
    texts_by_id,
    ticket_rows,
    wait_for,
)
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from store import Progress, Store, StoreError
from store.cli.main import app
from store.server.account import server_account
from store.server.embedded import EmbeddedServer
from store.server.programs import install


def main_job(url):
    with Store(url) as store:
        result = store.run(TICKETS, model="lsa:32")
        assert result.ingested.added == 200 and len(result.clustering.topics) > 5
        assert groups(store)["T-1095"] == "T-1094"
        store.delete("T-1001")
        store.rename_topic(1, "Mine")
        assert store.run([{"id": "new", "text": "Where is my refund?"}]).clustering.ran
        assert "refund" in store.search("refund", hybrid=True)[0].text.lower()
        assert len(rows(store, "select * from store.neighbours('default', 'new', 5)")) == 5
        assert set(column(store, "select status from store.runs")) == {"done"}
        assert len(rows(store, "select * from store.search('default', 'refund', 5)")) == 5
        assert store.check("Where is my refund?").duplicates[0].id == "new"


def two_workers_follow_a_table(url):
    with Store(url, "live") as live:
        live.sql("create table notes as select id, text from store.documents", write=True)
        live.follow("notes", model="lsa:32")
        live.sql(
            "update notes set text = text || ' Thanks.'; select store.add('live', 'sql', 'Lamp')",
            write=True,
        )
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: live.worker(once=True), range(2)))
        assert texts_by_id(live) == dict(rows(live, "select * from notes")) | {"sql": "Lamp"}
        live.drop("live", yes=True)
        live.sql("drop table notes", write=True)


@pytest.fixture
def role(bare_url):
    """Makes roles for this test, and gives a URL for each."""
    names = []
    with psycopg.connect(bare_url, autocommit=True) as connection:

        def make(kind):
            names.append(f"{kind}_{connection.info.dbname}")
            connection.execute(f"create role {names[-1]} login")
            return names[-1], bare_url.replace("//postgres@", f"//{names[-1]}@")

        yield make


def test_an_ordinary_role_with_pgvector_elsewhere_beside_the_users_tables(
    bare_url, role, monkeypatch
):
    monkeypatch.setenv("STORE_INDEX_FROM", "100")
    name, url = role("owner")
    with psycopg.connect(bare_url, autocommit=True) as admin:
        admin.execute(f"grant create on database {admin.info.dbname} to {name}")
        admin.execute(
            "create table alembic_version as select 'theirs' as version_num; create table documents as select 1 as id"
        )
        with Store(url) as store, pytest.raises(StoreError, match="CREATE EXTENSION vector"):
            store.status()
        assert admin.execute("select to_regnamespace('store')").fetchone() == (None,)
        admin.execute(
            f'create schema "Their Extensions"; create extension vector schema "Their Extensions";'
            f'grant usage on schema "Their Extensions" to {name}'
        )
        main_job(url)
        assert admin.execute("select * from alembic_version, documents").fetchall() == [
            ("theirs", 1)
        ]
        assert admin.execute("select from store.neighbours('default', 'new', 3)").rowcount == 3
        assert (
            admin.execute("select from store.duplicates_of('default', 'T-1094', 0.99)").rowcount
            == 1
        )


def test_the_documented_grant_lets_analysts_read_everything(bare_url, role, monkeypatch, tmp_path):
    monkeypatch.setenv("STORE_INDEX_FROM", "100")
    name, url = role("analyst")
    (grant,) = re.findall(
        r"```sql\n(GRANT.*?)```", (ROOT / "docs" / "deployment.md").read_text(), re.S
    )
    with Store(bare_url) as owner, Store(url) as analyst:
        owner.upgrade()
        owner.sql(grant.replace("analyst", name), write=True)
        owner.run(TICKETS, model="lsa:32", label="channel")
        for view in column(owner, "select viewname from pg_views where schemaname = 'store'"):
            assert len(rows(analyst, f"select from store.{view}")) == len(
                rows(owner, f"select from store.{view}")
            )
        for call in (
            "neighbours('default', 'T-1094', 3)",
            "duplicates_of('default', 'T-1094', 0.9)",
            "trending('default', '2026-11-20', '2026-11-30')",
        ):
            assert rows(analyst, f"select * from store.{call}")
        for action in (
            lambda store: store.status().collections,
            Store.documents,
            Store.topics,
            Store.words,
            Store.trending,
            Store.calibrate,
            Store.outliers,
            Store.find_dupes,
            lambda store: store.topic(1),
            lambda store: store.search("refund", hybrid=True),
            lambda store: store.neighbours("T-1094"),
            lambda store: list(store.pairs()),
            lambda store: store.classify("refund"),
            lambda store: store.report(tmp_path / "report.html").read_text().count("#texts?topic="),
            lambda store: store.export(tmp_path / "out.csv", unique=True),
        ):
            assert action(analyst) == action(owner)
        with pytest.raises(StoreError, match="lacks a right"):
            analyst.delete("T-1001")


@pytest.mark.slow
def test_behind_pgbouncer_in_transaction_mode(server, bare_url, tmp_path, monkeypatch):
    monkeypatch.setenv("STORE_INDEX_FROM", "100")
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install pgbouncer to run this test."
    port, account = free_port(), server_account()
    (tmp_path / "pgbouncer.ini").write_text(
        f"""[databases]
pooled = host={server.sockets} user=postgres dbname={conninfo_to_dict(bare_url)["dbname"]}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""
    )
    account.let_reach(tmp_path)
    url = f"postgresql://postgres@127.0.0.1:{port}/pooled"
    with running(program, "-q", tmp_path / "pgbouncer.ini", **account.process_options()):
        wait_for(lambda: pq.PGconn.ping(url.encode()) == pq.Ping.OK)
        main_job(url)
        two_workers_follow_a_table(url)

        def cluster(row):
            with Store(url) as store:
                return store.run([row | {"id": f"again-{row['id']}"}]).clustering.topics

        with ThreadPoolExecutor(3) as pool:
            assert all(pool.map(cluster, ticket_rows()[:3]))
        with psycopg.connect(url, prepare_threshold=None) as connection:
            assert connection.execute("show search_path").fetchone() == ('"$user", public',)
            assert not connection.execute(
                "select from pg_locks l join pg_database d on d.oid = l.database "
                "where locktype = 'advisory' and datname = current_database()"
            ).rowcount


@pytest.fixture
def older_server(tmp_path, monkeypatch):
    started = []

    def start(postgres, pgvector):
        packages = [f"postgresql {postgres}.*", f"pgvector {pgvector}.*"]
        monkeypatch.setenv(
            "STORE_PG_BIN",
            str(install(f"postgresql-{postgres}-pgvector-{pgvector}", packages, Progress())),
        )
        started.append((EmbeddedServer(tmp_path / "older", Progress()), os.environ["STORE_PG_BIN"]))
        started[0][0].start()
        monkeypatch.delenv("STORE_PG_BIN")
        return started[0][0].url

    yield start
    for server, programs in started:
        monkeypatch.setenv("STORE_PG_BIN", programs)
        server.stop()


@pytest.mark.slow
@pytest.mark.parametrize(("postgres", "pgvector"), [(15, "0.5"), (16, "0.7"), (17, "0.8")])
def test_older_postgres(older_server, tickets, tmp_path, monkeypatch, postgres, pgvector):
    monkeypatch.setenv("STORE_INDEX_FROM", "100")
    url = older_server(postgres, pgvector)
    main_job(url)
    two_workers_follow_a_table(url)
    tickets.backup(tmp_path / "from18.dump")
    with Store(url) as store:
        status = store.status()
        assert status.postgres_version.startswith(str(postgres))
        assert status.collections[0].is_indexed == (pgvector != "0.5")
        store.drop("default", yes=True)
        store.restore(tmp_path / "from18.dump")
        assert store.topics() == tickets.topics()


@pytest.mark.slow
def test_too_old_a_pgvector_is_named(older_server):
    with (
        Store(older_server(15, "0.4")) as store,
        pytest.raises(StoreError, match=r"pgvector 0\.4\.\d is too old"),
    ):
        store.status()


@pytest.mark.slow
def test_the_compose_file_is_valid_and_has_no_built_in_password():
    compose = [
        install("docker-compose", ["docker-compose"], Progress()) / "docker-compose",
        "config",
        "--format",
        "json",
    ]
    bare = {"PATH": os.defpath, "HOME": os.devnull}
    assert (
        "POSTGRES_PASSWORD"
        in subprocess.run(
            [*compose[:1], "--env-file", os.devnull, *compose[1:]],
            cwd=ROOT,
            env=bare,
            capture_output=True,
            text=True,
        ).stderr
    )
    services = json.loads(
        subprocess.check_output(compose, cwd=ROOT, env=bare | {"POSTGRES_PASSWORD": "x"})
    )["services"]
    assert [port["host_ip"] for own in services.values() for port in own["ports"]] == [
        "127.0.0.1"
    ] * 2
    assert services["serve"]["depends_on"]["db"]["condition"] == "service_healthy"
    name, *arguments = services["serve"]["command"]
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert (name, parsed["host"], services["serve"]["environment"]["STORE_TOKEN"]) == (
        "serve",
        "0.0.0.0",
        "",
    )


def test_a_servers_own_defaults_change_no_result(tickets, bare_url):
    with psycopg.connect(bare_url, autocommit=True) as admin:
        for setting in (
            "statement_timeout = '300ms'",
            "datestyle = 'SQL, DMY'",
            "extra_float_digits = 0",
            "timezone = 'Asia/Seoul'",
        ):
            admin.execute(f"alter database {admin.info.dbname} set {setting}")
    with Store(bare_url) as store:
        store.run(TICKETS)
        for action in (
            Store.documents,
            Store.trending,
            Store.find_dupes,
            lambda own: own.neighbours("T-1094"),
        ):
            assert action(store) == action(tickets)
        assert rows(store, "select max(created_at) from store.documents") == [
            (max(d.created_at for d in tickets.documents()),)
        ]
        store.ingest(
            query="select 'q' as id, 'x' as text, 0.1::float8 + 0.2 as sum, pg_sleep(0.5)::text as slow"
        )
        assert store.get("q").metadata["sum"] == 0.1 + 0.2
        with store._context.database.read() as transaction:
            assert transaction.value("select 1 from pg_sleep(0.5)") == 1


@pytest.mark.parametrize("parameter", ["pgbouncer=true", "schema=public"])
def test_another_tools_url_parameter_is_named(parameter):
    with pytest.raises(StoreError, match=f"parameter '{parameter.partition('=')[0]}'") as caught:
        Store(
            f"postgresql://ann:hunter2@127.0.0.1:{free_port()}/x?sslmode=require&{parameter}"
        ).status()
    assert "password" not in str(caught.value) and "hunter2" not in str(caught.value)
