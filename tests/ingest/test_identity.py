"""Which stored document a row stands for. Nothing is lost, and nothing is stored twice."""

import shutil

import pytest
from helpers import column, rows, texts_by_id, ticket_rows

from store import ConfirmationRequired, StoreError

SURVEY = """comment,answered,customer,remark
Refund please,03/04/2026,ann,The lamp is broken
Refund please,25/04/2026,bob,The desk wobbles
Love the app,26/04/2026,cy,Nothing to add
Love the app,26/04/2026,cy,Nothing to add
"""


def counts(result):
    return result.added, result.updated, result.unchanged


def values(store, key):
    return column(store, "select metadata ->> %s from store.documents order by 1", key)


@pytest.mark.parametrize(
    "options",
    [
        {"date": "answered"},
        {"text": "remark"},
        {"text": ["comment", "remark"]},
        {"label": "customer"},
        {"exclude": "remark"},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_file", [True, False])
def test_other_options_update_the_same_documents(store, write, options, is_file):
    header, *lines = (line.split(",") for line in SURVEY.splitlines())
    source = (
        write("survey.csv", SURVEY)
        if is_file
        else [dict(zip(header, line, strict=True)) for line in lines]
    )
    store.ingest(source, text="comment", date="")
    ids = set(texts_by_id(store))
    assert counts(store.ingest(source, **{"text": "comment", "date": ""} | options)) == (0, 4, 0)
    assert set(texts_by_id(store)) == ids
    assert column(store, "select count(created_at) from store.documents") == [
        4 * ("date" in options)
    ]


def test_other_options_on_a_newer_export(store, write):
    store.ingest(write("survey.csv", SURVEY), text="comment", date="")
    newer = SURVEY.replace("ann", "anna") + "Thanks,27/04/2026,di,Quick delivery\n"
    assert counts(store.ingest(write("survey.csv", newer), text="remark", date="answered")) == (
        1,
        4,
        0,
    )


def test_a_date_that_becomes_readable(store, write):
    path = write("a.csv", "text,date\nLamp,week 3 day 1 of 2026\nDesk,week 4 day 2 of 2026\n")
    assert store.ingest(path).unreadable_dates == 2
    assert counts(store.ingest(path, date_format="week %W day %w of %Y")) == (0, 2, 0)
    assert counts(store.ingest(path)) == (0, 0, 2)


def test_a_new_export_without_ids_updates_its_metadata(store, write):
    store.ingest(write("a.csv", "text,status\nLamp,open\nDesk,open\nThanks,a\nThanks,b\n"))
    newer = write("a.csv", "text,status\nThanks,b\nLamp,closed\nDesk,closed\nThanks,a\n")
    assert counts(store.ingest(newer)) == (0, 2, 2)
    wider = write(
        "a.csv", "text,status,team\nThanks,b,x\nLamp,closed,x\nDesk,closed,x\nThanks,a,x\n"
    )
    assert counts(store.ingest(wider)) == (0, 4, 0)


def test_a_file_of_new_rows_replaces_nothing_with_an_equal_text(store, write):
    store.ingest(write("today.csv", "text,customer\nThanks,ann\nLamp,bob\nDesk,cy\n"))
    tomorrow = write("today.csv", "text,customer\nThanks,di\nSofa,ed\nRug,flo\n")
    assert counts(store.ingest(tomorrow)) == (3, 0, 0)
    assert counts(store.ingest(tomorrow)) == (0, 0, 3)
    assert values(store, "customer") == ["ann", "bob", "cy", "di", "ed", "flo"]


@pytest.mark.parametrize("source", [None, "web"])
def test_rows_from_python_differ_by_all_that_they_hold(store, source):
    calls = [{"text": "Refund please", "customer": name} for name in ("ann", "bob")] + [
        "Refund please"
    ]
    assert [store.ingest([row], source=source).added for row in calls * 2] == [1, 1, 1, 0, 0, 0]
    assert values(store, "customer") == ["ann", "bob", None]


def test_a_blocked_row_stays_out_and_its_lookalikes_do_not(store, write):
    ann, bob = (
        {"text": "Refund please", "customer": name, "seen": "2026-01-01"} for name in ("ann", "bob")
    )
    store.ingest([ann], date="")
    store.delete(where=["customer=ann"], block=True, yes=True)
    result = store.ingest([ann, bob], date="seen")
    assert (result.blocked, result.added, values(store, "customer")) == (1, 1, ["bob"])


@pytest.mark.parametrize("whole_folders", [False, True])
@pytest.mark.parametrize("together", [False, True])
def test_documents_of_one_name_are_all_kept(store, write, whole_folders, together):
    files = [
        write("hr/README.md", "How to ask for leave"),
        write("it/README.md", "Resetting your password"),
    ]
    paths = [file.parent for file in files] if whole_folders else files
    for _ in range(2):
        for sources in [paths] if together else [[path] for path in paths]:
            store.ingest(*sources, prune=True)
    assert texts_by_id(store) == {
        "README.md": "How to ask for leave",
        "it/README.md": "Resetting your password",
    }
    write("it/README.md", "Something else entirely")
    assert counts(store.ingest(paths[1])) == (0, 1, 0)
    assert texts_by_id(store)["it/README.md"] == "Something else entirely"


def test_a_document_is_the_same_by_any_route_and_after_a_move(store, write, tmp_path):
    write("docs/hr/leave.md", "Employees earn twenty days of leave each year.")
    write("docs/travel.md", "Book flights in economy class.")
    store.ingest(tmp_path / "docs")
    assert counts(store.ingest(tmp_path / "docs" / "hr" / "leave.md")) == (0, 0, 1)
    (tmp_path / "docs").rename(tmp_path / "policies")
    write("policies/travel.md", "Book flights in economy class, and trains in second.")
    assert counts(store.ingest(tmp_path / "policies")) == (0, 1, 1)
    assert sorted(texts_by_id(store)) == ["hr/leave.md", "travel.md"]


def test_exports_of_one_name_are_all_kept(store, write):
    eu = write("eu/export.csv", "text,customer\nRefund please,ann\nThanks,bob\n")
    us = write("us/export.csv", "text,customer\nRefund please,cy\nThanks,di\nLamp,ed\n")
    assert [store.ingest(path, prune=True).added for path in (eu, us, eu, us)] == [2, 3, 0, 0]
    assert rows(store, "select source, count(*) from store.documents group by 1 order by 1") == [
        ("export.csv", 2),
        ("us/export.csv", 3),
    ]


def test_a_moved_file_is_recognised_and_a_copy_is_asked_about(store, write, tmp_path):
    store.ingest(write("a/survey.csv", SURVEY), text="remark")
    (tmp_path / "a").rename(tmp_path / "b")
    assert counts(store.ingest(tmp_path / "b" / "survey.csv")) == (0, 0, 4)
    shutil.copytree(tmp_path / "b", tmp_path / "c")
    with pytest.raises(StoreError, match=r"--source 'survey\.csv'.*--source 'c/survey\.csv'"):
        store.ingest(tmp_path / "c" / "survey.csv")
    assert counts(store.ingest(tmp_path / "c" / "survey.csv", source="survey.csv")) == (0, 0, 4)


def test_an_export_with_ids_in_a_new_folder_is_the_same_source(store, write):
    store.ingest(write("monday/a.csv", "id,text\n1,Lamp\n2,Desk\n3,Rug\n"))
    assert (
        store.ingest(
            write("tuesday/a.csv", "id,text\n1,Lamp\n2,Desk\n"), prune=True, yes=True
        ).pruned
        == 1
    )


def test_changing_the_id_column_never_doubles(store, write):
    path = write("a.csv", "id,code,text\n1,a,Lamp\n2,b,Desk\n")
    store.ingest(path)
    with pytest.raises(StoreError, match=r"under other ids.*--prune"):
        store.ingest(path, id="code")
    assert [counts(store.ingest(path, no_id=True)) for _ in range(2)] == [(0, 2, 0), (0, 0, 2)]
    store.ingest(path, id="code", prune=True, yes=True)
    assert texts_by_id(store) == {"a": "Lamp", "b": "Desk"}


def test_a_source_remembers_its_options(cli, store, write):
    header = "ref,summary,text,opened_on,secret"
    path = write("export.csv", f"{header}\nA,Lamp broken,x,03/04/2026,1\n")
    options = [
        "--text",
        "summary",
        "--id",
        "ref",
        "--date",
        "opened_on",
        "--date-format",
        "month-first",
    ]
    cli("ingest", path, *options, "--exclude", "secret", "--id-prefix", "eu-")
    write(
        "export.csv",
        f"id,date,{header}\n7,2020-01-01,A,Lamp broken,x,03/04/2026,1\n8,,B,Desk,y,05/06/2026,2\n",
    )
    assert "text = summary, id = ref, date = opened_on" in cli("run", path).err
    assert [
        (d.id, d.text, d.created_at.month, "secret" in d.metadata) for d in store.documents()
    ] == [
        ("eu-A", "Lamp broken", 3, False),
        ("eu-B", "Desk", 5, False),
    ]
    write("export.csv", "ref,text,opened_on\nA,x,03/04/2026\n")
    assert "last read with 'summary' as the text" in cli("run", path, status=1).err


def test_a_source_does_not_take_up_columns_that_appear_later(store, write):
    store.ingest(write("a.csv", "comment\nLamp\nDesk\n"))
    result = store.ingest(write("a.csv", "id,text,comment\n1,other,Lamp\n2,words,Desk\n"))
    assert counts(result) == (0, 2, 0)
    assert sorted(texts_by_id(store).values()) == ["Desk", "Lamp"]


def test_emptied_texts_are_updates_and_are_pointed_out(cli, store, write):
    def export(texts):
        return write(
            "a.csv", "id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(texts))
        )

    texts = [row["text"].replace(",", "") for row in ticket_rows()[:30]]
    cli("ingest", export(texts))
    out = cli("ingest", export([""] * 9 + texts[9:])).out
    assert "0 added, 9 updated, 21 unchanged." in out and "9 stored texts emptied" in out


def lines(rows, header="text,customer"):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_pruning_by_a_second_file_of_the_source_asks_first(store, write):
    rows = [(n, f"request {n}") for n in range(40)]
    store.ingest(write("all/a.csv", lines(rows, "id,text")), model="lsa")
    with pytest.raises(ConfirmationRequired, match=r"last read from .*all/a\.csv"):
        store.ingest(write("open/a.csv", lines(rows[:38], "id,text")), prune=True)
    with pytest.raises(StoreError, match=r"us/a\.csv would replace"):
        store.ingest(write("us/a.csv", "id,text\n1,Lamp broken\n2,Where is my parcel\n"))


def test_a_short_text_on_the_same_day_is_chance(store, write):
    for name in ("ann", "bob"):
        rows = [
            ("Thanks", "2026-03-01", name),
            *((f"{name} says {n}", "2026-03-01", name) for n in range(3)),
        ]
        assert counts(
            store.ingest(write(f"{name}.csv", lines(rows, "text,date,customer")), source="all")
        ) == (4, 0, 0)


def test_a_blocked_row_does_not_take_its_twins_place(store, write):
    def export(status):
        rows = [
            ("Thanks", "ann", status),
            ("Thanks", "bob", status),
            ("Lamp", "cy", status),
            ("Desk", "di", status),
        ]
        return write("a.csv", lines(rows, "text,customer,status"))

    store.ingest(export("open"))
    store.delete(where="customer=ann", block=True, yes=True)
    ids = set(texts_by_id(store))
    assert store.ingest(export("closed")).blocked == 1
    assert values(store, "customer") == ["bob", "cy", "di"] and set(texts_by_id(store)) == ids


def test_a_blocked_file_stays_out_after_a_move_and_its_namesake_does_not(store, write, tmp_path):
    store.ingest(write("docs/a.md", "Private matter"))
    store.delete("a.md", block=True)
    (tmp_path / "docs").rename(tmp_path / "moved")
    assert store.ingest(tmp_path / "moved").blocked == 1
    assert store.ingest(write("other/a.md", "Leave policy")).added == 1


def test_a_file_that_moved_and_grew(store, write):
    rows = [(f"request {n}", "ann") for n in range(50)]
    path = write("jan/a.csv", lines(rows[:12]))
    store.ingest(path, model="lsa")
    with pytest.raises(StoreError, match="stored already"):
        store.ingest(write("b.csv", lines(rows)))
    path.unlink()
    assert counts(store.ingest(write("feb/a.csv", lines(rows)))) == (38, 0, 12)


def test_ids_or_a_prefix_that_come_later_double_nothing(store, write):
    path = write("a.csv", "text\nLamp\nDesk\n")
    assert store.ingest(path, path).added == 2
    with pytest.raises(StoreError, match="under other ids"):
        store.ingest(path, id_prefix="a-")
    with pytest.raises(StoreError, match="under other ids"):
        store.ingest(write("a.csv", "id,text\n1,Lamp\n2,Desk\n"), id="id")


def test_rows_from_a_program_get_the_same_columns_in_any_grouping(store):
    sent = [
        {"comment_id": "c1", "ticket_id": "T8", "text": "The lamp is broken"},
        {"comment_id": "c2", "ticket_id": "T8", "text": "Where is my refund?"},
        {"id": "e4", "text": "", "address": "12 Elm Street"},
        {"id": "s1", "subject": "Refund", "body": "I paid twice", "created_at": "2026-03-01"},
        {"id": "s2", "subject": "I want my money back", "text": "I paid twice", "comments": 5},
        {"ID": "m1", "message": "The desk wobbles", "due": "2026-03-02"},
    ]
    for row in sent:
        store.ingest([row])
    together = store.for_collection("together")
    together.ingest(sent)
    assert store.documents() == together.documents()
    assert [(d.text, bool(d.created_at)) for d in store.documents()] == [
        ("The lamp is broken", False),
        ("Where is my refund?", False),
        ("", False),
        ("Refund\nI paid twice", True),
        ("I want my money back\nI paid twice", False),
        ("The desk wobbles", False),
    ]
    assert [document.id for document in store.documents()][2:] == ["e4", "s1", "s2", "m1"]


def test_a_program_is_asked_to_name_an_unclear_text(store):
    unclear = [{"story": "The lamp is broken"}, {"question": "Why?", "comment": "Because"}]
    result = store.ingest([*unclear, {"text": "Fine"}])
    assert (result.added, result.set_aside) == (1, 2)
    assert "could be question or comment" in result.first_rejects[1]
    with pytest.raises(StoreError, match="name the text with --text"):
        store.ingest(unclear[:1])
    assert store.ingest(unclear[:1], text="story").added == 1


def test_one_shared_id_never_overwrites_an_unrelated_document(cli, store, write):
    texts = [row["text"].replace(",", "") for row in ticket_rows()]
    store.ingest(write("a.csv", lines(enumerate(texts[:100], 1), "id,text")), model="lsa")
    b = write("b.csv", lines(enumerate(["Lamp broken", *texts[101:130]], 100), "id,text"))
    assert "unrelated document from a.csv" in cli("ingest", b, status=3).out
    assert rows(store, "select source, line from store.rejects") == [("b.csv", 2)]
    store.ingest(write("b.csv", lines([(101, texts[101])], "id,text")), prune=True, yes=True)
    assert (store.get("100").text, store.get("100").source) == (texts[99], "a.csv")
    assert store.ingest([{"id": "100", "text": ""}]).set_aside == 1
    assert store.ingest([{"id": "100", "text": f"{texts[99]} Thanks."}]).updated == 1
    assert store.ingest(b.with_name("a.csv"), replace=True).updated == 1
    assert store.ingest([{"id": "100", "text": "Lamp broken"}], replace=True).updated == 1


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [
        (
            "Hello team, my card has not arrived. Kind regards",
            "Hello team, my password fails. Kind regards",
            False,
        ),
        (
            "I was charged twice for my order, please refund",
            "I was charged a fee for a transfer, please refund",
            False,
        ),
        ("My actual card isn't working.", "My card stopped working", False),
        ("Where is order 48113?", "Where is order 48114?", False),
        ("카드가 아직 안 왔어요", "비밀번호가 아직 안 돼요", False),
        ("My lamp arived borken", "My lamp arrived broken", True),
        ("My lamp is broken", "My desk lamp is broken. Update: the bulb is too.", True),
        (
            "The lamp that I ordered last week arrived broken",
            "The lamp that I ordered last week arrived damaged",
            True,
        ),
        ("카드가 아직 안 왔어요", "카드가 아직 안 왔어요. 확인 부탁드립니다", True),
    ],
)
def test_another_source_may_only_edit_a_text(store, old, new, is_edit):
    store.ingest([{"id": "1", "text": old, "v": [1, 0]}], source="a", vector="v")
    store.ingest([{"id": "1", "text": new, "v": [0, 1]}], source="b", vector="v")
    assert store.get("1").text == (new if is_edit else old)


def test_a_guessed_id_of_piped_rows_overwrites_nothing_unrelated(cli, store):
    header = "comment_id,ticket_id,text\n"
    cli("ingest", "-", stdin=f"{header}c1,T8,The lamp is broken\n")
    cli("ingest", "-", stdin=f"{header}c2,T8,Where is my refund?\n", status=3)
    assert texts_by_id(store) == {"T8": "The lamp is broken"}


@pytest.mark.parametrize("others", [0, 1, 30])
@pytest.mark.parametrize("is_file", [True, False])
def test_blocking_a_row_lets_in_another_customers_row_with_its_text(store, write, others, is_file):
    def ingest(*customers):
        cells = [("Cancel my subscription", name, "free") for name in customers]
        cells += [(f"request {n}", f"user{n}", "free") for n in range(others)]
        names = ("text", "customer", "plan")
        return store.ingest(
            write("a.csv", lines(cells, ",".join(names)))
            if is_file
            else [dict(zip(names, row, strict=True)) for row in cells]
        )

    ingest("ann")
    exported = write("out.jsonl", "")
    store.export(exported)
    store.delete(store.documents()[0].id, block=True)
    assert store.ingest(exported).blocked == 1
    assert (ingest("bob").blocked, ingest("ann", "bob", "cy").blocked) == (0, 1)
    assert values(store, "customer")[:2] == ["bob", "cy"]


def test_blocking_a_bare_text_lets_in_a_customers_row(store):
    store.ingest(["Cancel my subscription"])
    store.delete(store.documents()[0].id, block=True)
    result = store.ingest(
        ["Cancel my subscription", {"text": "Cancel my subscription", "by": "bob"}]
    )
    assert (result.blocked, values(store, "by")) == (1, ["bob"])
