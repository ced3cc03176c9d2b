"""The job of docs/segments.md is short, and gives the same from Python and from the command line."""

import runpy
from pathlib import Path

import polars as pl
import pytest
from manual import ROOT, blocks, copy_examples, run_python, run_shell

import hornbeam as hb

PAGE = ROOT / "docs/segments.md"
PYTHON = blocks(PAGE, "python")[0]
SHELL = blocks(PAGE, "sh")[0]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    copy_examples(tmp_path, monkeypatch)


def test_it_takes_ten_lines_or_five_commands():
    assert len([line for line in PYTHON.splitlines() if line]) <= 10
    assert len(SHELL.splitlines()) <= 5


def test_the_tables_are_what_their_script_writes():
    runpy.run_path("examples/make_churn.py")
    for name in ("examples/churn.csv", "examples/churn-later.csv"):
        assert Path(name).read_text("utf-8") == (ROOT / name).read_text("utf-8")
    assert (pl.read_csv("examples/churn.csv")["left"] == "yes").mean() == pytest.approx(0.05, abs=0.005)


def test_both_ways_give_the_same_ten_segments_and_find_the_shift():
    run_python(PYTHON, {})
    table, scored = hb.read_table("segments.xlsx"), pl.read_csv("scored.csv")
    run_shell(SHELL)
    assert hb.read_table("segments.xlsx").equals(table)
    assert pl.read_csv("scored.csv")["segment"].equals(scored["segment"])
    assert table.height == 10
    (dear,) = table.filter(pl.col("rule").str.contains("bill > 65")).to_dicts()
    assert dear["shifted"] == "yes"
