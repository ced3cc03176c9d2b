"""The vector operations against NumPy, both compiled and as plain Python."""

import operator

import numpy as np
import pytest

from hornbeam.runtime import bits, lanes, simd
from hornbeam.runtime.jit import kernel
from hornbeam.runtime.kernels.interpreter import interpret
from hornbeam.runtime.simd import load, load_octet, store

FLOATS = np.array([1.5, -2.0, 0.0, np.inf, 3.25, np.nan, -0.5, 7.0, 1.5, 4.0, -0.0, 1e300, np.nan, 2, -3, 9])
INTEGERS = np.array([5, -7, 0, 2**31 - 1, 12, -(2**31), 3, 100, 5, 1, 7, 2, 31, 4, 0, 6], np.int32)
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=[kernel, interpret], ids=["compiled", "interpreted"])
def run(request):
    return lambda function, *arguments: request.param(function)(*arguments)


@pytest.mark.parametrize(
    ("numbers", "names"),
    [
        (FLOATS, ["add", "sub", "mul", "truediv", "iadd", *COMPARISONS]),
        (INTEGERS, ["add", "sub", "mul", "and_", "or_", "xor", "lshift", "rshift", "ior", *COMPARISONS]),
    ],
    ids=["floats", "integers"],
)
def test_operators_work_lane_by_lane_and_spread_a_plain_number(run, numbers, names):
    def applier(operation):
        def apply(numbers, results):
            store(results, 0, operation(load_octet(numbers, 0), load_octet(numbers, 8)))
            store(results, 8, operation(load_octet(numbers, 0), numbers[9]))
            store(results, 16, operation(numbers[0], load_octet(numbers, 8)))

        return apply

    for name in names:
        operation = getattr(operator, name)
        pairs = [(numbers[:8], numbers[8:]), (numbers[:8], numbers[9]), (numbers[0], numbers[8:])]
        results = np.empty(24, numbers.dtype)
        run(applier(operation), numbers, results)
        expected = np.concatenate([operation(a.copy(), b) for a, b in pairs])
        np.testing.assert_array_equal(results, expected, name)


def test_mixed_types_take_the_wider_or_the_float(run):
    def mix(integers, floats):
        small = lanes.convert(load(floats, 0), np.float32)
        return (
            lanes.lanes(load(integers, 0) * 0.5),
            lanes.lanes(load(integers, 0) + load(floats, 0)),
            lanes.lanes(small * 0.1),
            lanes.lanes(lanes.convert(lanes.quad(1.9, -1.9, 0, 2**40), np.int64) + load(integers, 0)),
        )

    integers = INTEGERS[:4]
    floats = FLOATS[:4]
    expected = [
        integers * 0.5,
        integers + floats,
        floats.astype(np.float32) * np.float32(0.1),
        np.array([1, -1, 0, 2**40]) + integers,
    ]
    np.testing.assert_array_equal(run(mix, INTEGERS, FLOATS), expected)


def test_choices_take_the_second_operand_where_either_is_nan(run):
    def choose(numbers):
        a = load_octet(numbers, 0)
        b = load_octet(numbers, 8)
        return (
            lanes.lanes(lanes.maximum(a, b)),
            lanes.lanes(lanes.minimum(a, b)),
            lanes.lanes(lanes.where(a > 1, b, 0)),
        )

    a, b = np.split(FLOATS, 2)
    expected = [np.where(a > b, a, b), np.where(a < b, a, b), np.where(a > 1, b, 0)]
    np.testing.assert_array_equal(run(choose, FLOATS), expected)


def test_a_window_of_bytes_gives_a_bit_for_each(run):
    def find(codes):
        found = lanes.bits_of(simd.load_window(codes, 1) < 0)
        return bits.count_ones(found), found & 0xFF

    codes = np.zeros(66, np.uint8)
    codes[[0, 3, 64, 65]] = 200
    assert run(find, codes) == (2, 0b100)


def test_plain_numbers_pass_through_the_same_functions(run):
    def choose(a, b):
        return lanes.maximum(a, b), lanes.minimum(a, b), lanes.where(a < b, a, b), lanes.bits_of(a < b)

    assert run(choose, 2, 3.5) == (3.5, 2.0, 2.0, 1)


