"""The report in a real browser."""

import shutil
from pathlib import Path

import pytest

import mrbench
from tests.support import document, entry, write_snapshot
from tests.support import made_up_result as result

TRICK = "</title></svg><img src=x onerror=document.title='ran'><script>document.title='ran'</script>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def show(content):
        mrbench.report(content, "report.html")
        page.goto(Path("report.html").resolve().as_uri())
        return page

    yield show
    assert (page.title(), errors) == ("mrbench report", [])
    assert [url for url in requests if not url.startswith(("data:", "file:"))] == []
    page.close()


def test_findings_come_first_and_the_table_sorts_and_filters(opened):
    page = opened(
        document(result([9000], "b"), result(resource="none", time=None), result([20_000], TRICK), result([800], "a"))
    )
    assert page.locator("p").first.inner_text().startswith("a is fastest")
    table = page.locator("section").first

    def names():
        return table.locator("tbody tr:visible td:first-child").all_inner_texts()

    table.get_by_text("Time per op").click()
    assert names() == ["a", "b", TRICK, "none"]
    table.get_by_text("Time per op").click()
    assert names() == [TRICK, "b", "a", "none"]
    table.locator("input").fill("NONE")
    assert names() == ["none"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


def test_the_address_map_shows_a_block_on_hover(opened):
    frames = [{"filename": f"{TRICK}.py", "line": 3, "name": "f"}]
    path = write_snapshot([entry("alloc", 512, 1024, frames=frames), entry("alloc", 4096, 1024)])
    page = opened(mrbench.explain(path, "pool:max=1KiB", device="sim"))
    page.locator("#map rect").first.hover()
    assert f"1 KiB at offset 0 B, from event 0, still live. entry 1, {TRICK}.py:3 in f" in page.inner_text("#details")


def test_a_million_events_stay_small(opened):
    trace = mrbench.generate(numallocs=500_000, maxsize=1)
    mrbench.write_trace(trace, "million.csv")
    page = opened(mrbench.explain("million.csv", event=int(trace.born[-1]), device="sim"))
    assert Path("report.html").stat().st_size < 5_000_000
    assert page.locator("#map rect").count() == 4000
