"""Generated requests against the running service."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests import town as made_up
from tests.service import ADMIN_KEY
from tests.town import time

EXAMPLES = int(os.environ.get("AIRGRID_TEST_EXAMPLES", 6))  # of each operation
# Without these most requests would end at "no such region". They are set in three requests out of four.
KNOWN = {"region": "fuzzed", "collection": "fuzzed", "time": time(40), "station": "west", "corridor": "main"}
# These would take the region or other tests' keys away.
SPARED = {"DELETE /v1/regions/{region}", "PUT /v1/regions/{region}", "DELETE /v1/keys/{key_id}"}


@pytest.fixture(scope="module")
def document(service, api):
    path = made_up.create(api, "fuzzed", hours=range(24, 60))
    route = {"type": "LineString", "coordinates": [[10.87, 48.35], [10.92, 48.37]]}
    api.put(f"{path}/corridors/main", json={"route": route})
    yield schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    api.delete(path)


def test_no_request_gives_a_server_error(document):
    faults = {}

    def attempt(case, known):
        if case.operation.label in SPARED:
            case.path_parameters = dict.fromkeys(case.path_parameters, "999999")
        elif known:
            case.path_parameters = {name: KNOWN.get(name, value) for name, value in case.path_parameters.items()}
        case.query.pop("key", None)
        response = case.call(headers={"Authorization": f"Bearer {ADMIN_KEY}", "Prefer": "wait=5"})
        if response.status_code >= 500:
            faults[case.operation.label] = (case.as_curl_command()[:500], response.text)

    for operation in document.get_all_operations():
        cases = st.one_of(operation.ok().as_strategy(generation_mode=mode) for mode in GenerationMode)
        quick = settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        quick(given(cases, st.sampled_from([True, True, True, False]))(attempt))()
    assert faults == {}


def test_every_operation_is_described(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert [
        path for path, methods in paths.items() if not all(each.get("description") for each in methods.values())
    ] == []
