import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

from experiments import built_in
from experiments.__main__ import main as all_experiments
from experiments.harness import records
from experiments.report import publish
from experiments.report.__main__ import main
from tests.experiments.report.made_up import run, store

AWKWARD = "=_a<script>50%|$x^$"
ROOT = Path(__file__).parents[3]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def store_built_in(out, name):
    experiment = built_in(name)
    runs = [run(variant.name, who) for variant in experiment.variants for who in ("numpy", "keras")]
    store(out / name, experiment, runs)


def test_redraws_the_tables_figures_and_page_without_a_framework(tmp_path):
    for name in ("regression", "mnist", "optimizers"):
        store_built_in(tmp_path, name)
    command = [sys.executable, "-X", "importtime", "-m", "experiments.report", "--out", tmp_path]
    process = subprocess.run(command, capture_output=True, cwd=ROOT)
    imported = set(re.findall(rb"\| +(\w+)", process.stderr))
    assert process.returncode == 0
    assert b"matplotlib" in imported
    assert not imported & {b"tensorflow", b"keras", b"jax", b"torch"}

    written = {path.name for path in tmp_path.rglob("*.*")}
    assert {f"figure{number}.{suffix}" for number in (2, 3, 4, 5) for suffix in ("png", "pdf")} <= written
    assert {f"table{number}.{suffix}" for number in (3, 4) for suffix in ("md", "csv", "tex")} <= written
    page = Page(tmp_path / "report.html")
    layout = [tag for tag in page.tags if tag in ("h2", "table", "img", "details")]
    assert layout[:6] == ["h2", "table", "img", "img", "img", "details"]
    assert "<details open" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.tags.count("img") == len(list(tmp_path.rglob("*.png"))) == 9
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert "Some CPU" in page.texts


def test_a_run_ends_with_its_tables_and_a_page_of_the_whole_folder(tmp_path, capsys):
    for name in ("regression", "depth", "softmax", "batch_size"):
        store_built_in(tmp_path, name)
    (tmp_path / "softmax/settings.json").write_text("{")
    publish([built_in("batch_size"), built_in("regression")], tmp_path)
    printed, errors = capsys.readouterr()
    assert printed.splitlines()[-4:] == [
        "2021 Keras (published)                118     1.6e-5",
        "numpy reaches 97.00% test accuracy in 1.00 s: 1.00× as fast as keras, on one seed.",
        "",
        f"Figures and details: {tmp_path / 'report.html'}",
    ]
    assert errors.startswith("softmax is left off the page")
    titles = [built_in(name).title for name in ("batch_size", "regression", "depth")]
    assert [text for text in Page(tmp_path / "report.html").texts if text in titles] == titles


def test_users_names_stay_text_even_under_a_built_in_name(tmp_path):
    mnist = built_in("mnist")
    variants = [replace(mnist.variants[0], name=name) for name in (AWKWARD, "other")]
    own = replace(mnist, title=AWKWARD, description=AWKWARD, variants=variants, published=())
    store(tmp_path / "mnist", own, [run(AWKWARD, AWKWARD + ".py"), run(AWKWARD, "keras")])
    assert main(["--out", str(tmp_path)]) == 0
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags
    assert {AWKWARD, AWKWARD + ".py"} <= set(page.texts)
    assert [path.name for path in tmp_path.rglob("*.png")] == ["loss.png"]
    assert f"'{AWKWARD},'{AWKWARD}.py," in (tmp_path / "mnist/tables/results.csv").read_text(encoding="utf-8")


@pytest.fixture
def reference(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "REFERENCE", tmp_path / "shipped")
    store_built_in(records.REFERENCE, "depth")
    return records.REFERENCE


def test_without_records_the_reference_is_drawn_and_left_unchanged(tmp_path, reference):
    before = set(reference.rglob("*"))
    assert main(["--out", str(tmp_path / "out")]) == 0
    assert "the reference run" in "".join(Page(tmp_path / "out/reference/report.html").texts)
    assert set(reference.rglob("*")) == before


def test_a_damaged_folder_is_named_and_the_others_are_drawn(tmp_path, reference, capsys):
    for name in ("softmax", "batch_size"):
        store_built_in(tmp_path / "out", name)
    (tmp_path / "out/softmax/settings.json").write_text("{")
    assert main(["--out", str(tmp_path / "out")]) == 1
    assert re.fullmatch(r"error: .*softmax.settings\.json.*\n", capsys.readouterr().err)
    texts = Page(tmp_path / "out/report.html").texts
    assert built_in("batch_size").title in texts
    assert built_in("depth").title not in texts


def test_an_experiments_own_folder_is_refused_with_the_right_one(reference, capsys):
    assert main(["--out", str(reference / "depth")]) == 1
    assert capsys.readouterr().err.rstrip().endswith(str(reference))


def test_the_first_table_is_shown_even_if_the_second_experiment_cannot_start(tmp_path, capsys):
    assert (
        all_experiments(
            [
                "regression",
                "mnist",
                "--steps=1",
                "--contenders=numpy",
                "--data",
                str(tmp_path),
                "--out",
                str(tmp_path),
            ]
        )
        == 2
    )
    printed, errors = capsys.readouterr()
    assert "Table 3" in printed
    assert printed.endswith(f"{tmp_path / 'report.html'}\n")
    assert "lacks the data" in errors
