"""One real embedded server per test process, and a fresh database in it for each test."""

import os
import shutil
import tarfile
import uuid
from contextlib import contextmanager

import psycopg
import pytest
from following import TABLE
from helpers import TICKETS, Result, ticket_rows, with_database
from typer.testing import CliRunner

from store import Progress, Store
from store.cli import main
from store.server.account import server_account
from store.server.embedded import EmbeddedServer


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test may reach the developer's own store."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("STORE_", "OPENAI_", "PG")) and name not in (
                "STORE_CACHE",
                "STORE_PG_BIN",
            ):
                patch.delenv(name)
        patch.setenv("STORE_HOME", str(tmp_path_factory.mktemp("unused")))
        patch.setenv("STORE_NAMER", "none")  # the tests of names ask for the language model
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("server"), Progress())
    server.start()
    with psycopg.connect(server.url, autocommit=True) as connection:
        # The tests of crashes have servers of their own.
        connection.execute("alter system set fsync = off")
        connection.execute("select pg_reload_conf()")
        connection.execute("create database empty")
    with Store(with_database(server.url, "empty")) as store:
        store.upgrade()
    yield server
    server.stop()


@contextmanager
def cloned(server, template):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"create database {name} template {template} strategy file_copy")
        yield with_database(server.url, name)
        connection.execute(f"drop database {name} with (force)")


@pytest.fixture
def bare_url(server):
    """A database that store has never seen."""
    with cloned(server, "template0") as url:
        yield url


@pytest.fixture(scope="session")
def tickets_template(server):
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute("create database tickets template empty")
    with Store(with_database(server.url, "tickets")) as store:
        store.run(TICKETS)
    return "tickets"


@pytest.fixture
def url(server, request):
    template = (
        request.getfixturevalue("tickets_template")
        if "tickets" in request.fixturenames
        else "empty"
    )
    with cloned(server, template) as url:
        yield url


@pytest.fixture
def store(url):
    with Store(url) as store:
        yield store


@pytest.fixture
def tickets(store):
    """The store after `store run examples/tickets.csv`."""
    return store


@pytest.fixture
def app(url):
    """The application's own connection, with a table of 40 tickets."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(TABLE)
        connection.cursor().executemany(
            "insert into tickets (body, created_at) values (%(text)s, %(created_at)s)",
            ticket_rows()[:40],
        )
        yield connection


@pytest.fixture
def followed(store, app):
    store.follow("tickets", text=["subject", "body"])
    return store


@pytest.fixture
def cli(url):
    def invoke(*arguments, stdin=None, status=0):
        done = CliRunner().invoke(
            main.app, list(map(str, arguments)), input=stdin, env={"STORE_DATABASE_URL": url}
        )
        assert done.exit_code == status, done.output or done.exception
        return Result(done.stdout, done.stderr)

    return invoke


@pytest.fixture
def write(tmp_path):
    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write_file


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An embedded server of the test's own, not yet started, under a path with spaces."""
    monkeypatch.setenv("STORE_HOME", str(tmp_path / "my data" / "it's here"))
    server = EmbeddedServer(tmp_path / "my data" / "it's here", Progress())
    yield server
    server.stop()


@pytest.fixture
def folder_url(home, request):
    """The data folder of the released format that the test's module names as FIXTURE."""
    with tarfile.open(request.module.FIXTURE / "home.tar.xz") as archive:
        archive.extractall(home.home, filter="data")
    account = server_account()
    for path in (home.data, *home.data.rglob("*")):
        os.chown(path, account.uid, account.gid)
    home.data.chmod(0o700)
    with Store() as store:
        return store.url()


@pytest.fixture
def backup_url(bare_url, request):
    """A database restored from that format's backup."""
    with Store(bare_url) as store:
        store.restore(request.module.FIXTURE / "backup.dump")
    return bare_url


@pytest.fixture
def new_page():
    """Opens pages in Chromium. The test fails on any script error, refusal by the policy, dialog or other host."""
    from playwright.sync_api import sync_playwright

    program, problems = shutil.which("chromium") or shutil.which("google-chrome"), []
    assert program, "Install Chromium to run this test."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, chromium_sandbox=False, args=["--disable-quic"]
        )

        def open_page(address, width=1280, name="Ann"):
            """Each page is another person's browser, which has given this name."""
            page = browser.new_page(
                viewport={"width": width, "height": 900},
                has_touch=width < 500,
                ignore_https_errors=True,
            )
            if name:
                page.context.add_cookies(
                    [{"name": "store_name", "value": name, "domain": "127.0.0.1", "path": "/"}]
                )
            own = address if address.startswith("file:") else address.partition("/?")[0]
            page.on(
                "console",
                lambda line: (
                    line.type == "error"
                    and "status of 4" not in line.text
                    and problems.append(line.text)
                ),
            )
            page.on("pageerror", lambda error: problems.append(error))
            page.on("dialog", lambda dialog: problems.append(dialog))
            page.on(
                "request",
                lambda request: request.url.startswith(own) or problems.append(request.url),
            )
            page.goto(address)
            return page

        yield open_page
        browser.close()
    assert problems == []
