"""y, checked and made into numbers, with each row's weight."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.data.cells import Cells, Coded, Numbers, from_array, ordered_column
from hornbeam.data.frames import as_columns
from hornbeam.data.ranking import rank
from hornbeam.data.schema import Column, Kind, is_missing
from hornbeam.data.table import as_array, is_sparse
from hornbeam.data.weights import read_weights, refuse_spread, rescale
from hornbeam.runtime.errors import InputError, InputWarning, Phrase, warn_caller

MAX_CLASSES = 10_000
_CLASSES_ALWAYS_ALLOWED = 1_000
_MANY = 20  # Rows or classes: with no more, a target says little of what it is.
MAX_TARGET = 1e140  # Sums of squares stay finite.
_A_REGRESSOR = Phrase("a regressor", "--task regression")


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a model predicts. A node's value has a slot for each class of each output, or for each output."""

    names: tuple[str | None, ...]
    classes: tuple[np.ndarray, ...] = ()
    """Each output's labels, sorted. Empty for regression."""

    @property
    def first_slots(self) -> list[int]:
        """Where each output's slots begin, and last, how many there are."""
        sizes = [len(labels) for labels in self.classes] or [1] * len(self.names)
        return [0, *itertools.accumulate(sizes)]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Node values, as one array for each output."""
        return np.split(values, self.first_slots[1:-1], axis=-1) if len(self.names) > 1 else [values]


@dataclass
class Targets:
    outputs: Outputs
    y: np.ndarray
    """(rows, outputs) floats: the number itself, or the slot of the class."""
    weights: np.ndarray
    exposure: np.ndarray | None = None
    """By row, if y holds rates. The weights then include it."""

    @property
    def rows(self) -> np.ndarray:
        """The rows that count."""
        return (self.weights != 0).nonzero()[0].astype(np.uint32)

    def take(self, rows: np.ndarray) -> "Targets":
        exposure = None if self.exposure is None else self.exposure[rows]
        return Targets(self.outputs, self.y.take(rows, axis=0), self.weights[rows], exposure)

    def under_weights(self, weights: np.ndarray) -> "Targets":
        return Targets(self.outputs, self.y, weights, self.exposure)

    def per_exposure(self, exposure: np.ndarray) -> "Targets":
        """Counts as rates. Weighted by their exposure, these have the same Poisson deviance."""
        with np.errstate(over="ignore"):
            rates = self.y / exposure[:, None]
        if not np.abs(rates).max() <= MAX_TARGET:
            raise InputError(
                "{y} over {exposure} is beyond the limit {limit} in {row}.",
                limit=MAX_TARGET,
                row=np.abs(rates).max(axis=1).argmax(),
            )
        weights = self.weights * exposure
        refuse_spread(weights, "exposure")
        return Targets(self.outputs, rates, rescale(weights), np.ascontiguousarray(exposure))

    @property
    def amounts(self) -> np.ndarray:
        """y as it was given: rates are counts again, and whole ones exactly so."""
        if self.exposure is None:
            return self.y
        counts = self.y * self.exposure[:, None]
        whole = np.rint(counts)
        return np.where(np.abs(counts - whole) <= 1e-14 * whole, whole, counts)

    def under(self, outputs: Outputs) -> "Targets":
        """The same rows with their classes numbered as in a fitted model. One that it lacks is -1."""
        if len(outputs.names) != len(self.outputs.names):
            raise ValueError(
                f"y has {len(self.outputs.names)} outputs, but the model has {len(outputs.names)}."
            )
        if not outputs.classes:
            return Targets(outputs, self.y, self.weights, self.exposure)
        slots = []
        for own, fitted, first in zip(
            self.outputs.classes, outputs.classes, outputs.first_slots, strict=False
        ):
            places = find_classes(fitted, own.tolist())
            if max(places) < 0 and isinstance(own[0], str) != isinstance(fitted[0], str):
                raise ValueError(f"y holds labels like {own[0]!r}, but the classes are like {fitted[0]!r}.")
            slots += [first + place if place >= 0 else -1 for place in places]
        return Targets(outputs, np.array(slots, float)[self.y.astype(np.intp)], self.weights)


def one_or_list(by_output: list[Any]) -> Any:
    """As users get it: a list only for several outputs."""
    return by_output[0] if len(by_output) == 1 else by_output


def find_classes(classes: np.ndarray, labels: Iterable[Any]) -> list[int]:
    """The place of the class that equals each label, or -1. Labels match as categories do."""
    column = ordered_column("y", list(classes))
    codes = (None if is_missing(label) else column.find(label) for label in labels)
    return [-1 if code is None else int(code) for code in codes]


def read_targets(
    y: Any, sample_weight: Any, n_rows: int, classify: bool, class_weight: Any = None
) -> Targets:
    columns, dtype = _open(y)
    names = tuple(name for name, _ in columns)
    numbers = []
    classes = []
    for _, cells in columns:
        if (length := len(cells)) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {length}: their lengths must be the same.")
        if classify:
            codes, labels = _encode_labels(cells, dtype)
            numbers.append(codes)
            classes.append(labels)
        else:
            numbers.append(_read_numbers(cells))
    outputs = Outputs(names, tuple(classes))
    stacked = np.empty((n_rows, len(numbers)))
    for output, (values, first_slot) in enumerate(zip(numbers, outputs.first_slots, strict=False)):
        stacked[:, output] = values + first_slot if classify else values
    targets = Targets(outputs, stacked, read_weights(sample_weight, n_rows))
    if class_weight is not None:
        targets.weights = rescale(targets.weights * class_factors(class_weight, targets, targets.weights))
    return targets


def warn_of_quantities(targets: Targets) -> None:
    """Of classes that look like a number to predict, such as prices: many, and too rare to learn."""
    outputs = targets.outputs
    n_rows = len(targets.y)
    for output, labels in enumerate(outputs.classes):
        if n_rows <= _MANY or len(labels) <= min(_MANY, n_rows // 2):
            continue
        n_single = np.count_nonzero(np.bincount(targets.y[:, output].astype(np.intp)) == 1)
        are_amounts = labels.dtype.kind in "iuf" and not _are_codes(labels)
        if 2 * len(labels) > n_rows + 1 or (are_amounts and 10 * n_single >= len(labels)):
            warning = InputWarning(
                "{y} has {count:,} classes in {n_rows:,} rows, and {n_single:,} of them have one row. "
                "If it is a number to predict, use {regressor}.",
                count=len(labels),
                n_rows=n_rows,
                n_single=n_single,
                regressor=_A_REGRESSOR,
            )
            return warn_caller(warning)


def _are_codes(labels: np.ndarray) -> bool:
    """Whether these sorted whole numbers count up from 0 or 1, as an encoder's do."""
    return labels[0] in (0, 1) and labels[-1] - labels[0] == len(labels) - 1


