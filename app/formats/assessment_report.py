"""An assessment as one self-contained page, for somebody who has to decide or sign."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from app.assessment import law, wording
from app.assessment.document import TOLERANCE, Assessment, Trust, Verdict
from app.assessment.stations import Estimate
from app.formats import charts, scales, sheet_map
from app.formats.assessment_layers import Assessed
from app.formats.charts import Chart, Curve
from app.formats.quantities import POLLUTANTS
from app.formats.sheet_map import KERB_WIDTHS_PT, Dot, Key, Lines, SheetMap

MOST_ROWS, NAMED_ON_MAP, DPI = 25, 2, 130
# A map of chances below this would be blank.
SHOWN_CHANCE = 0.4
NO_ROADS = " Busy roads are not shown, and the air beside them is worse."
ESTIMATED = "Estimated between the measuring sites."
# What a city can do most about comes first.
ORDER = ("no2", "pm25", "pm10", "o3")

_templates = Environment(
    loader=PackageLoader("app.formats", "."), autoescape=True, trim_blocks=True, undefined=StrictUndefined
)


def to_html(assessed: Assessed) -> bytes:
    document = assessed.document

    names = sorted({each.pollutant for each in document.trust}, key=ORDER.index)
    maps = {name: dict(_maps(assessed, name)) for name in names}
    # The first page shows the gravest verdict, and of equal ones that of an annual mean.
    drawn = [
        (each, maps[each.pollutant].get(each.period))
        for name in names
        for each in _of(document.verdicts, pollutant=name)
    ]
    gravest, first = max(
        ((each, own) for each, own in drawn if own), key=lambda pair: _gravity(pair[0]), default=(None, None)
    )
    if gravest:
        del maps[gravest.pollutant][gravest.period]
    page = _templates.get_template("assessment.html").render(
        a=document,
        about=assessed.about,
        place=sheet_map.place(assessed.about["region"]),
        standard=law.standard(document.threshold),
        standards=law.STANDARDS,
        names=names,
        first_map=_figure(first) if first else "",
        maps={name: list(map(_figure, own.values())) for name, own in maps.items()},
        charts=lambda name: map(charts.to_figure, _charts(document, name)),
        trust_charts=lambda trust: map(charts.to_figure, _trust_charts(trust)),
        of=_of,
        amount=amount,
        ranged=ranged,
        wording=wording,
        pollutants=POLLUTANTS,
        tolerance=TOLERANCE,
        most_rows=MOST_ROWS,
    )
    return page.encode()


def amount(value: float) -> str:
    """To about as many figures as an estimate deserves."""
    if value >= 100:
        return f"{float(f'{value:.{2 + (value >= 1e6)}g}'):,.0f}"
    return f"{value:.0f}" if value >= 10 else f"{value:.1f}".removesuffix(".0")


def ranged(found: Estimate | None, pattern: str = "") -> Markup:
    if found is None:
        return Markup("–")
    mean, low, high = (pattern % x if pattern else amount(x) for x in (found.mean, found.p05, found.p95))
    if not pattern and mean == low == high:
        return Markup("{}").format(mean)
    return Markup('{} <span class="range">({} to {})</span>').format(*(x.replace("-", "−") for x in (mean, low, high)))


def _of(rows: Sequence[Any], **wanted: object) -> list[Any]:
    return [row for row in rows if all(getattr(row, name) == value for name, value in wanted.items())]


def _gravity(verdict: Verdict) -> int:
    return (verdict.basis == "measured") + bool(verdict.exceeded)


def _figure(drawn: SheetMap) -> Markup:
    picture = Markup('<figure class="map"><img alt="{}" src="data:image/png;base64,{}"></figure>')
    return picture.format(f"Map: {drawn.title}. {drawn.subtitle}", b64encode(drawn.render("png", DPI)).decode())


def _maps(assessed: Assessed, pollutant: str) -> Iterator[tuple[str, SheetMap]]:
    """The annual mean under "year", and the chance of breaking each limit that is broken or in doubt somewhere."""
    document, field, kerbs = assessed.document, assessed.field, assessed.kerbs
    if f"{pollutant}_mean" not in field.layers:
        return
    name, standard = POLLUTANTS[pollutant], law.standard(document.threshold)
    where = f"{sheet_map.place(assessed.about['region'], assessed.about['simulated'])}, {document.year}"
    stations = [each for each in _of(document.stations, pollutant=pollutant) if each.decides and each.capture_pct >= 75]
    verdicts: list[Verdict] = _of(document.verdicts, pollutant=pollutant)

    def drawn(layer: str, title: str, subtitle: str, key: Key, dots: list[Dot], dots_are: str) -> SheetMap:
        lines = []
        if kerbs:
            widths_pt = [KERB_WIDTHS_PT[each] for each in kerbs.streets.labels["class"]]
            lines = [Lines(kerbs.streets.lines, widths_pt, kerbs.field.layers[layer])]
        subtitle += " Roads show their kerbs." if kerbs else NO_ROADS * (pollutant != "o3")
        credits = sheet_map.credit_line(assessed.about)
        return SheetMap(
            title, subtitle, field.grid, field.layers[layer], key, assessed.boundary, credits, lines, dots, dots_are
        )

    mean, key, said = f"{pollutant}_mean", None, ESTIMATED
    if annual := next((each for each in verdicts if each.period == "year" and each.limit), None):
        word = wording.noun(standard, pollutant, "year").split()[-1]
        key, said = Key.around(annual.limit, word), f"Red is above the {word} of {annual.limit:g} µg/m³. {said}"
    named = annual.stations_over[:NAMED_ON_MAP] if annual else []
    labels = (f"{e.label[:24]}: " * (e.station_id in named) + f"{e.mean:.1f}" for e in stations)
    dots = [
        Dot(e.lon, e.lat, e.mean, label * (e.hourly or e.station_id in named), not e.hourly)
        for e, label in zip(stations, labels, strict=True)
    ]
    if key is None:
        low, high = np.nanmin(field.layers[mean]) // 5 * 5, np.nanmax(field.layers[mean])
        key = Key.of_scale(
            mean, scales.of_layer(mean, "blues", (float(low), float(low + ((high - low) // 25 + 1) * 25)))
        )
    yield "year", drawn(mean, f"{name}, annual mean: {where}", said, key, dots, "Site, with its measured mean")

    for verdict in verdicts:
        layer = f"{pollutant}_{verdict.period}_exceedance"
        values = [own.layers[layer] for own in (field, kerbs and kerbs.field) if own and layer in own.layers]
        if not any(
            ((own > SHOWN_CHANCE) & ((own < 1 - SHOWN_CHANCE) | (verdict.period != "year"))).any() for own in values
        ):
            continue
        held = [(each, each.against(verdict.period)) for each in stations]
        dots = [Dot(e.lon, e.lat, own.exceeded, small=not e.hourly) for e, own in held if own]
        yield (
            "chance" if verdict.period == "year" else verdict.period,
            drawn(
                layer,
                f"{name}, chance of breaking the {wording.noun(standard, pollutant, verdict.period)}: {where}",
                f"{wording.limit(pollutant, verdict.period, verdict.limit, verdict.allowed)}. {ESTIMATED}",
                Key.of_scale(f"{pollutant}_exceedance", scales.of_layer(f"{pollutant}_exceedance")),
                dots,
                "Site; dark if it measured a breach",
            ),
        )


def _charts(document: Assessment, pollutant: str) -> Iterator[Chart]:
    name, standard = POLLUTANTS[pollutant], law.standard(document.threshold)
    verdicts = {each.period: each for each in _of(document.verdicts, pollutant=pollutant)}

    def ranking(
        title: str, unit: str, rows: list[tuple[str, float, Estimate | None]], bound: float | None, word: str
    ) -> Chart:
        more = f", highest {MOST_ROWS}" * (len(rows) > MOST_ROWS)
        rows = sorted(rows, key=lambda row: -row[1])[:MOST_ROWS]
        spans = [((own.p05, row), (own.p95, row)) for row, (*_, own) in enumerate(rows) if own]
        label = "estimate, with 90 % range" if spans else "measured"
        curve = Curve(label, [(value, row) for row, (_, value, _) in enumerate(rows)], False, spans)
        guide = [] if bound is None else [(bound, -0.5), (bound, len(rows) - 0.5)]
        return Chart(
            f"{title}, {document.year}{more}", unit, "", [curve], guide, [row[0] for row in rows], word * bool(guide)
        )

    limit = verdicts["year"].limit if "year" in verdicts else None
    word = wording.noun(standard, pollutant, "year")
    stations = [each for each in _of(document.stations, pollutant=pollutant) if each.decides]
    if rows := [(each.label, each.mean, None) for each in stations if each.capture_pct >= 75]:
        yield ranking(f"{name} at the measuring sites", "Annual mean, µg/m³", list(rows), limit, word)
    counts = [(e.label, float(own.over), None) for e in stations if (own := e.against("day")) and own.over is not None]
    if (daily := verdicts.get("day")) and any(count for _, count, _ in counts):
        yield ranking(f"{name}: days over {daily.limit:g} µg/m³", "Days", list(counts), daily.allowed, "days allowed")
    means = [each for each in _of(document.means, pollutant=pollutant) if each.district is not None]
    if means:
        listed = [(each.district, each.concentration.mean, each.concentration) for each in means]
        yield ranking(f"{name} by district", f"Annual mean by {means[0].weighted_by}, µg/m³", listed, limit, word)
    for trend in _of(document.trends, pollutant=pollutant):
        years = [each.year for each in trend.years]
        spans = [((y.year, y.in_usual_weather.p05), (y.year, y.in_usual_weather.p95)) for y in trend.years]
        usual = Curve("in usual weather", [(y.year, y.in_usual_weather.mean) for y in trend.years], spans=spans)
        curves = [usual, Curve("as measured", [(y.year, y.measured) for y in trend.years])]
        yield Chart(
            f"{name} at the stations, year by year", "", "µg/m³", curves, x_ticks=range(years[0], years[-1] + 1)
        )


def _trust_charts(trust: Trust) -> Iterator[Chart]:
    name = POLLUTANTS[trust.pollutant]
    targets = [(s.label, s.target_x, s.target_y or 0) for s in trust.stations if s.target_x is not None]
    if targets:
        steps = {"no2": "hours", "o3": "8-hour peaks"}.get(trust.pollutant, "days")
        yield charts.target_plot(f"{name}: FAIRMODE's target plot, {steps}", targets)
    if trust.stations:
        groups = {"passes": _of(trust.stations, passes=True), "fails": _of(trust.stations, passes=False)}
        curves = [Curve(label, [(s.measured, s.modelled) for s in own], False) for label, own in groups.items()]
        top = max(max(each.measured, each.modelled) for each in trust.stations)
        title, ideal = f"{name}: annual means at sites left out", [(0, 0), (top, top)]
        yield Chart(title, "Measured, µg/m³", "Map, µg/m³", curves, ideal, guide_label="agreement", square=True)
