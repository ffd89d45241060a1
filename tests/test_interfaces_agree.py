"""Each question gets one answer, through whichever interface it is asked."""

import csv
import html
import io
import json
import random
import re
from collections import Counter
from dataclasses import asdict
from datetime import date, timedelta

import pytest
from helpers import column, rows, ticket_rows, visitor

from store import Store

SEEDS = range(8)


@pytest.fixture
def pile(store):
    """With blank, hidden and undated documents, a list field and a tag."""
    chance = random.Random(0)
    given = [
        row
        | {
            "rating": chance.choice(["1", "2", "5", 5, "10", ""]),
            "labels": chance.sample(["vip", "eu", "new"], chance.randrange(3)),
            "created_at": row["created_at"] if chance.random() < 0.9 else "",
        }
        for row in ticket_rows()
    ]
    blank = [row | {"id": f"blank{at}", "text": ""} for at, row in enumerate(given[::4])]
    store.hide_topic(store.run(given + blank).clustering.topics[-1].topic_id)
    store.tag("refunds", like="I want my money back")
    store.likely_duplicates()
    return store


def random_filters(store, seed):
    """The filters, and a plain test of a document that should do the same."""
    chance, topics = random.Random(seed), store.topics()
    topic, theme = chance.choice(topics).topic_id, chance.choice(topics).theme_id
    of_theme = {own.topic_id for own in topics if own.theme_id == theme}
    tagged = set(column(store, "select document_id from store.document_tags"))
    placed = "select id from store.document_rows join store.assignment_rows using (vector_id) where topic_id is null"
    without_topic = set(column(store, placed))

    def rating(document):
        return float(document.metadata["rating"] or "nan")

    def day(document):
        return document.created_at.date().isoformat() if document.created_at else None

    choices = [
        ({"where": ["rating<=5"]}, lambda d: rating(d) <= 5),
        ({"where": ["rating=1", "rating=5"]}, lambda d: rating(d) in (1, 5)),
        ({"where": ["labels!=vip"]}, lambda d: "vip" not in d.metadata["labels"]),
        ({"topic": topic}, lambda d: d.topic_id == topic),
        ({"topic": 0}, lambda d: d.id in without_topic),
        ({"theme": theme}, lambda d: d.topic_id in of_theme),
        ({"tag": "refunds"}, lambda d: d.id in tagged),
        ({"untagged": True}, lambda d: d.id not in tagged),
        ({"since": "2026-11-01"}, lambda d: (day(d) or "") >= "2026-11-01"),
        ({"until": "2026-11-25"}, lambda d: (day(d) or "9") < "2026-11-25"),
    ]
    # Between them the seeds use every choice.
    first = seed * len(choices) // len(SEEDS)
    picked = [*choices[first : (seed + 1) * len(choices) // len(SEEDS)], chance.choice(choices)]
    by_name = {next(iter(own)): (own, test) for own, test in reversed(picked)}
    filters = {name: own[name] for name, (own, _) in by_name.items()}
    return filters, lambda document: all(test(document) for _, test in by_name.values())


class Interfaces:
    def __init__(self, cli, client, filters):
        self._cli, self._client, self._filters = cli, client, filters

    def command(self, *arguments):
        for name, value in self._filters.items():
            for own in value if isinstance(value, list) else [value]:
                arguments += (f"--{name}",) if own is True else (f"--{name}", own)
        return self._cli(*arguments)

    def records(self, *arguments):
        return self.command(*arguments, "--format", "json").json

    def api(self, route, **more):
        token = {"Authorization": f"Bearer {self._client.token}"}
        path = f"/api/collections/default/{route}"
        return self._client.get(path, params=self._filters | more, headers=token).json()

    def page(self, path, **more):
        query = {name: own for name, own in self._filters.items() if name not in ("since", "until")}
        until = self._filters.get("until")
        query["from"] = self._filters.get("since", "")
        query["to"] = date.fromisoformat(until) - timedelta(days=1) if until else ""
        answer = self._client.get(path, params=query | more)
        assert answer.status_code == 200
        return answer.content.decode("utf-8-sig")

    def download(self, name, **more):
        return list(csv.DictReader(io.StringIO(self.page(f"/download/{name}.csv", **more))))


def picked(records, *names):
    return [tuple(str(record[name] or "") for name in names) for record in records]


def test_under_random_filters(pile, cli, tmp_path):
    with visitor(pile) as client:
        for seed in SEEDS:
            filters, passes = random_filters(pile, seed)
            ask = Interfaces(cli, client, filters)
            documents = list(filter(passes, pile.documents()))
            assert pile.documents(**filters) == documents, filters
            check_documents(pile, ask, filters, documents)
            check_topics(pile, ask, filters, documents)
            check_breakdown(pile, ask, filters)
            check_duplicates(pile, ask, filters, documents)
            ask.command("report", "--all-texts", "-o", tmp_path / "report.html")
            held = re.search(
                r'type="application/json">(.*?)</script>', (tmp_path / "report.html").read_text()
            )
            assert json.loads(held[1])["total"] == len(documents)


def check_documents(store, ask, filters, documents):
    ids = [(document.id,) for document in documents]
    for listed in (
        ask.records("list", "-k", 1000),
        ask.api("documents", k=1000),
        ask.download("documents"),
    ):
        assert picked(listed, "id") == ids
    assert f"<h1>{len(ids)} document" in ask.page("/documents")
    nearest = {match.id for match in store.search("refund", 1000, **filters)}
    assert nearest == {document.id for document in documents if document.text}
    found = [(match.id,) for match in store.search("refund", all=True) if match.id in nearest]
    assert picked(ask.records("search", "refund", "--all"), "id") == found
    assert picked(ask.download("documents", q="refund"), "id") == found
    words = [asdict(count) for count in store.words(**filters)]
    assert ask.records("words") == words and ask.api("words", k=1000) == words


def check_topics(store, ask, filters, documents):
    sizes = Counter(document.topic_id for document in documents if document.topic_id)
    topics = store.topics(**filters)
    assert {topic.topic_id: topic.size for topic in topics} == sizes
    assert ask.records("topics") == ask.api("topics") == list(map(asdict, topics))
    assert store.overview(**filters).topics == topics
    assert picked(ask.download("topics"), "topic_id", "documents") == picked(
        map(asdict, topics), "topic_id", "size"
    )


def check_breakdown(store, ask, filters):
    breakdown = list(map(asdict, store.breakdown("rating", **filters)))
    assert (
        ask.records("topics", "--by", "rating") == ask.api("breakdown", key="rating") == breakdown
    )
    names = "topic_id", "documents", "share"
    assert picked(ask.download("comparison", by="rating"), *names) == picked(breakdown, *names)
    (table,) = store.overview("rating", **filters).comparisons
    assert {
        (topic, value or None): count / total
        for topic, counts in table.counts.items()
        for value, count, total in zip(table.values, counts, table.totals, strict=True)
        if count
    } == {(row["topic_id"], row["value"]): row["share"] for row in breakdown}


def check_duplicates(store, ask, filters, documents):
    ids = {document.id for document in documents}
    members = rows(
        store, "select keeper_id, document_id from store.duplicates where document_id <> keeper_id"
    )
    expected = {(keeper, own) for keeper, id_ in members if id_ in ids for own in (keeper, id_)}
    groups = store.duplicate_groups(None, members=None, **filters).groups
    assert {
        (own.keeper_id, own.document_id) for group in groups for own in group.members
    } == expected
    assert all(group.size == len(group.members) for group in groups)
    assert set(picked(ask.download("duplicates"), "keeper_id", "id")) == expected
    assert store.overview(**filters).duplicates == len(expected) - len(groups)


def test_without_filters_sql_agrees_too(pile, cli, tmp_path):
    assert rows(pile, "select * from store.breakdown('default', 'rating')") == [
        pytest.approx(tuple(vars(row).values())) for row in pile.breakdown("rating")
    ]
    assert (
        pile.overview().without_topic
        == pile.cluster().without_topic
        == len(pile.documents(topic=0))
    )
    exports = [
        pile.export(tmp_path / "out.csv", **{how: True}) for how in ("unique", "one_per_group")
    ]
    assert {
        *column(pile, "select count(*) from store.duplicates where is_copy"),
        *(export.left_out["none"] for export in exports),
        len(pile.documents()) - len(rows(pile, "select from store.unique_documents")),
    } == {pile.find_dupes().copies}
    assert cli("find-dupes", "--likely", "--format", "json").json == list(
        map(asdict, pile.pairs_to_review(9999))
    )
    assert cli("topics", "--by", "rating").out.split()[2:7] == ["1", "2", "5", "10", "(none)"]
    assert pile.search("refund", show="status")[0].shown.keys() == {"status"}


def test_a_searchs_pages_have_each_result_once(url):
    with Store(url) as store, visitor(store) as client:
        store.ingest(
            [f"{row['text']} ({copy})" for row in ticket_rows() for copy in "ab"], model="lsa"
        )
        pages = [
            client.get("/documents", params={"q": "card", "page": page}).text
            for page in range(1, 17)
        ]
        link = re.compile(r'href="/document\?[^"]*id=([^"&]+)')
        listed = [html.unescape(own) for page in pages for own in link.findall(page)]
        download = csv.DictReader(
            io.StringIO(client.get("/download/documents.csv?q=card").content.decode("utf-8-sig"))
        )
        assert listed == [row["id"] for row in download]
