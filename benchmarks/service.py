"""What the benchmarks of the running service share."""

import io
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import psutil

from tests.service import Service


@contextmanager
def running(**settings: object) -> Iterator[Service]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the service is stopped too
    with tempfile.TemporaryDirectory() as home, Service(home, **settings) as service:
        yield service


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    outcome = action()
    if isinstance(outcome, httpx.Response) and not outcome.is_success:
        raise RuntimeError(outcome.text)
    return time.perf_counter() - started


def upload(service: Service, path: str, table: pl.DataFrame) -> httpx.Response:
    table.write_parquet(body := io.BytesIO())
    headers = {"Content-Type": "application/vnd.apache.parquet"}
    return service.api.post(path, content=body.getvalue(), headers=headers).raise_for_status()


def reset_peak(process: psutil.Process) -> None:
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
