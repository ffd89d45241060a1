import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import quote

import httpx2
import pytest
from helpers import STORE, running, serving, tables_holding, wait_for

from store import Store, StoreError, UsageError
from store.web.server import Server


@contextmanager
def client_of(server, collection="default"):
    with httpx2.Client(
        base_url=f"{server.url}/api/collections/{quote(collection, safe='')}",
        headers={"Authorization": f"Bearer {server.token}"},
        timeout=120,
        trust_env=False,
    ) as client:
        client.server = server
        yield client


@pytest.fixture
def api(tickets):
    with serving(tickets) as server, client_of(server) as client:
        yield client


def test_documents_come_and_go(api, tickets):
    id_ = "a/b ?#% 환불"
    path = f"documents/{quote(id_, safe='')}"
    stored = api.post(
        "documents", json=[{"id": id_, "text": "Where is my refund?", "team": "x"}, 7]
    ).json()
    assert (stored["added"], stored["set_aside"]) == (1, 1)
    assert api.get(path).json()["metadata"] == {"team": "x"}
    assert [d["id"] for d in api.get("documents", params={"where": "team=x"}).json()] == [id_]
    checked = api.post("check", json={"text": "where is my refund"}).json()
    assert checked["duplicates"][0]["id"] == id_ and checked["topic"] == tickets.get(id_).topic
    assert api.post("search", json={"text": "Where is my refund?", "k": 1}).json()[0]["id"] == id_
    assert len(api.get(f"{path}/neighbours").json()) == 10
    assert api.put(f"{path}/label", json={"label": "billing"}).status_code == 204
    assert [api.delete(path).status_code for _ in range(2)] == [204, 404]
    first = api.get("documents", params={"k": 150}).json()
    assert len(api.get("documents", params={"after": first[-1]["id"]}).json()) == 50


def test_corrections_and_analyses(api, tickets):
    before = api.get("topics").json()
    first, second, third = (topic["topic_id"] for topic in before[:3])
    changes = {
        "rename-topic": {"topic_id": first, "name": "Mine"},
        "merge-topics": {"kept": first, "others": [second]},
        "split-topic": {"topic_id": third},
        "move": {"ids": ["T-1001"], "to": first},
        "hide-topic": {"topic_id": third},
        "mark": {"id": "T-1001", "other": "T-1002", "same": True},
        "tags/money%2Fback": {"like": ["refund"], "ask": 2},
    }
    for path, body in changes.items():
        assert api.post(path, json=body).is_success, path
    assert api.get(f"topics/{first}").json()["topic"]["label"] == "Mine"
    assert [tag["tag"] for tag in api.get("tags").json()] == ["money/back"]
    assert [api.post("undo").status_code for _ in range(len(changes) + 1)] == [200] * len(
        changes
    ) + [409]
    assert api.get("topics").json() == before
    for path in ("run", "cluster", "find-dupes", "likely-duplicates", "outliers"):
        assert api.post(path).json(), path
    for path in ("breakdown?key=status", "trending", "words?k=3"):
        assert api.get(path).json(), path
    assert api.get(str(api.base_url).rstrip("/")).json()["documents"] == 200


def test_every_route_needs_the_token(api):
    server = api.server
    described = api.get(f"{server.url}/api/openapi.json").json()
    assert "/api/collections/{collection}/documents/{id}" in described["paths"]
    with httpx2.Client(base_url=server.url, trust_env=False) as stranger:
        for path, methods in (
            described["paths"] | {"/": ["get"], "/api/openapi.json": ["get"]}
        ).items():
            for method in methods:
                assert stranger.request(method, path).status_code == 401, path
        for header in ("Bearer", "Bearer x", f"Basic {server.token}", "Bearer é".encode()):
            assert (
                stranger.get("/api/collections", headers={"Authorization": header}).status_code
                == 401
            )
        assert stranger.get("/api/collections", params={"token": server.token}).status_code == 401


def test_host_and_origin_are_checked(api):
    server = api.server
    for host, status in {
        "other.example": 400,
        "localhost.example": 400,
        "[": 400,
        "localhost:1": 200,
        "[::1]:1": 200,
    }.items():
        assert api.get("topics", headers={"Host": host}).status_code == status
    for origin, status in {
        "http://other.example": 403,
        "null": 403,
        "http://127.0.0.1:1": 403,
        server.url: 200,
    }.items():
        assert (
            api.post("search", json={"text": "x"}, headers={"Origin": origin}).status_code == status
        )

    with httpx2.Client(trust_env=False) as browser:
        entered = browser.get(server.link)
        assert entered.headers["Location"] == "/" and "HttpOnly" in entered.headers["Set-Cookie"]
        assert server.token not in entered.headers["Set-Cookie"]
        assert browser.get(f"{api.base_url}topics").status_code == 200
        assert browser.post(f"{api.base_url}run").status_code == 403
        assert browser.post(f"{api.base_url}run", headers={"Origin": server.url}).status_code == 200


