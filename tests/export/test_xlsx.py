"""Workbooks, filled in as a person would and worked out by LibreOffice."""

import datetime as dt
import io
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from awkward import TEXTS, mixed, strange

import hornbeam as hb

pytestmark = pytest.mark.filterwarnings("ignore:.*extension is not supported")  # openpyxl, of the data bars.

X, CLASSES, NUMBERS = mixed(0, 300)
WORDS = [
    *TEXTS,
    "a",
    "A",
    "a ",
    "a*",
    "a?",
    "~",
    ".*",
    "=1+1",
    "@x",
    "007",
    "7",
    "FILTER(",
    "<r>x</r>",
    "w" * 300,
]
START = dt.datetime(2024, 2, 28, 23, 59, 58)


def every_kind_of_column(seed, words):
    random = np.random.default_rng(seed)

    def drawn(values):
        return [
            None if random.random() < 0.1 else values[at] for at in random.integers(len(values), size=150)
        ]

    return pd.DataFrame(
        {
            '=cmd|"x"': drawn(words),
            "day": drawn([START.date() + dt.timedelta(days) for days in range(6)]),
            "moment": drawn([START + dt.timedelta(seconds=seconds) for seconds in range(6)]),
            "clock": drawn([dt.time(hour, 30) for hour in range(6)]),
            "span": drawn([dt.timedelta(hours=20 * hours) for hours in range(1, 6)]),
            "flag": drawn([True, False]),
            "code": pd.Categorical(drawn(range(12))),
            "due": pd.Categorical(drawn([START.date() + dt.timedelta(days) for days in range(6)])),
            "grade": pd.Categorical(drawn(["low", "mid", "high"]), ["low", "mid", "high"], ordered=True),
            "tiny": drawn([-3e-9, 0.0, 1e-9, 0.1 + 0.2, 1e22]),
        }
    )


def cases():
    kinds, new = every_kind_of_column(0, WORDS), every_kind_of_column(1, [*WORDS, "ab", "o'neil"])
    labels = np.array(["=2+2", "yes", "<r>no</r>"])[np.random.default_rng(0).integers(3, size=150)]
    steps = pd.DataFrame({"x": np.arange(150)})
    wide = pd.DataFrame({"name": [f"n{row}" for row in range(150)]})
    return {
        "cart": (hb.CARTClassifier(cost_matrix={(2, 0): 5}).fit(X, CLASSES), strange(0)),
        "numbers": (hb.DecisionTreeRegressor().fit(X, NUMBERS), strange(1)),
        "id3": (hb.ID3Classifier().fit(X, CLASSES), strange(2)),
        "c45": (hb.C45Classifier(cost_matrix={(2, 1): 3}).fit(X, CLASSES), strange(3)),
        "kinds": (hb.DecisionTreeClassifier(random_state=0).fit(kinds, labels), new),
        "kinds_c45": (hb.C45Classifier(pruning=None).fit(kinds.drop(columns=kinds.columns[0]), labels), new),
        "words": (hb.ID3Classifier().fit(kinds.iloc[:, :1], labels), new),
        "deep": (hb.DecisionTreeClassifier().fit(steps, steps["x"] % 2 == 0), steps),
        "wide": (hb.ID3Classifier().fit(wide, np.arange(150) % 3), wide),
        "leaf": (hb.DecisionTreeClassifier().fit(X, CLASSES).collapse(0), strange(4)),
    }


def workbook_of(model, *rows):
    file = io.BytesIO()
    model.to_xlsx(file, *rows)
    return openpyxl.load_workbook(file)


