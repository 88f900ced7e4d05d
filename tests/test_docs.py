"""Run the docs' examples: each page's Python and bash blocks in order, in a scratch folder with a copy of examples/."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"\]\((?!https?:)([^)#]+)[^)]*\)")
# Setting up is what runs these tests, so it cannot also be run by them.
_SET_UP = re.compile(r"^(make|pip|git|cd) .*$", re.MULTILINE)


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if _BLOCK.search(page.read_text("utf-8"))], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in _BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            # The blank lines make a traceback point at the page's own line.
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + code, page, "exec"), names)
        else:
            command = ["bash", "-e", "-c", _SET_UP.sub("", code)]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, f"{code}\n{done.stderr}"
            assert "Traceback" not in done.stderr and "Error:" not in done.stderr, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = _BLOCK.sub("", page.read_text("utf-8"))
    assert [target for target in _LINK.findall(prose) if not (page.parent / target).exists()] == []


def test_generated_examples_match_their_generator(tmp_path):
    subprocess.run([sys.executable, shutil.copy(ROOT / "examples" / "generate.py", tmp_path)], check=True)
    written = {path.name: path.read_text() for path in tmp_path.glob("*.csv")}
    assert written == {name: (ROOT / "examples" / name).read_text() for name in written}
    assert "shops.csv" in written
