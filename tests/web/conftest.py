import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.visit import Visit

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        software_webgl = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=chromium, args=software_webgl)


@pytest.fixture
def visit(browser, service):
    """From a browser whose own clock is far from any region's. No script may fail, and no request may stray."""
    context = browser.new_context(viewport={"width": 1200, "height": 640}, timezone_id="America/Los_Angeles")
    context.set_default_timeout(PATIENCE_MS)
    visit = Visit(context, service.url)
    yield visit
    context.unroute_all(behavior="ignoreErrors")
    context.close()
    assert visit.faults == []
