"""Several people, their loads and their mistakes."""

import csv
import html
import io
import re
import stat
from contextlib import contextmanager

import httpx2
import openpyxl
import pytest
from helpers import groups, rows, serving, ticket_rows, topic_of, wait_for
from selectolax.lexbor import LexborHTMLParser

from store import Store, StoreError
from store.ingest import writer


class Person:
    """A browser without scripts. It presses buttons by sending their forms as the page has them."""

    def __init__(self, server, name):
        self.client = httpx2.Client(
            base_url=server.url,
            headers={"Origin": server.url},
            follow_redirects=True,
            trust_env=False,
            timeout=60,
        )
        self.client.get(server.link)
        self.client.post("/name", data={"name": name})

    def open(self, address):
        return self._show(self.client.get(address))

    def _show(self, answer):
        self.address, self.page = str(answer.url), LexborHTMLParser(answer.text)
        return " ".join(self.page.css_first("body").text().split())

    def press(self, label, **values):
        form = next(
            form
            for form in self.page.css("main form, header form")
            if any(label in button.text() for button in form.css("button"))
        )
        data = {}
        for field in form.css("input[name], select[name]"):
            chosen = field.css_first("option[selected]") or field.css_first("option") or field
            if field.attributes.get("type") != "checkbox" or "checked" in field.attributes:
                data.setdefault(field.attributes["name"], []).append(
                    chosen.attributes.get("value") or ""
                )
        return self._show(
            self.client.post(
                form.attributes["action"], data=data | values, headers={"Referer": self.address}
            )
        )

    def follow(self, label):
        return self.open(
            next(link for link in self.page.css("a") if label in link.text()).attributes["href"]
        )

    def choose_file(self, name, content, collection="default"):
        return self.open(
            self.client.post(
                "/upload", params={"name": name, "c": collection}, content=content
            ).json()["next"]
        )

    def wait(self):
        collection = httpx2.URL(self.address).params.get("c", "default")
        wait_for(
            lambda: not self.client.get("/job.json", params={"c": collection}).json()["is_running"]
        )
        return self.open(self.address)

    def load(self, **values):
        self.press("Load the file", **values)
        return self.wait()


@contextmanager
def team(store):
    with serving(store) as server:
        people = Person(server, "Ann"), Person(server, "Bo")
        yield people
        for person in people:
            person.client.close()


def export(numbers, text="The parcel number {} is late", ids=True):
    lines = (f"{f'{n},' if ids else ''}{text.format(n)},secret{n}\n" for n in numbers)
    return f"{'id,' if ids else ''}text,note\n{''.join(lines)}"


def test_a_load_says_what_it_will_do_and_can_be_taken_back(store):
    with team(store) as (ann, _):
        assert "starts a new collection" in ann.choose_file("a.csv", export(range(30)))
        ann.load()
        plan = ann.choose_file(
            "a.csv",
            export(range(10, 20))
            + export(range(20, 45), "The parcel number {} is very late").partition("\n")[2],
        )
        assert (
            "35 rows: 15 added, 10 overwritten, 10 already there" in plan
            and "10 stored rows are gone" in plan
        )
        assert len(store.documents()) == 30
        ann.load()
        assert "Ann" in ann.open("/sources") and "This deletes 15 documents" in ann.follow(
            "Remove what it added"
        )
        assert "Taken back" in ann.press("Delete")
        ann.wait()
        assert {document.id for document in store.documents()} == set(map(str, range(30)))
        ann.open("/document?id=3")
        ann.follow("Delete this document")
        ann.press("Delete")
        assert len(store.documents()) == 29 and "Ann deleted 1 document" in ann.open("/changes")
        ann.wait()
        ann.open("/remove")
        assert "not the collection's name" in ann.press("Delete", name="other")
        assert (
            "Removed the collection" in ann.press("Delete", name="default")
            and store.collections() == []
        )


