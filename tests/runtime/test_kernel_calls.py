"""What goes into a kernel and comes out of it."""

import enum
import math
import sys
from typing import ClassVar, NamedTuple

import numpy as np
import pytest

from hornbeam.runtime.jit import kernel, routine
from hornbeam.runtime.memory import ArrayAt
from hornbeam.runtime.reference import by_reference, specialise

POINT = np.dtype([("x", np.float64), ("count", np.uint8)])
ENTRY = np.dtype([("address", np.int64), ("n_rows", np.int64), ("n_columns", np.int64)])
matrix_at = ArrayAt("address", np.dtype(np.float32), ("n_rows", "n_columns"))


class Extremes(NamedTuple):
    least: float
    greatest: float


class Side(enum.IntEnum):
    LEFT = 0
    RIGHT = 1


@kernel
def echo(value):
    return value


@kernel
def corner(matrix):
    return matrix[0, -1], matrix.shape, matrix.size


@kernel
def scaled(number, factor=2):
    return number * factor


@pytest.mark.parametrize(
    "value",
    [None, True, False, -(2**63), 0.1, np.uint64(2**64 - 1), np.int8(-3), np.float32(0.1), Side.RIGHT, ()],
    ids=repr,
)
def test_a_value_comes_back_as_it_went_in(value):
    assert echo(value) == value
    assert isinstance(echo(value), bool) == isinstance(value, bool)


def test_tuples_keep_their_lengths_and_classes():
    for value in [(1, 2), (1, 2, 3), (1, 2.5), (1, (True, None))]:
        assert repr(echo(value)) == repr(value)
    assert repr(echo((Extremes(1.0, 2.0), 3))) == "(Extremes(least=1.0, greatest=2.0), 3)"


def test_each_type_and_layout_of_array_is_read_as_what_it_is():
    numbers = np.arange(24).reshape(4, 6)
    frozen = numbers.copy()
    frozen.flags.writeable = False
    others = [numbers.T, numbers[::2, ::-2], numbers.astype(np.float64), numbers.astype(np.uint8), frozen]
    for matrix in [numbers, *others, numbers.view(np.recarray), numbers]:
        assert corner(matrix) == (matrix[0, -1], matrix.shape, matrix.size)


def test_a_record_is_changed_in_place():
    @kernel
    def move(point):
        point.x += point.count

    points = np.array([(1.0, 2), (3.0, 4)], POINT)
    move(points[1])
    assert points.tolist() == [(1.0, 2), (7.0, 4)]


def test_an_array_is_found_by_its_address():
    @kernel
    def second_row_start(entries):
        return matrix_at(entries[0])[1, 0]

    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert second_row_start(np.array([(matrix.ctypes.data, *matrix.shape)], ENTRY)) == 3


def test_keywords_and_defaults():
    assert [scaled(3), scaled(3, 4), scaled(factor=5, number=3)] == [6, 12, 15]
    with pytest.raises(TypeError, match="number"):
        scaled()


def test_what_cannot_be_passed_is_refused():
    with pytest.raises(TypeError, match="not list"):
        echo([1])
    with pytest.raises(OverflowError):
        echo(2**70)


def test_an_error_in_a_routine_reaches_python():
    @routine
    def check(number):
        if number < 0:
            raise ValueError("It is negative.")
        return number

    @kernel
    def checked(number):
        return check(number)

    assert checked(1) == 1
    with pytest.raises(ValueError, match="It is negative"):
        checked(-1)


def test_bounds_are_checked_on_request(monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")

    @kernel
    def item(array, index):
        return array[index]

    assert item(np.arange(3), 2) == 2
    with pytest.raises(IndexError):
        item(np.arange(3), 3)


def test_kernels_made_by_one_function_keep_their_own_constants():
    def adder(step):
        return kernel(lambda number: number + step)

    assert [adder(step)(1) for step in (1, 2)] == [2, 3]


def test_a_function_from_numbas_c_helpers():
    assert kernel(lambda x: math.lgamma(x))(5.0) == pytest.approx(math.log(24))


def test_calls_leak_no_references():
    matrix = np.ones((2, 2))
    watched = [matrix, matrix.dtype, Extremes, NotImplemented]
    counts = []
    for _ in range(3):
        for _ in range(100):
            corner(matrix)
            echo(Extremes(1.0, 2.0))
        counts.append(list(map(sys.getrefcount, watched)))
    assert counts[1] == counts[2]


class Gauge(NamedTuple):
    factor: int
    extremes: Extremes


class PlainGauge(Gauge):
    fixed: ClassVar = {"factor": 0, "extremes.least": 0.0}


@routine
def doubled(number):
    return 2 * number


@routine
def doubled_if_wanted(gauge):
    return doubled(gauge.extremes.greatest) if gauge.factor else 0.0


@routine
def doubled_span(gauge):
    return doubled(gauge.extremes.greatest - gauge.extremes.least)


@kernel
def read_gauge(fields):
    """With a fixed factor, the first call of `doubled` is dead code, and the second must still be linked."""
    gauge = by_reference(fields)
    return doubled_if_wanted(gauge) + doubled_span(gauge)


@pytest.mark.parametrize(
    ("factor", "least", "kind", "expected"),
    [(0, 0.0, PlainGauge, 6), (1, 0.0, Gauge, 12), (0, 1.0, Gauge, 4)],
)
def test_a_tuple_is_specialised_only_if_it_holds_the_fixed_values(factor, least, kind, expected):
    gauge = specialise(Gauge(factor, Extremes(least, 3.0)), PlainGauge)
    assert type(gauge) is kind
    assert read_gauge(gauge) == expected
