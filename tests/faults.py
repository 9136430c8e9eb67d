"""Breaking a running service under load. `benchmarks.soak` does the same for longer."""

import signal
import threading
import time
from contextlib import suppress

import httpx
import psutil
import redis

from tests import town
from tests.service import ADMIN_KEY, eventually

RECOVERY_S = 60
PARTS = ["gateway", "worker-maps", "scheduler", "redis", "postgres"]


class Load:
    """Uploads an hour after another, and asks for the map of each upload that was acknowledged."""

    def __init__(self, service, name):
        self.service, self.name = service, name
        self.path = town.create(service.api, name, hours=range(48))
        self.acknowledged = list(range(48))
        self.maps = 0
        self.wrong = []
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=[step]) for step in (self._upload, self._map)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def await_progress(self):
        """The seconds until uploads and fresh maps flow again."""
        started, uploads, maps = time.monotonic(), len(self.acknowledged), self.maps
        eventually(lambda: len(self.acknowledged) > uploads + 1 and self.maps > maps + 1, RECOVERY_S, "recovery")
        return time.monotonic() - started

    def lost_rows(self):
        # Before the rows are read, since uploads may still be going on.
        wanted = {town.START.timestamp() + 3600 * hour for hour in self.acknowledged}
        rows = self.service.sql(
            "SELECT time FROM readings JOIN regions ON regions.id = region_id WHERE name = %s", self.name
        )
        stored = [instant.timestamp() for (instant,) in rows]
        return len(wanted) * len(town.readings([0])) - sum(instant in wanted for instant in stored)

    def _repeat(self, step):
        client = self.service.client(ADMIN_KEY)
        while not self._ending.wait(0.2):
            with suppress(httpx.TransportError):
                if (response := step(client)).status_code not in (200, 202, 503):
                    self.wrong.append(response.text)

    def _upload(self, client):
        hour = self.acknowledged[-1] + 1
        response = client.post(f"{self.path}/readings", json=town.readings([hour]))
        if response.status_code == 200:
            self.acknowledged.append(hour)
        return response

    def _map(self, client):
        hour = self.acknowledged[-1]
        response = client.get(f"{self.path}/sensors/{town.time(hour)}", headers={"Prefer": "wait=3"})
        if response.status_code == 200 and response.headers["airgrid-stale"] == "false":
            if sorted(s["value"] or 0 for s in response.json()) != sorted(r["value"] for r in town.readings([hour])):
                self.wrong.append(f"hour {hour} was served as current without its readings")
            response = client.get(f"{self.path}/fields/{town.time(hour)}.geojson", headers={"Prefer": "wait=3"})
            self.maps += response.status_code == 200 and response.headers["airgrid-stale"] == "false"
        return response


def broker_of(service):
    return redis.Redis(unix_socket_path=str((service.home / "sockets/redis.sock").resolve()))


def kill(service, part):
    """`kill -9` of one part. A worker is caught in mid-job, and Redis comes back empty."""
    if part.startswith("worker"):
        eventually(lambda: service.sql("SELECT 1 FROM jobs WHERE status = 'running' AND queue = 'maps'"))
    if part == "redis":
        broker_of(service).flushall()
    process = service.part(part)
    for victim in [process, *(process.children() if part.startswith("worker") else [])]:
        with suppress(psutil.NoSuchProcess):
            victim.send_signal(signal.SIGKILL)
    eventually(lambda: service.pid_of(part) != process.pid)


def await_all_jobs(service, seconds=RECOVERY_S):
    eventually(lambda: not service.sql("SELECT 1 FROM jobs WHERE ended_at IS NULL"), seconds, "the jobs' end")