def test_an_export_without_ids_offers_to_remove_what_is_gone(store):
    with team(store) as (ann, _):
        ann.choose_file("a.csv", export(range(40), ids=False))
        ann.load()
        edited = export(range(20, 60), ids=False)
        refusal = ann.choose_file("a (1).csv", export(range(5, 45), ids=False))
        assert (
            "are stored already" in refusal and "“This file is”" in refusal and "--" not in refusal
        )
        assert "Refused" in ann.open("/sources")
        assert "20 stored rows are gone" in ann.choose_file("a.csv", edited)
        assert "20 stored rows removed" in ann.load(prune="true") and len(store.documents()) == 40


def test_rejected_and_emptied_rows_are_pointed_out_and_stay_listed(store):
    store.ingest([{"id": str(n), "text": "Lamp broken"} for n in range(20)], source="a.jsonl")
    content = (
        "".join(f'{{"id": "{n}", "text": "{"Lamp broken" if n > 3 else ""}"}}\n' for n in range(20))
        + "{broken\n" * 13
    )
    with team(store) as (ann, bo):
        plan = ann.choose_file("a.jsonl", content)
        assert "4 stored texts left empty" in plan
        assert "13 rejected" in ann.load()
        assert (
            "4 stored texts left empty" in bo.open("/sources")
            and bo.follow("13 rejected rows").count("{broken") == 13
        )
        download = bo.client.get("/download/rejects.csv?source=a.jsonl").content.decode("utf-8-sig")
        assert [row["line"] for row in csv.DictReader(io.StringIO(download))] == list(
            map(str, range(21, 34))
        )


def test_a_load_that_stopped_says_so_until_it_is_finished(store, write, monkeypatch):
    path, write_batch = write("a.csv", export(range(50))), writer.write_batch

    def stop_later(context, collection, batch, *rest):
        if batch.rows[0].id != "0":
            raise KeyboardInterrupt
        return write_batch(context, collection, batch, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writer, "_BATCH_ROWS", 9)
        patch.setattr(writer, "write_batch", stop_later)
        store.ingest(path)
    with team(store) as (ann, _):
        assert all(
            "stopped after 9 of 50 rows" in ann.open(page)
            for page in ("/", "/documents", "/sources")
        )
        store.ingest(path)
        assert "stopped after" not in ann.open("/") and "loaded again since" in ann.open("/sources")


def test_choices_are_kept_and_are_the_targets(store):
    with team(store) as (ann, _):
        ann.choose_file("a.csv", export(range(5)))
        assert "starts a new collection, “support”" in ann.press(
            "Load the file", collection="support", role=["id", "text", "exclude"]
        )
        assert store.collections() == []
        ann.load()
        ann.choose_file("next week.csv", export(range(5, 9)))
        ann.press("Load the file", collection="support")
        ann.load()
        assert "That file has been loaded already" in ann.open(
            ann.address.replace("/loading", "/columns") + "&upload=gone"
        )
        assert "would replace" in ann.choose_file(
            "a.csv", export(range(5), "Unrelated words on sofa {}"), "support"
        )
        assert "5 overwritten" in ann.press("Check again", replace="true")
        ann.load()
    assert rows(store, "select distinct collection, metadata from store.documents") == [
        ("support", {})
    ]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, texts in sheets.items():
        sheet = book.create_sheet(title)
        for row in [("id", "text"), *((f"{title}{n}", text) for n, text in enumerate(texts))]:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_sheet_is_picked_from_a_list_and_is_the_one_that_is_loaded(store):
    with team(store) as (ann, _):
        asked = ann.choose_file("a.xlsx", workbook(May=["Lamp broken"], Notes=["To do"]))
        assert "Choose the sheet" in asked and "--" not in asked
        assert [option.text() for option in ann.page.css("[name=sheet] option")][1:] == [
            "May",
            "Notes",
        ]
        assert "Lamp broken" in ann.press("Check again", sheet="May")
        ann.load()
        assert "Sofa torn" in ann.choose_file("a.xlsx", workbook(June=["Sofa torn"]))
        ann.load()
    assert [document.id for document in store.documents()] == ["May0", "June0"]


