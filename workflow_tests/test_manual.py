"""The manual's commands and examples run, its links lead somewhere, and it matches the code."""

import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

import mixsite
from docs.generate import PAGES

ROOT = Path(__file__).parents[1]
MANUAL = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"(?ms)^```(python|console|yaml config\.yaml)\n(.*?)^```$")
NUMBER = r"-?\d+\.\d+(?:e[-+]\d+)?"
OMITTED = r"\.\.\.|…"


def text_of(path):
    return path.read_text(encoding="utf-8")


def shows(output, line):
    """Whether the output has the line. A decimal may differ by 2% or in its last place."""
    pattern = ".*?".join(
        f"({NUMBER})".join(map(re.escape, re.split(NUMBER, part)))
        for part in re.split(OMITTED, line)
    )
    expected = re.findall(NUMBER, line)
    return any(
        all(
            float(found)
            == pytest.approx(
                float(shown), rel=0.02, abs=1.01 * 10 ** Decimal(shown).as_tuple().exponent
            )
            for found, shown in zip(match.groups(), expected, strict=True)
        )
        for match in re.finditer(pattern, output)
    )


def run_session(block):
    """Run the lines that start with `$`, and look for the others in their output."""
    commands = re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)$", block)
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "\n".join([*commands, "pwd"])],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    for line in re.sub(r"(?m)^\$ (?:.*\\\n)*.*$", "", block).splitlines():
        assert shows(" ".join(done.stdout.split()), " ".join(line.split())), (line, done.stdout)
    os.chdir(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "page", [name for name, path in MANUAL.items() if BLOCK.search(text_of(path))]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    made = shutil.ignore_patterns("results", "logs", "dft-store", ".snakemake")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=made)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "snakemake", None)  # Python examples must not need it.
    names = {}
    for language, block in BLOCK.findall(text_of(MANUAL[page])):
        if language == "python":
            exec(compile(block, page, "exec"), names)
        elif language == "console":
            run_session(block)
        else:
            Path("config.yaml").write_text(block)


def test_a_wrong_decimal_in_the_manual_is_noticed():
    assert shows("mismatch 0.0113 of 108", "mismatch 0.011 of 108")
    assert not shows("mismatch 0.0150 of 108", "mismatch 0.011 of 108")


@pytest.mark.parametrize("page", PAGES)
def test_generated_pages_are_current(page):
    assert text_of(MANUAL[page]) == PAGES[page](), "run `python docs/generate.py`"


def test_every_setting_is_described():
    assert not re.findall(r"(?m)^.*\|  \|$", PAGES["config.md"]())


def test_the_api_page_lists_every_public_name():
    for name in mixsite.__all__:
        assert getattr(mixsite, name).__name__ == name
        assert f"`{name}" in text_of(MANUAL["api.md"])


@pytest.mark.parametrize("page", MANUAL)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`(?!\])", "", text_of(MANUAL[page]))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = MANUAL[page].parent / file if file else MANUAL[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
