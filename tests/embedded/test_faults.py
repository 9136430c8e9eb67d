"""Real processes, killed and starved."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests import faults, town
from tests.service import AIRGRID, Service, eventually
from tests.town import layer, time


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("victim")) as service:
        yield service


@contextmanager
def frozen(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def start_map(service, path, hour=40):
    """The 202 of a map that the worker for maps has begun."""
    accepted = service.api.get(f"{path}/fields/{time(hour)}.geojson", headers={"Prefer": "wait=0"})
    running = "SELECT 1 FROM jobs WHERE id = %s AND attempts > 0"
    eventually(lambda: service.sql(running, accepted.json()["id"]), pause_s=0.002)
    return accepted


def test_every_part_survives_kill_9_under_load(victim, name):
    second_scheduler = subprocess.Popen([*AIRGRID, "scheduler"], env=victim.env, stderr=subprocess.DEVNULL)
    try:
        with faults.Load(victim, name) as load:
            for part in faults.PARTS:
                load.await_progress()
                faults.kill(victim, part)
            load.await_progress()
    finally:
        second_scheduler.kill()
        second_scheduler.wait()
    faults.await_all_jobs(victim)
    assert (load.lost_rows(), load.wrong) == (0, [])
    assert victim.sql("SELECT error FROM jobs WHERE status = 'failed'") == []
    assert victim.api.get("/readyz").status_code == 200


def test_a_worker_takes_jobs_again_after_redis_died_during_an_acknowledgement(victim, name):
    path, broker = town.create(victim.api, name), faults.broker_of(victim)
    victim.api.get(f"{path}/fields/latest.tif").raise_for_status()
    worker = victim.part("worker-maps")
    # The worker acknowledges a wake-up when its child takes it. Redis is made to hang just then, and dies.
    with frozen(*worker.children()):
        accepted = victim.api.get(f"{path}/fields/{time(5)}.tif", headers={"Prefer": "wait=1"})
        broker.client_pause(60_000, all=False)
    victim.done(accepted)
    victim.part("redis").kill()
    answer = victim.api.get(f"{path}/fields/{time(40)}.tif", headers={"Prefer": f"wait={faults.RECOVERY_S}"})
    assert answer.status_code == 200


def test_a_reading_that_lands_in_mid_job_is_in_the_next_answer(victim, name):
    path, twin = town.create(victim.api, name), town.create(victim.api, f"{name}-twin")
    late = [{"station_id": "west", "time": time(40), "pollutant": "no2", "value": 15}]
    start_map(victim, path)
    with frozen(*victim.part("worker-maps").children()):
        for region in (path, twin):
            victim.api.post(f"{region}/readings", json=late)
    found, expected = (victim.api.get(f"{region}/fields/{time(40)}.geojson") for region in (path, twin))
    assert (layer(found, "no2_mean") == layer(expected, "no2_mean")).all()


def test_a_job_that_always_kills_its_worker_fails_with_a_reason(victim, name):
    path = town.create(victim.api, name, cell_size_m=20)  # slow enough to be caught at work
    accepted = start_map(victim, path)
    job_id = accepted.json()["id"]
    state = "SELECT 1 FROM jobs WHERE id = %s AND attempts = %s"
    for attempt in (1, 2, 3):
        eventually(lambda attempt=attempt: victim.sql(state, job_id, attempt), pause_s=0.002)
        for child in victim.part("worker-maps").children():
            child.send_signal(signal.SIGKILL)
        victim.sql("UPDATE jobs SET leased_until = now() WHERE id = %s", job_id)  # in place of waiting for it
    assert "died 3 times" in victim.ended(accepted)["error"]
    assert victim.api.get(f"{path}/fields/{time(40)}.tif").status_code == 200


def test_a_job_that_runs_out_of_memory_fails_with_a_reason(victim, name):
    path = town.create(victim.api, name)
    victim.api.get(f"{path}/fields/{time(40)}.tif").raise_for_status()
    # The worker must have loaded its forecaster too, or that would be what runs out of memory.
    victim.api.put(f"{path}/corridors/line", json={}).raise_for_status()
    assert victim.api.get(f"{path}/corridors/line/forecasts/{time(40)}.csv").status_code == 404
    [child] = victim.part("worker-maps").children()
    before = child.rlimit(psutil.RLIMIT_AS)
    victim.api.put(path, json=town.REGION | {"cell_size_m": 12})
    child.rlimit(psutil.RLIMIT_AS, (child.memory_info().vms + 2**26, before[1]))
    response = victim.api.get(f"{path}/fields/{time(40)}.tif")
    victim.api.delete(path)
    with suppress(psutil.NoSuchProcess):
        child.rlimit(psutil.RLIMIT_AS, before)
    assert "out of memory" in response.json()["detail"]


def test_stored_maps_are_served_marked_while_the_workers_are_down(victim, name):
    path = town.create(victim.api, name)
    url = f"{path}/fields/{time(95)}.geojson"
    fresh = victim.api.get(url)
    worker = victim.part("worker-maps")
    with frozen(worker, *worker.children()):
        victim.api.post(f"{path}/readings", json=town.readings([96]))
        stale = victim.api.get(url)
        assert (stale.headers["airgrid-stale"], stale.headers["airgrid-run"]) == ("true", fresh.headers["airgrid-run"])
        assert int(stale.headers["airgrid-age"]) > 0 and stale.headers["etag"] != fresh.headers["etag"]
        assert "No worker" in victim.api.get("/readyz").json()["detail"]
        assert "maps" in victim.run("status", check=False).stderr
    eventually(lambda: victim.api.get(url).headers["airgrid-stale"] == "false")


@pytest.fixture
def small_disk(tmp_path):
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", tmp_path], capture_output=True)
    if mount.returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_loses_nothing_and_service_resumes_once_there_is_room(small_disk, name):
    with Service(small_disk / "home") as service, faults.Load(service, name) as load:
        load.await_progress()
        with (small_disk / "ballast").open("wb") as ballast:
            space = os.statvfs(small_disk)
            with suppress(OSError):
                os.posix_fallocate(ballast.fileno(), 0, space.f_bavail * space.f_frsize - 2**20)
                while True:
                    os.write(ballast.fileno(), bytes(4096))
        bulk = town.readings(range(-2000, 0))
        refused = service.api.post(f"{load.path}/readings", json=bulk)
        assert refused.status_code == 503, refused.text
        (small_disk / "ballast").unlink()
        load.await_progress()
        assert service.api.post(f"{load.path}/readings", json=bulk).json()["inserted"] == len(bulk)
        assert (load.lost_rows(), load.wrong) == (0, [])
