import csv
import io
import json
import subprocess
import sys
import traceback
from collections import Counter

import pytest
from helpers import TICKETS, column, command, free_port, http_server, rows, texts_by_id
from typer.testing import CliRunner

from store.cli.main import app

HOSTILE = "[bold red]x[/] :smile: \x1b[2J\x1b]0;owned\x07 \x9b31m \u202e refund"


def test_run_sums_up_on_one_screen(cli):
    out = cli("run", TICKETS).out
    assert len(out.splitlines()) <= 40
    assert all(
        part in out
        for part in ("200 added", "topics", "negation", "Least like the rest", "store report")
    )


def test_run_reuses_the_last_settings_and_status_shows_them(cli, tickets):
    cli("find-dupes", "--threshold", 0.9, "--within", "channel")
    cli("cluster", "--topics", 4)
    tickets.ingest(["One more ticket"])
    assert "Out of date: find-dupes, cluster" in cli("status").out
    out = cli("run").out
    assert "threshold 0.9, within the same channel" in out and "4 topics" in out
    status = cli("status").out
    assert "--threshold 0.9" in status and "--topics 4" in status and "Out of date" not in status


@pytest.mark.parametrize(
    "arguments",
    [
        ["topics"],
        ["find-dupes"],
        ["search", "refund"],
        ["outliers"],
        ["words"],
        ["status"],
        ["calibrate"],
        ["sql", "select * from store.runs"],
    ],
)
def test_every_format_has_the_same_rows(cli, tickets, arguments):
    whole = cli(*arguments, "--format", "json").json
    assert whole and whole == [
        json.loads(line) for line in cli(*arguments, "--format", "jsonl").out.splitlines()
    ]
    table = list(csv.DictReader(io.StringIO(cli(*arguments, "--format", "csv").out)))
    assert [list(row) for row in table] == [list(row) for row in whole]


def test_a_table_says_what_it_left_out(cli):
    assert "50 more rows" in cli("sql", "select generate_series(1, 250)").err
    assert "cut" in cli("sql", "select repeat('x', 500)").err


@pytest.mark.parametrize(
    "texts",
    [
        [""],
        ["Lamp broken"],
        ["Lamp broken", "New address", "Refund please"],
        ["Lamp broken"] * 60,
        ["👍", "!!!", "the"] * 10,
    ],
    ids=["none", "one", "three", "copies", "no words"],
)
def test_every_command_on_tiny_collections(cli, store, tmp_path, texts):
    store.ingest(texts)
    first, copies = next(iter(texts_by_id(store))), Counter(filter(None, texts))
    total, different = copies.total(), len(copies)

    def result(*arguments, unless=None):
        """The rows. If `unless` has a cause, the command must fail with it instead."""
        if unless:
            assert unless in cli(*arguments, status=1).err
            return None
        return cli(*arguments, "--format", "json").json

    def count(found):
        return None if found is None else len(found)

    assert f"{total - different} duplicates in" in cli("run").out
    assert cli("report", "-o", tmp_path / "report.html").out.strip() == str(
        tmp_path / "report.html"
    )
    assert len(result("find-dupes")) == sum(n for n in copies.values() if n > 1)
    assert len(result("find-dupes", "--pairs")) == sum(n * (n - 1) // 2 for n in copies.values())
    for method in ("auto", "kmeans", "hdbscan"):
        topics = result("cluster", "--fresh", "--method", method)
        assert sum(topic["size"] for topic in topics) == total and result("topics") == topics
    assert count(result("cluster", "--topics", 2, unless=different < 2 and "too few for 2")) in (
        None,
        2,
    )
    result("topics", "--trending", unless="need dated documents")
    assert len(result("search", "lamp", "--hybrid")) == min(10, total)
    assert count(result("neighbours", first, unless=not total and "has no vector")) in (
        None,
        min(10, total - 1),
    )
    assert count(result("calibrate", unless=total < 2 and "fewer than two")) in (None, 8)
    assert count(result("outliers", unless=different < 3 and "at least three")) in (
        None,
        min(10, total),
    )
    assert {row["word"]: row["count"] for row in result("words")}.get("lamp", 0) == copies[
        "Lamp broken"
    ]
    assert len(result("words", "--matrix")) == len(texts)
    result("classify", unless="No document has a label")
    assert len(result("export", "--unique")) == len(set(texts))
    assert [(row["documents"], row["vectors"]) for row in result("status")] == [
        (len(texts), different)
    ]
    assert "embedded 0 texts" in cli("reembed").out


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["ingest", "missing.csv"], 1, "no file missing.csv"),
        (["ingest", "empty.csv"], 1, "has no rows"),
        (["ingest", "header.csv"], 1, "has no rows"),
        (["ingest", "unclear.csv"], 1, "--text, repeated to join several. Its columns are: a, b"),
        (["ingest", "unclear.csv", "--text", "c"], 1, "no column 'c'"),
        (["ingest", "a.jsonl", "--id", "key"], 1, "no column 'key'"),
        (["ingest", "a.jsonl", "--exclude", "emial"], 1, "no column 'emial'"),
        (["ingest", "a.jsonl", "--encoding", "klingon"], 2, "not an encoding"),
        (["ingest", "a.jsonl", "-c", "new", "--strip", "("], 2, "not a valid pattern"),
        (["ingest", "a.jsonl", "-c", "new", "--model", "lsa:x"], 2, "lsa:N"),
        (["ingest", "a.jsonl", "-c", "new", "--model", "openai:x"], 2, "OPENAI_BASE_URL"),
        (["ingest", "a.xlsx"], 1, "not an xlsx"),
        (["ingest", "a.parquet"], 1, "cannot be read"),
        (["ingest", "a.pages"], 1, "--input-format"),
        (["ingest"], 2, "Give either"),
        (["run", "a.jsonl", "--threshold", "95"], 2, "at most 1"),
        (["find-dupes", "--threshold", "0"], 2, "above 0"),
        (["find-dupes", "--threshold", "nan"], 2, "above 0"),
        (["find-dupes", "--within", "nope"], 1, "channel, status"),
        (["find-dupes", "-c", "nope"], 1, "Choose one with -c: default"),
        (["neighbours", "nope"], 1, "no document 'nope'"),
        (["search", " "], 2, "some text"),
        (["search", "x", "-k", "0"], 2, "above 0"),
        (["cluster", "--topics", "900"], 1, "too few"),
        (["cluster", "--method", "magic"], 2, "auto, kmeans, hdbscan"),
        (["cluster", "--every", "often"], 2, "15m"),
        (["topics", "99"], 1, "no topic 99"),
        (["sql", "selec"], 1, "syntax error"),
        (["report", "-o", "nowhere/report.html"], 1, "Cannot write"),
    ],
)
def test_bad_input_gets_its_cause_and_changes_nothing(
    cli, tickets, write, tmp_path, monkeypatch, arguments, status, advice
):
    files = {
        "empty.csv": "",
        "header.csv": "id,text\n",
        "unclear.csv": "a,b\nx,y\n",
        "a.jsonl": '{"text": "x"}',
    }
    for name, content in (
        files | dict.fromkeys(["a.xlsx", "a.parquet", "a.pages"], "junk")
    ).items():
        write(name, content)
    monkeypatch.chdir(tmp_path)
    before = tickets.status()
    result = cli(*arguments, status=status)
    assert advice in result.err and not result.out
    assert tickets.status() == before


