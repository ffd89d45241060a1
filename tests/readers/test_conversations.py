"""A conversation is one document, whose text is what the customer said."""

import json

import pandas as pd
import pytest
from helpers import CASES

from store import StoreError

SAID = ["My tablet will not charge.", "It started yesterday."]
SCRIPT = "Thanks for contacting us. Could you share a few details?"


def turns(customer, agent, speaker="role", content="content", wrap=lambda text: text):
    order = [(customer, SAID[0]), (agent, SCRIPT), (customer, SAID[1])]
    return [{speaker: who, content: wrap(text)} for who, text in order]


def saved(tmp_path, *rows):
    path = tmp_path / "chats.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_the_customers_turns_are_the_text_and_the_whole_is_kept(store):
    assert store.ingest(CASES / "conversations.jsonl").added == 3
    document = store.get("c3")
    assert document.text == "How do I move my photos to a new phone?\nThat worked."
    assert [turn["role"] for turn in document.metadata["messages"]] == ["user", "assistant", "user"]
    assert store.ingest(CASES / "conversations.jsonl").unchanged == 3


@pytest.mark.parametrize(
    "row",
    [
        {"conversations": turns("human", "gpt", "from", "value")},
        {
            "turns": turns("Customer", "Agent 2", "speaker", "text"),
            "reply": f"{SCRIPT} We will call you.",
        },
        {
            "messages": turns("Ann", "bot", "sender", "message"),
            "summary": "The tablet is broken, so we sent another",
        },
        {
            "log": turns(
                {"type": "user", "name": "Ann"}, {"type": "admin", "name": "Sara"}, "author", "body"
            )
        },
        {"chat": {"history": turns("human", "ai", "type")}},
        {"contents": turns("user", "model", content="parts", wrap=lambda text: [{"text": text}])},
        {
            "messages": turns(
                "user",
                "assistant",
                wrap=lambda text: [{"type": "image"}, {"type": "text", "text": text}],
            )
        },
        {"대화": turns("고객", "상담원", "speaker", "utterance")},
        turns("user", "assistant"),
    ],
)
def test_the_usual_layouts_from_a_file_and_from_a_program(store, tmp_path, row):
    store.ingest(saved(tmp_path, row, row))
    (other := store.for_collection("other")).ingest([row])
    assert [document.text.split("\n") for document in (*store.documents(), *other.documents())] == [
        SAID
    ] * 3


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.json", "frame"])
def test_tables_and_a_lone_object(store, tmp_path, name):
    row, path = {"id": 1, "messages": turns("user", "assistant")}, tmp_path / name
    frame = pd.DataFrame([row])
    {
        "a.csv": lambda: frame.to_csv(path, index=False),
        "a.parquet": lambda: frame.to_parquet(path),
        "a.json": lambda: path.write_text(json.dumps(row, indent=2)),
        "frame": lambda: None,
    }[name]()
    store.ingest(path if path.exists() else frame)
    assert store.get("1").text.split("\n") == SAID


def test_unclear_speakers_are_asked_about(store, tmp_path):
    path = saved(
        tmp_path, *({"id": who, "messages": turns(who, "Sara", "name")} for who in ("Ann", "Bo"))
    )
    for options in ({}, {"speaker": "Cy"}):
        with pytest.raises(StoreError, match=r"Who is the customer.*Ann or Sara or Bo"):
            store.ingest(path, **options)
    store.ingest(path, speaker="!sara")
    assert store.get("Bo").text.split("\n") == SAID
    assert store.ingest(path).unchanged == 2
    store.ingest(path, speaker="Sara", replace=True)
    assert store.get("Bo").text == SCRIPT
    with pytest.raises(StoreError, match="could be Ann or Sara"):
        store.ingest([{"messages": turns("Ann", "Sara", "name")}])


def test_comments_below_a_ticket_are_not_its_text(store, tmp_path):
    row = {
        "id": 1,
        "description": "The lamp arrived broken",
        "comments": turns("Ann", "Sara", "author", "body"),
    }
    store.ingest(saved(tmp_path, row))
    assert store.get("1").text == row["description"]


@pytest.mark.parametrize("names", [("user", "User."), ("user", "ｕｓｅｒ"), ("Zoë", "zoe\u0308")])
def test_two_spellings_of_a_speaker_are_one(store, names):
    turns = [
        {"role": name, "content": text} for name, text in zip(names, ("Lamp", "Sofa"), strict=True)
    ]
    store.ingest([{"id": "c", "messages": [*turns, {"role": "agent", "content": "Sorry"}]}])
    assert store.get("c").text == "Lamp\nSofa"
