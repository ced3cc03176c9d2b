"""One error, worded for Python and for the command line."""

import pickle

import polars as pl
import pytest

from hornbeam.cli.errors import in_shell_terms
from hornbeam.runtime.errors import InputError, Phrase, Row, Setting

ROW_NUMBERS = pl.Series([2, 3, 7])


@pytest.mark.parametrize(
    ("error", "python", "shell"),
    [
        (
            InputError("{y} has {count:,} gaps, the first in {row}.", count=1200, row=2),
            "y has 1,200 gaps, the first in row 2.",
            "The target 'price' has 1,200 gaps, the first in row 7.",
        ),
        (
            InputError("Too deep. {max_depth} limits {X}; or set {pruning=}.", pruning=None),
            "Too deep. max_depth limits X; or set pruning=None.",
            "Too deep. --max-depth limits the table; or set --pruning none.",
        ),
        (
            InputError(
                "{row}, {column}: set {missing=} or {text=}.", row=Row(9, True), column="a", missing=["n a"]
            ),
            "Row 9, column 'a': set missing=['n a'] or text=....",
            "Row 9, column 'a': set --missing 'n a' or --text.",
        ),
        (
            InputError("Use {regressor}.", regressor=Phrase("a regressor", "--task regression")),
            "Use a regressor.",
            "Use --task regression.",
        ),
        (
            InputError(
                "{path}: {error}", path="{X}", error=InputError("{row} is {cell!r}.", row=0, cell="row 1 {y}")
            ),
            "{X}: row 0 is 'row 1 {y}'.",
            "{X}: row 2 is 'row 1 {y}'.",
        ),
    ],
)
def test_each_interface_words_it(error, python, shell):
    for same in error, pickle.loads(pickle.dumps(error)):
        assert str(same) == python
        assert in_shell_terms(same, ROW_NUMBERS, "price") == shell


def test_it_carries_what_it_names():
    error = InputError("{row}, {column}: set {pruning=}.", row=1, column="age", pruning="cv")
    assert isinstance(error, ValueError)
    assert (error.row, error.column, error.parameters) == (1, "age", [Setting("pruning", "cv")])
