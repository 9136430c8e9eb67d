"""The map page in a browser, behind a proxy that serves the gateway under a path prefix."""

import io
import re
from urllib.parse import urlencode

from PIL import Image
from playwright.sync_api import expect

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

    def colour_in_the_middle(self):
        picture = Image.open(io.BytesIO(self.page.locator("#map").screenshot())).convert("RGB")
        return picture.getpixel((picture.width // 2, picture.height // 2))

    def fetch(self, route):
        return route.fetch(url=route.request.url.replace(self.root, self.service_url))

    def _proxy(self, route):
        self.requests.append(route.request)
        if route.request.url.startswith(f"{self.root}/"):
            route.fulfill(response=self.fetch(route))
        else:
            self.faults.append(f"A request for {route.request.url}")
            route.abort()

    def _note_errors(self, message):
        """The browser itself logs each refusal, which the page is meant to handle."""
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)
