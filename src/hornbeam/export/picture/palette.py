"""Colours that stay apart for colour-blind readers, and what they stand for in a tree."""

import functools
from collections.abc import Callable

import numpy as np

from hornbeam.export.picture.drawing import PAPER, PLAIN, RULE, Drawing, Style, flow, key, paragraph
from hornbeam.export.wording import digits_to_tell_apart, event_name, number, percent, slot_names
from hornbeam.model.figures import NodeFigures
from hornbeam.model.model import Model

# Seven of Okabe and Ito's colours, then three of Paul Tol's.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"]
COLOURS += ["#332288", "#882255", "#999933"]
EVENT_COLOUR = "#b83c00"
# Each runs ever darker, but stays light enough for dark text.
_WARM = np.array([(255, 252, 245), (254, 227, 180), (252, 184, 120), (242, 128, 88)])
_COOL = np.array([(252, 253, 235), (205, 236, 200), (140, 205, 205), (96, 160, 220)])
_HEADING = Style(13, bold=True)


@functools.lru_cache(4096)
def tint(colour: str, strength: float) -> str:
    """The colour mixed with white."""
    return _as_hex(255 - (255 - _channels(colour)) * strength)[0]


@functools.lru_cache(4096)
def darker(colour: str, brightness: float) -> str:
    return _as_hex(_channels(colour) * brightness)[0]


def class_colours(shares: np.ndarray) -> list[str]:
    """In class order. Where there are more classes than colours, the rarest share a grey."""
    common = sorted(np.argsort(-shares, kind="stable")[: len(COLOURS)].tolist())
    chosen = dict(zip(common, COLOURS, strict=False))
    return [chosen.get(slot, RULE) for slot in range(len(shares))]


class ClassPalette:
    """A colour for each class of the first output. Only leaves are filled."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.colours = class_colours(model.outputs.split(model.ensemble.trees[0].values[0])[0])
        self._names = slot_names(model)[: len(self.colours)]

    def colours_of(self, values: np.ndarray) -> list[str]:
        return [self.colours[slot] for slot in self._model.choose(values[:, : len(self.colours)]).tolist()]

    def paint(self, colour: str, is_split: bool) -> tuple[str, str, str]:
        """A box's fill, its border, and the edge that leads to it."""
        edge = tint(colour, 0.65)
        return (PAPER, RULE, edge) if is_split else (tint(colour, 0.13), colour, edge)

    def bar(self, shares: np.ndarray, width: float, height: float) -> Drawing:
        """The classes' shares, end to end."""
        drawing = Drawing(width, height)
        x = 0.0
        for slot in np.flatnonzero(shares[: len(self.colours)] > 1e-3):
            tip = f"{self._names[slot]}: {percent(shares[slot])}"
            drawing.rect(x, 0, width * shares[slot], height, self.colours[slot], tip=tip)
            x += width * shares[slot]
        return drawing

    def legend(self, width: float) -> Drawing:
        pairs = zip(self.colours, self._names, strict=True)
        keys = [key(colour, name) for colour, name in pairs if colour != RULE]
        if RULE in self.colours:
            keys.append(key(RULE, f"{len(self.colours) - len(keys)} more"))
        named = [paragraph(name, _HEADING, width, "start") for name in self._model.outputs.names[:1] if name]
        return flow(named + keys, 14, width)


class ScalePalette:
    """Shades from light to dark, over the rates or the predictions of the nodes that are shown."""

    def __init__(self, name: str, shown: np.ndarray, write: Callable[[float], str], ramp: np.ndarray) -> None:
        self._name = name
        self._low = float(shown.min())
        self._high = float(shown.max())
        self._write = write
        self._ramp = ramp
        # Most nodes of a rare event lie near the bottom of the scale, so that part is stretched.
        self._power = 0.6 if ramp is _WARM and np.median(shown) < self._low * 0.7 + self._high * 0.3 else 1.0

    def colours_of(self, figures: np.ndarray) -> list[str]:
        span = self._high - self._low
        positions = np.clip((figures - self._low) / span, 0, 1) if span else np.full(len(figures), 0.3)
        stops = np.linspace(0, 1, len(self._ramp))
        channels = [np.interp(positions**self._power, stops, channel) for channel in self._ramp.T]
        return _as_hex(np.column_stack(channels))

    def paint(self, colour: str, is_split: bool) -> tuple[str, str, str]:
        """A box's fill, its border, and the edge that leads to it."""
        return colour, darker(colour, 0.8 if is_split else 0.5), darker(colour, 0.88)

    def legend(self, width: float) -> Drawing:
        name = paragraph(self._name, _HEADING, width, "start")
        if self._high == self._low:
            return name
        ramp = Drawing(120, 17)
        for step, shade in enumerate(self.colours_of(np.linspace(self._low, self._high, 30))):
            ramp.rect(4 * step, 3, 4.5 if step < 29 else 4, 11, shade)
        ramp.rect(0, 3, 120, 11, "none", stroke=RULE, stroke_width=0.6)
        low, high = (paragraph(self._write(end), PLAIN, width) for end in (self._low, self._high))
        return flow([name, low, ramp, high], 8, width)


Palette = ClassPalette | ScalePalette


def event_palette(model: Model, figures: NodeFigures, event: int, rates: np.ndarray) -> ScalePalette:
    is_counted = not np.isnan(figures.rates[0, event])
    name = (
        f"Share of {figures.row_name}s with" if is_counted else f"{figures.adjustment.capitalize()} share of"
    )
    return ScalePalette(f"{name} {event_name(model, event)}", rates, percent, _WARM)


def number_palette(model: Model, figures: NodeFigures, predictions: np.ndarray) -> ScalePalette:
    write = functools.partial(number, digits=digits_to_tell_apart(model), commas=True)
    name = slot_names(model)[0]
    if figures.exposure is not None:
        return ScalePalette(f"{name} for each unit of exposure", predictions, write, _WARM)
    return ScalePalette(name, predictions, write, _COOL)


def _channels(colour: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(colour[1:])))


def _as_hex(colours: np.ndarray) -> list[str]:
    """From rows of red, green and blue."""
    return ["#" + digits for digits in colours.round().astype(np.uint8).tobytes().hex(" ", 3).split()]
