"""Running the command line in this process."""

from pathlib import Path

from click.testing import CliRunner

from hornbeam.cli import hornbeam
from hornbeam.parameters.catalogue import MODELS

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
KINDS = [(model, task) for model, tasks in MODELS.items() for task in tasks]


def run(line, *more, stdin=None):
    result = CliRunner().invoke(hornbeam, [*line.split(), *more], input=stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def refusal(line, *more, stdin=None):
    result = CliRunner().invoke(hornbeam, [*line.split(), *more], input=stdin, catch_exceptions=False)
    assert result.exit_code
    return result.stderr


def fit(table, flags=""):
    return run(f"fit - --target y --model tree --no-score -o m.hb {flags}", stdin=table).stdout


def predict(table, flags=""):
    return run(f"predict m.hb - {flags}", stdin=table).stdout.splitlines()


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]
