"""Line, bar and scatter charts."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.export.picture.drawing import (
    GREY,
    INK,
    PLAIN,
    RULE,
    SMALL,
    STRONG,
    Drawing,
    flow,
    key,
    paragraph,
    stack,
)
from hornbeam.export.picture.fonts import text_width
from hornbeam.export.picture.palette import COLOURS, tint
from hornbeam.export.wording import number

LARGEST = 1e300
"""Values beyond this are left out of charts, like infinity: their differences would overflow."""
_MOST_POINTS = 600


class Series(NamedTuple):
    name: str
    y: np.ndarray
    colour: str = COLOURS[0]
    error: np.ndarray | None = None


def bulk_of(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value that is no outlier: within three times the spread of the middle half."""
    for tail in (0.25, 0.05, 0.01):  # The middle half may all be one value.
        first, last = np.quantile(values, [tail, 1 - tail], method="nearest")
        if last > first:
            reach = (last - first) * 12 * tail
            values = values[(values >= first - reach) & (values <= last + reach)]
            break
    return float(values.min()), float(values.max())


class Axis:
    """Maps values to a length of pixels, and has round values as ticks: round in the largest of `units` that fits."""

    def __init__(
        self,
        title: str,
        values: np.ndarray,
        length: float,
        logarithmic: bool = False,
        label: Callable[[float], str] | None = None,
        units: Sequence[float] = (),
    ) -> None:
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        if high - low <= max(1e-12 * abs(high), 1 / LARGEST):
            low = low - max(abs(low), 1) / 2
            high = high + max(abs(high), 1) / 2
        self.title = title
        self.length = length
        self._transform = np.log if logarithmic else np.asarray
        ends = self._transform([low, high])
        self._low, self._high = ends + np.array([-0.04, 0.04]) * np.ptp(ends)
        if logarithmic:
            steps = [1, 2, 5] if high / low < 1000 else [1]
            ticks = [float(step * 10**power) for power in range(10) for step in steps]
        else:
            rough = (high - low) / 6
            whole = max((unit for unit in units if unit <= rough), default=1.0)
            unit = whole * 10.0 ** math.floor(math.log10(rough / whole))
            step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
            step = max(step, 1) if np.all(values % 1 == 0) and high - low > 1 else step
            ticks = [place * step for place in range(math.floor(low / step), math.ceil(high / step) + 1)]
        digits = 3 + int(math.log10(max(abs(low), abs(high)) / (high - low) + 1))
        inside = (tick for tick in ticks if 0 <= self(tick) <= length)
        self.ticks = {tick: label(tick) if label else number(tick, digits, high >= 1e4) for tick in inside}

    def __call__(self, values: np.ndarray | float) -> np.ndarray:
        return (self._transform(values) - self._low) / (self._high - self._low) * self.length


