from fastapi import FastAPI
from fastapi.testclient import TestClient

from app.api.routes import page
from app.settings import Settings


def policy_of(response):
    directives = (directive.split() for directive in response.headers["content-security-policy"].split(";"))
    return {name: sources for name, *sources in directives}


def test_the_page_needs_no_key_and_may_reach_no_other_host(anonymous):
    response = anonymous.get("/")
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert response.headers["referrer-policy"] == "strict-origin"
    policy = policy_of(response)
    assert policy["default-src"] == ["'none'"]
    assert policy["script-src"] == policy["connect-src"] == ["'self'"]
    assert anonymous.get("/", headers={"If-None-Match": response.headers["etag"]}).status_code == 304


def test_only_the_pages_own_files_are_served(anonymous):
    assert anonymous.get("/web/vendor/maplibre-gl/LICENSE.txt").status_code == 200
    for name in ("scripts", "missing.js", "..%2Fformats%2Fwmts.xml"):
        assert anonymous.get(f"/web/{name}").status_code == 404


def test_a_base_map_opens_the_policy_to_its_own_host_alone():
    app = FastAPI()
    app.state.settings = Settings(basemap_url="https://tiles.example:8443/light/{z}/{x}/{y}.png?token=1")
    app.include_router(page.router)
    policy = policy_of(TestClient(app).get("/"))
    assert policy["connect-src"] == ["'self'", "https://tiles.example:8443"]
    assert policy["script-src"] == ["'self'"]