@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_sums_and_extremes_across_lanes(run, dtype):
    def across(numbers):
        octet = load_octet(numbers, 1)
        return (
            lanes.lane_sum(octet),
            lanes.lane_max(octet),
            lanes.lane_min(octet),
            lanes.lane_sum(load(numbers, 0)),
        )

    for numbers in np.random.default_rng(0).integers(-99, 99, (5, 9)).astype(dtype):
        octet = numbers[1:]
        assert run(across, numbers) == (octet.sum(), octet.max(), octet.min(), numbers[:4].sum())


def test_truths_become_bits_and_back(run):
    def round_trip(number):
        truths = lanes.lanes_in(number)
        return lanes.lanes(lanes.where(truths, lanes.lane_numbers(), lanes.octet(-1))), lanes.bits_of(truths)

    assert run(round_trip, 0b10000110) == ((-1, 1, 2, -1, -1, -1, -1, 7), 0b10000110)


def test_roots_and_logarithms(run):
    def apply(numbers, roots, logarithms):
        for start in range(0, len(numbers), 8):
            store(roots, start, lanes.sqrt(load_octet(numbers, start)))
            store(logarithms, start, lanes.log(load_octet(numbers, start)))

    numbers = np.r_[np.geomspace(1e-300, 1e300, 99), np.linspace(0.5, 2, 98), 1, 2**0.5, 0.5**0.5]
    roots, logarithms = np.empty((2, len(numbers)))
    run(apply, numbers, roots, logarithms)
    np.testing.assert_array_equal(roots, np.sqrt(numbers))
    np.testing.assert_allclose(logarithms, np.log(numbers), rtol=1e-15)


def test_transposing_there_and_back(run):
    def transpose(numbers, by_lane, again):
        octets = simd.load_transposed(numbers, 1)
        for lane in range(4):
            store(by_lane, 8 * lane, octets[lane])
        simd.store_transposed(again, 0, octets)

    numbers = np.arange(33.0)
    by_lane, again = np.empty((2, 32))
    run(transpose, numbers, by_lane, again)
    np.testing.assert_array_equal(by_lane, numbers[1:].reshape(8, 4).T.ravel())
    np.testing.assert_array_equal(again, numbers[1:])


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint32, np.float32])
def test_taking_by_place(run, dtype):
    def take(numbers, places, taken):
        octet = load_octet(places, 0)
        store(taken, 0, simd.take(numbers, 2, octet))
        store(taken, 8, simd.take_of_eight(numbers, 2, octet))
        return simd.take(numbers, 2, places[0])

    numbers = np.random.default_rng(0).integers(1, 64, 10 * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    places = np.array([7, 0, 0, 3, 5, 1, 6, 2], np.int32)
    taken = np.empty(16, dtype)
    assert run(take, numbers, places, taken) == numbers[9]
    np.testing.assert_array_equal(taken, numbers[2 + np.r_[places, places]])


def test_counting_adding_and_stretching(run):
    def work(numbers):
        simd.prefetch(numbers, 1000)
        simd.add_pair(numbers, 8, (10, -20))
        part = simd.stretch(numbers, 7, 3)
        return simd.count_below(numbers, 0, 3), len(part), part[1], part[2]

    assert run(work, np.arange(-2, 8)) == (5, 3, 16, -13)


def test_a_load_past_the_end_is_caught_when_bounds_are_checked(run, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")

    def add_up(numbers, start):
        return lanes.lane_sum(load(numbers, start))

    assert run(add_up, np.ones(6), 2) == 4
    with pytest.raises(IndexError):
        run(add_up, np.ones(6), 3)


@pytest.mark.parametrize(
    ("word", "expected"), [(0, (64, 64, 0)), (12, (60, 2, 2)), (-2, (0, 1, 63)), (np.uint8(128), (56, 7, 1))]
)
def test_counting_bits(run, word, expected):
    def count(word):
        return bits.leading_zeros(word), bits.trailing_zeros(word), bits.count_ones(word)

    assert run(count, word) == expected
