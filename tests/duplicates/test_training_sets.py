"""Cleaning a training set: leaks go, and no label is lost."""

import json

import numpy as np
import pytest
from helpers import as_rows

from store import StoreError
from store.support.arrays import unit

ROWS = [
    ("a", "I want to cancel my order", "cancel"),
    ("b", "I want to cancel my order!", "cancel"),
    ("c", "I want to cancel my order.", "refund"),
    ("d", "i want to cancel my order", "refund"),
    ("e", "Where is my card?", "card"),
]


def exported(store, tmp_path, **options):
    result = store.export(path := tmp_path / "out.jsonl", **options)
    return result, [json.loads(line)["id"] for line in path.read_text().splitlines()]


@pytest.mark.parametrize("options", [{}, {"label": "label"}])
def test_one_per_group_keeps_other_labels_and_they_can_be_listed(store, cli, tmp_path, options):
    store.ingest([dict(zip(("id", "text", "label"), row, strict=True)) for row in ROWS], **options)
    result, ids = exported(store, tmp_path, one_per_group=True)
    assert (ids, result.label_conflicts) == (["a", "c", "d", "e"], 2)
    listed = cli("find-dupes", "--label-conflicts", "--format", "json").json
    assert [(row["document_id"], row["label"], row["keeper_label"]) for row in listed] == [
        ("c", "refund", "cancel"),
        ("d", "refund", "cancel"),
    ]
    assert "2 documents in 1 group" in cli("find-dupes", "--label-conflicts").out


def test_against_leaves_out_exactly_the_leaks(store, tmp_path):
    train, test = (unit(np.random.default_rng(seed).normal(size=(400, 5))) for seed in (0, 1))
    store.ingest(as_rows(train), vector="v")
    store.for_collection("test").ingest(as_rows(test), vector="v")
    for threshold, given in ((0.95, None), (0.99, 0.99)):
        result, ids = exported(store, tmp_path, against="test", threshold=given)
        clean = np.flatnonzero((train @ test.T).max(axis=1) < threshold)
        assert list(map(int, ids)) == clean.tolist() and 0 < result.leaks == 400 - len(clean)
    # A group whose keeper leaks is still represented by a member that does not.
    keeper_of = {
        m.document_id: m.keeper_id for group in store.find_dupes().groups for m in group.members
    }
    clean, one_each = (
        exported(store, tmp_path, against="test", one_per_group=flag)[1] for flag in (False, True)
    )
    assert sorted(keeper_of.get(id_, id_) for id_ in one_each) == sorted(
        {keeper_of.get(id_, id_) for id_ in clean}
    )
    for wrong in ("default", "tset"):
        with pytest.raises(StoreError):
            store.export(tmp_path / "none.jsonl", against=wrong)
    assert not (tmp_path / "none.jsonl").exists()


def test_pairs_can_show_their_texts(store, cli):
    store.ingest([{"id": "a", "text": "I want to cancel my order"}])
    store.for_collection("test").ingest([{"id": "z", "text": "I want to cancel my orders"}])
    (row,) = cli("find-dupes", "--against", "test", "--texts", "--format", "json").json
    assert (row["id_b"], row["text_b"], row["difference"]) == (
        "z",
        "I want to cancel my orders",
        "wording",
    )
    assert "my ⟦orders⟧" in cli("find-dupes", "--against", "test", "--texts").out
