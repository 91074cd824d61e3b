import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from experiments.report.table import Table, latex_text, print_table, to_csv, to_latex, to_markdown

AWKWARD = ["<b>a</b>", "my_net_v2", "50% off", "a|b", "=SUM(A1)", "[red]x[/red]", "*x*", "a\\b", "&amp;"]


def table_of(names):
    return Table("t", "Title", ["Contender", "Time (s)"], [[name, "-1.5"] for name in names])


def printed(table, width):
    console = Console(file=io.StringIO(), width=width)
    print_table(table, console)
    return console.file.getvalue()


def markdown_cells(text):
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    cells = [tokens[index + 1].children for index, token in enumerate(tokens) if token.type == "td_open"]
    assert all(child.type == "text" for cell in cells for child in cell)
    return ["".join(child.content for child in cell) for cell in cells]


def test_names_stay_text_in_the_terminal():
    output = printed(table_of(AWKWARD), 80)
    assert all(name in output for name in AWKWARD)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(AWKWARD) | st.text("ab<>_%|=*[]()`\\&#~!$", min_size=1, max_size=12))
def test_a_markdown_parser_reads_back_every_name(name):
    assert markdown_cells(to_markdown(table_of([name]))) == [name, "-1.5"]


def test_csv_disarms_formulas_and_leaves_numbers():
    rows = list(csv.reader(io.StringIO(to_csv(table_of(["=SUM(A1)", "@x", "-a+b", "a,b"])))))
    assert rows[1:] == [["'=SUM(A1)", "-1.5"], ["'@x", "-1.5"], ["'-a+b", "-1.5"], ["a,b", "-1.5"]]


def test_latex_escapes():
    assert latex_text("a_b 5% <x> |") == r"a\_b 5\% $<$x$>$ $|$"
    assert latex_text(r"\input{x} [1]") == r"\textbackslash{}input\{x\} {[}1{]}"
    assert r"my\_net\_v2 & -1.5 \\" in to_latex(table_of(AWKWARD))


@pytest.mark.parametrize("render", [to_markdown, to_csv, to_latex])
def test_warnings_appear_in_every_file(render):
    assert "Quick run" in render(Table("t", "Title", ["a", "b"], [["1", "2"]], warnings=["Quick run"]))


def test_latex_needs_no_package():
    latex = to_latex(table_of(["a"]))
    assert latex.count(r"\hline") == 3
    assert "rule" not in latex
