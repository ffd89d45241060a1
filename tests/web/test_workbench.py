import csv
import html
import io
import re
from functools import partial
from urllib.parse import urlencode

import openpyxl
import pytest
from helpers import (
    HOSTILE,
    TICKETS,
    a_dot,
    groups,
    is_harmless_and_fits,
    rows,
    serving,
    visitor,
    wait_for,
)
from playwright.sync_api import expect

from store import Store

PAGES = [
    "/",
    "/topics",
    "/trends",
    "/documents",
    "/duplicates",
    "/review",
    "/tags",
    "/map",
    "/add",
    "/loading",
    "/impact",
    "/sources",
    "/changes",
    "/decisions",
]


def links(page):
    return [
        (html.unescape(address), text)
        for address, text in re.findall(r'<a [^>]*?href="(/[^"#]*)[^>]*>(.*?)</a>', page, re.S)
    ]


@pytest.mark.parametrize(
    "chosen", ["", "where=status%3Dopen&from=2026-11-10&to=2026-11-25", "tag=refunds"]
)
def test_every_link_works_and_every_count_is_that_of_its_list(tickets, chosen):
    tickets.tag("refunds", like="I want my money back")
    with visitor(tickets) as client:
        counted = 0
        for path in ("/", "/topic", "/duplicates"):
            page = client.get(f"{path}?{chosen}{'&topic=1' * (path == '/topic')}").text
            for address, text in dict(links(page)).items():
                if address.startswith("/report"):
                    continue
                answer = client.get(address)
                assert answer.status_code == 200, address
                count = re.match(
                    r"(?:<b>|<title>.*: |.*<small>)?(\d+)(?:$|<| now| before| doc)", text
                )
                if count and address.startswith("/documents") and "q=" not in address:
                    assert f"<h1>{count[1]} document" in answer.text, address
                    counted += 1
        assert counted > 5


def test_every_list_can_be_downloaded(tickets):
    tickets.ingest([{"id": "formula", "text": "=1+1 refund 환불", "status": "open"}])
    tickets.tag("refunds", like="refund")
    tickets.likely_duplicates()
    with visitor(tickets) as client:

        def download(name, **query):
            lines = list(
                csv.reader(
                    io.StringIO(
                        client.get(f"/download/{name}.csv", params=query).content.decode(
                            "utf-8-sig"
                        )
                    )
                )
            )
            sheet = openpyxl.load_workbook(
                io.BytesIO(client.get(f"/download/{name}.xlsx", params=query).content)
            ).active
            assert sheet.max_row == len(lines) > 1 and all(
                cell.data_type != "f" for row in sheet for cell in row
            )
            return lines[1:]

        for name in ("topics", "comparison", "trends", "duplicates", "pairs", "tags"):
            download(name, by="status")
        listed = download("documents", where="status=open")
        assert [row[0] for row in listed] == [d.id for d in tickets.documents(where="status=open")]
        assert listed[-1][1] == "'=1+1 refund 환불"
        query = "I want my money back"
        assert [row[0] for row in download("documents", q=query)] == [
            m.id for m in tickets.search(query, all=True)
        ]
        assert "Names of people are not masked" in client.get("/report.html").text


def test_a_new_tag_replaces_no_old_one_and_an_empty_file_says_so(tickets):
    tickets.tag("refunds", like="refund")
    with visitor(tickets) as client:
        answer = client.post(
            "/describe-tag", data={"name": "refunds", "like": "wifi", "is_new": "true"}
        )
        assert "of that name already" in answer.text
        assert (
            "has no rows"
            in client.get(client.post("/upload?name=a.csv", content=b"").json()["next"]).text
        )
    assert tickets.tags()[0].descriptions == ["refund"]


