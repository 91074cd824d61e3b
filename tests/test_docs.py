"""The documents' examples run, their links lead somewhere, and the reference keeps up with the code."""

import re
import shutil
import sys
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote

import matplotlib.pyplot as plt
import pytest

import ournet
from ournet.engines import threads
from ournet.layers import recurrent, windows
from ournet.model import architecture, places
from ournet.saving import storage

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
WITH_EXAMPLES = [
    "tutorial",
    "api",
    "custom-layers",
    "native-engine",
    "saving",
    "sequences",
    "serving",
    "sklearn",
]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def without_code_blocks(page):
    return FENCED.sub("", text_of(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", without_code_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", ["README.md", *(f"docs/{name}.md" for name in WITH_EXAMPLES)])
def test_python_examples_run(name, tmp_path, monkeypatch):
    """A page's examples share one namespace, as they would in a reader's session."""
    if name == "docs/sklearn.md":
        pytest.importorskip("sklearn")
    if name == "docs/serving.md":
        pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    text, session = text_of(ROOT / name), ModuleType("examples_of_a_page")
    examples = [block for block in FENCED.finditer(text) if block[1] == "python"]
    assert examples or name == "README.md"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, session.__name__, session)
    plt.switch_backend("agg")
    for block in examples:
        lines_above = "\n" * text.count("\n", 0, block.start(2))  # a traceback then points into the page
        exec(compile(lines_above + block[2], ROOT / name, "exec"), vars(session))
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", without_code_blocks(page))
    broken = []
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", prose):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_reference_has_every_public_name_and_the_true_limits():
    reference = text_of(ROOT / "docs/api.md")
    assert [name for name in ournet.__all__ if not re.search(rf"`(ournet\.)?{name}[`(]", reference)] == []
    of_models = places.MAX_LAYERS, places.MAX_DEPTH, architecture.MAX_VALUES, recurrent.MAX_STEPS
    for limit in (*of_models, windows.MAX_CELLS, storage.MAX_HEADER_BYTES, threads.MAX_THREADS):
        assert f"| {limit:,} " in reference
