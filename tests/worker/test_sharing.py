"""Regions share the workers, and a job can be stopped. A held job stands for long work that reports no progress."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import faults, town
from tests.service import eventually
from tests.town import time
from worker.shares import Shares

AT_ONCE = {"Prefer": "wait=0"}
SOON = {"Prefer": "wait=60"}


@pytest.fixture
def heavy(service, name):
    """After its first refresh, so that its only jobs are the test's."""
    path = town.create(service.api, name, public=True)
    for job in service.done(service.api.post(f"{path}/refreshes"))["jobs"]:
        eventually(lambda job=job: service.api.get(f"/v1/jobs/{job}").json()["ended_at"])
    yield path
    service.api.delete(path)


@pytest.fixture
def light(service, name):
    path = town.create(service.api, f"{name}-light", public=True)
    yield path
    service.api.delete(path)


def series(client, path, index):
    params = {"lon": 10.9 + index / 1e4, "lat": 48.36, "start": time(0), "end": time(2)}
    return client.get(f"{path}/series.csv", params=params, headers=AT_ONCE)


def backfill(api, path, first, end):
    return api.post(f"{path}/backfills", params={"start": time(first), "end": time(end)})


def parts_of(service, accepted):
    query = "SELECT waits_for FROM jobs WHERE id = %s AND waits_for != '{}'"
    return eventually(lambda: service.sql(query, accepted.json()["id"]))[0][0]


def test_a_long_map_holds_up_no_other_regions_map(service, api, anonymous, name, heavy, light):
    def has_no_spare():
        return len(service.part("worker-maps").children()) == 1

    eventually(has_no_spare)  # One may have stood in while the worker started.
    with faults.held(service, name) as is_at_work:
        stuck = [series(api, heavy, index) for index in range(3)]
        eventually(is_at_work)
        assert anonymous.get(f"{light}/fields/latest.tif", headers=SOON).status_code == 200
        assert [api.get(job.headers["location"]).json()["status"] for job in stuck[1:]] == ["queued"] * 2
    for job in stuck:
        service.done(job)
    eventually(has_no_spare, what="the spare's end")


def test_a_long_period_holds_up_no_other_regions_refresh(service, api, name, heavy, light):
    with faults.held(service, name) as is_at_work:
        backfill(api, heavy, 0, 96)
        eventually(lambda: len(is_at_work()) == 3, what="work on all of the background's processes")
        service.done(api.post(f"{light}/refreshes"), 60)


def test_a_flood_of_one_regions_jobs_lets_even_a_reader_without_a_key_through(service, api, anonymous, heavy, light):
    with faults.frozen(service.part("worker-maps")):
        flood = [series(api, heavy, index) for index in range(20)]
        other = series(anonymous, light, 0)
    ended = [service.ended(job)["ended_at"] for job in (other, *flood)]
    assert sorted(ended).index(ended[0]) <= 2


def test_cancelling_stops_work_that_reports_no_progress_and_answers_those_who_wait(service, api, name, heavy):
    url = f"{heavy}/fields/{time(10)}.tif"
    with ThreadPoolExecutor() as pool, faults.held(service, name) as is_at_work:
        running = api.get(url, headers=AT_ONCE)
        waiting = pool.submit(api.get, url)
        eventually(is_at_work)
        queued = series(api, heavy, 0)
        busy = service.part("worker-maps").children()
        assert queued.json()["id"] in service.run("jobs", name).stdout
        assert "is cancelled" in service.run("cancel", queued.json()["id"]).stdout
        assert api.delete(running.headers["location"]).json()["cancelled"]
        eventually(lambda: not all(process.is_running() for process in busy), 20, "the process's end")
        assert waiting.result().status_code == 409 and "cancelled" in waiting.result().text
    assert api.get(url).status_code == 200
    endings = [(job["status"], job["attempts"]) for job in map(service.ended, (running, queued))]
    assert endings == [("failed", 1), ("failed", 0)]
    [status] = (region for region in api.get("/v1/status").json()["regions"] if region["name"] == name)
    assert status["failed_jobs"] == 0