def test_each_state_says_what_to_do_next(store):
    with visitor(store) as client:
        assert "Drop a file here" in client.get("/").text
        assert "no collection" in client.get("/topics").text
        store.ingest(["Lamp broken", "New address", "Refund please"])
        for path in PAGES:
            assert client.get(path).status_code == 200, path
        assert "Update now" in client.get("/").text
        client.post("/refresh")
        wait_for(lambda: not client.get("/job.json").json()["is_running"])
        assert (
            "Update now" not in client.get("/").text and "Draw the map" in client.get("/map").text
        )
        store.ingest(["Another"])
        assert "Documents have changed" in client.get("/").text
        assert "Remove the filters" in client.get("/?from=2030-01-01&to=9999-12-31").text
        for address in (
            "/document?id=nope",
            "/?where=nope%3D1",
            "/?from=soon",
            "/topic?topic=99",
            "/tag?name=x",
            "/nowhere",
        ):
            answer = client.get(address)
            assert answer.is_client_error and "Go to the overview" in answer.text, address
        assert "no topic 99" in client.post("/hide", data={"topic_id": 99}).text


def test_another_site_can_change_nothing_and_a_stranger_sees_nothing(tickets):
    with visitor(tickets) as client:
        for origin in ("http://other.example", "null"):
            assert (
                client.post("/hide", data={"topic_id": 1}, headers={"Origin": origin}).status_code
                == 403
            )
        assert "unsafe" not in client.get("/").headers["Content-Security-Policy"]
        client.cookies.clear()
        for path in (*PAGES, "/static/style.css", "/map.json", "/download/documents.csv"):
            assert client.get(path).status_code == 401
    assert tickets.outline().hidden_topics == {}


def test_a_read_only_workbench_offers_no_change(tickets, url):
    with Store(url, read_only=True) as reader, visitor(reader) as client:
        for path in (*PAGES, "/topic?topic=1", "/document?id=T-1001"):
            answer = client.get(path)
            assert answer.status_code == 200 and 'method="post"' not in answer.text, path
        assert client.post("/upload?name=a.csv", content="text\nLamp").status_code == 403
        assert "read-only" in client.post("/hide", data={"topic_id": 1}).text


def load_file(client, name, content, **choices):
    address = client.post("/upload", params={"name": name}, content=content).json()["next"]
    assert name.rpartition("/")[2] in client.get(address).text
    form = {"upload": address.rpartition("=")[2], "collection": "default"} | choices
    page = client.post("/load", data=form).text
    wait_for(lambda: not client.get("/job.json").json()["is_running"])
    return page + client.get("/loading").text


def test_a_copy_of_a_file_without_ids_is_not_added_unasked(store):
    export = "text\n" + "".join(f"The parcel number {n} is late\n" for n in range(20))
    with visitor(store) as client:
        load_file(client, "export.csv", export, role=["text"])
        copy = partial(load_file, client, "export (1).csv", f"{export}Lamp broken\n", role=["text"])
        assert "20 of the 21 rows of export (1).csv are stored already" in copy()
        assert "1 added, 20 already there" in copy(source="export.csv")
        assert "21 added" in copy(source="export (1).csv")


def test_a_files_name_is_no_path_and_a_failed_load_can_be_retried(store):
    with visitor(store) as client:
        load = partial(load_file, client, "../../etc/x.csv")
        assert "at least one column" in load("a,b\n1,Lamp", role=["id", "keep"])
        assert "Back to the columns" in load("a,b\n1,Lamp\n1,Sofa", role=["id", "text"])
        assert "1 added" in load("a,b,c\n1,Lamp,secret", role=["id", "text", "exclude"])
        assert "1 overwritten" in load("a,b,c\n1,Lamps,secret", role=["id", "text", "exclude"])
    assert rows(store, "select id, text, source, metadata from store.documents") == [
        ("1", "Lamps", "x.csv", {})
    ]


@pytest.fixture
def page(tickets, new_page):
    with serving(tickets) as server:
        yield new_page(server.link)