def _open(y: Any) -> tuple[list[tuple[str | None, Cells]], np.dtype | None]:
    """The columns of y, and the NumPy type that its labels should come back as, if it has one."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise ValueError(f"y must be the column itself, not its name: pass table[{y!r}], and drop it from X.")
    if not isinstance(y, np.ndarray) and (columns := as_columns(y)):
        return columns, None
    array = y.toarray() if is_sparse(y) else as_array(y, "y")
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ValueError(f"y must be a column or a table of columns, but has the shape {array.shape}.")
    outputs = array.T if array.ndim == 2 else [array]
    return [(None, from_array("y", values)) for values in outputs], array.dtype


def _refuse_missing(missing: np.ndarray) -> None:
    if count := np.count_nonzero(missing):
        raise InputError(
            "{y} has {count} missing {value} (NaN or empty), the first in {row}. Leave those rows out.",
            count=count,
            value="value" if count == 1 else "values",
            row=np.argmax(missing),
        )


def _read_numbers(cells: Cells) -> np.ndarray:
    if isinstance(cells, Coded):
        try:
            values = np.array([np.nan if is_missing(v) else float(v) for v in [*cells.distinct, np.nan]])
        except (OverflowError, TypeError, ValueError) as error:
            raise InputError(
                "A regressor needs numbers in {y} ({error}). Use a classifier.", error=error
            ) from None
        values = values[cells.codes]
    elif cells.kind.scale is Kind.NUMBER:
        values = cells.values.astype(np.float64)
    else:
        raise InputError("A regressor needs numbers in {y}, but its kind is: {kind}.", kind=cells.kind)
    if not np.abs(values).max() <= MAX_TARGET:
        _refuse_missing(np.isnan(values))
        row = np.argmax(np.abs(values))
        raise InputError(
            "{y} holds {value} in {row}: infinity, or beyond the limit {limit}.",
            value=values[row],
            row=row,
            limit=MAX_TARGET,
        )
    return values


def _encode_labels(cells: Cells, dtype: np.dtype | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class as a number, and the labels in the type that they came in."""
    if isinstance(cells, Coded):
        column = cells.describe("y", True)
        codes = cells.encode(column)
        _refuse_missing(np.isnan(codes))
        present = [cells.distinct[place] for place in np.flatnonzero(np.bincount(cells.codes))]
        originals = {column.encode(value): value for value in present}
        labels = np.fromiter((originals[code] for code in range(len(column.levels))), object)
        if dtype is not None or not isinstance(column.levels[-1], str):
            labels = np.array(labels.tolist(), dtype)
    else:
        codes, labels = _encode_numbers(cells)
    if len(labels) > MAX_CLASSES:
        raise InputError(
            "{y} has {count:,} classes; the limit is {limit:,}. To predict a number, use {regressor}.",
            regressor=_A_REGRESSOR,
            count=len(labels),
            limit=MAX_CLASSES,
        )
    if len(labels) > max(_CLASSES_ALWAYS_ALLOWED, len(codes) // 2):
        raise InputError(
            "{y} has {count:,} classes in {n_rows:,} rows, so few have two rows. To predict a number, "
            "use {regressor}.",
            regressor=_A_REGRESSOR,
            count=len(labels),
            n_rows=len(codes),
        )
    return codes.astype(np.intp), labels


def _encode_numbers(cells: Numbers) -> tuple[np.ndarray, np.ndarray]:
    _refuse_missing(cells.values != cells.values)
    if cells.source is not None:
        labels, codes = np.unique(cells.source, return_inverse=True)
        return codes, labels
    codes, levels = rank(cells.values)
    if cells.kind is Kind.NUMBER and not np.all(np.isfinite(levels) & (levels == np.floor(levels))):
        raise InputError(
            "{opening}A classifier needs classes, but {y} holds fractions or infinity. "
            "To predict a number, use {regressor}.",
            opening=Phrase("Unknown label type: continuous. ", ""),  # As scikit-learn's checks expect.
            regressor=_A_REGRESSOR,
        )
    if cells.kind.scale is not Kind.NUMBER:
        return codes, np.array([Column("y", cells.kind).decode(level) for level in levels], object)
    became_floats = cells.values.dtype.kind == "f" and cells.kind is not Kind.NUMBER
    if became_floats:
        return codes, levels.astype(bool if cells.kind is Kind.BOOLEAN else int)
    return codes, levels.astype(cells.values.dtype)


def class_factors(class_weight: Any, targets: Targets, weights: np.ndarray) -> np.ndarray:
    """Each row's factor from `class_weight`: "balanced", a dict by label, or a list of dicts by output."""
    classes = targets.outputs.classes
    codes = (targets.y - targets.outputs.first_slots[:-1]).astype(np.intp).T
    if isinstance(class_weight, str):
        class_weight = [class_weight] * len(classes)
    elif isinstance(class_weight, Mapping):
        class_weight = [class_weight]
    if len(class_weight) != len(classes):
        raise ValueError(f"class_weight needs one dict for each of the {len(classes)} outputs.")
    factors = np.ones(len(weights))
    for given, row_classes, labels in zip(class_weight, codes, classes, strict=True):
        if isinstance(given, str):
            totals = np.bincount(row_classes, weights, len(labels))
            by_class = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        else:
            by_class = _weights_by_class(given, labels)
        with np.errstate(over="ignore"):
            factors *= by_class[row_classes]
    with np.errstate(over="ignore", invalid="ignore"):
        refuse_spread(weights * factors, "class_weight")
    return factors


def _weights_by_class(given: Mapping[Any, float], classes: np.ndarray) -> np.ndarray:
    places = dict(zip(given, find_classes(classes, given), strict=True))
    by_place = {place: given[label] for label, place in places.items() if place >= 0}
    unknown = [label for label, place in places.items() if place < 0]
    # A fold may lack a class, so an unknown label is a mistake only if a known one goes without.
    if unknown and len(by_place) < len(classes):
        raise InputError(
            "{class_weight} names {value}, but the classes are {known}.",
            value=sorted(unknown, key=str),
            known=classes.tolist(),
        )
    weights = np.array([by_place.get(place, 1.0) for place in range(len(classes))], np.float64)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("{class_weight} must be finite and not negative.")
    return weights
