"""Which columns are taken for the text, the id and the date."""

import pytest
from helpers import CASES, tables_holding

from store import StoreError
from store.readers.column_names import is_secret
from store.readers.columns import choose_columns
from store.readers.options import IngestOptions
from store.readers.table import table_of_objects

PROSE = [
    "The lamp arrived broken in two",
    "Where is my refund for the desk",
    "I cannot log in since Monday",
]
OTHER = [
    "We have sent you a new one",
    "It should be with you tomorrow",
    "Please try the link we mailed",
]
DAYS = ["2026-03-01 10:00", "2026-03-02 11:00", "2026-03-20 12:00"]
NUMBERS = ["48113", "48114", "48115"]


def chosen(**columns):
    rows = (
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    )
    return choose_columns("a.csv", table_of_objects(enumerate(rows)), IngestOptions())


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        ({"Description": PROSE, "Summary": OTHER, "Comment": OTHER}, ("Summary", "Description")),
        (
            {"review_title": ["Great", "Awful", "So so"], "review_body": PROSE},
            ("review_title", "review_body"),
        ),
        ({"title": ["Mr", "Ms", "Dr"], "comment": PROSE}, ("comment",)),
        ({"subject": ["Billing"] * 3, "text": PROSE}, ("text",)),
        ({"subject": PROSE, "description": [""] * 3}, ("subject", "description")),
        ({"comment": [""] * 3, "What went wrong?": PROSE}, ("What went wrong?",)),
        (
            {"comments": NUMBERS, "name": ["Ann Lee", "Bo Chan", "Cy Roy"], "story": PROSE},
            ("story",),
        ),
        (
            {
                "score": NUMBERS,
                "의견": ["배송이 너무 늦어요", "환불 해 주세요 빨리", "앱이 자꾸 꺼져요"],
            },
            ("의견",),
        ),
        ({"mail": ["a@b.c"] * 3, "answer": ["ok", "no", "👍"]}, ("answer",)),
    ],
    ids=lambda value: "+".join(value),
)
def test_the_text(columns, text):
    assert chosen(**columns).text == text


def test_an_unclear_text_is_asked_about_with_values():
    with pytest.raises(
        StoreError, match=r"first \('Where is my refund.* or second \('It should be with you"
    ):
        chosen(first=PROSE, second=OTHER)
    with pytest.raises(StoreError, match="no text column"):
        chosen(id=NUMBERS, date=DAYS, amount=["12.50", "3", "7"])


@pytest.mark.parametrize(
    "name", ["review_date", "tweet_created", "RecordedDate", "ts", "Zeitpunkt"]
)
def test_a_date_under_any_name(name):
    assert chosen(text=PROSE, zip=NUMBERS, birth_date=DAYS, **{name: DAYS}).date == name


def test_a_number_is_a_date_only_if_its_name_says_so():
    stamps = ["1772582400", "1772582500", "1772582600"]
    assert (chosen(text=PROSE, ts=stamps).date, chosen(text=PROSE, phone=stamps).date) == (
        "ts",
        None,
    )


def test_the_id():
    assert chosen(text=PROSE, review_uid=NUMBERS, customer_id=NUMBERS).id == "review_uid"
    assert chosen(text=PROSE, customer_id=NUMBERS).id is None
    assert chosen(text=PROSE, ticket_id=["1", "1", "2"], comment_id=NUMBERS).id == "comment_id"


def test_an_undated_pile_is_told_its_candidates(cli, write):
    result = cli("ingest", write("a.csv", "text,start,end\nLamp,2026-03-01,2026-03-04\n"))
    assert "left undated" in result.err and "start ('2026-03-01'), end ('2026-03-04')" in result.err


def test_tickets_that_differ_only_in_their_subject_are_no_copies(cli):
    assert "text = Subject + Description" in cli("ingest", CASES / "subject_body.csv").err
    assert len(cli("export", "--unique").out.splitlines()) == 6


def test_names_that_suggest_a_secret():
    secret = """password_hash encrypted_password Password passwd apiKey API-KEY stripe_secret_key
                session_id reset_token otp_secret user.password_digest credentials.user 비밀번호""".split()
    harmless = """password_changed_at token_count tokens secretary issue_key key keywords
                  passport_type hash compass""".split()
    assert [name for name in secret + harmless if is_secret(name)] == secret


def test_secrets_are_left_out_unless_named(cli, store, write):
    path = write("a.csv", "text,password_hash,api_key\nLamp,hunter2,sk-1\nDesk,hunter3,sk-2,x,y\n")
    assert "passwords or keys: password_hash, api_key" in cli("ingest", path, status=3).err
    assert store.ingest([{"text": "Rug", "user": {"token": "hunter4"}}]).left_out == ["user.token"]
    assert store.ingest(
        [{"text": "Mat", "users": [{"auth": {"password": "hunter5"}}]}]
    ).left_out == ["users.auth.password"]
    assert tables_holding(store, "hunter", "sk-") == []
    assert store.ingest(path, keep="API key").updated == 1
    assert store.ingest(path).unchanged == 1
    assert store.documents()[0].metadata == {"api_key": "sk-1"}
