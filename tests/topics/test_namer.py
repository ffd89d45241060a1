"""`cluster --namer` against a local mock of a chat endpoint."""

import json
from contextlib import contextmanager

import pytest
from helpers import column, http_server, tables_holding, topic_of

from store import UsageError
from store.topics.namer import read_answer

NAMER = "openai:small"


@pytest.fixture
def chat(monkeypatch):
    @contextmanager
    def serving(
        reply=lambda n: f"Name: Written {n}\nDescription: Sentence {n}.",
        status=200,
        is_reasoning=False,
    ):
        asked = []

        def answer(request):
            assert request.path == "/v1/chat/completions"
            asked.append(request.body.decode())
            if is_reasoning and "max_tokens" in asked[-1]:
                return 400, {}, b"Unsupported parameter: max_tokens"
            content = {"choices": [{"message": {"content": reply(len(asked))}}]}
            return status, {}, json.dumps(content).encode()

        with http_server(answer) as address:
            monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1")
            yield asked

    return serving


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
    assert "refund" in asked[0] and "[email]" in asked[0]
    assert not [
        part
        for part in ("zelda", "mailbox", "9988", "secret", "2345", "731", "mina")
        if part in asked[0]
    ]


def test_a_failure_leaves_the_built_in_names_until_the_next_run(tickets, chat, cli):
    before = labels(tickets)
    with chat(status=401) as asked:
        assert "keep their built-in names" in cli("cluster", "--namer", NAMER).err
    assert len(asked) == 1 and labels(tickets) == before
    with chat():
        tickets.cluster()
    assert all(label.startswith("Written") for label in labels(tickets).values())


def test_an_unfit_or_repeated_answer_is_not_used_or_asked_for_again(tickets, chat):
    before = labels(tickets)
    with chat(
        lambda n: "Name: Same" if n < 4 else "I am sorry, but I cannot help you with that."
    ) as asked:
        tickets.cluster(namer=NAMER)
        tickets.cluster()
    assert len(asked) == len(before)
    assert [label for topic, label in labels(tickets).items() if label != before[topic]] == ["Same"]


def test_a_model_that_refuses_a_limit_is_asked_without(tickets, chat):
    with chat(is_reasoning=True):
        assert all(
            topic.label.startswith("Written") for topic in tickets.cluster(namer=NAMER).topics
        )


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
        ('<think>Name: no</think>\n"환불 지연"', ("환불 지연", "")),
        ("Name: Call 555 010 9988\nDescription: Call 555 010 9988", ("", "Call [phone]")),
        ("I'm sorry, I can't help.", ("", "")),
        ("", ("", "")),
    ],
)
def test_answers_as_models_give_them(answer, read):
    assert read_answer(answer) == read


@pytest.mark.parametrize(("namer", "cause"), [("gpt", "openai:MODEL"), (NAMER, "OPENAI_BASE_URL")])
def test_a_namer_that_cannot_be_asked_is_refused(tickets, namer, cause):
    with pytest.raises(UsageError, match=cause):
        tickets.cluster(namer=namer)
    assert column(tickets, "select namer from store.collections") == [None]