def test_a_jobs_parts_go_with_it_unless_others_need_them(service, api, name, heavy):
    with faults.held(service, name):
        # No part may start, or the other backfill would find no free worker to split it.
        with faults.frozen(service.part("worker-background")):
            whole, overlapping = backfill(api, heavy, 0, 96), backfill(api, heavy, 24, 48)
        parts, shared = parts_of(service, whole), parts_of(service, overlapping)
        asked_for = api.get(f"{heavy}/fields/{time(60)}.tif", headers=AT_ONCE)
        api.delete(whole.headers["location"]).raise_for_status()
        left = service.sql("SELECT id::text FROM jobs WHERE id = ANY(%s) AND ended_at IS NULL", parts)
        assert len(parts) == 3  # The refresh has made the last day.
        assert {job for (job,) in left} == {str(shared[0]), asked_for.json()["id"]}
        api.delete(f"/v1/jobs/{shared[0]}").raise_for_status()
    service.done(overlapping)
    service.done(asked_for)


def test_only_a_writer_of_the_region_cancels_and_an_ended_job_stays(service, api, name, heavy, light):
    with faults.held(service, name):
        job = series(api, heavy, 0)
        keys = [None, service.key("read"), service.key("admin", f"{name}-light")]
        assert [service.client(key).delete(job.headers["location"]).status_code for key in keys] == [401, 403, 403]
    result = service.done(job)
    late = service.client(service.key("write", name)).delete(job.headers["location"]).json()
    assert (late["status"], late["cancelled"], late["result"]) == ("done", False, result)


@pytest.mark.parametrize("gone", ["", "/stations/west"])
def test_a_running_job_stops_when_its_input_is_deleted(service, api, name, heavy, gone):
    url = f"{heavy}/series.csv?station=west&start={time(0)}&end={time(2)}"
    with ThreadPoolExecutor() as pool, faults.held(service, name) as is_at_work:
        waiting = pool.submit(api.get, url)
        eventually(is_at_work)
        busy = service.part("worker-maps").children()
        api.delete(heavy + gone).raise_for_status()
        eventually(lambda: not all(process.is_running() for process in busy), 20, "the process's end")
        assert waiting.result().status_code == 404 and "deleted" in waiting.result().text


def test_a_deleted_corridors_jobs_never_start(service, api, heavy):
    with faults.frozen(service.part("worker-background")):
        jobs = []
        for corridor in ("gone", "kept"):
            api.put(f"{heavy}/corridors/{corridor}", json={}).raise_for_status()
            jobs.append(api.post(f"{heavy}/corridors/{corridor}/models"))
        api.delete(f"{heavy}/corridors/gone").raise_for_status()
        gone, kept = (api.get(job.headers["location"]).json() for job in jobs)
    assert (gone["status"], gone["attempts"], kept["status"]) == ("failed", 0, "queued") and "deleted" in gone["error"]


def test_a_map_starts_again_when_its_region_gets_another_grid(service, api, name, heavy):
    url = f"{heavy}/fields/{time(10)}.geojson"
    with faults.held(service, name) as is_at_work:
        job = api.get(url, headers=AT_ONCE)
        eventually(is_at_work)
        cells = api.put(heavy, json=town.REGION | {"cell_size_m": 1000}).json()["cells"]
    run = service.done(job)["run"]
    assert len(api.get(f"{heavy}/runs/{run}/fields/{time(10)}.geojson").json()["features"]) == cells


def test_a_process_that_has_trained_makes_way_for_a_fresh_one(service, api, light):
    def fails_for_want_of_hours():
        return "72 hours" in service.ended(api.post(f"{light}/models", json={"until": time(30)}))["error"]

    assert fails_for_want_of_hours()
    used = max(service.part("worker-background").children(), key=lambda process: process.memory_info().rss)
    eventually(lambda: not used.is_running(), 120, "the process's end")
    assert fails_for_want_of_hours()


def test_trainings_get_their_share_of_a_worker_and_a_dead_one_gives_up_its_place():
    shares, forking = Shares(concurrency=3, queues=3), multiprocessing.get_context("fork")
    has_begun = forking.Event()

    def train():
        with shares.place("training"):
            has_begun.set()
            signal.pause()

    def is_free(queue):
        with shares.place(queue) as answer:
            return answer

    (other := forking.Process(target=train, daemon=True)).start()
    assert has_begun.wait(30) and not is_free("training") and is_free("feeds")
    other.kill()
    other.join()
    assert is_free("training") and Shares(concurrency=4, queues=1).of("training") == 4
