"""`airgrid serve`: every part of the service under one supervisor."""

import fcntl
import importlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from app.embedded import programs, services
from app.embedded.processes import Program, Supervisor
from app.errors import Conflict, Unavailable
from app.recipes.recipe import Queue
from app.settings import Settings
from app.store import database, schema, workers

START_WAIT_S = 600  # the database may have a crash to recover from
EXTERNAL_WAIT_S = 15
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# -P keeps a folder named `app` or `models` in the working directory from shadowing ours.
COMMAND = "app.cli.main"
AIRGRID = (sys.executable, "-P", "-m", COMMAND)
# Each process costs about 20 MB, so the queues that nobody watches share a worker.
WORKERS = {
    "worker-maps": ["--queue=maps"],
    "worker-background": ["--queue=background", "--queue=feeds", "--queue=training", "--concurrency=3"],
}
# Elsewhere the system's libraries do not all survive a fork.
FORKS = sys.platform == "linux"


@dataclass(frozen=True)
class Server:
    url: str
    supervisor: Supervisor

    def run_until_stopped(self, beside: Callable[[], None] = lambda: None) -> None:
        """Runs `beside` meanwhile, and ends with its error if it has one."""
        failures: list[Exception] = []

        def run_beside() -> None:
            try:
                beside()
            except Exception as error:
                failures.append(error)

        threading.Thread(target=run_beside, daemon=True).start()
        while True:
            if failures:
                raise failures[0]
            self.supervisor.tend()
            time.sleep(0.25)


@contextmanager
def supervising(settings: Settings) -> Iterator[Supervisor]:
    """Takes the data folder, and stops all that was started on it when the block ends."""
    with _sole_use(settings):
        supervisor = Supervisor(settings.home)
        try:
            yield supervisor
        finally:
            # A second Ctrl-C must not cut the stopping short.
            for stop in STOP_SIGNALS:
                signal.signal(stop, signal.SIG_IGN)
            supervisor.stop(last=["postgres", "redis"])
            services.remove_sockets_folder(settings)


def start_storage(settings: Settings, supervisor: Supervisor) -> None:
    """Returns once the database and the broker answer."""
    if not (settings.database_url and settings.broker_url):
        folder = programs.ensure(settings.cache)
        services.make_sockets_folder(settings)
        if not settings.broker_url:
            supervisor.start(services.redis(folder, settings))
        if not settings.database_url:
            supervisor.start(services.postgres(folder, settings))
    _await(supervisor, _database_answers, "The database", EXTERNAL_WAIT_S if settings.database_url else START_WAIT_S)
    _await(supervisor, workers.broker_answers, "The broker (check AIRGRID_BROKER_URL)", EXTERNAL_WAIT_S)


@contextmanager
def serving(settings: Settings, host: str, port: int) -> Iterator[Server]:
    """Everything runs for the length of the block, which SIGINT or SIGTERM ends."""
    for stop in STOP_SIGNALS:
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), supervising(settings) as supervisor:
        port = _free_port(host, port)
        start_storage(settings, supervisor)
        preloading = importlib.import_module("worker.preloading")
        preloading.libraries()
        with database.explained(), database.transaction() as db:
            schema.migrate(db)
        database.engine().dispose()
        settings.admin_secret()
        _start_part(supervisor, "gateway", ["gateway", "--host", host, "--port", str(port)])
        preloading.worker(list(Queue))
        for name, options in WORKERS.items():
            # A job that is cut short returns to its queue, so there is nothing to wait for.
            _start_part(supervisor, name, ["worker", *options], signal.SIGQUIT)
        _start_part(supervisor, "scheduler", ["scheduler"])

        local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"
        settings.url_file.write_text(url)
        _await(supervisor, lambda: _gateway_answers(url), "The gateway", START_WAIT_S)
        yield Server(url, supervisor)


def _start_part(supervisor: Supervisor, name: str, arguments: list[str], stop: signal.Signals = signal.SIGTERM) -> None:
    def run() -> None:
        sys.argv[1:] = arguments
        importlib.import_module(COMMAND).main()

    supervisor.start(Program(name, [*AIRGRID, *arguments], stop), run if FORKS else None)


@contextmanager
def _sole_use(settings: Settings) -> Iterator[None]:
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (settings.home / "serve.lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise Conflict(
                f"Another airgrid (process {lock.read()}) is already running on {settings.home}. "
                "Stop it, or set AIRGRID_HOME to another folder."
            ) from None
        # Or the parts that outlive a killed supervisor would keep its successor out.
        os.register_at_fork(after_in_child=lock.close)
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        try:
            yield
        finally:
            settings.url_file.unlink(missing_ok=True)


def _free_port(host: str, port: int) -> int:
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise Conflict(
            f"Cannot listen on port {port} of {host}: {error.strerror}. "
            "Stop the program that uses it, or choose another with --port."
        ) from None


def _await(supervisor: Supervisor, answers: Callable[[], bool], what: str, wait_s: float) -> None:
    deadline = time.monotonic() + wait_s
    cause = ""
    while time.monotonic() < deadline:
        for name in supervisor.dead():
            log = supervisor.log_of(name)
            raise Unavailable(f"{name} did not start. The end of {log}:\n{log.read_text(errors='replace')[-2000:]}")
        try:
            if answers():
                return
        except (*database.DATABASE_ERRORS, httpx.TransportError) as error:
            cause = str(error)
        time.sleep(0.05)
    raise Unavailable(f"{what} did not answer within {wait_s} s. {cause}")


def _database_answers() -> bool:
    database.connect().close()
    return True


def _gateway_answers(url: str) -> bool:
    return httpx.get(f"{url}/healthz", trust_env=False, verify=False).is_success
