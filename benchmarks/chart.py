"""Draw the ratios that `run.py --output FILE` saved: a bar for each operation and peer."""

import argparse
import math
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
from wide import matching

STEPS = {"proba": "probabilities", "path": "pruning path"}
NAMES = {
    "tree": "One tree",
    "pruned": "Cross-validated tree",
    "c45": "C4.5",
    "id3": "ID3",
    "forest": "Random forest",
    "binned": "Binned forest",
    "extra": "Extra trees",
    "oob": "Forest with out-of-bag score",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "boosting": "Gradient boosting",
}
LIBRARIES = {"sklearn": "scikit-learn", "onedal": "oneDAL", "ydf": "YDF"}
BOOSTERS = dict.fromkeys(["lightgbm", "xgboost"], "LightGBM or XGBoost")
# Mid tones, which can be read on white and on black.
INK, FASTER, SLOWER = "#768390", "#2f9e62", "#d9622b"
WIDTH, LEFT, RIGHT, TOP, PITCH = 780, 390, 730, 52, 22


def summary(rows):
    """The geometric mean over the large real tables. Of the two boosting libraries, each table counts the faster."""
    rows = rows[rows.kind == "real"]
    rows = rows.assign(peer=rows.peer.map(LIBRARIES | BOOSTERS))
    ratios = rows.groupby(["operation", "peer", "table"], sort=False).ratio.min()
    means = np.exp(np.log(ratios).groupby(["operation", "peer"], sort=False).mean())
    return means.loc[rows.operation[rows.peer.notna()].unique()]


def _text(x, y, words, anchor="start", more=""):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def draw(means):
    """Bars start at 1x on a logarithmic axis, so twice as fast and twice as slow are equally long."""
    low, high = min(means.min() / 1.6, 0.8), max(means.max(), 2)
    bottom = TOP + PITCH * len(means)

    def place(ratio):
        return LEFT + (RIGHT - LEFT) * math.log(ratio / low) / math.log(high / low)

    title = "How many times as fast Hornbeam is (geometric mean over real tables)"
    parts = [f"<title>{title}</title>", _text(8, 18, title, more=' font-weight="bold"')]
    for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100):
        if low <= tick <= high:
            style = 'stroke-width="2"' if tick == 1 else 'opacity=".25"'
            parts.append(f'<path d="M{place(tick):.0f} {TOP - 4}V{bottom}" stroke="{INK}" {style}/>')
            parts.append(_text(place(tick), TOP - 10, f"{tick}×", "middle"))
    previous = None
    for line, ((operation, peer), ratio) in enumerate(means.items()):
        y, (step, model) = TOP + PITCH * line, operation.split("-")
        start, end = sorted([place(1), place(ratio)])
        if operation != previous:
            parts.append(
                _text(8, y + 13, f"{NAMES[model]}: {STEPS.get(step, step)}", more=' font-weight="bold"')
            )
        colour, previous = FASTER if ratio >= 1 else SLOWER, operation
        parts.append(_text(LEFT - 4, y + 13, peer, "end"))
        parts.append(f'<path d="M{start:.0f} {y + 9}H{end:.0f}" stroke="{colour}" stroke-width="15"/>')
        parts.append(
            _text(end + 6, y + 13, f"{ratio:.0f}×" if ratio >= 9.95 else f"{ratio:.{1 + (ratio < 1)}f}×")
        )
    size = f'width="{WIDTH}" height="{bottom + 8}" viewBox="0 0 {WIDTH} {bottom + 8}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="{INK}">'
    return "\n".join([head, *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON or CSV.")
    parser.add_argument("--operations", nargs="+", default=["*"], metavar="PATTERN", help="Such as 'fit-*'.")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/images/speed.svg")
    arguments = parser.parse_args()
    rows = pd.concat(
        (pd.read_csv if file.suffix == ".csv" else pd.read_json)(file) for file in arguments.files
    )
    rows = rows[rows.operation.isin(matching(rows.operation.unique(), arguments.operations))]
    arguments.output.write_text(draw(summary(rows)), encoding="utf-8")


if __name__ == "__main__":
    main()
