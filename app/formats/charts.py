"""Small plots as inline SVG. Each holds its own title and key, so that it can be saved and put on a slide."""

import math
import re
import textwrap
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

WIDTH, LEFT, RIGHT, BOTTOM = 420, 52, 14, 42
PLOT_HEIGHT, LINE_HEIGHT, CHARACTER_WIDTH = 220, 17, 6.3
ROW_HEIGHT, ROW_CHARACTERS, TITLE_CHARACTERS = 18, 24, 54
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")

Point = tuple[float, float]


@dataclass(frozen=True)
class Curve:
    label: str
    points: Sequence[Point]
    joined: bool = True
    spans: Sequence[tuple[Point, Point]] = ()  # intervals
    names: Sequence[str] = ()  # written beside the points


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Curve]
    guide: Sequence[Point] = ()  # a dashed line that marks the ideal, or a limit
    rows: Sequence[str] = ()  # if given, a point's y is the number of its row
    guide_label: str = ""
    x_ticks: Sequence[float] = ()  # in place of round numbers that take in 0
    square: bool = False  # the same scale on both axes


def target_plot(title: str, stations: Sequence[tuple[str, float, float]]) -> Chart:
    """FAIRMODE's, from each station's name and place."""
    circle = [(math.cos(step * math.tau / 72), math.sin(step * math.tau / 72)) for step in range(73)]
    outside = [station for station in stations if math.hypot(*station[1:]) > 1]
    curves = [
        Curve("inside", [(x, y) for _, x, y in stations if math.hypot(x, y) <= 1], False),
        Curve("fails", [(x, y) for _, x, y in outside], False, names=[name for name, *_ in outside]),
    ]
    x_label = "Centred error (left: timing, right: spread)"
    return Chart(title, x_label, "Bias", curves, circle, guide_label="twice the measuring error", square=True)


def to_figure(chart: Chart) -> Markup:
    svg = _svg(chart)
    link = Markup('<a download="{}.svg" href="data:image/svg+xml;base64,{}">Save</a>')
    return Markup("<figure>{}{}</figure>").format(svg, link.format(chart.title, b64encode(svg.encode()).decode()))


def _svg(chart: Chart) -> Markup:
    points = [*chart.guide, *(p for s in chart.series for p in (*s.points, *(end for span in s.spans for end in span)))]
    xs, ys = [x for x, _ in points], [y for _, y in points]
    x_ticks, y_ticks = (_ticks(xs + ys),) * 2 if chart.square else (chart.x_ticks or _ticks(xs), _ticks(ys))
    titles, rows = textwrap.wrap(chart.title, TITLE_CHARACTERS), [_short(row) for row in chart.rows]
    left, top = 20 + CHARACTER_WIDTH * max(map(len, rows)) if rows else LEFT, 14 + LINE_HEIGHT * len(titles)
    floor = top + (ROW_HEIGHT * len(rows) or PLOT_HEIGHT)
    left, right = ((WIDTH - PLOT_HEIGHT) / 2, (WIDTH + PLOT_HEIGHT) / 2) if chart.square else (left, WIDTH - RIGHT)

    def across(x: float) -> float:
        return round(left + (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0]) * (right - left), 1)

    def down(y: float) -> float:
        share = (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])
        return round(top + (y + 0.5) * ROW_HEIGHT if rows else floor - share * PLOT_HEIGHT, 1)

    def line(ends: Sequence[Point], style: str) -> Markup:
        path = " ".join(f"{across(x)},{down(y)}" for x, y in ends)
        return Markup('<polyline points="{}" fill="none" style="{}"/>').format(path, style)

    marks = [_text(4, LINE_HEIGHT * (n + 1), "start", words, style=_TITLE) for n, words in enumerate(titles)]
    marks += [_text(across(x), floor + 16, "middle", f"{x:g}") for x in x_ticks]
    for y, label in enumerate(rows) if rows else ((y, f"{y:g}") for y in y_ticks):
        rule = line([(x_ticks[0], y), (x_ticks[-1], y)], "stroke:#e4e7ea")
        marks += [rule, _text(left - 6, down(y) + 4, "end", label)]
    marks += [_text((left + right) / 2, floor + 34, "middle", chart.x_label)]
    marks += [_text(left - 38, (top + floor) / 2, "middle", chart.y_label, turn=-90)]
    marks += [line(chart.guide, "stroke:#555;stroke-dasharray:4 4")]
    keys = []
    for series, colour in zip(chart.series, COLOURS, strict=False):
        marks += [line(series.points, f"stroke:{colour};stroke-width:2")] * series.joined
        marks += [line(span, f"stroke:{colour};stroke-width:3;opacity:.4") for span in series.spans]
        dot = Markup('<circle cx="{}" cy="{}" r="3.5" fill="{}" opacity=".85"/>')
        marks += [dot.format(across(x), down(y), colour) for x, y in series.points]
        named = zip(series.points, series.names, strict=False)
        marks += [_text(across(x) + 6, down(y) + 4, "start", _short(name)) for (x, y), name in named]
        keys += [("●", colour, series.label)] * bool(series.points)
    at, bottom = 4.0, floor + BOTTOM + 10
    for sign, colour, label in keys + [("╌", "#555", chart.guide_label)] * bool(chart.guide_label):
        if at + (width := 26 + CHARACTER_WIDTH * len(label)) > WIDTH + 20:
            at, bottom = 4.0, bottom + LINE_HEIGHT
        marks += [_text(at, bottom, "start", sign, style=f"fill:{colour}"), _text(at + 14, bottom, "start", label)]
        at += width
    svg = Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="{}" font-size="12" '
        'font-family="Helvetica, Arial, sans-serif" fill="#3a4450">'
        '<rect width="100%" height="100%" fill="#fff"/>{}</svg>'
    )
    return svg.format(WIDTH, bottom + 8, _NOT_IN_XML.sub(" ", chart.title), Markup().join(marks))


_TITLE = "font-size:14px;font-weight:bold;fill:#1c2530"


def _text(x: float, y: float, anchor: str, words: str, turn: int = 0, style: str = "") -> Markup:
    element = Markup('<text transform="translate({:.1f},{:.1f}) rotate({})" text-anchor="{}" style="{}">{}</text>')
    return element.format(x, y, turn, anchor, style, _NOT_IN_XML.sub(" ", words))


def _short(label: str) -> str:
    return label if len(label) <= ROW_CHARACTERS else f"{label[: ROW_CHARACTERS - 1]}…"


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that take in the values and 0."""
    lowest, highest = min([0, *values]), max([1e-6, *values])
    unit = 10 ** math.floor(math.log10((highest - lowest) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= highest - lowest)
    return [round(n * step, 9) for n in range(math.floor(lowest / step + 1e-9), math.ceil(highest / step - 1e-9) + 1)]
