"""A finished picture, for a notebook or a file."""

import os
import unicodedata
import warnings
from pathlib import Path
from typing import Any

from hornbeam.data.atomic import replace_file
from hornbeam.export.picture.drawing import PAPER, PLAIN, Drawing, framed
from hornbeam.runtime.extras import import_extra

_MOST_PIXELS = 64e6
_LONGEST_SIDE = 32_000  # Many viewers open nothing longer.
_NO_CHARACTER = "\U00030f00"  # Hardly any font has it, so it shows how a missing glyph is drawn.


class Picture:
    """It shows in a notebook. `svg` is its text, and `save` writes it to a file."""

    def __init__(self, drawing: Drawing, description: str) -> None:
        page = framed(drawing, 18, 16, PAPER)
        self.width = page.width
        self.height = page.height
        self._description = description
        self.svg = page.to_svg(role="img", aria_label=description)

    def __repr__(self) -> str:
        return f"<Picture: {self._description}. Use .save() with a .svg, .png or .pdf path.>"

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, path: str | os.PathLike[str], scale: float = 2.0) -> None:
        """Write a .svg, .png or .pdf file. A PNG has `scale` pixels for each of the SVG's, up to 64 million."""
        match Path(path).suffix.lower():
            case ".svg":
                data = self.svg.encode()
            case ".pdf":
                data = self._converter().svg_to_pdf(self.svg)
            case ".png":
                if not scale > 0:
                    raise ValueError(f"scale must be above 0, not {scale!r}.")
                by_area = (_MOST_PIXELS / (self.width * self.height)) ** 0.5
                scale = min(scale, by_area, _LONGEST_SIDE / max(self.width, self.height))
                data = self._converter().svg_to_png(self.svg, scale=scale)
            case _:
                raise ValueError(
                    f"A picture is saved as .svg, .png or .pdf, which {os.fspath(path)!r} is not."
                )
        with replace_file(path) as file:
            file.write(data)

    def _converter(self) -> Any:
        vl_convert = import_extra("vl_convert", "pictures", "Saving a PNG or PDF")

        def render(character: str) -> bytes:
            drawing = Drawing(30, 30)
            drawing.text(15, 15, character, PLAIN)
            return vl_convert.svg_to_png(drawing.to_svg())

        by_script = {unicodedata.name(c, "?").split()[0]: c for c in sorted(set(self.svg)) if c > "\u052f"}
        if lacking := [c for c in by_script.values() if c.isalpha() and render(c) == render(_NO_CHARACTER)]:
            warnings.warn(
                f"No installed font has {', '.join(lacking)}, so such text will be drawn as boxes. "
                "Install one, such as Noto Sans CJK for Chinese, or save as .svg.",
                stacklevel=3,
            )
        return vl_convert
