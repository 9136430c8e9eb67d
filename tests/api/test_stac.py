import pystac_client
import pytest
import rasterio
import stac_pydantic.api

from tests import town as made_up


@pytest.fixture(scope="module")
def key(service, api, town):
    api.get(f"{town}/fields.nc", params={"start": made_up.time(0), "end": made_up.time(96)}).raise_for_status()
    return service.key("read", "town")


@pytest.fixture(scope="module")
def catalogue(service, key):
    return pystac_client.Client.open(f"{service.url}/stac?key={key}")


def hours(items):
    return [item.properties["start_datetime"] for item in items if item.properties["airgrid:kind"] == "field"]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_search_pages_through_the_hours_latest_first(catalogue, method):
    during = f"{made_up.time(10)}/{made_up.time(60)}"
    search = catalogue.search(method=method, collections=["town"], datetime=during, bbox=[10, 48, 11, 49], limit=7)
    assert hours(search.items()) == [made_up.time(hour) for hour in range(60, 9, -1)]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_search_filters_by_place_and_id(catalogue, method):
    def found(**query):
        return [item.id for item in catalogue.search(method=method, collections=["town"], max_items=1, **query).items()]

    (newest,) = found(intersects={"type": "Point", "coordinates": [10.9, 48.36]})
    assert found(ids=[newest, "nothing"]) == [newest]
    assert found(bbox=[170, 48, -170, 49]) == found(datetime="../2020-01-01T00:00:00Z") == []


def test_an_items_projection_and_bands_are_those_of_its_cog(catalogue):
    item = next(catalogue.get_collection("town").get_items())
    stac_pydantic.Item.model_validate(item.to_dict(transform_hrefs=False))
    asset = item.assets["cog"]
    with rasterio.open(f"/vsicurl/{asset.href}") as raster:
        assert (item.ext.proj.epsg, tuple(item.ext.proj.shape)) == (raster.crs.to_epsg(), raster.shape)
        assert tuple(item.ext.proj.transform) == tuple(raster.transform)[:6]
        assert tuple(band["name"] for band in asset.to_dict()["bands"]) == raster.descriptions
        assert raster.tags()["start"] == item.properties["start_datetime"]


def test_the_documents_are_valid_and_their_links_work_with_the_key(anonymous, key):
    landing = anonymous.get(f"/stac?key={key}").json()
    stac_pydantic.api.LandingPage.model_validate(landing)
    collection = anonymous.get(f"/stac/collections/town?key={key}").json()
    stac_pydantic.api.Collection.model_validate(collection)
    page = anonymous.get(f"/stac/collections/town/items?limit=1&key={key}").json()
    for document in (landing, collection, page, page["features"][0]):
        for link in document["links"]:
            assert anonymous.get(link["href"]).status_code == 200, link


def test_a_private_region_shows_up_nowhere(service, api, anonymous, key, public_town):
    item = api.get("/stac/search?collections=town&limit=1").json()["features"][0]["id"]
    for client in (anonymous, service.client(service.key("read", "public-town"))):
        for path in ("/stac", "/stac/collections", "/stac/search?limit=1000", "/edr/collections"):
            text = client.get(path).raise_for_status().text
            assert '"town"' not in text
            assert "/town" not in text
        assert client.get(f"/stac/search?ids={item}").json()["features"] == []
        assert client.post("/stac/search", json={"collections": ["town"]}).json()["features"] == []
        assert client.get(f"/stac/collections/public-town/items/{item}").status_code == 404
        for root in ("stac", "edr"):
            private, absent = (client.get(f"/{root}/collections/{name}").status_code for name in ("town", "absent"))
            assert private == absent != 200


@pytest.mark.parametrize(
    "query", ["bbox=1,2,3", "bbox=0,5,1,nan", "bbox=a", "datetime=soon", "limit=0", "intersects=[]", "intersects={}"]
)
def test_a_bad_search_is_refused(api, query):
    assert api.get(f"/stac/search?{query}").status_code == 422
