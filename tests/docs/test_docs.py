"""The manual is true: its examples run and print what it shows, and its reference follows the code."""

import inspect
import re
import runpy
from pathlib import Path

import pytest
import sklearn.ensemble
import sklearn.tree
from commands import lines_of
from kinds import make, mixed_table
from manual import PAGES, ROOT, blocks, copy_examples, run_python, run_shell

import hornbeam as hb
from hornbeam.data import cells, table, targets, weights
from hornbeam.learn import settings
from hornbeam.learn.boosting.histogram import bins
from hornbeam.parameters.catalogue import ESTIMATORS

SHELL_NOT_RUN = {
    "accuracy.md": "the benchmarks",
    "performance.md": "the benchmarks",
    "cluster.md": "other machines",
}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def words_in_code(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))


@each([page for page in PAGES if blocks(page)])
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    copy_examples(tmp_path, monkeypatch)
    namespace, printed = {}, ""
    for language, block in blocks(page):
        assert language in ("python", "sh", "text")
        if language == "python":
            run_python(block, namespace)
            printed += capsys.readouterr().out
        elif language == "sh" and page.name not in SHELL_NOT_RUN:
            printed += run_shell(block)
        elif language == "text":
            assert "\n".join(lines_of(block.removesuffix("...\n"))) in "\n".join(lines_of(printed))
    for picture in re.findall(r"!\[.*\]\((.*\.svg)\)", page.read_text("utf-8")):
        if blocks(page, "python") and not picture.endswith("accuracy.svg"):  # The benchmarks draw that one.
            assert Path(Path(picture).name).read_text("utf-8") == (page.parent / picture).read_text("utf-8")


@each(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text("utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([^)#/]+\.md)", PAGES[0].read_text("utf-8")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert text_of("reference.md") == script["current_page"](), "Run python docs/make_reference.py."


def test_the_reference_has_exactly_the_fitted_attributes():
    found = set()
    for name in ESTIMATORS:
        model = make(name)
        asked = ["bootstrap", "oob_score", "oob_importance"]
        model.set_params(**{key: True for key in asked if hasattr(model, key)}).fit(*mixed_table(60))
        found |= {key for key in dir(model) if re.fullmatch(r"[a-z]\w*_", key) and hasattr(model, key)}
    listed = words_in_code(text_of("reference.md").partition("## Fitted attributes")[2])
    assert {word for word in listed if word.endswith("_")} == found


@pytest.mark.parametrize(
    "name", [name for name in ESTIMATORS if not name.startswith(("CART", "ID3", "C45", "Small", "Auto"))]
)
def test_parameters_that_differ_from_scikit_learns_are_listed(name):
    theirs = getattr(sklearn.tree if name.startswith("Decision") else sklearn.ensemble, name)
    ours = getattr(hb, name)().get_params()
    differing = {
        key
        for key, parameter in inspect.signature(theirs).parameters.items()
        if key not in ours or ours[key] != parameter.default
    }
    listed = words_in_code(text_of("scikit-learn.md").partition("## Gradient boosting")[2])
    assert differing <= (listed if name.startswith("Gradient") else set())


def test_the_limits_are_those_of_the_code():
    sizes = text_of("limits.md")
    listed = [float(size.replace(",", "")) for size in re.findall(r"(?m)^\|.*\| (\d[\d,e]*)", sizes)]
    assert listed == [
        table.MAX_ROWS,
        settings.MAX_BOOSTED_ROWS,
        table.MAX_COLUMNS,
        cells.MAX_CATEGORIES,
        targets.MAX_CLASSES,
        targets.MAX_TARGET,
        weights.MAX_WEIGHT_RATIO,
        bins.MAX_BINS,
    ]