def test_bad_input_gets_a_4xx_that_names_the_cause(api):
    cases = [
        ("check", {}, "text"),
        ("check", {"text": " "}, "Give some text"),
        ("check", {"text": "x" * 100_001}, "100000"),
        ("check", {"text": "\ud800"}, "text"),
        ("check", {"text": "x", "wher": []}, "wher"),
        ("check", {"text": "x", "where": ["nope=1"]}, "nope"),
        ("check", {"text": "x", "where": ["status=\0"]}, "NUL"),
        ("check", {"text": "x", "since": "soon"}, "soon"),
        ("check", {"text": "x", "topic": 10**30}, "topic"),
        ("search", {"text": "x", "k": 1001}, "1000"),
        ("search", {"text": "x", "threshold": float("nan")}, "threshold"),
        ("documents", {"text": "x"}, "list"),
        ("documents", "/etc/hostname", "list"),
        ("documents?query=select+1", [], "query"),
        ("documents?date_format=%25Y%25Y", ["x"], "twice"),
        ("documents?model=/tmp", [], "model"),
        ("documents", ["x"] * 10_001, "10,000"),
        ("cluster", {"namer": "openai:x"}, "namer"),
        ("move", {"ids": ["nope"], "to": 1}, "nope"),
        ("../other/check", {"text": "x"}, "no collection 'other'"),
        ("nowhere", {}, "nothing to POST"),
    ]
    for path, body, cause in cases:
        answer = api.post(
            path, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        assert answer.is_client_error and cause in answer.json()["cause"], (path, answer.text)
    for content, kind, status in [
        ("{", "application/json", 400),
        ("[" * 100_000, "application/json", 400),
        (b"\xff", "application/json", 400),
        ('{"text": "x"}', "application/x-www-form-urlencoded", 415),
        (b" " * 10_000_001, "application/json", 413),
        (iter([b" " * 1_000_000] * 11), "application/json", 413),
    ]:
        assert (
            api.post("check", content=content, headers={"Content-Type": kind}).status_code == status
        )
    assert api.get("documents/%00").is_client_error


def test_a_path_in_a_request_is_only_a_text(api, tickets, write):
    path = write("secret.txt", "pineapple")
    assert api.post("documents", json=[str(path)]).json()["added"] == 1
    assert tables_holding(tickets, "pineapple") == []


def test_the_log_has_no_text_id_or_token(api, monkeypatch):
    api.get("documents/pineapple", params={"token": api.server.token})
    api.get("pineapple")
    monkeypatch.setattr(Store, "search", lambda store, text, **options: int(text))
    failed = api.post("search", json={"text": "pineapple"})
    assert failed.status_code == 500 and "pineapple" not in failed.text
    wait_for(lambda: len(api.server.lines) == 3)
    log = "\n".join(api.server.lines)
    assert "pineapple" not in log and api.server.token not in log
    assert "GET /api/collections/{collection}/documents/{id} 404" in log and "ValueError" in log


def test_read_only_is_the_databases_refusal(tickets, url):
    with (
        Store(url, read_only=True) as reader,
        serving(reader, worker=True) as server,
        client_of(server) as api,
    ):
        assert api.post("check", json={"text": "Lamp"}).is_success
        for answer in (
            api.post("documents", json=["Lamp"]),
            api.delete("documents/T-1001"),
            api.post("cluster", json={"fresh": True}),
            api.post("tags/new", json={"like": ["refund"]}),
        ):
            assert answer.status_code == 403 and "the database refused" in answer.json()["cause"]
    assert len(tickets.documents()) == 200


def test_eight_clients_during_reclustering_and_writes(api):
    def ask(number):
        with client_of(api.server) as own:
            if number == 0:
                return [own.post("cluster", json={"fresh": True}).status_code for _ in range(3)]
            return [
                answer.status_code
                for step in range(6)
                for answer in (
                    own.post("check", json={"text": f"refund {step}"}),
                    own.post(
                        "documents",
                        json=[{"id": f"{number}-{step}", "text": f"Lamp {number} {step} broke"}],
                    ),
                    own.get("topics"),
                )
            ]

    with ThreadPoolExecutor(9) as pool:
        assert {status for own in pool.map(ask, range(9)) for status in own} == {200}


def test_it_refuses_to_start_unsafely_or_on_a_taken_port(store):
    with pytest.raises(UsageError, match="16 characters"):
        Server(store, "0.0.0.0", 0, token="short")
    with serving(store) as server, pytest.raises(StoreError, match="already in use"):
        Server(store, port=server.port)


@pytest.mark.slow
def test_the_command_runs_a_worker_and_stops_on_sigterm(tickets, url):
    environment = os.environ | {"STORE_DATABASE_URL": url, "STORE_TOKEN": "pineapple"}
    options = {
        "env": environment,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    with running(STORE, "serve", "--port", 0, **options) as process:
        first = process.stdout.readline()
        address = f"{first.split()[1].partition('/?')[0]}/api/collections/default/documents/new"
        tickets.sql("select store.add('default', 'new', 'The mango is rotten')", write=True)
        wait_for(
            lambda: (
                httpx2.get(
                    address, headers={"Authorization": "Bearer pineapple"}, trust_env=False
                ).is_success
            )
        )
        process.send_signal(signal.SIGTERM)
        output = first + "".join(process.communicate(timeout=30))
    assert process.returncode == 0, output
    assert "1 added" in output and not any(
        word in output for word in ("pineapple", "mango", "Traceback")
    )
