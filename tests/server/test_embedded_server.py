import os
import pwd
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from helpers import (
    BIN,
    CASES,
    ROOT,
    STORE,
    column,
    command,
    free_port,
    running,
    texts_by_id,
    wait_for,
)

from benchmarks.faults import kill_server
from store import Progress, Store, StoreError
from store.server.account import server_account
from store.server.programs import program_folder

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as another user, which takes root")


def test_it_starts_from_two_commands_at_once_and_psql_gets_in(home):
    production = f"postgresql://127.0.0.1:{free_port()}/production"
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(
            lambda _: command("db", "url", DATABASE_URL=production).out.strip(), range(2)
        )
    assert first == second
    psql = [program_folder(Progress()) / "psql", first, "-Atc", "select count(*) from store.topics"]
    assert subprocess.check_output(psql) == b"0\n"
    assert command("db", "psql", "--", "-Atc", "show listen_addresses").out == "\n"
    assert "Stopped" in command("db", "stop").out
    assert not home.is_running()
    assert "not running" in command("db", "stop").out


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill the leader", "kill all", "clean the socket away"])
def test_it_comes_back(home, fault):
    with Store() as store:
        store.ingest(CASES / "chain.jsonl", vector="v")
        if fault.startswith("kill"):
            kill_server(home, children_too=fault == "kill all")
        else:
            shutil.rmtree(home.sockets)
    with Store() as store:
        assert len(texts_by_id(store)) == 5


def test_data_of_another_major_version_is_not_touched(home):
    home.start()
    home.stop()
    (home.data / "PG_VERSION").write_text("12\n")
    with pytest.raises(StoreError, match="needs PostgreSQL 12"):
        home.start()


@needs_root
def test_it_is_closed_to_other_users(server):
    def as_nobody(*arguments):
        return subprocess.run(
            arguments,
            user="nobody",
            group=pwd.getpwnam("nobody").pw_gid,
            extra_groups=[],
            capture_output=True,
        ).returncode

    assert as_nobody("ls", "/") == 0
    for private in (server.sockets / ".s.PGSQL.5432", server.data / "PG_VERSION", server.home):
        assert private.exists()
        assert as_nobody("ls", private) != 0


@needs_root
def test_a_socket_folder_of_another_user_is_refused(home):
    home.sockets.mkdir()
    shutil.chown(home.sockets, "nobody")
    with pytest.raises(StoreError, match="belongs to another user"):
        home.start()
    home.sockets.rmdir()


@needs_root
@pytest.mark.slow
def test_it_runs_as_an_ordinary_user(home, server):
    """The server's own account stands in for one, since it can already reach the programs."""
    account = server_account()
    home.home.mkdir(parents=True)
    os.chown(home.home, account.uid, account.gid)
    account.let_reach(home.home)
    script = f"""
import os, filelock, pathlib, psycopg, encodings.idna, store.server.account
from store.server.embedded import EmbeddedServer, Progress
os.setgid({account.gid}); os.setuid({account.uid})
server = EmbeddedServer(pathlib.Path(os.environ["STORE_HOME"]), Progress())
server.start()
print(psycopg.connect(server.url).execute("select 1 + 1").fetchone(), server.stop())
"""
    environment = os.environ | {"STORE_PG_BIN": str(program_folder(Progress()))}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        == "(2,) True\n"
    )


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout(home, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, source], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True
    )
    assert sorted(path.name for path in site.iterdir() if path.suffix != ".dist-info") == [
        "bin",
        "store",
    ]
    files = {
        path.relative_to(ROOT) for path in (ROOT / "store").rglob("*.*") if path.suffix != ".pyc"
    }
    assert [path for path in files if not (site / path).exists()] == []
    # -S leaves out the editable install, so that nothing can come from the checkout.
    path = os.pathsep.join([str(site), *map(str, BIN.parent.glob("lib/python*/site-packages"))])
    for arguments, expected in (
        (["run", CASES / "differences.jsonl"], "5 added"),
        (["report"], "report.html"),
    ):
        line = [sys.executable, "-S", site / "bin" / "store", *arguments]
        assert expected in subprocess.check_output(
            line, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, text=True
        )


@pytest.mark.slow
def test_periodic_runs(home, write, tmp_path):
    source, log = (
        write("a.csv", "id,text\n1,Lamp broken\n2,New address\n3,Refund please\n"),
        tmp_path / "log",
    )

    def next_round(expected):
        seen = len(log.read_text())
        wait_for(lambda: expected in log.read_text()[seen:])

    def sizes():
        with psycopg.connect(home.url) as connection:
            tables = connection.execute(
                "select tablename from pg_tables where schemaname = 'store'"
            ).fetchall()
            return {
                table: connection.execute(f"select from store.{table}").rowcount
                for (table,) in tables
            }

    with (
        log.open("w") as errors,
        running(STORE, "run", source, "--every", "0.3s", stderr=errors) as runner,
        running(STORE, "cluster", "--every", "0.3s", stderr=subprocess.DEVNULL) as rival,
    ):
        next_round("skipped")
        before = sizes()
        next_round("skipped")
        assert sizes() == before
        source.rename(tmp_path / "gone")
        next_round("failed: There is no file")
        kill_server(home)
        write("a.csv", "id,text\n4,Desk is wobbly\n")
        with Store() as store:
            wait_for(
                lambda: (
                    column(store, "select count(*) from store.assignment_rows where is_settled")
                    == [4]
                )
            )
        next_round("skipped")
        for process in (runner, rival):
            process.send_signal(signal.SIGTERM)
        assert (runner.wait(30), rival.wait(30)) == (0, 0)
    assert "Traceback" not in log.read_text()


@needs_root
def test_first_commands_at_once_share_one_account(monkeypatch):
    name = f"store-test-{os.getpid()}"
    monkeypatch.setattr("store.server.account._NAME", name)
    try:
        with ThreadPoolExecutor(8) as pool:
            accounts = set(pool.map(lambda _: server_account(), range(8)))
        assert [account.uid for account in accounts] == [pwd.getpwnam(name).pw_uid]
    finally:
        subprocess.run(["/usr/sbin/userdel", name], check=True)
