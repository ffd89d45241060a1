import numpy as np
import psycopg
import pytest
from helpers import as_rows, blob, column, rows, ticket_rows

from store import Store, StoreError
from store.support.arrays import unit


def test_search_crosses_languages(tickets):
    found = [match.text for match in tickets.search("I forgot my password", 12)]
    assert any("पासवर्ड" in text for text in found) and any("비밀번호" in text for text in found)


def test_is_this_ticket_a_duplicate(cli, tickets):
    found = cli(
        "search",
        "-",
        "--threshold",
        0.95,
        "--show",
        "status",
        "--format",
        "json",
        stdin="WHERE is my refund for order 51907?\n",
    ).json
    assert [list(row) for row in found] == [["id", "similarity", "status", "text", "passage"]] * 2
    assert column(tickets, "select count(*) from store.documents") == [200]


def test_the_commands_and_the_sql_functions_agree(cli, tickets):
    expected = rows(
        tickets,
        """select d.id, 1 - (d.embedding <=> own.embedding), d.metadata ->> 'channel'
           from store.documents d, store.documents own
           where own.id = 'T-1001' and d.id <> own.id order by 2 desc, 1""",
    )
    scored = [row[:2] for row in expected]
    assert [
        (row["id"], row["similarity"])
        for row in cli("neighbors", "T-1001", "-k", 5, "--format", "json").json
    ] == scored[:5]
    assert (
        rows(tickets, "select id, similarity from store.neighbours('default', 'T-1001', 5)")
        == scored[:5]
    )
    assert rows(
        tickets, "select id, similarity from store.duplicates_of('default', 'T-1001', 0.75)"
    ) == [s for s in scored if s[1] >= 0.75]
    by_chat = """select id from store.neighbours('default', 'T-1001', 3, '{"channel": "chat"}')"""
    assert (
        column(tickets, by_chat) == [id_ for id_, _, channel in expected if channel == "chat"][:3]
    )
    with pytest.raises(StoreError, match="no document 'nope'"):
        tickets.sql("select * from store.neighbours('default', 'nope', 5)")


def test_filters(tickets):
    topic = tickets.topics()[0]
    assert len(tickets.search("x", 500, topic=topic.topic_id)) == topic.size
    found = tickets.search(
        "x", 500, where=["channel=chat", "status!=open"], since="2026-11-01", until="2026-11-15"
    )
    assert {match.id for match in found} == {
        row["id"]
        for row in ticket_rows()
        if row["channel"] == "chat"
        and row["status"] != "open"
        and "2026-11-01" <= row["created_at"] < "2026-11-15"
    }
    assert tickets.search("x", where=["channel=' or 1=1 --"]) == []
    with pytest.raises(StoreError, match="channel, status"):
        tickets.search("x", where=["chanel!=chat"])


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The lamp is lovely, shame about ZX-77810 though", "refund problem zx-77810"),
        ("주문번호77810을 확인해 주세요", "환불 77810"),
        ("मेरे गुलमोहर वाले गमले के बारे में", "गुलमोहर"),
        ("어제 받은 가습기가 마음에 들어요", "가습기는"),
    ],
)
def test_hybrid_finds_a_code_or_a_rare_word(tickets, text, query):
    tickets.ingest([{"id": "wanted", "text": text}])
    assert tickets.search(query, hybrid=True)[0].id == "wanted"


@pytest.fixture
def indexed(store, monkeypatch):
    monkeypatch.setenv("STORE_INDEX_FROM", "4000")
    vectors = unit(np.random.default_rng(0).normal(size=(5000, 12)))
    store.ingest(
        (row | {"rare": n % 417 == 0} for n, row in enumerate(as_rows(vectors))), vector="v"
    )
    assert store.status().collections[0].is_indexed
    return vectors


def test_always_k_rows_with_an_index(store, indexed):
    assert len(store.neighbours("1", 10, where=["rare=true"])) == 10
    assert len(store.neighbours("1", 500)) == 500
    assert (
        len(rows(store, """select * from store.neighbours('default', '1', 10, '{"rare": true}')"""))
        == 10
    )
    assert len(rows(store, "select * from store.neighbours('default', '1', 500)")) == 500
    for row in range(10):
        assert [match.id for match in store.neighbours(str(row))] == list(
            map(str, np.argsort(-indexed @ indexed[row])[1:11])
        )


def test_the_index_finds_the_nearest_in_a_narrow_cone_of_long_vectors(store, monkeypatch):
    monkeypatch.setenv("STORE_INDEX_FROM", "100")
    random = np.random.default_rng(0)
    vectors = 7 * (3 + random.normal(size=(8000, 64)) * random.uniform(0.5, 1.5, (8000, 1)))
    store.ingest(as_rows(vectors), vector="v")
    assert store.describe().is_indexed
    for query in 3 + random.normal(size=(10, 64)):
        found = store.sql(
            "select id from store.nearest('default', %s::vector, 10)", [str(query.tolist())]
        )
        assert [int(id_) for (id_,) in found.rows] == np.argsort(-unit(vectors) @ query)[
            :10
        ].tolist()


