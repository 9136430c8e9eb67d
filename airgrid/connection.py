"""The way to the gateway: finding it, errors, waiting for jobs, and progress."""

import io
import sys
import time
from collections.abc import Iterator
from typing import Any, BinaryIO, Self
from urllib.parse import quote

import httpx
from tqdm import tqdm

from airgrid.errors import AirgridError, BadInput, Refused, Unavailable
from airgrid.settings import ClientSettings

DEFAULT_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
BLOCK_BYTES = 2**20
POLL_S = 0.3


class Connection:
    def __init__(self, url: str | None = None, key: str | None = None, progress: bool | None = None) -> None:
        """By default, progress is shown on a terminal and in a notebook."""
        settings = ClientSettings()
        served_here = settings.url_file.read_text() if settings.url_file.exists() else None
        self.url = (url or settings.url or served_here or DEFAULT_URL).rstrip("/")
        local = _host(self.url) in LOOPBACK or self.url == served_here
        if given := settings.key or settings.admin_key:
            key = key or given.get_secret_value()
        elif local and settings.admin_key_file.exists():  # never sent to another machine
            key = key or settings.admin_key_file.read_text().strip()
        self.progress = (sys.stderr.isatty() or "ipykernel" in sys.modules) if progress is None else progress
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key.strip()}"} if key else {},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=not local,
            # Loading the certificates would be a third of a short command's time.
            verify=httpx.URL(self.url).scheme == "https",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Takes httpx's options; parameters that are None are left out. Raises `Refused` on an error status."""
        params = {name: value for name, value in options.pop("params", {}).items() if value is not None}
        try:
            response = self._http.request(method, path, params=params, **options)
        except httpx.TransportError as error:
            raise Unavailable(
                f"No answer from {self.url} ({error}). Start `airgrid serve`, or set AIRGRID_URL."
            ) from None
        if response.is_error or response.has_redirect_location:
            raise _refusal(response)
        return response

    def computed(self, path: str, description: str, method: str = "GET", **options: Any) -> httpx.Response:
        """A request that may need computing, with a progress bar if that takes long."""
        while (response := self.request(method, path, headers={"Prefer": "wait=2"}, **options)).status_code == 202:
            self.follow(response.json(), description)
        return response

    def follow(self, job: dict[str, Any], description: str) -> dict[str, Any]:
        """Shows a job's progress until it ends, and returns its result."""
        try:
            with self._bar(description, 1) as bar:
                while job["status"] in ("queued", "running"):
                    time.sleep(POLL_S)
                    job = self.request("GET", f"/v1/jobs/{job['id']}").json()
                    bar.n = job["progress"]
                    bar.refresh()
        except KeyboardInterrupt:
            print(f"The job goes on. To stop it: airgrid cancel {job['id']}", file=sys.stderr)
            raise
        if job["status"] == "failed":
            raise AirgridError(job["error"])
        return job["result"]

    def send(self, method: str, path: str, file: BinaryIO, params: dict[str, Any]) -> Any:
        """Uploads a whole file block by block, and returns the answer's JSON."""
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        with self._bar("Sending", size) as bar:

            def blocks() -> Iterator[bytes]:
                while block := file.read(BLOCK_BYTES):
                    yield block
                    bar.update(len(block))
                bar.set_description_str("Checking and storing")

            headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
            return self.request(method, path, content=blocks(), params=params, headers=headers).json()

    def _bar(self, description: str, total: float) -> tqdm:
        layout = "{desc} {bar:40} {percentage:3.0f}% {elapsed}"
        return tqdm(desc=description, total=total, bar_format=layout, leave=False, disable=not self.progress)


def region_path(region: str, *rest: str) -> str:
    return "/".join(["/v1/regions", *(quote(part, safe="") for part in (region, *rest))])


def remarks(response: httpx.Response) -> Iterator[str]:
    """What whoever uses an answer must know of it."""
    headers = response.headers
    if note := headers.get("airgrid-note"):
        yield note if "airgrid-issued" in headers else f"NOT FULLY MEASURED. {note}"
    if headers.get("airgrid-in-sample") == "true":
        yield "It is IN-SAMPLE: the model was trained on the time that it forecasts."
    if headers.get("airgrid-stale") == "true":
        yield "It is STALE: no worker could bring it up to date."
    if outside := int(headers.get("airgrid-outside", 0)):
        yield f"Left empty, for lying outside the region or having no position: {outside:,}."


def _host(url: str) -> str:
    try:
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed.host
    except httpx.InvalidURL:
        pass
    raise BadInput(f"The server's address must look like {DEFAULT_URL}, and is {url!r}.")


def _refusal(response: httpx.Response) -> Refused:
    status = response.status_code
    if "problem+json" in response.headers.get("content-type", ""):
        return Refused(str(response.json()["detail"]), status, response.json())
    if response.has_redirect_location:
        return Refused(f"The server has moved to {response.headers['location']}. Use that address.", status)
    return Refused(f"The server answered {status}.", status)
