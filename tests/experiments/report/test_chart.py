import numpy as np
import pytest
from PIL import Image

from experiments.report.chart import Chart, averaged, legend_below, line_style, logarithmic, write_chart

NAMES = ["_hidden", r"$\nosuchcommand$", "50% <b>"]


def test_names_stay_text_and_files_are_reproducible(tmp_path):
    shown = []

    def draw(figure):
        axes = figure.subplots()
        for index, name in enumerate(NAMES):
            axes.plot([1, 2, 3], [1, 0.1, 0.01], label=name, **line_style(index, len(NAMES)))
        axes.axhline(0.5)
        logarithmic(axes.yaxis)
        legend_below(figure)
        shown[:] = [text.get_text() for text in figure.legends[0].get_texts()]

    for name in ["first", "second"]:
        write_chart(Chart(name, "Caption", draw), tmp_path)
    assert shown == NAMES
    for suffix in ["png", "pdf"]:
        assert (tmp_path / f"first.{suffix}").read_bytes() == (tmp_path / f"second.{suffix}").read_bytes()
    assert b"CreationDate" not in (tmp_path / "first.pdf").read_bytes()
    assert Image.open(tmp_path / "first.png").convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_curves_that_overlap_differ_without_colour():
    styles = [line_style(index, 9) for index in range(9)]
    for key in ["marker", "markevery", "color"]:
        assert len({style[key] for style in styles}) == 9


def test_averaging_shortens_only_long_curves():
    steps, values = averaged(np.arange(1, 1001), np.tile([0.0, 2.0], 500))
    assert (len(steps), steps[0]) == (100, 5.5)
    assert values == pytest.approx(1)
    assert averaged(np.arange(3), np.array([3.0, 1.0, 2.0]))[1].tolist() == [3, 1, 2]
