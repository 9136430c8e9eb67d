"""The map page in a browser, behind a proxy that serves the gateway under a path prefix."""

import io
import re
from urllib.parse import urlencode

from PIL import Image
from playwright.sync_api import Error, expect

from tests.service import eventually

PREFIX = "/city/air"


class Visit:
    def __init__(self, context, service_url):
        self.service_url, self.root = service_url, service_url + PREFIX
        self.requests, self.faults = [], []
        context.route("**/*", self._proxy)
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", self._note_errors)

    def open(self, **view):
        self.page.goto(f"{self.root}/?{urlencode(view)}")
        return self.page

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, use_inner_text=True)

    def settled(self):
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")

    def address_has(self, text):
        expect(self.page).to_have_url(re.compile(re.escape(text)))

    def until(self, check):
        """Playwright hears from the browser only while it is called."""
        return eventually(lambda: self.page.wait_for_timeout(20) or check(), 120)

    def download(self, label):
        """The name and content of the file behind a button."""
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=re.compile(f"^{re.escape(label)}")).click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def is_in_plain_sight(self, selector):
        """Wholly on the screen, with nothing over its lower edge."""
        script = """(part) => {
            const { left, right, top, bottom } = part.getBoundingClientRect();
            const uppermost = document.elementFromPoint((left + right) / 2, bottom - 3);
            return top >= 0 && bottom <= innerHeight && part.contains(uppermost);
        }"""
        return self.page.locator(selector).evaluate(script)

    def on_the_clock(self, expression, given):
        """An expression of `Clock`, `rfc3339` and `given`."""
        self.page.goto(f"{self.root}/web/icon.svg")
        imports = 'const { Clock, rfc3339 } = await import("./scripts/clock.js")'
        return self.page.evaluate(f"async (given) => {{ {imports}; return {expression}; }}", given)

    def colour_in_the_middle(self):
        picture = Image.open(io.BytesIO(self.page.locator("#map").screenshot())).convert("RGB")
        return picture.getpixel((picture.width // 2, picture.height // 2))

    def fetch(self, route):
        """The gateway may close an idle connection just as it is used again. A browser then repeats its request."""
        return route.fetch(url=route.request.url.replace(self.root, self.service_url), max_retries=3)

    def _proxy(self, route):
        self.requests.append(route.request)
        if route.request.url.startswith(f"{self.root}/"):
            try:
                route.fulfill(response=self.fetch(route))
            except Error:
                route.abort("connectionrefused")
        else:
            self.faults.append(f"A request for {route.request.url}")
            route.abort()

    def _note_errors(self, message):
        """The browser itself logs each refusal, which the page is meant to handle."""
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)
