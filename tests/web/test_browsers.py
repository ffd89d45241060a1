"""A team's flows in real browsers, and behind a real proxy."""

import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from helpers import TICKETS, a_dot, free_port, is_harmless_and_fits, running, serving, wait_for
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/certificate; ssl_certificate_key {folder}/key;
        location /store/ {{
            proxy_pass http://127.0.0.1:{upstream};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            client_max_body_size 500m;
        }}
    }}
}}
"""


def rename(page, name):
    page.click("summary:text('Rename')")
    page.fill(".actions [name=name] >> visible=true", name)
    page.keyboard.press("Enter")


def test_two_people_meet(tickets, new_page):
    with serving(tickets) as server:
        ann, bo = new_page(server.link, name=None), new_page(server.link, name="Bo")
        for page in (ann, bo):
            page.goto(f"{server.url}/topic?topic=1")
        rename(ann, "Hers")
        expect(ann.get_by_label("Your name, so that")).to_be_focused()
        ann.keyboard.type("Ann\n")
        expect(ann.locator("h1")).to_have_text("Hers")
        rename(bo, "His")
        expect(bo.locator(".notice.failed")).to_contain_text("Meanwhile: Ann named topic 1 “Hers”")
        bo.goto(f"{server.url}/topic?topic=2")
        bo.click("button:text('Hide')")
        expect(bo.get_by_text("Show again")).to_be_visible()
        ann.click("nav >> text=Changes")
        expect(ann.locator("main li")).to_have_count(2)
        ann.click("main button:text('Undo')")
        expect(ann.locator(".notice.done")).to_contain_text("You undid")
        assert (
            list(tickets.outline().hidden_topics) == [2] and tickets.outline().topics[1] != "Hers"
        )

        tickets.likely_duplicates()
        for page in (ann, bo):
            page.goto(f"{server.url}/review")
        assert ann.locator(".groups").inner_text() != bo.locator(".groups").inner_text()
        bo.keyboard.press("n")
        bo.click("text=Decisions")
        bo.click("button:text('Withdraw')")
        expect(bo.locator(".notice.done")).to_contain_text("no longer marked")


def test_a_wrong_file_is_taken_back(tickets, new_page, write):
    with serving(tickets) as server:
        page = new_page(server.link)
        page.click("text=Add a file")
        page.set_input_files(
            "input[type=file]",
            write("wrong.csv", "id,text\nw1,Lamp broken\nw2,Sofa torn\nw3,a,b\n"),
        )
        expect(page.locator("#plan")).to_contain_text("2 added, 1 rejected")
        page.click("text=Load the file")
        expect(page.locator("h1")).to_have_text("Ready", timeout=120_000)
        page.go_back()
        expect(page.get_by_text("has been loaded already")).to_be_visible()
        page.click("nav >> text=Sources")
        page.click("text=1 rejected row")
        with page.expect_download():
            page.click("a:text-is('CSV')")
        page.go_back()
        page.locator("text=Remove what it added").first.click()
        page.click("button:text('Delete')")
        expect(page.locator(".notice.done")).to_contain_text("Deleted 2 documents")
        expect(page.locator("#job")).to_have_count(0, timeout=120_000)
    assert len(tickets.documents()) == 200


def test_a_filter_can_be_reopened_and_cleared(tickets, new_page):
    with serving(tickets) as server:
        page = new_page(server.link)
        page.goto(f"{server.url}/documents?where=status%3Dopen")
        page.click("summary:text('Filter')")
        expect(page.locator("[data-field=status]")).to_have_value("status=open")
        page.select_option("[data-field=status]", "")
        page.click("text=Apply")
        expect(page.locator("h1")).to_have_text("200 documents")


def test_the_map_can_be_moved_and_read_by_touch(tickets, new_page):
    tickets.draw_map()
    with serving(tickets) as server:
        page = new_page(server.link, 390)
        page.set_viewport_size({"width": 390, "height": 640})
        page.goto(f"{server.url}/map")
        x, y = a_dot(page)
        page.touchscreen.tap(x, y)
        expect(page.locator("#map-reading a.text")).to_be_in_viewport(ratio=0.9)
        before, touch = (
            page.evaluate("[scrollY, documentMap.y]"),
            page.context.new_cdp_session(page),
        )
        for kind, points in (
            ("touchStart", [y]),
            ("touchMove", [y - 30]),
            ("touchMove", [y - 60]),
            ("touchEnd", []),
        ):
            touch.send(
                "Input.dispatchTouchEvent",
                {"type": kind, "touchPoints": [{"x": x, "y": at} for at in points]},
            )
        after = page.evaluate("[scrollY, documentMap.y]")
        assert after[0] == before[0] and after[1] != before[1] and is_harmless_and_fits(page)


@contextmanager
def nginx(folder, upstream):
    program, port = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"), free_port()
    assert program, "Install nginx to run this test."
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*certify.split(), "-keyout", "key", "-out", "certificate"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, upstream=upstream))
    url, trust = (
        f"https://127.0.0.1:{port}/store",
        ssl.create_default_context(cafile=folder / "certificate"),
    )

    def is_healthy():
        try:
            return httpx2.get(f"{url}/healthz", verify=trust, trust_env=False).text == "ok"
        except httpx2.ConnectError:
            return False

    with running(program, "-c", folder / "nginx.conf", "-e", folder / "errors"):
        wait_for(is_healthy, 20)
        yield url


@pytest.mark.parametrize("ending", ["", "/"], ids=["prefix passed on", "prefix taken off"])
def test_behind_nginx_with_tls(tickets, new_page, tmp_path, write, ending):
    with (
        serving(tickets, root_path="/store/") as server,
        nginx(tmp_path, f"{server.port}{ending}") as url,
    ):
        page = new_page(f"{url}/?token={server.token}")  # it fails on any request outside that path
        assert [
            (cookie["secure"], cookie["path"])
            for cookie in page.context.cookies()
            if cookie["name"] != "store_name"
        ] == [(True, "/store")]
        for section in (
            "Trends",
            "Impact",
            "Duplicates",
            "Tags",
            "Sources",
            "Changes",
            "Documents",
        ):
            page.click(f"nav >> text={section}")
        page.fill("[name=q]", "refund")
        page.keyboard.press("Enter")
        page.locator(".documents a.topic").first.click()
        rename(page, "Behind a proxy")
        expect(page.locator("h1")).to_have_text("Behind a proxy")
        page.click("button:has-text('Undo')")
        page.click("text=Add a file")
        page.set_input_files("input[type=file]", write("more.csv", "id,text\nm1,Lamp broken\n"))
        page.click("text=Load the file")
        expect(page.locator("h1")).to_have_text("Ready", timeout=120_000)
        page.click("nav >> text=Map")
        a_dot(page)


def test_the_main_flows_in_firefox(store, tmp_path):
    from marionette_driver import By, Wait, errors
    from marionette_driver.marionette import Marionette

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Install Firefox to run this test."
    firefox = Marionette(
        port=free_port(),
        bin=program,
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "log"),
    )

    def find(path):
        wait = Wait(
            firefox,
            120,
            ignored_exceptions=(errors.NoSuchElementException, errors.StaleElementException),
        )
        return wait.until(
            lambda _: next(
                filter(lambda found: found.is_displayed(), firefox.find_elements(By.XPATH, path)),
                None,
            )
        )

    def click(label):
        find(
            f"//*[self::a or self::button or self::summary][starts-with(normalize-space(), '{label}')]"
        ).click()

    try:
        firefox.start_session()
        with serving(store) as server:
            firefox.navigate(server.link)
            firefox.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(TICKETS))
            click("Load the file")
            find("//*[@id='person']//input").send_keys("Ann")
            click("Go on")
            click("See the overview")
            find("//*[@id='main-topics']//a[@class='topic']").click()
            click("Rename")
            find("//input[@aria-label='New name']").send_keys(" 깨짐")
            click("Save the name")
            find("//h1[contains(., '깨짐')]")
            click("Undo")
            find("//p[contains(., 'You undid this: Ann named')]")
            click("Documents")
            find("//input[@name='q']").send_keys("the app crashes")
            click("Search")
            click("Make it a tag")
            click("Yes")
            find("//p[contains(., 'It has 1 answer')]")
            click("Map")
            find("//p[contains(., 'Each dot is a document')]")
    finally:
        firefox.cleanup()
    assert [load.author for load in store.loads()] == ["Ann"]
