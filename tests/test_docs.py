"""The manual's commands, queries and examples work as written."""

import re
import shlex

import pytest
from helpers import ROOT, rows

from store.cli.reference import reference
from store.migrations import schema
from store.web.routes import api

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", page(name), re.S)
    assert found
    return found


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


def test_the_tutorial(cli, checkout):
    expected = [
        "Dry run, nothing stored. Read 200 rows: 200 added",
        "200 added",
        "theme and topics",
        "Keywords:",
        "lift",
        "now called: The app will not start",
        "report.html",
        "At 0.95",
        "(threshold 0.92)",
        "word-for-word copies",
        "status",
        "48131",
        "The app will not start",
        "200 unchanged",
        "usual",
        "A guess",
        "week.md",
        "CREATE TABLE",
        "INSERT 0 200",
        "200 added",
        "INSERT 0 1",
        "1 added",
        "invoice",
        "201",
    ]
    lines = "".join(blocks("tutorial.md", "sh")).splitlines()
    for line, part in zip(lines, expected, strict=True):
        assert part in "".join(cli(*shlex.split(line)[1:])), line


def test_the_sql_recipes(tickets):
    weekly, rising, cases, joined, neighbours, duplicates, negations = (
        tickets.sql(query, write=True).rows for query in blocks("sql.md", "sql")
    )
    topics = tickets.topics()
    assert sum(count for *_, count in weekly) == sum(topic.size for topic in topics)
    assert rising[0][0] == tickets.trending().topics[0].topic
    assert 0 < sum(count for _, count in cases) <= len(tickets.documents(where="status=open"))
    assert joined == [(tickets.get("T-1094").topic, 7.5)]
    assert [row[0] for row in neighbours] == [
        m.id for m in tickets.neighbours("T-1094", 5, where="status=closed")
    ]
    assert [row[0] for row in duplicates] == [
        m.id for m in tickets.neighbours("T-1094", threshold=0.95)
    ]
    assert len(negations) == tickets.find_dupes().differences["negation"]


def test_the_views_are_as_documented(store):
    documented = {
        view: ["collection", *re.findall(r"\w+", names)]
        for view, names in re.findall(r"^\| `(\w+)` \| (.*) \|$", page("sql.md"), re.M)
    }
    actual = rows(
        store,
        """select table_name, array_agg(column_name::text order by ordinal_position) from information_schema.columns
           where table_schema = 'store' group by 1 having bool_or(column_name = 'collection')""",
    )
    assert documented == dict(actual)


def test_the_python_examples(url, checkout, monkeypatch, capsys):
    monkeypatch.setenv("STORE_DATABASE_URL", url)
    exec("".join(blocks("python.md", "python")), {})
    assert "negation" in capsys.readouterr().out


def test_the_routes_are_as_documented():
    own = "/api/collections/{collection}/"
    actual = {
        f"{method} {route.path_format.removeprefix(own)}"
        for route in api.routes
        for method in route.methods
        if route.path_format.startswith(own)
    }
    assert set(re.findall(r"`((?:GET|POST|PUT|DELETE) \w\S*)`", page("http.md"))) == actual


def test_the_command_reference_is_that_of_the_program():
    assert page("reference.md") == reference(), "Run `make reference`."


def test_the_schema_is_that_of_the_migrations(url):
    assert page("schema.sql") == schema.dump(url), "Run `make reference`."


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\(([^)#:]+)#?([^):]*)\)", path.read_text()):
        assert (path.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (path.parent / target).read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings
            ]


def test_the_langchain_retriever(tickets, url, monkeypatch, capsys):
    monkeypatch.setenv("STORE_DATABASE_URL", url)
    example = {"__name__": "example"}
    exec(blocks("assistant.md", "python")[0], example)
    example["retriever"].store.close()
    assert "crash" in capsys.readouterr().out
