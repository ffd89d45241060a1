"""Files as people save them give the same documents as a clean one."""

import csv
import gzip
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from helpers import CASES, texts_by_id
from hypothesis import given, settings
from hypothesis import strategies as st

from store import IngestResult, Progress, StoreError
from store.ingest.origin import describe_origin
from store.ingest.reading import require_rows
from store.ingest.spool import Spool
from store.readers.delimited import read_delimited
from store.readers.options import IngestOptions
from store.readers.sources import inputs_of, open_input

CLEAN = 'id,text,created_at\n007,"Paid £20, got ""nothing""\nat the café",2026-01-31\n8,Late; again,2026-02-01\n'
RECORDS = [
    {"id": "007", "text": 'Paid £20, got "nothing"\nat the café', "created_at": "2026-01-31"},
    {"id": "8", "text": "Late; again", "created_at": "2026-02-01"},
]
EXPECTED = [
    (r["id"], r["text"], datetime.fromisoformat(r["created_at"]).replace(tzinfo=UTC), {})
    for r in RECORDS
]
LINES = "\n".join(map(json.dumps, RECORDS))


def read(path, **options):
    """The documents, and the lines that were set aside."""
    options = IngestOptions(**options)
    with (
        closing(Spool(IngestResult(""), None)) as spool,
        inputs_of([path], options, Progress()) as inputs,
    ):
        for source in inputs:
            with open_input(source, options, Progress()) as table:
                require_rows(source.name, table, options)
                spool.add(
                    describe_origin(source.name, None, table, options, None, set()),
                    table,
                    lambda amount: None,
                )
        documents = [
            (row.id, row.text, row.created_at, json.loads(row.metadata)) for row in spool.rows()
        ]
        return documents, [line for _, line, _, _ in spool.rejects()]


def delimited(by):
    return (
        CLEAN.replace(",", by).replace(f"£20{by}", "£20,").replace("Late; again", '"Late; again"')
    )


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "clean.csv": CLEAN,
        "semicolons.csv": delimited(";"),
        "hinted.csv": "sep=;\n" + delimited(";"),
        "spaced.csv": delimited(", "),
        "tabs.tsv": delimited("\t"),
        "bom.csv": CLEAN.encode("utf-8-sig"),
        "wide.csv": delimited("\t").encode("utf-16"),
        "windows.csv": CLEAN.encode("cp1252"),
        "crlf.csv": CLEAN.replace("\n", "\r\n").replace('"\r\nat', '"\nat'),
        "blank rows.csv": "\n" + CLEAN.replace("\n8", "\n\n,,\n8") + ",,\n",
        "title.csv": "Feedback\nExported,2026-03-01\n\n" + CLEAN,
        "padded title.csv": "All tickets,,\n,,\n" + CLEAN,
        "HEADERS.CSV": CLEAN.replace("id,text,created_at", " Ticket ID , TEXT,Created At"),
        "joined.csv": CLEAN.replace("\n8", "\nid,text,created_at\n8"),
        "zipped.csv.gz": gzip.compress(CLEAN.encode()),
        "lines.jsonl": LINES + "\n\n",
        "lines.json": LINES,
        "array.json": json.dumps(RECORDS, indent=2),
        "array.jsonl": json.dumps(RECORDS),
        "wrapped.json": json.dumps({"tickets": RECORDS, "next": None}, indent=1),
        "deeper.json": json.dumps({"message": "success", "data": {"tickets": RECORDS}}),
        "no extension": CLEAN,
    }.items(),
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_the_same_documents(write, name, content):
    assert read(write(name, content)) == (EXPECTED, [])


