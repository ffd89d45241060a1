import re
import socket

import psycopg
import pytest
from helpers import ROOT, TICKETS, free_port

from store import Store, StoreError
from store.db import dashboard
from store.server.listener import Listener


def test_the_role_has_what_the_manual_documents():
    manual = (ROOT / "docs" / "sql.md").read_text()
    assert sorted(dashboard.VIEWS) == sorted(re.findall(r"^\| `(\w+)` \|", manual, re.M))
    assert sorted([*dashboard.FUNCTIONS, "add", "remove"]) == sorted(
        re.findall(r"^\| `store\.(\w+)\(", manual, re.M)
    )


def test_a_dashboard_reads_the_views_and_nothing_else(home):
    with Store() as store:
        store.run(TICKETS, model="lsa:32")
        store.sql(
            "create table private as select 1; create view store.mine as select 1", write=True
        )
        private_url = store.url()
        assert store.sql("show listen_addresses").rows == [("",)]
        url = store.listen(port=free_port())
        assert store.listen() == url and "@127.0.0.1:" in url
        assert (home.home / "listen.json").stat().st_mode & 0o077 == 0
        psycopg.connect(private_url).close()

        with psycopg.connect(url, autocommit=True) as reader:
            for view in dashboard.VIEWS:
                reader.execute(f"select * from store.{view}")
            for call in (
                "search('default', 'refund', 3)",
                "neighbours('default', 'T-1094', 3)",
                "duplicates_of('default', 'T-1094', 0.9)",
                "nearest('default', (select embedding from store.documents limit 1), 3)",
                "breakdown('default', 'status')",
                "trending('default', '2026-11-23', '2026-11-30')",
            ):
                assert reader.execute(f"select * from store.{call}").rowcount
            reader.execute("set default_transaction_read_only = off")
            for statement in (
                "select * from store.document_rows",
                "select * from store.queue",
                "select * from private",
                "select * from store.mine",
                "select store.add('default', 'x', 'x')",
                "create table public.t ()",
                "create temporary table t ()",
                "select lo_create(0)",
                "set role store_reader",
            ):
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    reader.execute(statement)
        for changed in ({"user": "postgres"}, {"password": "wrong"}, {"dbname": "template1"}):
            with pytest.raises(psycopg.OperationalError):
                psycopg.connect(url, **changed)

        store.stop()
        store.status()
        psycopg.connect(url).close()
        port = home.listener.port
        store.listen(off=True)
        with pytest.raises(psycopg.OperationalError, match="refused"):
            psycopg.connect(url)
        assert store.listen(port=port) != url


def test_a_taken_port_never_stops_the_store(home):
    with Store() as store, socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        with pytest.raises(StoreError, match="already in use"):
            store.listen(port=taken)
        assert home.listener is None
        store.stop()
        home.set_listener(Listener("127.0.0.1", taken, "x"))
        assert store.sql("show listen_addresses").rows == [("",)]
        psycopg.connect(store.listen(port=free_port())).close()


def test_a_server_of_your_own_is_left_alone(cli):
    assert "listens already" in cli("db", "listen", status=1).err
