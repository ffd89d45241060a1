"""OpenAI-compatible servers, as each of the common ones behaves."""

import json
import zlib
from contextlib import ExitStack

import numpy as np
import pytest
from helpers import http_server, rows

from store import StoreError


def vector(text, model=0):
    return np.random.default_rng([zlib.crc32(text.encode()), model]).normal(size=16).tolist()


def success(texts, model=0, index=lambda n: {"index": n}):
    data = [index(n) | {"embedding": vector(text, model)} for n, text in enumerate(texts)]
    return 200, {}, json.dumps({"data": data[::-1]}).encode()


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr("store.support.http.time", type("Clock", (), {"sleep": slept.append}))
    return slept


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that answers with `answer(texts)`, and returns the list of its requests."""
    with ExitStack() as stack:

        def start(answer, path="/v1"):
            requests = []

            def respond(request):
                request.texts = json.loads(request.body)["input"]
                requests.append(request)
                return answer(request.texts)

            monkeypatch.setenv("OPENAI_BASE_URL", stack.enter_context(http_server(respond)) + path)
            monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
            return requests

        yield start


def assert_right_vectors(store, prefix=""):
    for text, stored in rows(store, "select text, embedding::real[] from store.documents"):
        expected = np.array(vector(prefix + text))
        assert np.allclose(stored, expected / np.linalg.norm(expected), atol=1e-6)


TEXTS = [f"request {n}" for n in range(200)]


def test_texts_get_their_own_vectors_and_the_key_is_not_stored(store, serve):
    requests = serve(success)
    store.ingest(TEXTS, model="openai:tiny", document_prefix="passage: ", query_prefix="query: ")
    assert_right_vectors(store, "passage: ")
    assert [len(request.texts) for request in requests][-4:] == [64, 64, 64, 8]
    store.search("lamp")
    assert requests[-1].texts == ["query: lamp"]
    assert {request.headers["Authorization"] for request in requests} == {"Bearer sk-secret"}
    assert "secret" not in str(
        rows(store, "select c::text, r::text from store.collections c, store.runs r")
    )


def test_gemini_and_azure(store, serve):
    requests = serve(
        lambda texts: success(texts, index=lambda n: {"index": n} if n else {}),
        "/openai/d/?api-version=1",
    )
    store.ingest(TEXTS[:3], model="openai:tiny")
    assert_right_vectors(store)
    assert (requests[0].path, requests[0].headers["api-key"]) == (
        "/openai/d/embeddings?api-version=1",
        "sk-secret",
    )


@pytest.mark.parametrize("status", [400, 413, 422])
def test_batches_shrink_when_refused(store, serve, status):
    requests = serve(
        lambda texts: (status, {}, b"batch size") if len(texts) > 32 else success(texts)
    )
    store.ingest(TEXTS, model="openai:tiny")
    assert_right_vectors(store)
    assert sum(len(request.texts) > 32 for request in requests) == 1


@pytest.mark.parametrize(
    "refusal", [(400, {}, b"maximum context length"), (500, {}, b"input is too large")]
)
def test_windows_shrink_when_refused(store, serve, refusal):
    accepted = []
    serve(
        lambda texts: (
            refusal if max(map(len, texts)) > 200 else accepted.extend(texts) or success(texts)
        )
    )
    long = " ".join(f"배송{n}" for n in range(300))
    assert store.ingest([*TEXTS[:9], long], model="openai:tiny").embedded == 10
    assert long in "".join(accepted)


def test_a_rate_limit_is_waited_out(store, serve, waits):
    serve(
        lambda texts: (
            (429, {} if waits else {"Retry-After": "7"}, b"slow down")
            if sum(waits) < 70
            else success(texts)
        )
    )
    assert store.ingest(TEXTS[:3], model="openai:tiny").added == 3
    assert waits[:3] == [7, 0.5, 1]


def test_a_used_up_quota_stops_at_once(store, serve, waits):
    serve(lambda texts: (429, {}, b'{"error": {"code": "insufficient_quota"}}'))
    with pytest.raises(StoreError, match="quota is used up"):
        store.ingest(TEXTS, model="openai:tiny")
    assert waits == []


def test_another_model_under_the_same_name_is_refused_until_reembed(store, serve):
    serving = [0]
    serve(lambda texts: success(texts, serving[0]))
    store.ingest(TEXTS[:3], model="openai:tiny")
    serving[0] = 1
    for action in (lambda: store.ingest(["new"]), lambda: store.search("lamp")):
        with pytest.raises(StoreError, match="now another model"):
            action()
    assert store.reembed().embedded == 3
    assert store.search("request 1")[0].similarity == pytest.approx(1)


@pytest.mark.parametrize("status", [302, 400, 401])
def test_an_endpoint_error_never_shows_or_forwards_the_key(cli, write, monkeypatch, status):
    paths = []
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with http_server(
        lambda request: (
            paths.append(request.path) or (status, {"Location": "/elsewhere"}, b"bad key sk-secret")
        )
    ) as address:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        error = cli("ingest", write("a.txt", "hello"), "--model", "openai:tiny", status=1).err
    assert f"answered {status}" in error and "secret" not in error
    assert paths == ["/embeddings"]