def test_explain_shows_that_the_index_is_used(store, indexed):
    from sqlalchemy import event

    plans = []

    def explain_everything(connection, _=None):
        connection.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        connection.execute("load 'auto_explain'")
        for setting in ("log_min_duration = 0", "log_nested_statements = on", "log_level = notice"):
            connection.execute(f"set auto_explain.{setting}")
        connection.commit()

    def uses_index(action):
        plans.clear()
        action()
        return any("Scan on search_index_" in plan for plan in plans)

    with Store(store.url()) as watched, psycopg.connect(store.url()) as connection:
        event.listen(watched._context.database._engine, "connect", explain_everything)
        explain_everything(connection)
        assert uses_index(lambda: watched.neighbours("1"))
        assert uses_index(
            lambda: connection.execute("select * from store.neighbours('default', '1', 10)")
        )
        assert not uses_index(lambda: watched.neighbours("1", exact=True))
        assert uses_index(lambda: watched.neighbours("1", threshold=0.9))
        assert uses_index(
            lambda: connection.execute("select * from store.duplicates_of('default', '1', 0.9)")
        )


@pytest.mark.parametrize("width", [2, 24, 384])
def test_a_threshold_misses_nothing_through_the_index(store, monkeypatch, width):
    monkeypatch.setenv("STORE_INDEX_FROM", "100")
    random = np.random.default_rng(width)

    def add(prefix, count):
        made = as_rows(blob(random, np.ones(width), count, 0.5), prefix)
        store.ingest((row | {"team": n % 30} for n, row in enumerate(made)), vector="v")

    add("", 1500)
    assert store.describe().is_indexed
    for step in range(3):
        # Each threshold is exactly a neighbour's similarity, where rounding would lose it.
        for neighbour in store.neighbours("0", 200, exact=True)[::40]:
            for filters in ({}, {"where": "team=7"}):
                options = {"k": 900, "threshold": min(1, neighbour.similarity), **filters}
                assert store.neighbours("0", **options) == store.neighbours(
                    "0", exact=True, **options
                )
            in_sql = store.sql(
                "select id from store.duplicates_of('default', '0', %s)", [neighbour.similarity]
            )
            assert (neighbour.id,) in in_sql.rows
        store.delete(*(match.id for match in store.neighbours("0", 3)))
        add(f"{step}-", 100)


def test_an_old_snapshot_misses_no_duplicate_when_the_index_is_rebuilt(store, indexed):
    query = "select count(*) from store.duplicates_of('default', '1', 0.2)"
    with psycopg.connect(store.url()) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.execute("select from store.documents limit 1")
        before = column(store, query)
        store.delete(*map(str, range(2, 800)))
        store.run()
        assert column(store, "select count(*) from store.runs where kind = 'index'") == [2]
        assert list(connection.execute(query).fetchone()) == before != [0]


def test_the_index_follows_changes(store, indexed):
    def builds():
        return column(store, "select count(*) from store.runs where kind = 'index'")[0]

    nearest = store.neighbours("1")[0].id
    store.delete(nearest)
    store.ingest(as_rows([indexed[1] + 0.001], "new"), vector="v")
    found = [match.id for match in store.neighbours("1")]
    assert found[0] == "new0" and nearest not in found
    assert builds() == 1
    more = as_rows(indexed[:700] + 0.01, "more")
    store.ingest(more, vector="v", no_index=True)
    assert builds() == 1
    store.ingest(more, vector="v")
    assert builds() == 2
    tables = "select tablename from pg_tables where tablename ~ '^search_(index|build)'"
    assert len(rows(store, tables)) == 1
    store.drop("default", yes=True)
    assert rows(store, tables) == rows(store, "select from store.search_layouts") == []


NEEDLE = "The Rooftop Beehives are inspected by the gardener on the first Friday of each month."


@pytest.mark.parametrize("hybrid", [False, True])
def test_search_sees_inside_long_documents(tickets, cli, hybrid):
    filler = [row["text"] for row in ticket_rows() if row["text"].isascii()]
    manual = " ".join([*filler[:100], NEEDLE, *filler[100:]])
    tickets.ingest(
        [{"id": "manual", "text": manual}, {"id": "other", "text": " ".join(filler[::-1])}]
    )
    query = "When does the gardener inspect the beehives on the roof?"
    found = tickets.search(query, hybrid=hybrid)
    assert found[0].id == "manual" and len({match.id for match in found}) == 10
    assert (
        NEEDLE in found[0].passage and found[0].passage in manual and len(found[0].passage) < 1000
    )
    assert NEEDLE in cli("search", query).out
    assert all(match.passage == match.text for match in found if match.id.startswith("T-"))
    assert "manual" not in [match.id for match in tickets.search(query, where="source=tickets.csv")]
    assert tickets.search(manual, 1)[0].similarity == pytest.approx(1)
    assert column(tickets, "select count(distinct vector_id) from store.passages") == [2]
    tickets.delete("manual", "other")
    assert rows(tickets, "select from store.passages") == []
