import subprocess
import sys
from pathlib import Path

from tests.service import Service


def test_the_migrations_match_the_tables(service):
    check = [sys.executable, "-m", "alembic", "check"]
    done = subprocess.run(check, cwd=Path(__file__).parents[2], env=service.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_part_refuses_a_database_from_a_newer_release(service, tmp_path):
    service.sql("CREATE DATABASE newer")
    database_url = service.settings.database().replace("/postgres?", "/newer?")
    newer = Service(tmp_path, database_url=database_url, broker_url=f"{service.settings.broker()}?virtual_host=2")
    assert "airgrid migrate" in newer.run("gateway", "--port", "0", check=False).stderr
    newer.sql("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    for command in (["migrate"], ["serve", "--port", "0"], ["worker"]):
        assert "newer release" in newer.run(*command, check=False).stderr
