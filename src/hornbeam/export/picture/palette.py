"""Colours that stay apart for colour-blind readers, and what they stand for in a tree."""

import functools

import numpy as np

from hornbeam.export.picture.drawing import INK, PLAIN, RULE, Drawing, Style, flow, key, paragraph
from hornbeam.export.wording import number, percent, slot_names, target_name
from hornbeam.model.model import Model

# Seven of Okabe and Ito's colours, then three of Paul Tol's.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"]
COLOURS += ["#332288", "#882255", "#999933"]
# Ever darker.
_RAMP = np.array([(240, 200, 60), (94, 190, 110), (33, 145, 140), (59, 82, 139), (68, 20, 100)])
_HEADING = Style(13, bold=True)


@functools.lru_cache(4096)
def tint(colour: str, strength: float) -> str:
    """The colour mixed with white."""
    return _as_hex(255 - (255 - np.array(list(bytes.fromhex(colour[1:])))) * strength)[0]


def class_colours(shares: np.ndarray) -> list[str]:
    """In class order. Where there are more classes than colours, the rarest share a grey."""
    common = sorted(np.argsort(-shares, kind="stable")[: len(COLOURS)].tolist())
    chosen = dict(zip(common, COLOURS, strict=False))
    return [chosen.get(slot, RULE) for slot in range(len(shares))]


class ClassPalette:
    """A colour for each class of the first output."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.colours = class_colours(model.outputs.split(model.ensemble.trees[0].values[0])[0])
        self._names = slot_names(model)[: len(self.colours)]

    def colours_of(self, values: np.ndarray) -> list[str]:
        return [self.colours[slot] for slot in self._model.choose(values[:, : len(self.colours)]).tolist()]

    def bar(self, values: np.ndarray, spread: float, width: float, height: float) -> Drawing:
        """The classes' shares, end to end."""
        drawing = Drawing(width, height)
        x = 0.0
        for slot in np.flatnonzero(values[: len(self.colours)] > 1e-3):
            tip = f"{self._names[slot]}: {percent(values[slot])}"
            drawing.rect(x, 0, width * values[slot], height, self.colours[slot], tip=tip)
            x += width * values[slot]
        return drawing

    def legend(self, width: float) -> Drawing:
        keys = [
            key(colour, name)
            for colour, name in zip(self.colours, self._names, strict=True)
            if colour != RULE
        ]
        keys += [key(RULE, f"{len(self.colours) - len(keys)} more")] * (RULE in self.colours)
        named = [paragraph(name, _HEADING, width, "start") for name in self._model.outputs.names[:1] if name]
        return flow(named + keys, 14, width)


class NumberPalette:
    """A scale from light to dark over the predictions of the nodes that are shown."""

    def __init__(self, model: Model, shown: list[int]) -> None:
        predictions = model.ensemble.trees[0].values[shown, 0]
        self._low = float(predictions.min())
        self._high = float(predictions.max())
        self._name = slot_names(model)[0] if len(model.outputs.names) > 1 else target_name(model)

    def _positions(self, values: np.ndarray) -> np.ndarray:
        span = self._high - self._low
        return np.clip((values - self._low) / span, 0, 1) if span else np.full(len(values), 0.5)

    def colours_of(self, values: np.ndarray) -> list[str]:
        return _shades(self._positions(values[:, 0]))

    def bar(self, values: np.ndarray, spread: float, width: float, height: float) -> Drawing:
        """The prediction's place on the scale, within a band of its spread."""
        low, middle, high = 3 + (width - 6) * self._positions(values[0] + np.array([-spread, 0, spread]))
        drawing, (colour,) = Drawing(width, height), self.colours_of(values[None])
        drawing.line(0, height / 2, width, height / 2)
        drawing.rect(low, 0, high - low, height, tint(colour, 0.55), rx=height / 2)
        drawing.add(
            "circle", cx=middle, cy=height / 2, r=height / 2 + 0.5, fill=colour, stroke=INK, stroke_width=0.7
        )
        return drawing

    def legend(self, width: float) -> Drawing:
        ramp = Drawing(120, 17)
        for step, shade in enumerate(_shades(np.linspace(0, 1, 30))):
            ramp.rect(4 * step, 3, 4.5, 11, shade)
        low, high = (paragraph(number(end, 4, True), PLAIN, width) for end in (self._low, self._high))
        scale = [low, ramp, high] if self._high > self._low else []
        return flow([paragraph(self._name, _HEADING, width, "start"), *scale], 8, width)


Palette = ClassPalette | NumberPalette


def palette_for(model: Model, shown: list[int]) -> Palette:
    return ClassPalette(model) if model.outputs.classes else NumberPalette(model, shown)


def _shades(positions: np.ndarray) -> list[str]:
    stops = np.linspace(0, 1, len(_RAMP))
    return _as_hex(np.column_stack([np.interp(positions, stops, channel) for channel in _RAMP.T]))


def _as_hex(colours: np.ndarray) -> list[str]:
    """From rows of red, green and blue."""
    return ["#" + digits for digits in colours.round().astype(np.uint8).tobytes().hex(" ", 3).split()]
