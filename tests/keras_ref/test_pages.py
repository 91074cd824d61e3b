"""The pages on the mathematics and on Keras stay true to the code."""

import importlib
import re
from operator import attrgetter

import pytest

from tests import test_docs as docs

PAGES = ["docs/mathematics.md", "docs/keras.md"]


@pytest.mark.parametrize("page", PAGES)
def test_each_linked_file_defines_the_function_that_the_link_names(page):
    links = re.findall(r"\[`([\w.]+)`\]\(\.\./([\w/]+)\.py\)", docs.text_of(docs.ROOT / page))
    assert links
    for name, path in links:
        module = path.replace("/", ".")
        assert attrgetter(name)(importlib.import_module(module)).__module__ == module


def test_each_of_the_reports_equations_has_a_row_with_code():
    rows = re.findall(r"^\| ([\d, ]+) \|.*\]\(\.\./ournet/", docs.text_of(docs.ROOT / PAGES[0]), re.MULTILINE)
    assert sorted(int(number) for row in rows for number in row.split(",")) == list(range(1, 31))


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    docs.test_python_examples_run(page, tmp_path, monkeypatch)
