import psycopg
import pytest
from helpers import as_rows, column, rows, ticket_rows

from store import StoreError
from store.text.search_terms import search_terms

CALLS = [
    "store.neighbours(%s, 'T-1001', 3)",
    "store.duplicates_of(%s, 'T-1001', 0.9)",
    "store.trending(%s, '2026-11-23Z', '2026-11-30Z')",
    "store.breakdown(%s, 'status')",
    "store.differences(%s, 'status', 'open', 'closed')",
    "store.measure(%s, 'minutes')",
    "store.tag_measure(%s, 'minutes')",
    "store.search(%s, 'refund', 3)",
    "store.nearest(%s, '[1,2]', 3)",
    "store.add(%s, 'a', 'A text')",
    "store.remove(%s, 'a')",
]


def test_an_unknown_collection_is_an_error_in_every_function(tickets):
    public = """select proname from pg_proc
                where pronamespace = 'store'::regnamespace and obj_description(oid, 'pg_proc') !~ '^Internal'"""
    assert set(column(tickets, public)) == {call[len("store.") : call.index("(")] for call in CALLS}
    for call in CALLS:
        for name in ("defualt", None):
            with pytest.raises(StoreError, match="There is no collection"):
                tickets.sql(f"select * from {call}", [name], write=True)


def test_sql_splits_a_text_as_documents_are_indexed(store):
    texts = [row["text"] for row in ticket_rows()] + [
        "ERR-4021 at a/b_c.d, isn't it... -x- ÉCOLE Привет ｆｕｌｌ zero\u200bwidth",
        "पैसे वापस नहीं मिले। 환불이 안돼요ㅠ 나 注文が届かない abc한글123",
        "ऑर्डर ७३९१८२४ पहुँचा, ज़रूरी क़ाग़ज़ \u095b सदस्\u200dयता हिन्दी सम्बन्ध अन्य गयी लिये मॉं ৫৫ ❤\ufe0f",
        "'; drop -- \\ & | ! :*",
        "",
    ]
    for text in texts:
        assert set(column(store, "select unnest(store.search_terms(%s))", text)) == set(
            search_terms(text)
        ), text


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("REFUND please", ["I want a refund", "Give me my money back", "The app crashes on start"]),
        ("पैसे", ["मेरे पैसे वापस करो", "मुझे रिफंड चाहिए", "ऐप बार बार बंद हो जाता है"]),
        ("환불은", ["환불을 받고 싶어요", "돈을 돌려주세요", "앱이 자꾸 꺼져요"]),
    ],
)
def test_search_goes_from_words_to_meaning(store, query, texts):
    store.ingest(reversed(texts))
    assert column(store, "select text from store.search('default', %s, 3)", query) == texts


def test_search_takes_a_filter_and_any_text(tickets):
    found = column(
        tickets, """select id from store.search('default', 'refund', 5, '{"status": "open"}')"""
    )
    assert [tickets.get(id_).metadata["status"] for id_ in found] == ["open"] * 5
    for nothing in ("zzzqqq", "", "' & | ! \\", None):
        assert rows(tickets, "select * from store.search('default', %s, 5)", nothing) == []


def test_nearest(store):
    store.ingest(as_rows([[1, 0], [1, 1]], kind="a") + as_rows([[0, 1]], "b", kind="b"), vector="v")
    nearest = (
        "select id, round(similarity::numeric, 2)::float from store.nearest('default', %s, 2, %s)"
    )
    assert rows(store, nearest, "[3,0]", "{}") == [("0", 1), ("1", 0.71)]
    assert rows(store, nearest, "[3,0]", '{"kind": "b"}') == [("b0", 0)]
    for vector, cause in (("[0,0]", "all zeros"), ("[1,2,3]", "has 3 numbers")):
        with pytest.raises(StoreError, match=cause):
            rows(store, nearest, vector, "{}")


def test_a_read_only_role_can_search(tickets, url):
    with psycopg.connect(url) as connection:
        connection.execute(
            """create role searcher; grant usage on schema store to searcher;
               grant select on all tables in schema store to searcher;
               set role searcher; set transaction read only"""
        )
        found = connection.execute(
            "select text from store.search('default', 'password', 3)"
        ).fetchall()
        connection.rollback()
    assert ["password" in text for (text,) in found] == [True] * 3


def test_capitals_that_lower_by_their_context(store):
    texts = ["İade talebi", "ΕΠΙΣΤΡΟΦΗ ΧΡΗΜΑΤΟΣ, ΣΑΣ", "The lamp is broken"]
    store.ingest(texts)
    for word, text in zip(("İade", "ΧΡΗΜΑΤΟΣ"), texts, strict=False):
        assert store.sql("select text from store.search('default', %s, 1)", [word]).rows == [
            (text,)
        ]
