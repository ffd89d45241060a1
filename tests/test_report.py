import json
import re

import pytest
from helpers import HOSTILE, a_dot, is_harmless_and_fits, ticket_rows
from playwright.sync_api import expect

from store import Store
from store.operations.report import texts

DETAILS = [
    "ann.lee@example.com",
    "4111 1111 1111 1111",
    "010-1234-5678",
    "98765 43210",
    "900101-1234567",
]


def embedded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])


def test_a_section_without_data_names_its_command(cli, store, tmp_path):
    store.ingest(["Lamp broken", "New address"])
    assert cli("report", "-o", tmp_path / "report.html").out.strip() == str(
        tmp_path / "report.html"
    )
    page = (tmp_path / "report.html").read_text()
    assert all(
        f"<code>store {command}</code>" in page for command in ("cluster", "find-dupes", "outliers")
    )


def test_no_detail_is_anywhere_in_the_file(cli, url, tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "LONGEST_TEXT", 200)
    with Store(url, DETAILS[0]) as store:
        made = [
            {
                "id": f"{n}.{DETAILS[0]}",
                "text": f"Please call me on {DETAILS[n % 5]} about the {('lamp', 'refund')[n % 2]}",
                "contact": DETAILS[n % 3],
                "account_no": 55501230 + n % 2,
                "created_at": f"2026-03-{1 + n % 20:02}",
            }
            for n in range(60)
        ]
        # Each cut falls at another place in a card's number.
        made += [
            {"id": n, "text": "word " * 96 + "x" * n + f" {DETAILS[1]} and more"} for n in range(19)
        ]
        store.run(made, no_clean=True)
        store.rename_topic(1, f"Ask {DETAILS[2]}")
        store.tag(DETAILS[3], like="lamp")
        options = ["-c", store.collection, "-o", tmp_path / "report.html"]
    parts = ("ann.lee", "example.com", "4111", "1234-5678", "43210", "1234567", "5550123")
    for chosen in (
        [],
        ["--where", f"contact={DETAILS[0]}", "--where", "account_no=55501230"],
        ["--tag", DETAILS[3], "--topic", 1],
    ):
        cli("report", *options, *chosen)
        page = (tmp_path / "report.html").read_text()
        assert [part for part in parts if part in re.sub(r"sha256-\S+", "", page)] == []
        assert "Names of people are not masked" in page
    cli("report", *options, "--no-mask")
    page = (tmp_path / "report.html").read_text()
    assert all(detail in page for detail in DETAILS) and "Nothing is masked" in page


def test_no_texts_leaves_only_counts_and_names(cli, tickets, tmp_path):
    cli("report", "-o", tmp_path / "report.html", "--no-texts")
    page = (tmp_path / "report.html").read_text()
    labels = [topic.label for topic in tickets.topics()]
    assert [row for row in ticket_rows() if row["id"] in page or row["text"][:25] in page] == []
    assert [topic["label"] for topic in embedded(page)["topics"]] == labels
    assert not any(topic["description"] for topic in embedded(page)["topics"])
    assert len(embedded(page)["dots"]) == 200


def test_a_filtered_report_holds_no_other_document(tickets, tmp_path):
    page = tickets.report(
        tmp_path / "report.html", where="status=open", since="2026-11-05"
    ).read_text()
    chosen = tickets.documents(where="status=open", since="2026-11-05")
    assert {own[0] for own in embedded(page)["documents"]} == {own.id for own in chosen}
    kept = {own.text[:40] for own in chosen}
    assert [
        row for row in ticket_rows() if row["text"][:40] in page and row["text"][:40] not in kept
    ] == []
    assert "status is open" in page and "from 5 Nov 2026" in page


def test_a_sample_says_so_and_has_every_topic(tickets, tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "MOST_DOCUMENTS", 120)
    page = tickets.report(tmp_path / "report.html").read_text()
    assert "a sample: 120 of the 200 documents" in page
    assert {own[3] for own in embedded(page)["documents"]} >= {
        topic.topic_id for topic in tickets.topics()
    }


def test_a_reader_who_cannot_write_gets_a_map_too(tickets, url, tmp_path):
    with Store(url, read_only=True) as reader:
        assert len(embedded(reader.report(tmp_path / "report.html").read_text())["dots"]) == 200


@pytest.mark.browser
def test_every_text_can_be_reached_and_searched(tickets, new_page, tmp_path):
    page = new_page(tickets.report(tmp_path / "report.html").as_uri())
    assert page.locator("#main-topics li").count() >= 5
    seen = []
    for number in range(1, 11):
        expect(page.locator("#page")).to_have_text(f"Page {number} of 10")
        seen += page.locator("#list .text").all_text_contents()
        if number < 10:
            page.click("#next")
    assert sorted(seen) == sorted(row["text"] for row in ticket_rows())
    for word in ("48131", "INVOICE", "환불", "पासवर्ड"):
        page.fill("#search", word)
        count = sum(word.lower() in row["text"].lower() for row in ticket_rows())
        expect(page.locator("#found")).to_contain_text(f"{count} document")
        assert page.locator("#list mark").count() >= min(count, 20) > 0


@pytest.mark.browser
def test_a_number_leads_to_its_documents_and_back_works(tickets, new_page, tmp_path):
    page = new_page(tickets.report(tmp_path / "report.html").as_uri())
    page.select_option("#by", "status")
    for selector in (
        "#main-topics a.count",
        ".comparison:visible td a",
        ".group h3 a",
        ".trend p a",
    ):
        link = page.locator(selector).first
        count = re.match(r"\d+", link.get_attribute("title") or link.inner_text())[0]
        link.click()
        expect(page.locator("#found")).to_have_text(re.compile(rf"^{count} documents? "))
        expect(page.locator("#found")).to_be_in_viewport()
        page.go_back()
        expect(page.locator("#found")).to_have_text("200 documents")
    page.mouse.click(*a_dot(page))
    page.click("#map-reading a.text")
    expect(page.locator("#list li")).to_have_count(1)


@pytest.mark.browser
def test_hostile_text_does_nothing_and_a_phone_needs_no_sideways_scroll(url, new_page, tmp_path):
    with Store(url, HOSTILE) as store:
        made = (
            {"id": f"{n}{HOSTILE}", "text": f"{HOSTILE} {n}", HOSTILE: f"<img>{n % 2}"}
            for n in range(12)
        )
        store.run(made, no_clean=True, topics=1)
        store.rename_topic(1, "<b>x</b>" + HOSTILE)
        page = new_page(store.report(tmp_path / "report.html").as_uri(), 390)
    page.touchscreen.tap(*a_dot(page))
    expect(page.locator("#map .labels")).to_contain_text("<b>x</b></script><img")
    expect(page.locator("#map-reading")).to_contain_text(HOSTILE)
    page.fill("#search", "<img (")
    page.fill("#search", "<img")
    expect(page.locator("#list li").first).to_contain_text(HOSTILE)
    assert is_harmless_and_fits(page)