def test_each_person_undoes_only_their_own_change(tickets):
    before = tickets.outline().topics
    with team(tickets) as (ann, bo):
        ann.open("/topic?topic=1")
        ann.press("Save the name", name="Mine")
        bo.open("/topic?topic=2")
        bo.press("Hide")
        assert "Undo: named topic 1 “Mine”" in ann.open("/")
        listed = ann.open("/changes")
        assert "Bo hid" in listed and len(ann.page.css("main button")) == 1
        assert "only they can undo it" in ann.press("Undo", run_id=tickets.edits()[0].run_id)
        assert "You undid this: Ann named topic 1" in ann.press("Undo")
        assert tickets.outline().topics == {id_: label for id_, label in before.items() if id_ != 2}
    assert rows(tickets, "select author from store.runs where kind = 'hide-topic'") == [("Bo",)]


def test_a_change_that_another_builds_on_is_not_undone(tickets):
    ann, bo = tickets.signed("Ann"), tickets.signed("Bo")
    part = max(topic.topic_id for topic in ann.split_topic(1))
    bo.rename_topic(part, "His")
    with pytest.raises(StoreError, match="undone first: Bo named"):
        ann.undo()
    first, second = [document.id for document in tickets.documents(topic=2)][:8:7]
    earlier = topic_of(tickets)
    ann.move(first, to=3)
    bo.move(second, to=3)
    ann.undo()
    tickets.cluster(fresh=True)
    assert (topic_of(tickets)[second], topic_of(tickets)[first] == 3) == (3, earlier[first] == 3)


def test_the_later_of_two_people_is_told(tickets):
    tickets.tag("refunds", like="money back")
    with team(tickets) as (ann, bo):
        for address, label, values in (
            ("/topic?topic=1", "Save the name", lambda name: {"name": name}),
            ("/tag?name=refunds", "Save", lambda name: {"like": f"refund for {name}"}),
        ):
            for person in (ann, bo):
                person.open(address)
            ann.press(label, **values("Ann"))
            assert re.search(
                "has changed since the page was opened. Meanwhile: Ann (named|described)",
                bo.press(label, **values("Bo")),
            )
        assert tickets.outline().topics[1] == "Ann" and tickets.tags()[0].descriptions == [
            "refund for Ann"
        ]
        ann.wait()
        bo.wait()
        assert (
            ann.page.css_first("#question .text").text()
            != bo.page.css_first("#question .text").text()
        )
        ann.press("Remove the tag")
        assert "Ann removed the tag" in bo.press("Yes") and tickets.tags() == []


def test_reviewers_get_different_pairs_and_undo_brings_one_back(tickets):
    tickets.likely_duplicates()
    before = tickets.pairs_to_review(999)
    with team(tickets) as (ann, bo):

        def pair(person):
            return [
                field.attributes["value"]
                for field in person.page.css(".answers [name=id], .answers [name=other]")
            ][:2]

        for person in (ann, bo):
            person.open("/review")
        first = pair(ann)
        assert first != pair(bo)
        ann.press("Different")
        assert "Ann marked" in bo.press("Same", id=first[0], other=first[1])
        assert "Different" in bo.open("/decisions")
        ann.press("Undo")
        assert pair(ann) == first and tickets.pairs_to_review(999) == before


def test_undo_restores_what_was_on_screen(tickets):
    def state():
        return [
            (
                topic,
                tickets.topic(topic.topic_id).examples,
                tickets.browse(8, order="typical", topic=topic.topic_id),
            )
            for topic in tickets.topics()
        ]

    tickets.sql(
        "update store.topic_rows set theme_id = "
        "(select theme_id from store.topic_rows where topic_id = 1) where topic_id = 2",
        write=True,
    )
    tickets.sql(
        "update store.theme_rows set label = 'Both of them' "
        "where theme_id = (select theme_id from store.topic_rows where topic_id = 1)",
        write=True,
    )
    tickets.rename_topic(3, "Settles the other themes")
    before = state()
    for correct in (
        lambda: tickets.merge_topics(1, 2),
        lambda: tickets.hide_topic(2),
        lambda: tickets.split_topic(1, 3),
    ):
        correct()
        tickets.undo()
        assert state() == before
    tickets.tag("refunds", like="money back")
    with team(tickets) as (ann, _):
        ann.open("/tag?name=refunds")
        for answer in ("Yes", "No", "Yes"):
            ann.wait()
            shown = ann.page.css_first("#question").text(), tickets.tags()
            ann.press(answer)
            ann.press("Undo")
            ann.wait()
            assert (ann.page.css_first("#question").text(), tickets.tags()) == shown
            ann.press(answer)


