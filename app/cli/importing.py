"""What `airgrid import` does."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from airgrid import Client, Refused
from airgrid.connection import region_path
from app.cli import city_files, summary
from app.cli.city_files import CityFiles
from app.errors import BadInput
from app.ingest import reader
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.recognition import usage
from app.ingest.report import Report
from app.ingest.values.words import fold

LAYER_OPTIONS = ("pollutant", "crs")
SIDECARS = {".shp": (".shx", ".dbf", ".prj", ".cpg"), ".asc": (".prj",)}


@dataclass(frozen=True)
class Choices:
    options: Options = field(default_factory=Options)
    kind: Kind | None = None
    tracks: list[Path] = field(default_factory=list)
    boundary: Path | None = None
    region: dict[str, Any] = field(default_factory=dict)  # settings of `PUT R`, should the region be new
    per: str | None = None  # what traffic counts are of


def import_paths(client: Client, region: str, paths: list[Path], choices: Choices | None = None) -> None:
    """Uploads files and city folders, with a summary of each. One that fails does not stop the others."""
    choices = choices or Choices()
    files = city_files.sort_out(paths, choices.options)
    files.boundary = choices.boundary or files.boundary
    if not (files.tables or files.layers or files.boundary):
        raise BadInput(f"There are no tables or geodata files in {', '.join(map(str, paths))}.")
    idle = _idle_options(files, choices)
    _ensure_region(client, region, files, choices)

    faults = []
    for path in [*files.tables, *files.layers]:
        try:
            if path in files.layers:
                _send_layer(client, region, path, choices)
            else:
                _send_table(client, region, path, replace(choices, options=choices.options.without(idle[path])))
        except Refused as refusal:
            if refusal.status not in (413, 422):
                raise
            if "reasons" in refusal.problem:
                _summarise(refusal.problem)
            faults.append(str(refusal) if path.name in str(refusal) else f"{path.name}: {refusal}")
        except BadInput as fault:
            faults.append(str(fault))
    if faults:
        raise BadInput("\n".join(faults))


def _idle_options(files: CityFiles, choices: Choices) -> dict[Path, set[str]]:
    """For each table the options that are meant for other files. One that is meant for none is refused at once."""
    options, claims = choices.options, choices.options.claims.keys()
    if choices.per and not files.layers:
        raise BadInput("--per is for a layer of traffic counts, and there is none. Leave it out.")
    if not claims or (len(files.tables) == 1 and not files.layers):
        return {path: set() for path in files.tables}
    previews = {path: reader.peek(path, options, _kind(path, choices)) for path in files.tables}
    if all(preview.is_whole for preview in previews.values()):
        plans = [plan for preview in previews.values() for plan in preview.plans]
        usage.refuse_unused(options, plans, LAYER_OPTIONS * bool(files.layers))
    return {
        path: {*claims}.difference(*map(usage.of, preview.plans)) if preview.is_whole else set()
        for path, preview in previews.items()
    }


def _kind(path: Path, choices: Choices) -> Kind | None:
    return choices.kind or city_files.kind_by_name(path)


def region_exists(client: Client, region: str) -> bool:
    try:
        client.request("GET", region_path(region))
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return False
    return True


def _ensure_region(client: Client, region: str, files: CityFiles, choices: Choices) -> None:
    if region_exists(client, region):
        if choices.region or choices.boundary:
            print(f"The region {region} exists, so its settings and boundary stay as they are.")
        return
    from app.cli import new_region

    settings = new_region.settings(files, choices.region, choices.options, choices.tracks)
    made = client.request("PUT", region_path(region), json=settings).json()
    outline = files.boundary.name if files.boundary else "a buffered hull of the data"
    print(
        f"Created the region {region} from {outline}: {made['cells']:,} cells of {made['cell_size_m']:.0f} m, "
        f"{made['timezone']}, {', '.join(made['pollutants'])}.",
        flush=True,
    )


def _send_table(client: Client, region: str, path: Path, choices: Choices) -> None:
    kind = _kind(path, choices)
    if kind is Kind.READINGS and not choices.kind and city_files.has_weather_too(path, choices.options):
        kind = None
    params = choices.options.model_dump(exclude_defaults=True) | {"filename": path.name}
    with _bundled(path, choices.tracks) as body:
        answer = _send(client, "POST", region_path(region, kind or "files"), body, params)
    _summarise(answer)


def _summarise(report: dict[str, Any]) -> None:
    print(summary.text(Report.model_validate(report), stored=True), flush=True)


def _send_layer(client: Client, region: str, path: Path, choices: Choices) -> None:
    name = re.sub(r"[^\w.-]+", "_", city_files.stem(path)).lstrip(".-")[:63]
    hints = {"per": choices.per, "pollutant": fold(choices.options.pollutant or ""), "crs": choices.options.crs}
    parts = SIDECARS.get(path.suffix.lower(), ())
    beside = [other for other in path.parent.iterdir() if other.stem == path.stem and other.suffix.lower() in parts]
    with _bundled(path, beside) as body:
        layer = _send(
            client,
            "PUT",
            region_path(region, "layers", name),
            body,
            {key: value for key, value in hints.items() if value},
        )
    themes = ", ".join(f"{count:,} as {theme}" for theme, count in layer["themes"].items())
    themes += f"; {layer['rejected']:,} rejected for want of a position" if layer["rejected"] else ""
    print(f"{path.name}: the layer {name}, {layer['features']:,} features ({themes}). {layer['used_for']}", flush=True)


@contextmanager
def _bundled(path: Path, others: list[Path]) -> Iterator[Path]:
    """The file itself, or an archive of it and the others."""
    if not others:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(bundle := Path(folder, path.name), "w", strict_timestamps=False) as archive:
            for member in (path, *others):
                archive.write(member, member.name)
        yield bundle


def _send(client: Client, method: str, route: str, path: Path, params: dict[str, Any]) -> Any:
    with path.open("rb") as file:
        return client.send(method, route, file, params)
