"""A finished map for a page or a slide, with its title, legend, scale and credits."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from app.formats import cells, legend
from app.formats.quantities import QUANTITIES
from app.formats.scales import Scale, colours
from app.geo.grid import WGS84, Grid, reproject

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Form = Literal["png", "pdf"]
MEDIA_TYPES: dict[Form, str] = {"png": "image/png", "pdf": "application/pdf"}
WIDTH_IN, HEIGHT_IN, DPI = 10.0, 7.5, 160
INK, FAINT = "#1c2530", "#55606c"
MOST_LABELLED = 30
KERB_WIDTHS_PT = {"highway": 1.8, "major": 1.6, "main": 1.1, "local": 0.45, None: 1.0}
# ColorBrewer's RdBu (Cynthia Brewer, Apache 2.0), and the steps from a limit at which its classes change.
DIVERGING, STEPS = "2166ac 4393c3 92c5de d1e5f0 f4a582 d6604d b2182b 67001f", (-3, -2, -1, 0, 1, 2, 4)

_drawing = threading.Lock()  # Matplotlib's fonts are not safe across threads.


@dataclass(frozen=True, eq=False)
class Key:
    """Colours at even steps along a bar."""

    heading: str
    rgba: NDArray[np.uint8]  # [shades, 4]
    positions: NDArray[np.float64]  # of the ticks, from 0 to 1
    values: Sequence[float]  # there
    labels: Sequence[str]

    @classmethod
    def of_scale(cls, layer: str, scale: Scale) -> "Key":
        stops, unit = legend.of(layer, scale).stops, QUANTITIES[layer].unit
        labels, rgba, steps = [stop.label for stop in stops], colours(scale.palette)[1:], np.linspace(0, 1, len(stops))
        if scale.classes:
            rgba, steps = rgba[scale.shades(scale.stops) - 1], (np.arange(len(stops)) + 0.5) / len(stops)
        return cls(unit, rgba, steps, scale.stops, labels)

    @classmethod
    def around(cls, limit: float, word: str) -> "Key":
        """Blue below a limit, and red above."""
        rgb = np.frombuffer(bytes.fromhex(DIVERGING), np.uint8).reshape(-1, 3)
        step = limit / (5 if limit % 4 else 4)
        values = [0.0, *(limit + steps * step for steps in STEPS), 3 * limit]
        labels = ["", *(f"{value:.4g}" + f"  {word}" * (value == limit) for value in values[1:-1]), ""]
        return cls("µg/m³", np.insert(rgb, 3, 255, axis=1), np.linspace(0, 1, len(values)), values, labels)

    def of(self, values: ArrayLike) -> NDArray[np.uint8]:
        """[..., 4], transparent for NaN."""
        position = np.interp(np.asarray(values, float), self.values, self.positions)
        shade = (np.nan_to_num(position) * len(self.rgba) + 1e-9).astype(int).clip(max=len(self.rgba) - 1)
        return self.rgba[shade] * np.isfinite(position)[..., None]


@dataclass(frozen=True, eq=False)
class Lines:
    geometries: NDArray[np.object_]  # WGS84
    widths_pt: ArrayLike
    values: NDArray[np.floating] | None = None  # without them, the lines are only for orientation


@dataclass(frozen=True)
class Dot:
    lon: float
    lat: float
    value: float | None = None
    label: str = ""
    small: bool = False


@dataclass(frozen=True, eq=False)
class SheetMap:
    title: str
    subtitle: str
    grid: Grid
    values: NDArray[np.floating]  # [cells]
    key: Key
    boundary: shapely.Geometry
    credits: str
    lines: Sequence[Lines] = ()
    dots: Sequence[Dot] = ()
    dots_are: str = "Station"

    def render(self, form: Form, dpi: int = DPI) -> bytes:
        # It takes half a second to import, which a gateway that draws no such map is spared.
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        style = {"text.parse_math": False, "font.size": 11, "text.color": INK, "pdf.fonttype": 42}
        with _drawing, rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure, file = Figure((WIDTH_IN, HEIGHT_IN)), io.BytesIO()
            subtitle, credits = textwrap.wrap(self.subtitle, 120)[:4], textwrap.wrap(self.credits, 165)[:4]
            figure.text(0.03, 0.97, self.title, size=min(17, 1150 / len(self.title)), weight="bold", va="top")
            figure.text(0.03, 0.922, "\n".join(subtitle), size=10.5, color=FAINT, va="top")
            figure.text(0.03, 0.015, "\n".join(credits), size=7.5, color=FAINT)
            low, high = 0.03 + 0.018 * len(credits), 0.91 - 0.026 * len(subtitle)
            self._draw_map(figure.add_axes((0.03, low, 0.76, high - low)))
            self._draw_key(figure.add_axes((0.82, 0.3, 0.028, 0.48)))
            about = {"Title": self.title, "CreationDate": None} if form == "pdf" else {"Title": self.title}
            figure.savefig(file, format=form, dpi=dpi, metadata=about)
        return file.getvalue()

    def _draw_map(self, axes: "Axes") -> None:
        from matplotlib.collections import LineCollection

        west, south, east, north = cells.bounds_m(self.grid)
        image = self.key.of(cells.to_raster(self.grid, self.values))
        axes.imshow(image, extent=(west, east, south, north), interpolation="nearest")
        outline = Lines(np.array([self.boundary.boundary]), 1.0)
        for each in (*self.lines, outline):
            parts, owner = shapely.get_parts(reproject(each.geometries, WGS84, self.grid.epsg), return_index=True)
            if each.values is not None:  # the highest on top
                order = np.argsort(each.values[owner], kind="stable")
                parts, owner = parts[order], owner[order]
            xy_m, line = shapely.get_coordinates(parts, return_index=True)
            paths = np.split(xy_m, np.flatnonzero(np.diff(line)) + 1)
            colour: Any = (
                (INK, 0.9 if each is outline else 0.35)
                if each.values is None
                else self.key.of(each.values[owner]) / 255
            )
            widths = np.broadcast_to(each.widths_pt, len(each.geometries))[owner]
            axes.add_collection(
                LineCollection(paths, colors=colour, linewidths=widths, capstyle="round"), autolim=False
            )
        self._draw_dots(axes)
        margin_m = 0.02 * max(east - west, north - south)
        axes.set(xlim=(west - margin_m, east + margin_m), ylim=(south - margin_m, north + margin_m))
        axes.set_axis_off()
        _draw_scale(axes, max(east - west, 1.2 * (north - south)) + 2 * margin_m)

    def _draw_dots(self, axes: "Axes") -> None:
        if not self.dots:
            return
        xy_m = self.grid.to_metres([dot.lon for dot in self.dots], [dot.lat for dot in self.dots])
        values = np.array([dot.value for dot in self.dots], float)
        fills = np.where(np.isnan(values)[:, None], 1, self.key.of(values) / 255)
        sizes, edges_pt = np.transpose([(22, 0.5) if dot.small else (75, 1.2) for dot in self.dots])
        axes.scatter(xy_m[:, 0], xy_m[:, 1], sizes, fills, edgecolors=INK, linewidths=edges_pt, zorder=3)
        west, south, east, north = cells.bounds_m(self.grid)
        # A label goes to the right or else to the left, where it hides no other label or labelled dot.
        letter_m = np.array([0.014, 0.028]) * max((east - west) / 1.2, north - south)
        labelled = [index for index in np.argsort(-values, kind="stable") if self.dots[index].label][:MOST_LABELLED]
        taken = xy_m[labelled]
        for index in labelled:
            letters = np.outer(np.arange(len(self.dots[index].label)) + 2, [letter_m[0], 0])
            for side, align in ((1, "left"), (-1, "right")):
                if (np.abs(taken[:, None] - xy_m[index] - side * letters) >= [1.5, 0.9] * letter_m).any(-1).all():
                    taken = np.r_[taken, xy_m[index] + side * letters]
                    box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.85}
                    text, at = self.dots[index].label, (7 * side, -3)
                    axes.annotate(text, xy_m[index], at, textcoords="offset points", ha=align, size=9, bbox=box)
                    break

    def _draw_key(self, axes: "Axes") -> None:
        axes.imshow(self.key.rgba[:, None], origin="lower", extent=(0, 1, 0, 1), aspect="auto", interpolation="nearest")
        axes.yaxis.tick_right()
        axes.set_xticks([])
        named = [index for index, label in enumerate(self.key.labels) if label]
        axes.set_yticks(self.key.positions[named], [self.key.labels[index] for index in named])
        axes.set_title(self.key.heading, loc="left", size=11)
        if self.dots:
            axes.scatter([0.5], [-0.09], 75, "white", edgecolors=INK, clip_on=False, transform=axes.transAxes)
            axes.text(1.4, -0.072, textwrap.fill(self.dots_are, 16), size=10, va="top", transform=axes.transAxes)
        axes.set(xlim=(0, 1), ylim=(0, 1))


def _draw_scale(axes: "Axes", across_m: float) -> None:
    """Below the key, where it hides nothing."""
    unit_m = 10 ** math.floor(math.log10(across_m / 7))
    length_m = max(factor * unit_m for factor in (1, 2, 5) if factor * unit_m <= across_m / 7)
    axes.apply_aspect()
    figure = axes.figure
    width = length_m / np.ptp(axes.get_xlim()) * axes.get_position().width
    bar = {"transform": figure.transFigure, "color": INK, "clip_on": False, "scalex": False, "scaley": False}
    axes.plot([0.82, 0.82, 0.82 + width, 0.82 + width], [0.118, 0.11, 0.11, 0.118], **bar)  # type: ignore[arg-type]
    figure.text(0.82, 0.128, f"{length_m / 1e3:g} km" if length_m >= 1e3 else f"{length_m:g} m", size=10)
    figure.text(0.97, 0.128, "↑ N", size=10, ha="right")


def place(region: str, simulated: bool = False) -> str:
    """A region's name as a title would have it."""
    return region.replace("-", " ").replace("_", " ").title() + " (simulated)" * simulated


def credit_line(about: Mapping[str, Any]) -> str:
    """From a result's provenance."""
    made = f"Made with airgrid on {about['made_at'][:10]}, model {about['model']}, run {about['run'][:8]}."
    return " ".join([*(f"{credit.rstrip('.')}." for credit in about["attribution"]), made])