def test_undoing_a_split_brings_back_a_name_that_a_part_has_taken(tickets):
    name = "update store.topic_rows set label = %s where topic_id = %s"
    tickets.sql(name, ["As a model wrote it", 1], write=True)
    part = max(topic.topic_id for topic in tickets.split_topic(1))
    tickets.sql(name, ["As a model wrote it", part], write=True)
    tickets.undo()
    assert tickets.outline().topics[1] == "As a model wrote it"


def test_a_tag_waits_for_a_running_job(store):
    store.ingest(ticket_rows())
    with team(store) as (ann, _):
        ann.open("/")
        with store._context.exclusive(store._context.current(), "topics"):
            ann.press("Update now")
            ann.open("/tags")
            assert "Waiting: Tagging the documents" in ann.press(
                "Make the tag", name="the app crashes"
            )
        ann.wait()
    assert store.tags(refit=False)[0].size > 10


def test_a_whole_group_can_be_read_and_a_member_taken_out(store):
    store.run(
        {"id": n, "text": f"My parcel with the order number 4{n:04} has not arrived yet at my home"}
        for n in range(19)
    )
    store.find_dupes(0.8)
    with team(store) as (ann, _):
        assert ann.open("/group?id=0").count("Other numbers") == 18
        ann.press("Different")
        assert groups(store).get("1") != "0"
        ann.open("/decisions")
        ann.press("Withdraw")
    assert groups(store)["1"] == "0"


def test_pages_say_what_they_show(tickets):
    tickets.run(
        row | {"airline": f"A{at % 14}", "created_at": row["created_at"] if at else "2019-01-01"}
        for at, row in enumerate(ticket_rows())
    )
    topic = tickets.get("T-1001").topic_id
    with team(tickets) as (ann, _):
        assert "not only of those listed here" in ann.open("/documents?q=refund")
        assert "Split the whole topic" in ann.open("/topic?topic=1&where=status%3Dopen")
        assert ann.page.css_first("[data-field=status] [selected]").text() == "open"
        shown = ann.open(f"/topic?topic={topic}&by=airline")
        assert re.search(r"\d% of all", shown) and re.search(
            "No clear change|Rising|Falling", shown
        )
        assert "Documents per day" in shown and "A13" in shown and "Your documents" not in shown


def test_the_link_outlasts_a_restart_until_the_token_is_replaced(store, url, tmp_path, monkeypatch):
    monkeypatch.setenv("STORE_HOME", str(tmp_path))
    with httpx2.Client(trust_env=False, follow_redirects=True) as browser:
        with serving(store) as first:
            browser.get(first.link)
        with serving(store) as second:
            assert second.token == first.token and browser.get(second.url).status_code == 200
        with Store(url, read_only=True) as reader, serving(reader) as other:
            assert other.token != first.token
        with serving(store, new_token=True) as third:
            assert browser.get(third.url).status_code == 401
            assert "token is wrong" in html.unescape(
                browser.get(f"{third.url}/?token={first.token}").text
            )
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "tokens").iterdir()} == {
        0o600
    }


def test_healthz_needs_no_token_and_tells_only_whether_the_database_answers(home):
    with Store() as started, Store(started.url()) as store, serving(store) as server:

        def health():
            answer = httpx2.get(
                f"{server.url}/healthz", headers={"Host": "balancer"}, trust_env=False
            )
            return answer.status_code, answer.text

        assert health() == (200, "ok")
        started.stop()
        assert health() == (503, "unavailable")