def test_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == (EXPECTED, [])


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    book.active.append(["See the other sheet", "for the data"])
    sheet = book.create_sheet("Tickets")
    for row in (
        ["Export"],
        [],
        list(RECORDS[0]),
        *([int(id_), text, day.replace(tzinfo=None)] for id_, text, day, _ in EXPECTED),
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == (EXPECTED, [])
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(StoreError, match="--sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="Tickets") == (EXPECTED, [])


def test_a_large_json_array_is_streamed_across_chunks(write):
    records = [{"id": str(n), "text": f"{n} " + "x" * 1000} for n in range(2500)]
    documents, _ = read(write("big.json", json.dumps(records)))
    assert [document[:2] for document in documents] == [
        tuple(record.values()) for record in records
    ]
    with pytest.raises(StoreError, match="not valid JSON"):
        read(write("cut.json", json.dumps(records)[:-1]))


def test_a_korean_code_page_after_a_long_plain_start(write):
    content = (
        "id,text\n"
        + "".join(f"{n},nothing but plain letters\n" for n in range(9000))
        + "last,배송이 너무 늦어요 언제 도착하나요\n"
    )
    assert (
        read(write("korean.csv", content, "cp949"))[0][-1][1]
        == "배송이 너무 늦어요 언제 도착하나요"
    )


def test_one_damaged_byte_never_garbles_the_file(write):
    path = write("damaged.csv", "id,text\n1,배송이 늦어요\n2,".encode() + b"\xff\n")
    with pytest.raises(StoreError, match="--encoding"):
        read(path)
    assert read(path, encoding="utf-8") == ([("1", "배송이 늦어요", None, {})], [3])


def test_commas_in_a_single_column_are_text(write):
    documents, _ = read(
        write("a.csv", 'text\nHello, world\n"Yes, quoted"\nLate, again\n"Best" shop\n')
    )
    assert [text for _, text, _, _ in documents] == [
        "Hello, world",
        "Yes, quoted",
        "Late, again",
        '"Best" shop',
    ]


@pytest.mark.parametrize("later", ["3,third\n4,fourth", '3,third\n4,"fourth, quoted"'])
def test_an_unclosed_quote_swallows_nothing(write, later):
    documents, rejected = read(write("a.csv", f'id,text\n1,first\n2,"never closed\n{later}\n'))
    assert ([id_ for id_, *_ in documents], rejected) == (["1", "3", "4"], [3])


def test_a_row_with_too_many_cells_is_set_aside(write):
    assert read(write("a.csv", "id,text\n1,fine\n2,oh, dear\n3,fine,\n"))[1] == [3]


def test_repeated_headers_keep_both_columns(write):
    assert read(write("a.csv", "text,tag,tag\nx,a,b\n"))[0][0][3] == {"tag": "a", "tag (2)": "b"}


@pytest.mark.parametrize(
    ("spelled", "meant"),
    [
        ("2026-03-14T09:30:00+09:00", "2026-03-14 00:30"),
        ("14/03/2026 09:30", "2026-03-14 09:30"),
        ("3/14/26 9:30 PM", "2026-03-14 21:30"),
        ("10:30 14/03/2026", "2026-03-14 10:30"),
        ("04.03.2026", "2026-03-04"),
        ("2026/03/04", "2026-03-04"),
        ("04/Mar/26 17:20", "2026-03-04 17:20"),
        ("March 4th, 2026", "2026-03-04"),
        ("Wed, 04 Mar 2026 10:00:00 EST", "2026-03-04 15:00"),
        ("Wed Mar 04 2026 10:00:00 GMT+0900 (Korean Standard Time)", "2026-03-04 01:00"),
        ("2026년 3월 4일", "2026-03-04"),
        ("2026. 3. 4. 오후 3:20", "2026-03-04 15:20"),
        ("4 मार्च 2026", "2026-03-04"),
        ("20260304", "2026-03-04"),
        ("1772582400", "2026-03-04"),
        ("1772582400000", "2026-03-04"),
        ("46085.5", "2026-03-04 12:00"),
    ],
)
def test_dates(write, spelled, meant):
    documents, _ = read(write("a.csv", f'text,date\nx,"{spelled}"\n'))
    assert documents[0][2] == datetime.fromisoformat(meant).replace(tzinfo=UTC)


@pytest.mark.parametrize("typed", ["soon", "Monday", "4 March", "17", "31/02/2026"])
def test_an_unreadable_date_is_kept_and_not_guessed(write, typed):
    assert read(write("a.csv", f"id,text,date\n1,x,{typed}\n"))[0] == [
        ("1", "x", None, {"date": typed})
    ]


def test_day_and_month_are_decided_for_the_whole_column(write):
    start = "text,date\nx,03/04/2026\n"
    assert read(write("a.csv", start + "y,25/04/2026\n"))[0][0][2].month == 4
    assert read(write("a.csv", start + "y,04/25/2026\n"))[0][0][2].month == 3
    for unclear in (start, start + "y,25/04/2026\nz,04/25/2026\n"):
        with pytest.raises(StoreError, match="--date-format"):
            read(write("a.csv", unclear))
    for date_format in ("day-first", "%d/%m/%Y"):
        assert read(write("a.csv", start), date_format=date_format)[0][0][2].month == 4


def test_a_folder(write, tmp_path):
    from matplotlib.figure import Figure

    write("docs/a.txt", "one\r\ntwo")
    write("docs/deep/b.md", "# Title")
    write(
        "docs/c.html",
        "<title>T</title><script>x()</script><p>Fish &amp; <b>chi</b>ps</p><p>Peas</p>",
    )
    write("docs/broken.pdf", "not a PDF")
    write("docs/.hidden/d.txt", "no")
    write("docs/e.png", "no")
    figure = Figure()
    figure.text(0.5, 0.5, "Leave policy")
    figure.savefig(tmp_path / "docs" / "f.pdf")
    documents, rejected = read(tmp_path / "docs")
    assert {id_: text for id_, text, _, _ in documents} == {
        "a.txt": "one\ntwo", "c.html": "T\nFish & chips\nPeas", "f.pdf": "Leave policy", "deep/b.md": "# Title",
    }  # fmt: skip
    assert len(rejected) == 1


@pytest.mark.parametrize(
    "piped", ["id,text\n1,lamp\n2,desk\n", '{"text": "lamp"}\n{"text": "desk"}', "lamp\n\ndesk\n"]
)
def test_standard_input(cli, store, piped):
    cli("ingest", "-", stdin=piped)
    assert sorted(texts_by_id(store).values()) == ["desk", "lamp"]


def test_an_archive_that_was_cut_short(write):
    with pytest.raises(StoreError, match="cannot be read"):
        read(write("a.csv.gz", gzip.compress((CLEAN * 50).encode())[:-20]))


@pytest.mark.parametrize("options", [{}, {"text": "Details"}])
def test_a_row_that_looks_like_names_is_not_the_header(write, options):
    name = "Details" if options else "Text"
    path = write(
        "a.csv", f"Ref,Type,Via,{name}\nT1,Bug,Web,one\nT2,Complaint,Review,two\nT3,Bug,Web,three\n"
    )
    assert [text for _, text, _, _ in read(path, **options)[0]] == ["one", "two", "three"]


def test_a_header_with_a_blank_corner(write):
    assert read(write("a.csv", ",id,text\n0,a,one\n1,b,two\n"))[0][1] == (
        "b",
        "two",
        None,
        {"column 1": "1"},
    )


def test_nul_in_a_csv_cell(write):
    assert read(write("a.csv", "id,text\n1,refund\0please\n"))[0][0][1] == "refund\ufffdplease"


def texts(path, **options):
    documents, rejected = read(path, **options)
    assert not rejected
    return [text for _, text, _, _ in documents]


def test_valid_csv_is_never_second_guessed(write):
    assert texts(CASES / "quoted_lines.csv")[1:] == [
        "I was charged these amounts:\n1,200 on Monday\n3,400 on Friday",
        "the parcel never arrived",
    ]
    assert texts(write("a.csv", 'id,text\n1,"C:\\temp\\"\n2,"say \\""hi\\"""\n')) == [
        "C:\\temp\\",
        'say \\"hi\\"',
    ]


CELLS = st.lists(
    st.sampled_from([*",;\t|\"'\\\n\r =a7", "\r\n", "배송", "é", "sep=", "1,200", '\\"', "#"]),
    max_size=8,
).map("".join)


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(
    table=st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(CELLS, min_size=width, max_size=width), min_size=1, max_size=8
        )
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_that_the_csv_module_writes_reads_back(table, delimiter, quoting):
    header = ["text", "b", "c", "d"][: len(table[0])]
    written = io.StringIO(newline="")
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows([header, *table])
    written.seek(0)
    found = read_delimited(written, IngestOptions())
    assert found.columns == header
    assert [list(record.values.values()) for record in found.records] == [
        row for row in table if "".join(row).strip()
    ]


def test_quotes_escaped_by_backslashes():
    assert texts(CASES / "backslash.csv") == [
        'The "express" option took nine days',
        'It says "failed", then charges me',
        "Works well",
        'The 27" screen flickers',
        "Nice colour",
    ]


def test_excels_hint_above_one_column():
    assert texts(CASES / "sep_line.csv") == ["hello there", "bye now"]


def test_code_pages_are_found_and_named(cli, write):
    assert texts(CASES / "turkish_1254.csv")[0].startswith("Siparişim hâlâ gelmedi")
    assert "obciążona" in texts(CASES / "polish_8859_2.csv")[0]
    greek = "Η παραγγελία μου δεν έφτασε ακόμα"
    assert texts(write("a.csv", f"text\n{greek}\n", "cp1253")) == [greek]
    assert "read as cp1254" in cli("ingest", CASES / "turkish_1254.csv").err


def test_a_remembered_encoding_gives_way_to_utf8(store, write):
    store.ingest(write("a.csv", "id,text\n1,환불\n", "cp949"), encoding="cp949")
    for encoding in ("cp949", "utf-8"):
        assert store.ingest(write("a.csv", "id,text\n1,환불\n", encoding)).unchanged == 1


def test_the_extra_header_rows_of_survey_tools(write):
    documents, _ = read(CASES / "qualtrics.csv", text="Q1")
    assert len(documents) == 5 and read(CASES / "qualtrics.csv")[0] == documents
    # The file says that its times are Denver's.
    assert (documents[0][0], documents[0][2]) == (
        "R_0abc",
        datetime(2026, 3, 10, 15, 5, tzinfo=UTC),
    )
    lines = (CASES / "qualtrics.csv").read_text().splitlines()
    assert len(texts(write("two.csv", "\n".join(lines[:2] + lines[3:])))) == 5
    monkey = (
        "Respondent ID,Happy?,Why?\n,Response,Open-Ended Response\n1,No,The lamp arrived broken\n"
    )
    assert texts(write("monkey.csv", monkey)) == ["The lamp arrived broken"]


def test_a_telegram_export():
    documents, _ = read(CASES / "telegram.json")
    assert [(id_, bool(day)) for id_, _, day, _ in documents] == [(id_, True) for id_ in "1234"]
    assert documents[2][1] == "Urgent: the lift is broken"


def test_more_date_spellings():
    found = [
        day and day.strftime("%Y-%m-%d %H:%M")
        for _, _, day, _ in read(CASES / "date_spellings.csv")[0]
    ]
    hours = [
        "10:00",
        "01:00",
        "01:00",
        "10:00",
        "04:30",
        "02:00",
        "10:00",
        "01:00",
        "01:00",
        "10:30",
    ]
    assert found == [
        None, "2018-10-10 20:19", "2024-03-15 10:00", "2000-10-10 20:55",
        *(f"2024-03-15 {hour}" for hour in hours), None, "2015-02-17 14:51",
    ]  # fmt: skip


def test_parquet_as_other_engines_write_it(tmp_path):
    assert texts(CASES / "binary_strings.parquet")[0] == "my card was charged twice"
    _, _, day, metadata = read(CASES / "int96_dates.parquet")[0][1]
    assert (day.year, metadata["valid_to"][:4]) == (1, "9999")
    times = pa.array([{"seen": [1_001]}], pa.struct([("seen", pa.list_(pa.timestamp("ns")))]))
    pq.write_table(pa.table({"text": ["x"], "user": times}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet")[0][0][3] == {"user.seen": ["1970-01-01T00:00:00.000001"]}


def test_workbook_cells_read_as_they_are_shown(tmp_path):
    assert texts(CASES / "uncached_formula.xlsx", text="text")[:2] == [
        '=C2&" now"',
        "=== urgent === card stolen",
    ]
    book = openpyxl.Workbook()
    book.active.append(["text", "off", "rate"])
    book.active.append(["Lamp", 0.15, 0.125])
    for cell, number_format in (("B2", "0%"), ("C2", "0.0%"), ("XFD2", "0")):
        book.active[cell].number_format = number_format
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx")[0][0][3] == {"off": "15%", "rate": "12.5%"}


def test_other_workbooks(tmp_path, write):
    lines = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]
    book = xlwt.Workbook()
    sheet = book.add_sheet("Tickets")
    for row, cells in enumerate(lines):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "a.xls")
    pd.DataFrame(RECORDS).to_excel(tmp_path / "a.ods", index=False)
    page = "".join(
        "<tr>" + "".join(f"<td>{cell}</td>".replace("\n", "<br>") for cell in row) for row in lines
    )
    for path in (
        tmp_path / "a.xls",
        tmp_path / "a.ods",
        write("web.xls", f"<table>{page}</table>"),
        write("tabs.xls", delimited("\t")),
    ):
        assert read(path) == (EXPECTED, []), path


def test_word_and_a_pdf_that_is_encrypted_without_a_password(tmp_path):
    document = docx.Document()
    document.add_heading("Leave policy")
    document.add_paragraph("Twenty ").add_run("days\ta year").bold = True
    document.add_table(1, 1).cell(0, 0).text = "휴가"
    document.save(tmp_path / "a.docx")
    assert texts(tmp_path / "a.docx") == ["Leave policy\nTwenty days\ta year\n휴가"]
    assert texts(CASES / "aes_no_password.pdf")[0].strip()


MAIL = """Message-ID: <{}@example.com>
Date: Fri, 15 Mar 2024 10:00:00 +0900
From: Ann <ann@example.com>
Subject: =?utf-8?b?67Cw7Iah?=
 is late
Content-Type: text/{}; charset=iso-8859-1
Content-Transfer-Encoding: quoted-printable

{}
"""


def test_mail(write):
    plain, html = (
        MAIL.format("a", "plain", "At the caf=E9\n>From Monday on"),
        MAIL.format("b", "html", "<p>Lamp<br>broken"),
    )
    box = "".join(
        f"From ann Fri Mar 15 10:00:00 2024\n{message}\n"
        for message in (plain, html, html + "A list's footer")
    )
    documents, _ = read(write("a.mbox", box))
    day, metadata = (
        datetime(2024, 3, 15, 1, tzinfo=UTC),
        {"from": "Ann <ann@example.com>", "to": ""},
    )
    assert documents[:2] == [
        ("a@example.com", "배송 is late\nAt the café\nFrom Monday on", day, metadata),
        ("b@example.com", "배송 is late\nLamp\nbroken", day, metadata),
    ]
    assert documents[2][0] == "b@example.com (2)"
    assert read(write("Inbox", box))[0] == documents
    assert read(write("b.eml", html.replace("\n", "\r\n")))[0] == documents[1:2]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_or_archive_of_every_kind(cli, store, write, tmp_path, zipped):
    write("pile/notes/a.md", "Leave policy")
    write("pile/b.eml", MAIL.format("b", "plain", "Where is it?"))
    write("pile/c.csv", "id,text\n1,Lamp\n")
    write("pile/d.jsonl", '{"id": 2, "body": "Desk"}')
    numbers = write("pile/numbers.csv", "id,amount\n3,12.50\n")

    def ingest(*options, status=0):
        path = (
            shutil.make_archive(tmp_path / "pile", "zip", tmp_path / "pile")
            if zipped
            else tmp_path / "pile"
        )
        return cli("ingest", path, *options, status=status)

    assert "numbers.csv has no text column" in ingest(status=3).err
    assert sorted(texts_by_id(store)) == ["1", "2", "b@example.com", "notes/a.md"]
    numbers.unlink()
    assert "0 added, 0 updated, 4 unchanged" in ingest().out
    (tmp_path / "pile" / "c.csv").unlink()
    assert "1 pruned" in ingest("--prune", "--yes").out


CAPPED = """
import resource, sys
from store.cli.main import main
resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "cell.xlsx",
        "line.csv.gz",
        "cells.csv.gz",
        "line.jsonl.gz",
        "line.json.gz",
        "page.docx",
        "bomb.zip",
    ],
)
def test_past_a_limit_is_refused_under_a_memory_cap(url, tmp_path, name):
    path = tmp_path / name
    if name.endswith(".gz"):
        piece, megabytes = (b"[]," if "json" in name else b"ab,"), 9 if "cells" in name else 300
        with gzip.open(path, "wb", 1) as file:
            file.write(b'[{"a": [' * ("json" in name))
            for _ in range(megabytes):
                file.write(piece * 333_333)
    else:
        member = {"xlsx": "xl/worksheets/sheet1.xml", "docx": "word/document.xml", "zip": "a.csv"}[
            path.suffix[1:]
        ]
        with (
            ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open(member, "w") as file,
        ):
            for _ in range(1100 if name.endswith("zip") else 400):
                file.write(b"a" * 1_000_000)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, "ingest", path, "--db", url],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.returncode == 1 and "limit" in done.stderr, done.stderr


def test_a_row_that_was_cut_short_is_set_aside(write):
    rows = "id,text,status\n" + "".join(f"{n},fine,open\n" for n in range(12))
    assert read(write("a.csv", rows + "12,first line\nsecond line,open\n"))[1] == [14, 15]
    assert read(write("a.csv", "id,text,note\n1,one\n2,two\n3,thr"))[1] == [4]


def test_a_year_that_may_come_first(write):
    path = write("a.csv", "text,date\nx,24.03.15\ny,24.11.02\nz,25.01.30\n")
    with pytest.raises(StoreError, match="year-first"):
        read(path)
    assert read(path, date_format="year-first")[0][1][2] == datetime(2024, 11, 2, tzinfo=UTC)
    assert (
        read(write("a.csv", "text,date\nx,10:30 03/04/2026\n"), date_format="day-first")[0][0][
            2
        ].month
        == 4
    )


def test_one_object_with_an_id_is_one_document(write):
    ticket = {"id": 7, "subject": "Printer on fire", "comments": [{"text": "On it"}]}
    assert [row[:2] for row in read(write("a.json", json.dumps(ticket)))[0]] == [
        ("7", "Printer on fire")
    ]


@pytest.mark.parametrize("vector", [b"\0\0\x80?" * 2, {0: 0.5, 1: 0.5}, {1.0, 2.0}, [[1.0, 2.0]]])
def test_what_only_resembles_a_vector_is_set_aside(store, vector):
    result = store.ingest([{"text": "a", "v": [1, 2]}, {"text": "b", "v": vector}], vector="v")
    assert (result.added, result.set_aside) == (1, 1)
    assert "not a" in result.first_rejects[0]


def test_vectors_from_a_folder_of_parquet_files_and_from_arrow_batches(store, tmp_path):
    parts = [pa.table({"id": [n], "text": [f"text {n}"], "v": [[1.0, n]]}) for n in range(4)]
    (tmp_path / "parts").mkdir()
    for number in range(2):
        pq.write_table(parts[number], tmp_path / "parts" / f"part-{number}.parquet")
    for source in (tmp_path / "parts", parts[2].to_batches()[0], parts[3].to_reader()):
        store.ingest(source, vector="v")
    assert store.ingest(tmp_path / "parts").unchanged == 2
    stored = store.sql("select embedding::text from store.documents order by id").rows
    assert stored == [(f"[1,{n}]",) for n in range(4)]


def test_nanoseconds_in_parquet(tmp_path):
    pq.write_table(
        pa.table({"text": ["x"], "date": pa.array([1_001], pa.timestamp("ns"))}),
        tmp_path / "a.parquet",
    )
    assert read(tmp_path / "a.parquet")[0][0][2] == datetime(1970, 1, 1, microsecond=1, tzinfo=UTC)
