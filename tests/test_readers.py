"""Files as people save them give the same documents as a clean one."""

import gzip
import json
from contextlib import closing
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import texts_by_id

from store import Progress, StoreError
from store.operations.ingest.origin import describe_origin
from store.operations.ingest.reading import require_rows
from store.operations.ingest.spool import Spool
from store.readers.options import IngestOptions
from store.readers.sources import open_source
from store.results import IngestResult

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
    with closing(Spool(IngestResult(""), None)) as spool:
        with open_source(path, options, Progress()) as table:
            require_rows(path.name, table, options)
            spool.add(
                describe_origin(path.name, None, table, options, None, set()),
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


@pytest.mark.parametrize(
    "later", ["3,third\n4,fourth", '3,third\n4,"fourth, quoted"', '3,third\n4,a screen of 24"']
)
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


def test_an_unclosed_quote_in_a_file_without_ids(write):
    documents, rejected = read(
        write("a.csv", 'user,text\nann,"Bad app\nbob,fine\ndan,a 5"\neve,ok\n')
    )
    assert (len(documents), rejected) == (3, [2])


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


def test_nanoseconds_in_parquet(tmp_path):
    pq.write_table(
        pa.table({"text": ["x"], "date": pa.array([1_001], pa.timestamp("ns"))}),
        tmp_path / "a.parquet",
    )
    assert read(tmp_path / "a.parquet")[0][0][2] == datetime(1970, 1, 1, microsecond=1, tzinfo=UTC)
