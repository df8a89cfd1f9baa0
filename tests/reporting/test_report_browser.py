"""The report in a real browser. `.ci/run` installs Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from released_runs import unpack_released_run

from rlsuite.reporting.report import write_report

CHROMIUM = shutil.which("chromium")
RUN_NAME = "<img src=x onerror=alert(1)>" + "w" * 80


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_report_renders_offline_at_laptop_and_phone_width(tmp_path):
    sweep, *other_runs = (unpack_released_run(name, tmp_path) for name in ("sweep", "pendulum", "knapsack_file"))
    write_report([sweep.rename(tmp_path / RUN_NAME), *other_runs], page_path := tmp_path / "report.html")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page, urls, messages = browser.new_page(offline=True), [], []
        # A busy machine may exceed the default of 30 s.
        page.set_default_timeout(300_000)
        page.on("request", lambda request: urls.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(page_path.as_uri())
        assert [url for url in urls if not url.startswith("data:")] == [page_path.as_uri()]
        assert messages == []
        assert [title.split()[0] for title in page.locator("h2").all_inner_texts()] == [
            "CartPole-v1",
            "Pendulum-v1",
            "Knapsack",
        ]
        section = page.locator("section").first
        assert section.locator("h2 + p").inner_text() == "The policy scores 90.9, against 21.7 for random actions."
        assert RUN_NAME in section.inner_text()
        # Two curves, the episode and three settings.
        assert section.locator("img").count() == 6
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for summary in page.locator("summary").all():
            summary.click()
        for width, are_charts_stacked in ((1280, False), (360, True)):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            first, second = (section.locator("img").nth(index).bounding_box() for index in range(2))
            assert (first["y"] < second["y"]) == are_charts_stacked