class Plot:
    """Two axes, and marks between them."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self._x = x
        self._y = y
        self._keys = list[Drawing]()
        self._area = area = Drawing(x.length, y.length + 22)
        for tick, label in y.ticks.items():
            area.line(0, self._up(tick).item(), x.length, self._up(tick).item(), tint(RULE, 0.4))
            area.text(-7, self._up(tick).item(), label, SMALL, "end")
        area.line(0, y.length, x.length, y.length)
        self._margin = 8 + max((text_width(label, SMALL.size) for label in y.ticks.values()), default=0)
        free = -self._margin
        for tick, label in x.ticks.items():
            at = float(x(tick))
            half = text_width(label, SMALL.size) / 2
            if at - half >= free:
                area.line(at, y.length, at, y.length + 4)
                area.text(at, y.length + 14, label, SMALL)
                free = at + half + 8
                area.width = max(area.width, at + half)

    def curve(self, x: np.ndarray, series: Series) -> None:
        """A line, within a band of its error. A long one is thinned to what the pixels can show."""
        known = np.flatnonzero(np.isfinite(series.y))
        _, firsts = np.unique(np.round(self._x(x[known]) / self._x.length * _MOST_POINTS), return_index=True)
        x = x[known[firsts]]
        y = series.y[known[firsts]]
        if series.error is not None:
            error = series.error[known[firsts]]
            band = self._points(np.append(x, x[::-1]), np.append(y + error, (y - error)[::-1]))
            self._area.add("polygon", points=band, fill=series.colour, opacity=0.18)
        self._area.add(
            "polyline", points=self._points(x, y), fill="none", stroke=series.colour, stroke_width=2
        )
        if len(known) <= 20:
            self.dots(x, y, series.colour)
        self.name(series)

    def steps(self, edges: np.ndarray, series: Series) -> None:
        """A level between each two neighbouring edges."""
        points = self._points(edges.repeat(2)[1:-1], series.y.repeat(2))
        self._area.add("polyline", points=points, fill="none", stroke=series.colour, stroke_width=2)
        self.name(series)

    def name(self, series: Series) -> None:
        """Put it in the legend."""
        if series.name:
            self._keys.append(key(series.colour, series.name))

    def ranges(self, x: np.ndarray, lows: np.ndarray, highs: np.ndarray, colour: str) -> None:
        """An upright line at each x."""
        for across, low, high in np.column_stack([self._x(x), self._up(lows), self._up(highs)]).tolist():
            self._area.line(across, low, across, high, colour, stroke_width=1.5)

    def diagonal(self, low: float, high: float) -> None:
        """The line on which y equals x."""
        ends = np.array([low, high])
        self._area.add("polyline", points=self._points(ends, ends), stroke=GREY, stroke_dasharray="4 3")

    def write_below_axis(self, x: float, label: Drawing) -> None:
        self._area.place(label, float(self._x(x)) - label.width / 2, self._y.length + 5)

    def dots(
        self, x: np.ndarray, y: np.ndarray, colour: str = COLOURS[0], opacity: float | None = None
    ) -> None:
        for across, down in zip(self._x(x).tolist(), self._up(y).tolist(), strict=True):
            self._area.add(
                "circle", cx=across, cy=down, r=2.6 if opacity else 3.2, fill=colour, opacity=opacity
            )

    def mark(self, x: float, text: str) -> None:
        at = float(self._x(x))
        self._area.line(at, 0, at, self._y.length, INK, stroke_dasharray="4 3")
        left = at > self._x.length / 2
        self._area.text(at + (-6 if left else 6), 8, text, PLAIN, "end" if left else "start")

    def level(self, y: float) -> None:
        self._area.line(0, self._up(y).item(), self._x.length, self._up(y).item(), GREY)

    def finish(self, heading: str = "") -> Drawing:
        drawing = Drawing()
        width = self._x.length + self._margin
        drawing.place(flow([paragraph(self._y.title, SMALL, width, "start"), *self._keys], 14, width), 0, 0)
        drawing.place(self._area, self._margin, drawing.height + 10)
        if self._x.title:
            title = paragraph(self._x.title, PLAIN, self._x.length)
            drawing.place(title, self._margin + (self._x.length - title.width) / 2, drawing.height + 2)
        if not heading:
            return drawing
        return stack([paragraph(heading, STRONG, width, "start"), drawing], 4, centred=False)

    def _up(self, values: np.ndarray | float) -> np.ndarray:
        return self._y.length - self._y(values)

    def _points(self, x: np.ndarray, y: np.ndarray) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(self._x(x), self._up(y), strict=True))


def line_chart(x: np.ndarray, x_axis: Axis, lines: Sequence[Series], y_title: str, height: float) -> Plot:
    reached = [
        line.y + side * (0 if line.error is None else line.error) for line in lines for side in (-1, 1)
    ]
    plot = Plot(x_axis, Axis(y_title, np.concatenate(reached), height))
    for line in lines:
        plot.curve(x, line)
    return plot


def bar_chart(
    names: Sequence[str],
    values: np.ndarray,
    labels: Sequence[str],
    title: str,
    length: float,
    colour: str = COLOURS[0],
) -> Drawing:
    """Bars from zero, each with its name on the left and its label on the right."""
    texts = [paragraph(name, PLAIN, length * 0.7, "end") for name in names]
    left = max(text.width for text in texts) + 8
    low = min(values.min(), 0)
    high = max(values.max(), 0)
    scale = length / ((high - low) or 1)
    zero = left - low * scale
    rows = []
    for text, value, label in zip(texts, values.tolist(), labels, strict=True):
        row = Drawing()
        end = zero + max(value, 0) * scale + 6
        row.place(text, left - 8 - text.width, 0)
        row.rect(zero + min(value, 0) * scale, text.height / 2 - 7, abs(value) * scale, 14, colour, rx=2)
        row.text(end, text.height / 2, label, SMALL, "start")
        row.width = end + text_width(label, SMALL.size)
        rows.append(row)
    return stack([paragraph(title, SMALL, left + length, "start"), *rows], 5, centred=False)