def test_an_unknown_model(store):
    with http_server(lambda request: (404, {"X-Error-Code": "RepoNotFound"}, b"")) as hub:
        error = command(
            "ingest",
            TICKETS,
            "--model",
            "no/such-model",
            "--db",
            store.url(),
            status=1,
            HF_ENDPOINT=hub,
        ).err
    assert "no/such-model" in error and "Check the name" in error
    assert store.status().collections == []


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ter2", "hun ter2"])
@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_no_error_shows_a_password(password, debug):
    done = CliRunner().invoke(
        app, ["status", "--db", f"postgres://ann:{password}@127.0.0.1:{free_port()}/x", *debug]
    )
    assert done.exit_code
    shown = done.output + "".join(traceback.format_exception(done.exception))
    assert "URL" in shown and "ter2" not in shown


def test_users_text_stays_text_on_the_terminal(cli, store):
    store.ingest(
        {"id": f"{n}{HOSTILE}", "text": HOSTILE + "!" * n, HOSTILE: HOSTILE} for n in range(4)
    )
    store.run()
    store.rename_topic(store.topics()[0].topic_id, HOSTILE)
    for arguments in (
        ["run"],
        ["find-dupes"],
        ["find-dupes", "--pairs"],
        ["topics"],
        ["topics", 1],
        ["search", "refund", "--show", HOSTILE],
        ["outliers"],
        ["calibrate"],
        ["sql", "select id from store.documents"],
        ["compare", HOSTILE, "x"],
    ):
        out = cli(*arguments).out
        assert "[bold red]x[/] :smile:" in out, arguments
        assert not set(out) & set("\x1b\x07\x9b\u202e"), arguments
    assert not set(cli("search", "x", "--where", "a=b", status=1).err) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("delete from store.document_rows", "read-only"),
        ("commit; delete from store.document_rows", "multiple commands"),
        ("do $$ begin commit; end $$", "invalid transaction termination"),
    ],
)
def test_sql_is_read_only_without_write(cli, tickets, query, cause):
    assert cause in cli("sql", query, status=1).err
    assert len(texts_by_id(tickets)) == 200


def test_sql_writes_when_asked(cli, store):
    cli("sql", "create table mine as select '100%' as share", "--write")
    assert rows(store, "select share from public.mine") == [("100%",)]


def loaded_modules(*arguments):
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from store.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_commands_import_only_what_they_need(tickets):
    assert not loaded_modules("--help") & {"numpy", "sqlalchemy", "psycopg", "sklearn"}
    for arguments in (
        ["topics"],
        ["neighbours", "T-1001"],
        ["find-dupes"],
        ["ingest", str(TICKETS)],
    ):
        assert not loaded_modules(*arguments, "--db", tickets.url()) & {
            "onnxruntime",
            "tokenizers",
            "sklearn",
            "alembic",
            "torch",
        }
    assert column(tickets, "select count(*) from store.documents") == [200]
