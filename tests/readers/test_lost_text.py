"""Files whose text used to be lost, garbled or taken from the wrong place."""

import base64
import zipfile

import pytest
from helpers import CASES, ticket_rows
from openpyxl import Workbook

from store import StoreError


def texts(store):
    return [document.text for document in store.documents()]


def test_a_nearly_empty_comment_column_is_not_taken_silently(store):
    with pytest.raises(StoreError, match=r"Which column.*How was your visit"):
        store.ingest(CASES / "sparse_comments.csv")


@pytest.mark.parametrize(
    "content",
    [
        (CASES / "no_header.csv").read_text(),
        "1,The lamp is broken\n2,My parcel is late\n3,Where is my refund\n4,It will not start\n",
        "T-1001,The lamp is broken\nT-1002,My parcel is late\nT-1003,No refund yet here\nT-1004,It will not start\n",
        "open,The lamp is broken\nopen,My parcel is late\nclosed,Where is my refund\nopen,It will not start\n",
        "The lamp is broken\nMy parcel is late\nWhere is my refund\nIt will not start\n",
    ],
)
def test_a_file_without_a_header_loses_no_row(store, tmp_path, content):
    (path := tmp_path / "a.csv").write_text(content)
    with pytest.raises(StoreError, match="no header"):
        store.ingest(path)
    assert store.ingest(path, no_header=True).added == 4
    assert texts(store) == [line.rpartition(",")[2] for line in content.splitlines()]
    assert store.ingest(path).unchanged == 4


@pytest.mark.parametrize(
    "header", ["Q1,Q2", "0,1", "#,Tell us about your visit", "No.,What went wrong?"]
)
def test_an_unusual_header_is_still_a_header(store, tmp_path, header):
    (path := tmp_path / "a.csv").write_text(
        f"{header}\n5,The lamp is broken\n3,My parcel is late\n"
    )
    assert store.ingest(path).added == 2


def test_utf8_that_was_encoded_twice_is_mended(store, tmp_path):
    store.ingest(CASES / "messenger_mojibake.json")
    assert {"주문한 신발이 아직 안 왔어요", "मेरा ऑर्डर अभी तक नहीं आया"} <= set(texts(store))
    assert store.documents()[0].metadata["sender_name"] == "김하나"
    (path := tmp_path / "a.csv").write_text(
        "id,text\n1,Itâ€™s late\n2,It shows Ã© where é should be\n"
    )
    assert store.ingest(path).repaired_values == 1
    assert [store.get(id_).text for id_ in "12"] == ["It’s late", "It shows Ã© where é should be"]


def test_mail_keeps_all_its_text(store):
    store.ingest(
        *(CASES / name for name in ("split_body.eml", "bare_separator.mbox", "cp949_subject.mbox"))
    )
    assert [text.split("\n", 1)[0] for text in texts(store)] == [
        *("Payment", "Question 0", "Question 1", "Question 2"),
        *("똠양꿍 주문 문의", "결제가 안 됬어요"),
    ]
    assert texts(store)[0].endswith("Hello, see this:\n\nI was charged twice for one order.")


def encoded(charset, raw):
    return f"=?{charset}?B?{base64.b64encode(raw).decode()}?=".encode()


@pytest.mark.parametrize(
    ("subject", "content_type", "body", "expected"),
    [
        (encoded("windows-874", "สวัสดี".encode("cp874")), b"", b"", "สวัสดี"),
        (
            encoded("iso-2022-jp", b"\x1b$B-!CmJ8\x1b(B"),
            b"charset=iso-2022-jp",
            b"\x1b$B-!\x1b(B",
            "①注文\n①",
        ),
        (
            b"Re: "
            + encoded("utf-8", "환".encode()[:2])
            + b"\n "
            + encoded("utf-8", "환불".encode()[2:]),
            b"",
            b"",
            "Re: 환불",
        ),
        (
            b"A",
            b"format=flowed; delsp=yes",
            b"refu \nnd please\n> quo \n> ted",
            "A\nrefund please\n> quoted",
        ),
        (
            b"A",
            b"format=flowed",
            b"two \nwords\n From me\n-- \nAnn",
            "A\ntwo words\nFrom me\n-- \nAnn",
        ),
        (b"A", b"charset=us-ascii", "환불해 주세요".encode(), "A\n환불해 주세요"),
        (
            b"A",
            b"",
            b"Hi\n\nFrom \nnow on: no mail\nFrom Ann\nThanks",
            "A\nHi\n\nFrom \nnow on: no mail\nFrom Ann\nThanks",
        ),
    ],
)
def test_mail_in_other_charsets_and_layouts(store, tmp_path, subject, content_type, body, expected):
    (path := tmp_path / "a.mbox").write_bytes(
        b"From \nSubject: %s\nContent-Type: text/plain; %s\n\n%s\n" % (subject, content_type, body)
    )
    store.ingest(path)
    assert texts(store) == [expected]


def test_a_sheet_of_notes_does_not_hide_the_tickets(store, tmp_path):
    book = Workbook()
    book.active.title = "Tickets"
    for row in [("Ref", "Verbatim"), *((row["id"], row["text"]) for row in ticket_rows()[:120])]:
        book.active.append(row)
    notes = book.create_sheet("Notes")
    for note in ("Comment", "Exported on Monday by Ann", "Do not share this file"):
        notes.append([note])
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(StoreError, match=r"Choose a sheet.*Tickets, Notes"):
        store.ingest(path)
    assert store.ingest(path, sheet="Tickets").added == 120


def test_the_files_of_an_archive_are_named(store, tmp_path, cli):
    def packed(**files):
        with zipfile.ZipFile(path := tmp_path / "pack.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name.replace("_", "."), content)
        return path

    good = "id,text\n1,The lamp is broken\n"
    output = cli("ingest", packed(a_csv=good, b_xlsx="PK\x03\x04 cut off"), status=3).out
    assert "Read 1 row: 1 added" in output and "The file b.xlsx could not be read" in output
    with pytest.raises(StoreError, match=r"in a\.csv \(line 2\) and c\.csv"):
        store.ingest(packed(a_csv=good, c_csv="id,text\n1,My parcel is late\n"), source="pack.zip")
