"""Time is served in windows, each computed from the readings around it and from no others."""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from models.field.inputs import History, Places
from models.missing import Integers, Mask

# Of so many days, one picks the weights and another decides whether a model goes live. The calendar fixes both, so no
# version has seen the newest of the days on which versions are compared.
HELD_OUT_EVERY = 8
GATE_DAYS = 24


@dataclass(frozen=True)
class Window:
    """The hours that are served together, and the margins that are read with them."""

    before_h: int
    served_h: int
    after_h: int

    @property
    def span_h(self) -> int:
        return self.before_h + self.served_h + self.after_h

    def served(self, margin_h: int = 0) -> slice:
        """Within the span."""
        return slice(max(self.before_h - margin_h, 0), min(self.before_h + self.served_h + margin_h, self.span_h))

    def count(self, history: History) -> int:
        """How many consecutive windows a history holds, with their margins."""
        windows, rest = divmod(len(history.readings) - self.before_h - self.after_h, self.served_h)
        if windows < 1 or rest:
            raise ValueError(f"{len(history.readings)} hours are no whole number of {self}.")
        return windows

    def inner(self, series: NDArray) -> NDArray:
        """The hours of consecutive windows without their outer margins."""
        return series[self.before_h : len(series) - self.after_h]

    def stack(self, series: NDArray) -> NDArray:
        """[hours, ...] as overlapping [windows, span, ...]."""
        return np.moveaxis(sliding_window_view(series, self.span_h, axis=0)[:: self.served_h], -1, 1)

    def around(self, history: History, first_hour: int, windows: int = 1) -> History:
        """The hours that consecutive windows rest on."""
        return history.between(first_hour - self.before_h, first_hour + windows * self.served_h + self.after_h)

    def padded(self, history: History) -> History:
        """With room for a window around any of its hours."""
        return history.between(history.first_hour - self.span_h, history.end_hour + self.span_h)


DAY = Window(before_h=48, served_h=24, after_h=24)


@dataclass(frozen=True, eq=False)
class Query:
    """What a model is asked: some places in some hours, given a history of whole windows with their margins."""

    history: History
    places: Places
    hours: slice = field(default_factory=lambda: slice(None))  # counted from the first that is served
    stations: Integers | None = None  # [N]: each place's index among the history's stations, or -1
    window: Window = DAY

    @property
    def wanted(self) -> Integers:
        return np.arange(self.window.count(self.history) * self.window.served_h)[self.hours]

    @property
    def first_served_hour(self) -> int:
        return self.history.first_hour + self.window.before_h

    @property
    def station_of_place(self) -> Integers:
        return np.full(len(self.places), -1) if self.stations is None else self.stations


def held_out(hours: Integers) -> Mask:
    """Which hours since 1970 are for validation."""
    return hours // DAY.served_h % HELD_OUT_EVERY == 0


def gate_days(history: History) -> Integers:
    """The first hours of the days that no training sees."""
    days = np.unique(history.measured_hours // DAY.served_h)
    return DAY.served_h * days[days % HELD_OUT_EVERY == HELD_OUT_EVERY // 2][-GATE_DAYS:]
