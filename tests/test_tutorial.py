import doctest
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

from convfast.cli import main

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="the docs are not here")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_prints_what_it_says():
    session = doctest.DocTestParser().get_doctest("\n".join(blocks("tutorial.md", "pycon")), {}, "tutorial", None, 0)
    failed, tried = doctest.DocTestRunner().run(session)
    assert tried > 30 and not failed


@pytest.mark.parametrize(("script", "page"), [("tutorial.py", "tutorial.md"), ("gallery.py", "kernels.md")])
def test_the_examples_make_the_pages_pictures(script, page, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", [script, str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    pictures = re.findall(r"\((images/[^)]+)\)", text)
    assert pictures and all((folder / name).is_file() for name in pictures for folder in (tmp_path, ROOT / "docs"))
    if script == "gallery.py":
        assert (tmp_path / page).read_text(encoding="utf-8") == text


def test_the_manuals_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    for name in "photo.jpg", "scans/page.tif":
        Image.radial_gradient("L").save(name)
    commands = [line for line in blocks("cli.md", "sh")[0].splitlines() if line.startswith("convfast")]
    assert {main(shlex.split(command.replace("*", "page"))[1:]) for command in commands} == {0}