@pytest.mark.browser
def test_from_a_file_to_the_overview(store, new_page):
    with serving(store) as server:
        page = new_page(server.link, 390)
        page.set_input_files("input[type=file]", TICKETS)
        expect(page.locator("h1")).to_have_text("tickets.csv")
        expect(page.get_by_label("What text is")).to_have_value("text")
        expect(page.get_by_label("What created_at is")).to_have_value("date")
        assert is_harmless_and_fits(page)
        page.get_by_label("What channel is").select_option("exclude")
        page.get_by_label("Add to").fill("support")
        page.keyboard.press("Tab")
        page.tap("text=Check again")
        expect(page.locator("#plan")).to_contain_text("200 added")
        page.tap("text=Load the file")
        expect(page.locator("#job progress")).to_be_visible()
        page.get_by_text("See the overview").tap(timeout=120_000)
        expect(page.locator(".figures a").first).to_contain_text("200")
    assert "channel" not in store.for_collection("support").get("T-1001").metadata


@pytest.mark.browser
def test_filters_stay_from_page_to_page_and_back_works(page, tickets):
    page.click("summary:text('Filter')")
    page.select_option("[data-field=status]", "status=open")
    page.fill("[name=from]", "2026-11-10")
    page.click("text=Apply")
    count = len(tickets.documents(where="status=open", since="2026-11-10"))
    expect(page.locator(".figures b").first).to_have_text(str(count))
    page.click("nav >> text=Documents")
    expect(page.locator("h1")).to_have_text(f"{count} documents")
    page.fill("[name=q]", "비밀번호 재설정 메일이 안 와요")
    page.keyboard.press("Enter")
    best = tickets.search(
        "비밀번호 재설정 메일이 안 와요", all=True, where="status=open", since="2026-11-10"
    )[0]
    expect(page.locator(".documents .text").first).to_contain_text(best.text[:30])
    page.locator(".documents .text").first.click()
    expect(page.locator("h1")).to_contain_text(best.id)
    expect(page.get_by_text("Similar documents")).to_be_visible()
    page.go_back()
    page.go_back()
    page.click(".chip:has-text('status')")
    expect(page.locator("h1")).to_have_text(
        f"{len(tickets.documents(since='2026-11-10'))} documents"
    )


@pytest.mark.browser
def test_corrections_persist_and_can_be_undone(page, tickets):
    before = tickets.topics()
    page.locator("#main-topics a.topic").first.click()
    page.click("summary:text('Rename')")
    page.fill("main [name=name] >> visible=true", "टूटा सामान")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("टूटा सामान")
    page.click("summary:text('Split')")
    page.click("text=Split it")
    expect(page.locator(".notice.done")).to_contain_text("Split into")
    page.click("summary:text('Merge')")
    page.select_option("select[name=into]", str(before[1].topic_id))
    page.click("text=Merge into it")
    expect(page.locator("h1")).to_have_text(before[1].label)
    page.locator(".documents .text").first.click()
    page.select_option("select[name=into]", str(before[2].topic_id))
    page.click("button:text('Move')")
    page.locator("aside a.topic", has_text=before[2].label).click()
    page.click("button:text('Hide')")
    expect(page.get_by_text("Show again")).to_be_visible()
    assert list(tickets.outline().hidden_topics) == [before[2].topic_id]
    for what in ("hid", "moved", "merged", "split", "named"):
        page.click("button:has-text('Undo')")
        expect(page.locator(".notice.done")).to_contain_text(what)
    assert tickets.topics() == before


