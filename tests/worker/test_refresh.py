from celery import Celery

from app.store.workers import WAKE_TASK
from tests import town
from tests.faults import await_all_jobs
from tests.service import eventually
from tests.town import time

OF_REGION = "region_id = (SELECT id FROM regions WHERE name = %s)"


def stored_hours(service, name):
    """The first hour of each window that has a field."""
    rows = service.sql(f"SELECT DISTINCT start FROM runs WHERE kind = 'field' AND {OF_REGION} ORDER BY 1", name)
    return [(start - town.START).total_seconds() // 3600 for (start,) in rows]


def refresh(service, path):
    service.done(service.api.post(f"{path}/refreshes"))
    await_all_jobs(service)


def test_the_scheduler_maps_the_newest_hour_and_those_missed_while_it_was_down(service, api, name):
    path = town.create(api, name, hours=range(48))
    refresh(service, path)
    assert stored_hours(service, name) == [24]

    api.post(f"{path}/readings", json=town.readings(range(48, 110)))
    service.sql(f"UPDATE refreshes SET hour = hour - 62 WHERE {OF_REGION}", name)
    eventually(lambda: stored_hours(service, name) == [24, 48, 72, 96])
    [region] = (region for region in api.get("/v1/status").json()["regions"] if region["name"] == name)
    assert region["latest_field"] == time(109)
    assert f'airgrid_newest_field_age_seconds{{region="{name}"}}' in api.get("/metrics").text


def test_a_superseded_run_is_kept_for_the_retention_period_and_then_dropped(service, api, name):
    path = town.create(api, name, hours=range(40))
    old = api.get(f"{path}/fields/latest.tif").headers["airgrid-run"]
    api.post(f"{path}/readings", json=town.readings([40]))
    refresh(service, path)
    assert api.get(f"{path}/runs/{old}/fields/{time(39)}.tif").status_code == 200

    new = api.get(f"{path}/fields/latest.tif").headers["airgrid-run"]
    service.sql(f"UPDATE runs SET created_at = now() - interval '8 days' WHERE {OF_REGION}", name)
    refresh(service, path)
    kept = {str(run) for (run,) in service.sql("SELECT id FROM runs")}
    assert new in kept and old not in kept


def test_merging_old_touches_keeps_a_stale_run_stale(service, api, name):
    path = town.create(api, name, hours=range(10 * 24))
    url = f"{path}/fields/{time(5)}.tif"
    for value in (21, 22, 23):
        old = api.get(url).headers["airgrid-run"]
        api.post(f"{path}/readings", json=[town.readings([5])[0] | {"value": value}])
    service.sql(f"UPDATE touches SET created_at = now() - interval '2 days' WHERE {OF_REGION}", name)
    refresh(service, path)
    assert service.sql(f"SELECT count(*) FROM touches WHERE source = 'readings' AND {OF_REGION}", name) == [(2,)]
    assert api.get(url).headers["airgrid-run"] != old


def test_a_task_delivered_twice_runs_its_job_once(service, api, name):
    path = town.create(api, name)
    accepted = api.post(f"{path}/backfills", params={"start": time(0), "end": time(1)})
    broker = Celery(broker=service.settings.broker())
    for _ in range(5):
        broker.send_task(WAKE_TASK, args=["background"], queue="background")
    service.done(accepted)
    await_all_jobs(service)
    assert service.sql(
        f"SELECT count(*) FROM runs WHERE start = %s AND kind = 'field' AND {OF_REGION}", town.START, name
    ) == [(1,)]
