"""Running the examples of the manual's pages, from the root of a checkout."""

import re
import shlex
import shutil
from pathlib import Path

from click.testing import CliRunner

from hornbeam.cli import hornbeam

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
_SETTING_UP = ("python3 -m venv ", ".venv/bin/pip install ", ".venv/bin/pytest ")


def blocks(page, language=None):
    """The page's fenced blocks as (language, text), or only the texts in one language."""
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    return found if language is None else [text for kind, text in found if kind == language]


def copy_examples(folder, monkeypatch):
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.chdir(folder)


def run_python(block, namespace):
    exec(compile(block, "the example", "exec"), namespace)
    return namespace


def run_shell(block):
    """Run each `hornbeam` command in this process, and return what they print."""
    printed = ""
    for command in re.split(r"\n| && ", block.replace("\\\n", "").strip()):
        if command.startswith(_SETTING_UP):
            continue
        if asked := re.search(r"_HORNBEAM_COMPLETE=(\w+) hornbeam", command):
            result = CliRunner().invoke(hornbeam, prog_name="hornbeam", env={"_HORNBEAM_COMPLETE": asked[1]})
        else:
            program, *arguments = shlex.split(command, comments=True)
            assert Path(program).name == "hornbeam", command
            result = CliRunner().invoke(hornbeam, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{command}\n{result.stderr}"
        printed += result.stdout
    return printed
