"""The package as a whole: its examples, its import, and its layers."""

import ast
import doctest
import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import convfast as cf

from .faults.isolation import python

PACKAGE, ROOT = Path(cf.__file__).parent, Path(__file__).parents[1]
MODULES = [each.name for each in pkgutil.walk_packages(cf.__path__, "convfast.") if "._native" not in each.name]


def test_docstring_examples():
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"np": np})
        for name in MODULES
        if not name.endswith("__main__")
    ]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md", "docs/labelled-data.md"])
def test_examples_in_the_docs(page):
    blocks = re.findall(r"```python\n(import .*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, {})


def test_the_examples_of_layers_run_in_turn():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/layers.md").read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("".join(blocks), {})


def test_importing_needs_only_numpy():
    loaded = python(
        "import sys, numpy; old = set(sys.modules); import convfast; print(*set(sys.modules) - old)"
    ).split()
    outside = {name.partition(".")[0] for name in loaded} - set(sys.stdlib_module_names) - {"convfast", "numpy"}
    assert {name for name in outside if "cython" not in name} == set()
    assert not {"numpy.ma", "numpy.fft", "convfast.nn", "convfast.compat"} & set(loaded)


def test_an_unbuilt_tree_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "convfast", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    done = subprocess.run([sys.executable, "-S", "-c", "import convfast"], cwd=tmp_path, capture_output=True, text=True)
    assert "unbuilt source tree. Run `pip install -e .`" in done.stderr


def test_the_reference_stands_alone():
    sources = [path.read_text(encoding="utf-8") for path in (PACKAGE / "reference").glob("*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    imported = {
        "." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom) and node.level != 1
    }
    imported |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert imported
    assert {name.partition(".")[0] for name in imported} <= set(sys.stdlib_module_names)


def test_runtime():
    runtime = cf.runtime()
    assert runtime["version"] == cf.__version__
    assert runtime["target"] in runtime["targets"]
    assert runtime["targets"][0] == "baseline"
