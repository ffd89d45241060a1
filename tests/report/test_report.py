import json
import re

import pytest
from helpers import CASES, HOSTILE, a_dot, is_harmless_and_fits, ticket_rows
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from store import Store, UsageError
from store.insights.person_fields import is_person_field
from store.report import texts

DETAILS = [
    "ann.lee@example.com",
    "4111 1111 1111 1111",
    "010-1234-5678",
    "98765 43210",
    "900101-1234567",
]


def embedded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])


def shown(page, selector):
    return [node.text() for node in LexborHTMLParser(page).css(selector)]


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
        ["--all-texts"],
        ["--all-texts", "--tag", DETAILS[3]],
        ["--where", f"contact={DETAILS[0]}", "--where", "account_no=55501230"],
        ["--tag", DETAILS[3], "--topic", 1],
    ):
        cli("report", *options, *chosen)
        page = (tmp_path / "report.html").read_text()
        assert [part for part in parts if part in re.sub(r"sha256-\S+", "", page)] == []
        assert "Names of people are not masked" in page
    cli("report", *options, "--no-mask", "--all-texts")
    page = (tmp_path / "report.html").read_text()
    assert all(detail in page for detail in DETAILS) and "Nothing is masked" in page


def test_by_default_it_holds_a_few_quotes_of_each_topic_and_no_id(tickets, tmp_path):
    page = tickets.report(tmp_path / "report.html").read_text()
    for topic in tickets.topics():
        quotes = shown(page, f"#topic-{topic.topic_id} blockquote")
        members = [own.text for own in tickets.documents(topic=topic.topic_id)]
        assert 1 <= len(set(quotes)) == len(quotes) <= 3
        assert all(any(quote.removesuffix(" …") in text for text in members) for quote in quotes)
    visible = set(shown(page, "blockquote, .documents .text"))
    held = [own[1] for own in embedded(page)["documents"]]
    assert len(set(held) - visible) <= len(shown(page, "#duplicates .text")) <= 24
    assert "holds only a few short quotes" in page
    for row in ticket_rows():
        assert row["id"] not in page
        assert row["text"] not in page or any(row["text"] in text for text in (*held, *visible))
    dots = embedded(page)["dots"]
    assert len(dots) == 200 and sum(dot[0] >= 0 for dot in dots) == len(held)


@pytest.mark.parametrize("options", [{}, {"texts": False}, {"mask": False}, {"topic": 1}])
def test_every_link_leads_to_a_part_of_the_page(tickets, tmp_path, options):
    page = LexborHTMLParser(tickets.report(tmp_path / "report.html", **options).read_text())
    parts = {f"#{node.id}" for node in page.css("[id]")}
    assert {link.attributes["href"] for link in page.css("a[href]")} <= parts
    assert not page.css("#search")


PEOPLE = ["Priya Raman", "Oskar Lindqvist", "김민수", "Bill Brown"]
SUBJECTS = {
    "lamp": "The lamp flickers whenever I switch it on",
    "bill": "The bill charges me twice for one brown sofa",
}
MOMENTS = "today yesterday again sometimes lately tonight daily still now often".split()


def messages():
    """Half of them give someone away."""
    forms = [
        "{}",
        "Hi Thandiwe, {}",
        "{}, sadly",
        "{}. priya and Lindqvist saw it, and so did Bill",
        "{}, oddly",
        "@zq_helper {}, says thandiwe to 김민수님",
        "{}, I fear",
        "{}. Ask okonkwo or wanjiru on 010‑2345‑6789.\nRegards,\nMarisol Quenneville",
    ]
    return [
        {
            "id": f"{PEOPLE[n % 4]} {subject} {moment} {n}",
            "text": form.format(f"{sentence} {moment}"),
            "authorName": PEOPLE[n % 4],
            "handled by": ("Ingrid", "Tobias")[n % 2],
            "E-mail": f"ada.okonkwo{n % 2}@example.com",
            "user": {"name": "Wanjiru", "plan": "gold"},
            "customer_tier": ("gold", "basic")[n % 2],
        }
        for subject, sentence in SUBJECTS.items()
        for moment in MOMENTS
        for n, form in enumerate(forms)
    ]


def test_no_name_or_handle_that_the_data_gives_away_is_in_the_file(store, tmp_path):
    store.run(messages(), topics=2, text="text", no_clean=True)
    store.rename_topic(1, "Ask Oskar")
    names = """priya raman oskar lindqvist 민수 thandiwe zq_helper okonkwo wanjiru marisol quenneville
        ingrid tobias 2345""".split()
    pages = [
        store.report(tmp_path / "report.html", **options).read_text()
        for options in ({}, {"all_texts": True}, {"texts": False}, {"where": "handled by=Ingrid"})
    ]
    for page in pages:
        assert [name for name in names if name in re.sub(r"sha256-\S+", "", page).lower()] == []
        assert "Bill" not in page
    assert [shown(page, "#by option") for page in pages[:3]] == [["customer_tier"]] * 3
    quotes = shown(pages[0], "blockquote")
    assert {own[:35] for own in quotes} == {own[:35] for own in SUBJECTS.values()}
    assert not any("[" in own for own in quotes)
    every_text = [own[1] for own in embedded(pages[1])["documents"]]
    assert len(every_text) == 160
    assert f"{SUBJECTS['bill']} today. [name] and [name] saw it, and so did [name]" in every_text
    unmasked = store.report(tmp_path / "report.html", mask=False).read_text()
    assert "authorName" in shown(unmasked, "#by option") and "Priya Raman" in unmasked


