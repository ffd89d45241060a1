"""`cluster --namer` against a local mock of a chat endpoint."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from helpers import TICKETS, column, http_server, tables_holding, topic_of

from store import UsageError
from store.topics.namers.endpoint import read_answer
from store.topics.naming import session

NAMER = "openai:small"


@pytest.fixture
def chat(monkeypatch):
    """`reply` gets the number of the request and gives the content, a whole choice, or a status with a body."""

    @contextmanager
    def serving(
        reply=lambda n: f"Name: Written {n}\nDescription: Sentence {n}.",
        status=200,
        is_reasoning=False,
        same="none",
    ):
        asked = []

        def answer(request):
            assert request.path == "/v1/chat/completions"
            body = request.body.decode()
            if "numbered topics" in body:
                return 200, {}, json.dumps({"choices": [{"message": {"content": same}}]}).encode()
            asked.append(body)
            if is_reasoning and "max_tokens" in body:
                return 400, {}, b"Unsupported parameter: max_tokens"
            given = reply(len(asked))
            if isinstance(given, tuple):
                return given[0], {}, given[1]
            choice = given if isinstance(given, dict) else {"message": {"content": given}}
            return status, {}, json.dumps({"choices": [choice]}).encode()

        with http_server(answer) as address:
            monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
            yield asked

    return serving


@pytest.fixture
def tickets(tickets):
    """With every topic in a theme of its own, so that only topics are asked about."""
    for theme in {topic.theme_id for topic in tickets.topics() if topic.theme != topic.label}:
        tickets.rename_theme(theme, f"Heading {theme}")
    return tickets


def labels(store):
    return {topic.topic_id: topic.label for topic in store.topics()}


def test_it_is_off_until_asked_for_and_asked_only_about_new_topics(tickets, chat):
    tickets.rename_topic(1, "Mine")
    with chat() as asked:
        tickets.cluster(fresh=True)
        tickets.cluster(namer=NAMER, dry_run=True)
        tickets.run()
        assert asked == []
        result = tickets.cluster(namer=NAMER)
        topics = result.topics
        assert result.ran and len(result.events) == len(asked)
        assert len(asked) == len(topics) - 1
        assert all(t.label == "Mine" or t.description == f"Sentence {t.label[8:]}." for t in topics)
        before = labels(tickets)
        asked.clear()
        tickets.run(["Where is my parcel now?"])
        assert asked == [] and labels(tickets) == before
    with chat(lambda n: "Name: Bees") as asked:
        tickets.run([f"The beehive number {n} on the roof has no queen" for n in range(12)])
        assert len(asked) == 1 and set(labels(tickets).values()) == {*before.values(), "Bees"}
        tickets.cluster(3, namer="none")
        tickets.run()
        assert len(asked) == 1
    assert "Written" not in str(tickets.topics())


def test_personal_details_are_not_sent(store, chat):
    store.ingest(
        f"Refund {'please ' * n}to zelda.quirk@mailbox.example, +1 555 010 9988, https://x.example/secret"
        " or 010‑2345‑6789, cvv 731, mina&#64;post.example"
        for n in range(6)
    )
    with chat() as asked:
        store.cluster(1, namer=NAMER)
    assert "refund" in asked[0]
    assert not [
        part
        for part in ("zelda", "mailbox", "9988", "secret", "2345", "731", "mina")
        if part in asked[0]
    ]


def test_a_failure_leaves_the_built_in_names_until_the_next_run(tickets, chat, cli):
    before = labels(tickets)
    with chat(status=401) as asked:
        assert "has not named" in cli("cluster", "--namer", NAMER).err
    assert len(asked) == 1 and labels(tickets) == before
    with chat():
        tickets.cluster()
    assert all(label.startswith("Written") for label in labels(tickets).values())


def test_an_unfit_or_repeated_answer_is_not_used_or_asked_for_again(tickets, chat, cli):
    before = labels(tickets)
    with chat(
        lambda n: (
            "Name: Same"
            if n < 4
            else "Name: Call 555 010 9988"
            if n < 6
            else "I am sorry, but I cannot help."
        )
    ) as asked:
        assert f"no usable name for {len(before) - 3} " in cli("cluster", "--namer", NAMER).err
        tickets.cluster()
    assert len(asked) == len(before)
    assert [label for topic, label in labels(tickets).items() if label != before[topic]] == ["Same"]


def test_a_model_that_refuses_a_limit_is_asked_without(tickets, chat):
    with chat(is_reasoning=True):
        assert all(
            topic.label.startswith("Written") for topic in tickets.cluster(namer=NAMER).topics
        )


def test_an_answer_that_was_cut_off_is_asked_for_again(tickets, chat):
    def reply(n):
        if "max_tokens" in asked[-1]:
            return {"message": {"content": f"Name: Payment {n} fai"}, "finish_reason": "length"}
        return f"Name: Payment {n} failed"

    with chat(reply) as asked:
        assert all(topic.label.endswith("failed") for topic in tickets.cluster(namer=NAMER).topics)


@pytest.mark.parametrize(
    "content",
    [
        lambda n: f"Let me think.\nName: a first idea</think>\nName: Written {n}",
        lambda n: [
            {"type": "thinking", "thinking": "Hmm"},
            {"type": "text", "text": f"Name: Written {n}"},
        ],
    ],
    ids=["closing tag only", "parts"],
)
def test_reasoning_is_no_name(tickets, chat, content):
    with chat(content):
        assert all(
            topic.label.startswith("Written") for topic in tickets.cluster(namer=NAMER).topics
        )


def test_a_content_filter_stops_only_its_topic(tickets, chat):
    def reply(n):
        return (
            (400, b'{"error": {"code": "content_filter"}}')
            if "crash" in asked[-1]
            else f"Name: Written {n}"
        )

    with chat(reply) as asked:
        result = tickets.cluster(namer=NAMER)
    unnamed = [topic.label for topic in result.topics if not topic.label.startswith("Written")]
    assert len(unnamed) == 1 and "crash" in unnamed[0] and result.names_left == 0


def test_a_refusal_gives_the_servers_reason_and_no_part_of_the_key(tickets, chat, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-abcdefgh12345678")
    with chat(lambda n: (403, b"Your region is blocked for sk-abc...5678")) as asked:
        said = cli("cluster", "--namer", NAMER).err
    assert "region is blocked" in " ".join(said.split()) and "5678" not in said and len(asked) == 3


def test_it_is_asked_which_topics_are_the_same(store, chat):
    store.ingest(TICKETS)
    apart = store.cluster(dry_run=True).topics
    with chat(same="1, 2\n- 3, 999"):
        result = store.cluster(namer=NAMER)
        assert [topic.size for topic in result.topics[:2]] == [
            apart[0].size + apart[1].size,
            apart[2].size,
        ]
        assert {event.event for event in result.events} == {"born"} and len(result.events) == len(
            apart
        ) - 1
        # Later runs neither take the topic apart, nor join the topics that people have seen.
        before = topic_of(store)
        later = store.run(
            ["The app crashes when I open my basket", "Where is my parcel now?"]
        ).clustering
    assert later.events == [] and before.items() <= topic_of(store).items()


def test_a_run_leaves_what_it_has_no_time_for_to_the_next(tickets, chat, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(session, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def slowly(n):
        now[0] += 20
        return f"Name: Written {n}"

    with chat(slowly):
        first = tickets.cluster(namer=NAMER)
        is_written = [topic.label.startswith("Written") for topic in first.topics]
        assert is_written == [True] * 3 + [False] * first.names_left
        assert tickets.cluster().names_left == first.names_left - 3


def test_an_answer_is_only_text(tickets, chat, tmp_path):
    with chat(lambda n: f"Name: <b>{n}</b>'); drop\x1b\x00 table\nDescription: <script>x</script>"):
        tickets.cluster(namer=NAMER)
    assert "<b>1</b>'); drop table" in column(tickets, "select label from store.topics")
    page = tickets.report(tmp_path / "report.html").read_text()
    assert "<b>1</b>')" not in page and "<script>x" not in page


def test_what_was_written_from_a_deleted_document_goes(tickets, chat):
    with chat(lambda n: f"Name: Zebra{'s' * n}\nDescription: Yak{n}."):
        tickets.cluster(namer=NAMER)
    topic = tickets.topic(topic_of(tickets)["T-1094"])
    tickets.delete(topic.examples[-1].document_id)
    tickets.cluster(namer="none")
    assert (
        tables_holding(tickets, rf"{topic.topic.label}\M", rf"{topic.topic.description[:-1]}\M")
        == []
    )


@pytest.mark.parametrize(
    ("answer", "read"),
    [
        (
            "**Name:** Lost bags.\n\n**Description:** Bags go missing.",
            ("Lost bags", "Bags go missing."),
        ),
        ('```json\n{"label": "Lost bags", "description": "Gone."}\n```', ("Lost bags", "Gone.")),
        ('"환불 지연"', ("환불 지연", "")),
        ("Name: Calls\nDescription: Call 555 010 9988", ("Calls", "Call [phone]")),
        ("I'm sorry, I can't help.", None),
        ("", None),
    ],
)
def test_answers_as_models_give_them(answer, read):
    assert [(one.name, one.description) for one in read_answer(answer)] == ([read] if read else [])


@pytest.mark.parametrize(("namer", "cause"), [("gpt", "openai:MODEL"), (NAMER, "OPENAI_BASE_URL")])
def test_a_namer_that_cannot_be_asked_is_refused(tickets, namer, cause):
    with pytest.raises(UsageError, match=cause):
        tickets.cluster(namer=namer)
    assert column(tickets, "select namer from store.collections") == [None]
