"""Running the service, whole or part by part."""

import importlib
import os
import socket
import sys
from typing import Annotated, Any

import typer

from app.recipes.recipe import Queue

cli = typer.Typer()

Host = Annotated[str, typer.Option(help="Address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="Port to listen on.")]
CONCURRENCY = {Queue.MAPS: 1, Queue.BACKGROUND: 2, Queue.FEEDS: 2, Queue.TRAINING: 1}


@cli.command()
def serve(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the gateway, the workers and the scheduler.

    PostGIS and Redis are started too, unless AIRGRID_DATABASE_URL and AIRGRID_BROKER_URL are set.
    """
    prepare_for_models()
    from app.embedded.server import serving
    from app.settings import Settings

    settings = Settings()
    with serving(settings, host, port) as server:
        key = "AIRGRID_ADMIN_KEY" if settings.admin_key else settings.admin_key_file
        print(f"airgrid is serving at {server.url}\nAdmin key: in {key}\nLogs: {settings.home / 'logs'}", flush=True)
        server.run_until_stopped()


@cli.command()
def migrate() -> None:
    """Create or upgrade the database's tables."""
    from app.store import database, schema

    with database.explained(), database.transaction() as db:
        schema.migrate(db)


@cli.command()
def gateway(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run only the HTTP gateway."""
    import uvicorn

    from app import logs
    from app.api.connections import Connection
    from app.api.main import create_app
    from app.store import database, schema

    logs.configure()
    with database.explained(), database.transaction() as db:
        schema.require_current(db)
    uvicorn.run(
        create_app(),
        host=host,
        port=port,
        http=Connection,
        ws="none",
        log_config=None,
        access_log=False,  # it would log the keys in URLs
        server_header=False,
        timeout_graceful_shutdown=3,
    )


@cli.command()
def worker(
    queue: Annotated[list[Queue] | None, typer.Option(help="A queue to work on; all by default.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Jobs at a time.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only check that a worker is alive on this host.")] = False,
) -> None:
    """Run only a worker."""
    prepare_for_models()
    if check:
        from app.store import database, workers

        with database.explained(), database.transaction() as db:
            sys.exit(0 if workers.alive_on(db, socket.gethostname()) else "No worker is alive on this host.")
    queues = queue or list(Queue)
    if Queue.MAPS not in queues:
        os.nice(10)
    process = _celery().Worker(
        queues=list(map(str, queues)),
        concurrency=concurrency or sum(CONCURRENCY[name] for name in queues),
        hostname=f"{os.getpid()}@{socket.gethostname()}",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    process.start()
    sys.exit(process.exitcode)


@cli.command()
def scheduler() -> None:
    """Run only the scheduler of the hourly refresh."""
    _celery().Beat(scheduler="worker.main:Scheduler", quiet=True).run()


def prepare_for_models() -> None:
    """NumPy and torch read these when they are imported."""
    # The models' operations are too small to gain from threads, so cores are better spent on jobs side by side.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # On CUDA, torch would hand some products to Triton, which needs a C compiler at run time.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    if sys.platform == "darwin":  # which would abort the processes that Celery forks
        os.environ.setdefault("OBJC_DISABLE_INITIALIZE_FORK_SAFETY", "YES")


def _celery() -> Any:
    """Imported by name, so that the gateway's package does not depend on the worker's."""
    return importlib.import_module("worker.main").app