def test_where_every_text_has_a_detail_the_quotes_are_masked(store, tmp_path):
    made = [
        f"@shop Hi Tom, my lamp flickers {moment}, so ring 010-2345-6789.\nThanks,\nAnn Chen"
        for moment in MOMENTS
    ]
    store.run(made, topics=1, no_clean=True)
    page = store.report(tmp_path / "report.html").read_text()
    quotes = shown(page, "blockquote")
    assert quotes and set(quotes) <= {
        f"my lamp flickers {own}, so ring [phone]." for own in MOMENTS
    }
    assert shown(page, ".documents .text") == []


def test_a_name_that_nothing_gives_away_is_not_quoted_or_a_common_word(store, tmp_path):
    made = [f"The crew on my flight was kind {moment}" for moment in MOMENTS[:3]]
    made += ["The crew on my flight was kind, Clarence and Sukhdeep most of all"]
    store.run(made, topics=1, no_clean=True)
    page = store.report(tmp_path / "report.html").read_text()
    assert "clarence" not in page.lower() and "sukhdeep" not in page.lower()
    assert shown(page, "p.line .badge") == ["crew", "flight", "kind"]


@pytest.mark.parametrize("all_texts", [False, True])
def test_encoded_details_are_masked(store, tmp_path, all_texts):
    store.run(CASES / "mask_encoded.csv", topics=1)
    page = store.report(tmp_path / "report.html", all_texts=all_texts).read_text()
    page = re.sub(r"sha256-\S+", "", page)
    assert [part for part in ("98765", "4444", "mina", "6789") if part in page] == []
    assert not all_texts or "48213 came on 2026-03-15" in page


def test_a_greeted_brand_is_compared_by_and_greeted_people_are_not(store, tmp_path):
    brands, coaches = ("Zalora", "Myntra", "Coupang"), ("Ingrid", "Tobias")
    made = [
        {
            "id": n,
            "text": f"Hi {coaches[n % 2]}, lamp {n} is broken" if n else "Hi Zalora, it is broken",
            "brand": brands[n % 3],
            "coach": coaches[n % 2],
        }
        for n in range(30)
    ]
    store.run(made, topics=1, no_clean=True)
    page = store.report(tmp_path / "report.html").read_text()
    assert set(shown(page, ".comparison thead bdi")) == set(brands)
    assert not any(coach in page for coach in coaches)


def test_which_fields_name_a_person():
    people = """author Name userName customer_name first_name user.screen_name from Reporter Assignee
        created_by customer_id E-Mail contact_email user.login client_ip 작성자 고객명 नाम""".split()
    others = """customer_tier user_type user_agent product_name filename app.name airline status
        상품명 author_country""".split()
    assert [key for key in people + others if is_person_field(key)] == people
    assert is_person_field("coach name", ["Priya Raman", "Sarah Brown"])
    assert not is_person_field("product name", ["Desk Lamp", "Sofa"])


def test_all_texts_and_no_texts_exclude_each_other(tickets, tmp_path):
    with pytest.raises(UsageError, match="does not go with"):
        tickets.report(tmp_path / "report.html", all_texts=True, texts=False)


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
        tmp_path / "report.html", all_texts=True, where="status=open", since="2026-11-05"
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
    page = tickets.report(tmp_path / "report.html", all_texts=True).read_text()
    assert "a sample: 120 of the 200 documents" in page
    assert {own[3] for own in embedded(page)["documents"]} >= {
        topic.topic_id for topic in tickets.topics()
    }


def test_a_reader_who_cannot_write_gets_a_map_too(tickets, url, tmp_path):
    with Store(url, read_only=True) as reader:
        assert len(embedded(reader.report(tmp_path / "report.html").read_text())["dots"]) == 200


@pytest.mark.browser
def test_a_topic_leads_to_its_quotes_and_a_dot_to_its_topic(tickets, new_page, tmp_path):
    page = new_page(tickets.report(tmp_path / "report.html").as_uri(), 390)
    page.locator("#main-topics a.topic").first.click()
    expect(page.locator(":target h3")).to_contain_text(tickets.topics()[0].label)
    expect(page.locator(":target blockquote").first).to_be_in_viewport()
    page.touchscreen.tap(*a_dot(page))
    expect(page.locator("#map-reading span.text")).not_to_be_empty()
    assert is_harmless_and_fits(page)


@pytest.mark.browser
def test_hostile_text_does_nothing_as_a_quote(store, new_page, tmp_path):
    store.run((f"{HOSTILE} {n}" for n in range(12)), no_clean=True, topics=1)
    page = new_page(store.report(tmp_path / "report.html").as_uri(), 390)
    expect(page.locator("blockquote").first).to_contain_text("</script><img")
    assert is_harmless_and_fits(page)


@pytest.mark.browser
def test_every_text_can_be_reached_and_searched(tickets, new_page, tmp_path):
    page = new_page(tickets.report(tmp_path / "report.html", all_texts=True).as_uri())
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
    page = new_page(tickets.report(tmp_path / "report.html", all_texts=True).as_uri())
    page.select_option("#by", "status")
    for selector in (
        "#main-topics a.count",
        ".comparison:visible td a",
        "#duplicates .group h3 a",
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
        page = new_page(store.report(tmp_path / "report.html", all_texts=True).as_uri(), 390)
    page.touchscreen.tap(*a_dot(page))
    expect(page.locator("#map .labels")).to_contain_text("<b>x</b></script><img")
    expect(page.locator("#map-reading")).to_contain_text(HOSTILE)
    page.fill("#search", "<img (")
    page.fill("#search", "<img")
    expect(page.locator("#list li").first).to_contain_text(HOSTILE)
    assert is_harmless_and_fits(page)
