import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from tests import town as made_up
from tests.service import Service

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    folder = os.environ.get("AIRGRID_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AIRGRID_TEST_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The gateway, PostGIS, Redis, the workers and the scheduler, shared by all tests."""
    with Service(tmp_path_factory.mktemp("home")) as running:
        yield running


@pytest.fixture(scope="session")
def api(service):
    """An HTTP client with the admin key."""
    return service.api


@pytest.fixture(scope="session")
def anonymous(service):
    return service.client()


@pytest.fixture
def name():
    """For a region of the test's own."""
    return f"r{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def town(api):
    """The path of a private region with four days of readings. Tests must not change it."""
    return made_up.create(api, "town")


@pytest.fixture(scope="session")
def public_town(api):
    return made_up.create(api, "public-town", public=True)