def fill_in(book, rows):
    """Returns how many rows the sheet has formulas for, of these."""
    sheet = book["Score"]
    rows = rows[: sheet.max_row - 1]
    for number, row in enumerate(rows, 2):
        sheet.cell(number, 1, str(number))
        for title in sheet[1][1:]:
            if title.value in row and not pd.isna(value := row[title.value]):
                cell = sheet.cell(number, title.column, value)
                if isinstance(value, str):
                    cell.data_type = "s"
    return len(rows)


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """For each case its model, its rows, and the sheet "Score". LibreOffice starts only once."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed.")
    folder = tmp_path_factory.mktemp("workbooks")
    found = {}
    for name, (model, rows) in cases().items():
        book = workbook_of(model)
        found[name] = model, rows[: fill_in(book, rows.to_dict("records"))]
        book.save(folder / f"{name}.xlsx")
    model = found["cart"][0].split(0, X, CLASSES, "colour", ["red"]).split(2, X, CLASSES, "size", 0).model_
    book = workbook_of(replace(model, schema=replace(model.schema, missing=("n/a",), lower=("colour",))))
    fill_in(book, [{"colour": " RED"}, {"colour": "blue", "size": "n/a"}, {"colour": "blue", "size": "big"}])
    book.save(folder / "untidy.xlsx")
    found["untidy"] = model, None
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run([*command, *folder.glob("*.xlsx")], check=True, capture_output=True, timeout=600)

    def sheet(name):
        titles, *rows = openpyxl.load_workbook(folder / "out" / f"{name}.xlsx", data_only=True)[
            "Score"
        ].values
        return pd.DataFrame(rows, columns=titles, dtype=object)

    return {name: (model, rows, sheet(name)) for name, (model, rows) in found.items()}


@pytest.mark.parametrize(
    "name", ["cart", "numbers", "id3", "c45", "kinds", "kinds_c45", "words", "deep", "wide", "leaf"]
)
def test_the_formulas_score_as_the_model_does(scored, name):
    model, rows, sheet = scored[name]
    filled = sheet[: len(rows)]
    assert len(rows) >= 40
    assert filled["segment"].tolist() == model.apply(rows).tolist()
    if hasattr(model, "classes_"):
        assert filled["prediction"].tolist() == model.predict(rows).tolist()
        probabilities = filled[[f"probability_{label}" for label in model.classes_]].astype(float)
        np.testing.assert_allclose(probabilities, model.predict_proba(rows), atol=1e-12)
    else:
        np.testing.assert_allclose(filled["prediction"].astype(float), model.predict(rows), rtol=1e-12)
    assert not any(sheet["segment"][len(rows) :])


def test_cells_are_cleaned_as_in_the_fit_and_text_is_no_number(scored):
    model, _, sheet = scored["untidy"]
    rows = pd.DataFrame({"size": np.nan, "count": np.nan, "colour": ["red", "blue"], "shape": None})
    assert sheet["segment"][:2].tolist() == model.apply(rows)[:, 0].tolist()
    assert not sheet["prediction"][2]
    assert sheet["problem"][2] == "size must be a number. "


def test_formulas_keep_within_excels_limits_and_text_stays_text():
    for model, _ in cases().values():
        book = workbook_of(model)
        for sheet in book:
            rows = sheet.iter_rows(max_row=2) if sheet.title == "Score" else sheet.iter_rows()
            for cell in (cell for row in rows for cell in row if cell.data_type == "f"):
                assert (sheet.title, cell.row) == ("Score", 2)
                assert len(cell.value) <= 8192
                assert np.cumsum([(c == "(") - (c == ")") for c in cell.value]).max() <= 64
                assert "cmd" not in cell.value


def test_the_segment_table(tmp_path):
    model = hb.CARTClassifier().fit(X, CLASSES)
    new = X[:100], CLASSES[:100]
    model.to_xlsx(tmp_path / "tree.xlsx", *new, event=1)
    titles, *rows = openpyxl.load_workbook(tmp_path / "tree.xlsx")["Segments"].values
    table = model.segments(*new, event=1)
    assert list(titles) == table.columns
    for name in ("segment", "rule", "events", "new_events"):
        assert [row[titles.index(name)] for row in rows] == table[name].to_list()


def test_an_ensemble_is_refused(tmp_path):
    with pytest.raises(ValueError, match="single tree"):
        hb.RandomForestClassifier(n_estimators=2).fit(X, CLASSES).model_.to_xlsx(tmp_path / "forest.xlsx")
    assert not list(tmp_path.iterdir())