@pytest.mark.browser
def test_one_key_answers_a_question(page, tickets):
    page.click("nav >> text=Tags")
    page.fill("main [name=name] >> visible=true", "refunds")
    page.fill("[name=like]", "I want my money back")
    page.click("text=Make the tag")
    expect(page.locator("[data-key=y]")).to_be_visible(timeout=60_000)
    for number, key in enumerate("ynnyny", 1):
        page.wait_for_load_state()
        page.keyboard.press(key)
        expect(page.locator(".notice.done")).to_contain_text(f"{number} answer")
    assert tickets.tags()[0].answers == 6

    wait_for(
        lambda: (
            not page.request.get(page.url.partition("/tag?")[0] + "/job.json").json()["is_running"]
        )
    )
    page.click("nav >> text=Duplicates")
    page.click("text=Review likely duplicates")
    page.click("text=Find likely duplicates")
    expect(page.locator("[data-key=y]")).to_be_visible(timeout=60_000)
    (pair,) = tickets.pairs_to_review(1)
    for key, said in (("y", "the same"), ("n", "different"), ("u", "undid")):
        page.wait_for_load_state()
        page.keyboard.press(key)
        expect(page.locator(".notice.done")).to_contain_text(said)
    assert groups(tickets)[pair.document_id] == pair.original_id
    assert rows(tickets, "select same from store.duplicate_decisions") == [(True,)]


HIDDEN_DOTS = """() => {
  const map = documentMap, box = map.box.getBoundingClientRect();
  const names = [...map.box.querySelectorAll("a:not([hidden])")].map((name) => name.getBoundingClientRect());
  return map.groups.flatMap((group) => group.rows).filter((row) => names.some((name) =>
    box.left + map.left[row] + map.radius > name.left && box.left + map.left[row] - map.radius < name.right &&
    box.top + map.top[row] + map.radius > name.top && box.top + map.top[row] - map.radius < name.bottom)).length;
}"""


@pytest.mark.browser
def test_the_map_hides_no_dot_and_leaves_scrolling_alone(page):
    page.set_viewport_size({"width": 1280, "height": 600})
    page.click("nav >> text=Map")
    page.click("text=Draw the map")
    page.locator("#map").wait_for(timeout=60_000)
    page.mouse.move(*a_dot(page))
    expect(page.locator("#map-reading a.text")).to_be_visible()
    assert page.evaluate(HIDDEN_DOTS) == 0
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, -100 if top else 100)
    wait_for(lambda: page.evaluate("scrollY") != top, 5)
    assert page.evaluate("documentMap.zoom") == 1
    page.focus("#map")
    page.keyboard.press("+")
    page.keyboard.press("ArrowLeft")
    page.wait_for_url("**#*,1.6")
    assert page.evaluate(HIDDEN_DOTS) == 0
    page.locator("#map .labels a:visible").first.click()
    expect(page.get_by_text("Typical documents")).to_be_visible()
    page.go_back()
    a_dot(page)
    assert page.evaluate("documentMap.zoom") == 1.6


@pytest.mark.browser
def test_hostile_text_does_nothing_on_any_page_of_a_phone(url, new_page):
    with Store(url, HOSTILE) as store:
        made = (
            {
                "id": f"{n}{HOSTILE}",
                "text": f"{HOSTILE} {'lamp sofa refund'.split()[n % 3] * (1 + n)}",
                HOSTILE: f"<img>{n % 2}",
            }
            for n in range(12)
        )
        store.run(made, no_clean=True, topics=1, source=HOSTILE)
        store.rename_topic(1, HOSTILE)
        store.tag(HOSTILE, like=HOSTILE)
        store.likely_duplicates()
        store.draw_map()
        with serving(store) as server:
            page = new_page(server.link, 390)
            query = urlencode(
                {"c": HOSTILE, "id": f"0{HOSTILE}", "name": HOSTILE, "q": HOSTILE, "topic": 1}
            )
            for path in (*PAGES, "/topic", "/document", "/tag"):
                assert page.goto(f"{server.url}{path}?{query}").ok
                expect(page.locator("header")).to_contain_text(HOSTILE)
                if path == "/map":
                    page.touchscreen.tap(*a_dot(page))
                    expect(page.locator("#map-reading a.text")).to_contain_text(HOSTILE)
                assert is_harmless_and_fits(page), path
