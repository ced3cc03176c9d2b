"""The rows that a tree's tests are chosen on.

A row is drawn with a chance that grows with its gradient, and then counts for the rows that it stands for. So a
third of the rows tell nearly as much as all (Ibragimov and Gusev's minimal variance sampling, simplified).
"""

from typing import NamedTuple

import numpy as np

from hornbeam.learn.auto.descent import Descent
from hornbeam.learn.boosting.histogram.sums import add_up
from hornbeam.learn.boosting.histogram.workspace import Workspace
from hornbeam.learn.boosting.losses.classification import class_derivatives
from hornbeam.runtime.jit import inline, routine, signed, unsigned
from hornbeam.runtime.random import draw, draw_below

_CERTAIN = 2**24  # A chance of 1, as an integer.
_EVEN_SHARE = 0.4  # Of the draws, which go to all rows alike.


class Sample(NamedTuple):
    words: np.ndarray  # `Bins.words` of all the training rows.
    gradients: np.ndarray  # By training row, for several classes.
    hessians: np.ndarray
    chances: np.ndarray
    rows: np.ndarray


def new_sample(words: np.ndarray) -> Sample:
    n_rows = words.shape[1]
    gradients, hessians = np.empty((2, n_rows))
    return Sample(words, gradients, hessians, np.empty(n_rows, np.int32), np.empty(n_rows + 1, np.uint32))


@routine
def draw_sample(sample: Sample, descent: Descent, work: Workspace, seed: int) -> None:
    """Fill a grower's rows. Any that are left over get no hessian, and so are not counted."""
    gradients = descent.gradients[0]
    hessians = descent.hessians[0]
    if len(descent.gradients) > 1:
        gradients = sample.gradients
        hessians = sample.hessians
        _oppose_classes(descent, draw(seed, 0), gradients, hessians)
    size = len(work.gradients)
    _set_chances(sample, gradients, add_up(gradients, hessians).absolute_gradient, size)
    n_drawn = min(_draw_rows(sample.chances, draw(seed, 1), sample.rows), size)
    rows = sample.rows[:n_drawn]
    for group in range(len(sample.words)):
        source = sample.words[group]
        words = work.bins.words[group]
        for i in range(n_drawn):
            words[i] = source[rows[i]]
    for i in range(n_drawn):
        stands_for = _CERTAIN / sample.chances[rows[i]]
        work.gradients[i] = stands_for * gradients[rows[i]]
        work.hessians[i] = stands_for * hessians[rows[i]]
    for i in range(n_drawn, size):
        work.gradients[i] = work.hessians[i] = 0.0


@inline
def _oppose_classes(descent: Descent, seed: int, gradients: np.ndarray, hessians: np.ndarray) -> None:
    """The derivatives of one score that sets a random half of the classes against the others."""
    n_classes = len(descent.gradients)
    first = draw_below(seed, -1, n_classes)
    opponent = (first + 1 + draw_below(seed, -2, n_classes - 1)) % n_classes
    for row in range(len(gradients)):
        gradients[row] = hessians[row] = 0.0
    for score in range(n_classes):
        if score == first or (score != opponent and draw(seed, score) & 1):
            for row in range(len(gradients)):
                gradients[row] += descent.gradients[score, row]
                hessians[row] += descent.predictions[score, row]
    for row in range(len(gradients)):
        hessians[row] = descent.weights[row] * class_derivatives(hessians[row], False)[1]


@inline
def _set_chances(sample: Sample, gradients: np.ndarray, absolute_sum: float, size: int) -> None:
    least = _CERTAIN * _EVEN_SHARE * size / len(gradients) + 1
    slope = _CERTAIN * (1 - _EVEN_SHARE) * size / max(absolute_sum, 1e-250)
    chances = sample.chances
    for row in range(len(gradients)):
        chances[row] = np.int32(min(least + slope * abs(gradients[row]), float(_CERTAIN)))


@inline
def _draw_rows(chances: np.ndarray, seed: int, rows: np.ndarray) -> int:
    """Add up the chances from a random start, and draw each row at which the sum passes a whole number.

    Even so, equal chances would draw only a few different samples. So each short run of rows starts afresh.
    """
    n_drawn = 0
    for start in range(0, len(chances), 16):
        reached = n_drawn * _CERTAIN + draw_below(seed, start, _CERTAIN)
        for row in range(unsigned(start), unsigned(min(start + 16, len(chances)))):
            rows[unsigned(n_drawn)] = row
            reached += signed(chances[row])
            n_drawn = reached >> 24
    return n_drawn
