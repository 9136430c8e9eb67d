"""The map page and its files. They hold no data, so they need no key."""

import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response

from app import thresholds
from app.api import downloads
from app.api.calls import transact
from app.api.corridors import DEFAULT_THRESHOLDS
from app.assessment import law
from app.coverage import HORIZON_H
from app.errors import NotFound
from app.formats import legend, scales
from app.formats.quantities import POLLUTANTS
from app.store import regions

router = APIRouter(include_in_schema=False)

FOLDER = Path(__file__).parents[2] / "web"
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
FILES = {path.relative_to(FOLDER).as_posix(): path for path in FOLDER.rglob("*") if path.suffix in MEDIA_TYPES}


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await page_file(request, "index.html")


@router.get("/web/settings.json")
async def page_settings(request: Request) -> dict[str, Any]:
    settings = request.app.state.settings
    return {
        "basemap_url": settings.basemap_url,
        "basemap_attribution": settings.basemap_attribution,
        "pollutants": POLLUTANTS,
        "thresholds": thresholds.NAMED,
        "rounded_thresholds": thresholds.ROUNDED,
        "allowed": {name: _allowed(standard) for name, standard in law.STANDARDS.items()},
        "aqi_bounds": thresholds.AQI_BOUNDS,
        "aqi_classes": legend.of("aqi", scales.of_layer("aqi")).stops,
        "default_threshold": thresholds.DEFAULT,
        "forecast_thresholds": DEFAULT_THRESHOLDS,
        "forecast_hours": HORIZON_H,
        "palettes": list(scales.PALETTES),
    }


@router.get("/web/service.json")
async def page_service() -> dict[str, bool]:
    """Whether there is any region, so that a newcomer is not asked for the key to maps that do not exist."""
    return {"empty": not await transact(regions.exist)}


@router.get("/web/{name:path}")
async def page_file(request: Request, name: str) -> Response:
    if (path := FILES.get(name)) is None:
        raise NotFound(f"The map page has no file {name!r}.")
    headers = {
        "ETag": _etag(path, path.stat().st_mtime_ns),
        "Cache-Control": "no-cache",
        "Content-Security-Policy": _policy(request.app.state.settings.basemap_url),
        # The page's address may hold a key. Public tile servers refuse requests that do not name even the origin.
        "Referrer-Policy": "strict-origin",
    }
    return await downloads.download(request, headers, MEDIA_TYPES[path.suffix], path.read_bytes, compress=True)


def _allowed(standard: law.Standard) -> dict[str, int]:
    return {f"{pollutant}_{period}": count for (pollutant, period), count in standard.allowed.items()}


@lru_cache(4 * len(FILES))
def _etag(path: Path, modified_ns: int) -> str:
    """From the content, so that all gateways agree. The time of modification only ends the caching."""
    return f'"{zlib.crc32(path.read_bytes()):x}"'


def _policy(basemap_url: str | None) -> str:
    basemap = urlsplit(basemap_url or "")
    tile_hosts = f"'self' {basemap.netloc and f'{basemap.scheme}://{basemap.netloc}'}".rstrip()
    directives = {
        "default-src": "'none'",
        "script-src": "'self'",
        "worker-src": "'self'",
        "style-src": "'self'",
        "img-src": f"{tile_hosts} data: blob:",  # MapLibre's icons, and its decoding of tiles
        "connect-src": tile_hosts,
        "base-uri": "'none'",
        "form-action": "'none'",
        "frame-ancestors": "'self'",
    }
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())
