import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from store import Store

HOSTILE = """</script><img src=//127.0.0.1:9/x onerror="window.owned=1"><a href=x>{{ 7*7 }}</a><!-- %{x} ' refund"""


def test_a_section_without_data_names_its_command(cli, store, tmp_path):
    store.ingest(["Lamp broken", "New address"])
    assert cli("report", "-o", tmp_path / "report.html").out.strip() == str(
        tmp_path / "report.html"
    )
    page = (tmp_path / "report.html").read_text()
    assert all(
        f"<code>store {command}</code>" in page for command in ("cluster", "find-dupes", "outliers")
    )


@pytest.fixture
def open_report(tmp_path):
    """Opens a store's report from disk. The test fails on any request, error or dialog."""
    program, problems = shutil.which("chromium") or shutil.which("google-chrome"), []
    assert program, "Install Chromium to run this test."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, chromium_sandbox=False, args=["--disable-quic"]
        )

        def open_page(store, width=1280):
            address = store.report(tmp_path / "report.html").as_uri()
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on(
                "console", lambda message: message.type == "error" and problems.append(message.text)
            )
            page.on("pageerror", lambda error: problems.append(error))
            page.on("dialog", lambda dialog: problems.append(dialog))
            page.on(
                "request", lambda request: request.url == address or problems.append(request.url)
            )
            page.goto(address)
            expect(page.locator("#map .annotation").first).to_be_visible()
            return page

        yield open_page
        browser.close()
    assert problems == []


def point_at_dot(page, number):
    page.locator("#map").scroll_into_view_if_needed()
    box = page.locator("#map .point").nth(number).bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*middle)
    return middle


@pytest.mark.browser
def test_topics_can_be_opened_searched_and_sorted(tickets, open_report):
    page = open_report(tickets)
    topic = next(topic for topic in tickets.topics() if "invoice" in topic.label)
    entry = page.locator(f"#topic-{topic.topic_id}")
    example = entry.get_by_text(tickets.topic(topic.topic_id).examples[0].text)
    expect(example).to_be_hidden()
    entry.locator("summary").click()
    expect(example).to_be_visible()
    expect(entry.locator(".trend .point").first).to_be_attached()
    assert len(tickets.sql(entry.locator("pre").inner_text()).rows) == topic.size

    page.fill("#search", "INVOICE")
    expect(page.locator("details:visible")).to_have_count(1)
    page.fill("#search", "")
    page.click("[data-sort=size]")
    sizes = [int(entry.get_attribute("data-size")) for entry in page.locator("details").all()]
    assert sizes == sorted(topic.size for topic in tickets.topics())


@pytest.mark.browser
def test_the_map_shows_texts_and_leads_to_topics(tickets, open_report):
    page = open_report(tickets)
    map_ = page.evaluate("data.map")
    number = next(
        at
        for at, topic in enumerate(map_["topics"])
        if topic
        and map_["y"][at] == min(y for y, t in zip(map_["y"], map_["topics"], strict=True) if t)
    )
    middle = point_at_dot(page, number)
    # Dots may overlap, but only within their topic.
    own = [
        text
        for text, topic in zip(map_["texts"], map_["topics"], strict=True)
        if topic == map_["topics"][number]
    ]
    expect(page.locator("#tooltip")).to_be_visible()
    assert page.inner_text("#tooltip span") in own
    page.mouse.click(*middle)
    expect(page.locator(f"#topic-{map_['topics'][number]} .examples")).to_be_visible()
    before = page.evaluate("document.getElementById('map').layout.xaxis.range")
    page.click("#map [data-title='Zoom in']")
    page.wait_for_timeout(200)
    assert page.evaluate("document.getElementById('map').layout.xaxis.range")[0] > before[0]


@pytest.mark.browser
def test_hostile_text_does_nothing_and_a_phone_needs_no_sideways_scroll(url, open_report):
    with Store(url, HOSTILE) as store:
        store.run(
            (
                {"id": f"{n}{HOSTILE}", "text": f"{HOSTILE} {n}", HOSTILE: HOSTILE}
                for n in range(12)
            ),
            no_clean=True,
            topics=1,
        )
        store.rename_topic(1, "<b>x</b>" + HOSTILE)
        page = open_report(store, width=390)
        expect(page.locator("#map .annotation")).to_contain_text("<b>x</b></script><img")
        lowest = page.evaluate("data.map.y.indexOf(Math.min(...data.map.y))")
        point_at_dot(page, lowest)
        expect(page.locator("#tooltip")).to_contain_text(HOSTILE)
        page.click("summary")
        expect(page.locator(".examples li").first).to_contain_text(HOSTILE)
        assert len(store.sql(page.inner_text("pre")).rows) == store.topics()[0].size
    assert page.evaluate(
        "[window.owned, document.querySelectorAll('img, main a[href]').length]"
    ) == [None, 0]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
