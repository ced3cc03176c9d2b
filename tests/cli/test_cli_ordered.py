"""--ordered-features."""

import polars as pl
import pytest
from commands import fit, predict, refusal, run

import hornbeam as hb

TABLE = "size,rank,y\n" + "S,10,no\nM,2,no\nXL,5,yes\n" * 4


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "condition"),
    [
        ("--ignore rank", "size <= L"),
        ("--ignore size", "rank <= 7"),
        ("--ignore size --model c45", "rank <= 2"),
    ],
)
def test_a_column_is_split_by_its_order(flags, condition):
    kept = "size=XS,S,M,L,XL,XXL" if "rank" in flags else "rank=11,10,2,7,5,1"
    fit(TABLE, f"{flags} --ordered-features {kept}")
    assert condition in run("show m.hb").stdout
    assert [line.split(",")[0] for line in predict("size,rank\nXS,11\n XXL ,1\n")[1:]] == ["no", "yes"]


def test_numbers_in_a_typed_file_can_be_ordered():
    pl.read_csv(TABLE.encode()).drop("size").write_parquet("t.parquet")
    run("fit t.parquet --target y --model tree --no-score -o m.hb --ordered-features rank=10,2,5")
    assert run("predict m.hb t.parquet").stdout.splitlines()[3].startswith("yes")


@pytest.mark.parametrize("order", [[10, 2, 5], ["ten", 2, 5], [10, 2, "five"]])
def test_a_model_from_python_scores_a_file(order):
    hb.DecisionTreeClassifier(ordered_features={"a": order}).fit([{"a": a} for a in order], list("xyz")).save(
        "m.hb"
    )
    table = "".join(f"{cell}\n" for cell in ["a", *order])
    assert [line[0] for line in predict(table)[1:]] == list("xyz")


def test_a_value_outside_the_order_is_named():
    line = "fit - --target y --ordered-features"
    assert "'XL' in row 4, which --ordered-features does not list" in refusal(line, "size=S,M", stdin=TABLE)
    assert "takes COLUMN=LOWEST" in refusal(line, "size", stdin=TABLE)
    fit(TABLE, "--ignore rank --ordered-features size=S,M,XL")
    assert "such as 'huge'" in run("predict m.hb -", stdin="size\nS\nhuge\n").stderr
