"""A layout says how a publisher writes its tables. `layouts.toml` holds ours; users write theirs the same way."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import polars as pl
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from app.errors import BadInput
from app.ingest.kinds import Kind
from app.ingest.values import grids, stamps
from app.ingest.values.units import POLLUTANTS, QUANTITIES, WEATHER
from app.ingest.values.words import fold

ROLES = (
    "station_id", "id", "name", "alias", "device_id", "site_type", "noise", "low_cost", "lon", "lat", "x", "y",
    "point", "time", "end", "date", "clock", "end_clock", "year", "month", "day", "hour", "minute", "elapsed_s",
    "utc_offset_s", "timezone", "pollutant", "value", "unit", "flag", "validity", "remark", "verification", "period",
    "sensor", "moved", "method", "origin",
    "pm10", "pm25", "no2", "o3", "temperature_c", "relative_humidity_pct", "pressure_hpa", "precipitation_mm",
    "wind_speed_ms", "wind_direction_deg", "speed_ms", "vehicles_per_hour", "flagged", "boundary_layer_height_m",
)  # fmt: skip
ZONE_WORDS = {"UTC": "+00:00", "GMT": "+00:00", "Z": "+00:00", "MEZ": "+01:00", "MESZ": "+02:00"}
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")


@cache
def _zone_names() -> dict[str, str]:
    return {name.upper(): name for name in available_timezones() if name not in ("localtime", "Factory")}


def parse_zone(text: str) -> str:
    """A name from the tz database, or a fixed offset spelled `+01:00`."""
    upper = re.sub(r"^ (?=\d)", "+", text).strip().upper()  # in a query string, a + arrives as a space
    if offset := _OFFSET.fullmatch(ZONE_WORDS.get(upper, upper)):
        return f"{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
    if upper not in _zone_names():
        raise ValueError(f"{text!r} is neither a time zone such as Europe/Berlin nor an offset such as +01:00")
    return ZoneInfo(_zone_names()[upper]).key


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _regex(pattern: str) -> str:
    """Users' expressions only ever run in polars, whose matching takes linear time."""
    try:
        pl.Series([""]).str.extract(pattern)
    except pl.exceptions.PolarsError:
        raise ValueError(f"{pattern!r} is not a regular expression") from None
    return pattern


def _role(name: str) -> str:
    if name not in ROLES:
        raise ValueError(f"no such role; the roles are {', '.join(ROLES)}")
    return name


def _known_units(units: dict[str, str]) -> dict[str, str]:
    for role, unit in units.items():
        if not any(QUANTITIES[name].conversion(unit) for name in QUANTITIES if role in (name, "value")):
            raise ValueError(f"{unit!r} is not a known unit for {role}")
    return units


def _quantity(name: str) -> str:
    if name not in (*POLLUTANTS, *WEATHER):
        raise ValueError(f"{name!r} is none of {', '.join([*POLLUTANTS, *WEATHER])}")
    return name


def _time_format(text: str) -> str:
    try:
        pl.select(stamps.respelled(pl.lit("1"), text))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise ValueError(f"{text!r} is no format such as %d.%m.%Y %H:%M") from None
    if not re.search("%[-_0]?[YyFDxsc+]", text):
        raise ValueError(f"{text!r} has no year, as %d.%m.%Y %H:%M has")
    return text


Role = Annotated[str, AfterValidator(_role)]
Zone = Annotated[str, AfterValidator(parse_zone)]
Patterns = Annotated[list[Annotated[str, Field(max_length=200)]], BeforeValidator(_listed), Field(max_length=100)]
Pollutant = Literal["pm10", "pm25", "no2", "o3"]
Status = Literal["provisional", "preliminary", "verified"]


class Layout(BaseModel, extra="forbid", frozen=True):
    """`docs/file-formats.md` explains each setting. Names are patterns in the sense of `words.fits`."""

    title: str = "a table"
    credit: str | None = Field(default=None, max_length=200)
    home: Zone | None = None  # the time zone of the places it covers, for a new region
    kind: Kind | None = None
    signature: Patterns = []  # columns that the header must have
    signature_above: Patterns = []  # and entries that the rows above it must have

    table: str | None = None  # the sheet, the file in an archive or the list in JSON
    header_row: int | None = Field(default=None, ge=0)  # 0 if there is none
    only: dict[str, str] = {}  # the rows in which these columns hold these texts
    columns: dict[Role, Patterns] = {}  # best first; a role that is not listed has the names of any table
    above: dict[Role, Patterns] = {}  # labels of details in the rows above the header
    above_stacked: bool = False  # a detail stands under its label, not beside it
    extract: dict[Role, Annotated[str, AfterValidator(_regex)]] = {}  # keeps the first group, where it matches
    hour_columns: Patterns = []  # one for each hour of the day, in order
    station_columns: bool = False  # every column without a role is a station
    stations_above: bool = False  # the row above the header names the station of the columns from there on
    unit_in_flag: bool = False  # the flag is followed by the unit, in the same entry
    sparse: bool = False  # each row holds only some of the sensors

    timezone: Zone | None = None  # of times that carry no offset
    # By the start of a station's id as written: why `timezone` may not hold there.
    zone_doubts: dict[str, str] = {}
    label: Literal["start", "end"] | None = None  # of the period that a time stands for
    hour_before: list[Role] = []  # sums and means over the hour before the row's time
    dates: Literal["dmy", "mdy"] | None = None
    time_format: Annotated[str, Field(max_length=100), AfterValidator(_time_format)] | None = None
    year: int | None = Field(default=None, ge=1970, le=2100)  # of months or an annual mean that name none
    period: Literal["day"] | None = None  # of every value, where the rows have no end
    instant: bool = False  # values are never hourly means, however far apart

    decimal: Literal["point", "comma"] | None = None
    pollutant: Pollutant | None = None
    codes: dict[str, Annotated[str, AfterValidator(_quantity)]] = {}
    units: Annotated[dict[Role, str], AfterValidator(_known_units)] = {}  # where the file states none
    factor: float | None = Field(default=None, gt=0, le=1000)  # of every concentration
    crs: Annotated[str, AfterValidator(grids.checked)] | None = None
    missing: list[float] = []
    valid: Patterns = []  # if given, every other flag means invalid
    invalid: Patterns = []  # if given, every other flag means valid
    statuses: dict[str, Status] = {}  # by the first word of a row's verification, or else of its flag
    status: Status | None = None  # of every row, whatever those say
    low_cost: bool | None = None

    def over(self, base: "Layout") -> "Layout":
        """These settings, and the base's where these are silent."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        # Ours come first as well as last: a column that two roles name goes to the first.
        tables = {name: ours | getattr(base, name) | ours for name, ours in given.items() if isinstance(ours, dict)}
        return base.model_copy(update=given | tables)


def checked(settings: dict[str, Any], source: str) -> Layout:
    try:
        return Layout.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if part != "[key]")
        raise BadInput(f"{source}: {place}: {first['msg'].removeprefix('Value error, ')}.") from None


def _described(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


@cache
def known() -> dict[str, Layout]:
    """Ours by name. The one called `table` is for any table, and the base of the others."""
    table = Layout.model_validate(_described("any_table.toml")["table"])
    others = _described("layouts.toml").items()
    return {"table": table} | {name: Layout.model_validate(settings).over(table) for name, settings in others}


@cache
def word_lists() -> dict[str, frozenset[str]]:
    """Folded."""
    lists = _described("any_table.toml")["words"]
    return {name: frozenset(map(fold, words.split())) for name, words in lists.items()}
