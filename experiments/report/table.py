"""A table of text, and its forms: terminal, Markdown, CSV and LaTeX. Every cell stays text in each."""

import io
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ournet.saving.files import atomic_write

MANY_COLUMNS = 5


@dataclass(frozen=True)
class Table:
    """`name` is the files' stem. The first `label_columns` columns say what a row is.

    `warnings` qualify the figures (changed settings, failures) and appear in every file, CSV included;
    `notes` explain them.
    """

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    label_columns: int = 1

    @property
    def alignment(self) -> list[str]:
        return ["left" if column < self.label_columns else "right" for column in range(len(self.header))]

    def frame(self, escape: Callable[[str], str]) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=list(map(escape, self.header)), dtype=object).map(escape)


def terminal() -> Console:
    """What the terminal's encoding lacks is escaped. A file or a pipe has no width, so nothing is wrapped."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000)


def print_table(table: Table, console: Console) -> None:
    console.print(f"\n{table.title}", style="bold")
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    for column, (heading, side) in enumerate(zip(table.header, table.alignment, strict=True)):
        # Among many columns a heading wraps between its words, so that the table fits.
        words = heading.split() if len(table.header) > MANY_COLUMNS else [heading]
        width = max(map(cell_len, [*words, *(row[column] for row in table.rows)]), default=0)
        grid.add_column(Text(heading), justify=side, max_width=width, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        grid.add_row(*map(Text, row))
    console.print(grid)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    sides = table.alignment if table.rows else None
    grid = table.frame(markdown_text).to_markdown(index=False, colalign=sides, disable_numparse=True)
    warnings = (f"> {markdown_text(warning)}" for warning in table.warnings)
    paragraphs = [f"**{markdown_text(table.title)}**", *warnings, grid, *map(markdown_text, table.notes)]
    return "\n\n".join(paragraphs) + "\n"


def _spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    is_number = re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def to_csv(table: Table) -> str:
    frame = table.frame(_spreadsheet_text)
    for warning in table.warnings:
        frame.loc[len(frame)] = [_spreadsheet_text(warning), *[""] * (len(table.header) - 1)]
    return frame.to_csv(index=False, lineterminator="\n")


# pandas escapes only cells, and not what LaTeX's default fonts lack, or a line break takes as its argument.
_MATHEMATICS = {"<": "<", ">": ">", "|": "|", "−": "-", "≤": r"\leq", "≥": r"\geq", "π": r"\pi"}
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {special: f"{{{special}}}" for special in "[]*"}
    | {symbol: f"${command}$" for symbol, command in _MATHEMATICS.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def to_latex(table: Table) -> str:
    """A `table` float that needs no package. A heading has a line for each word, to keep it narrow."""
    style = table.frame(latex_text).style.hide()
    style.format_index(lambda heading: r"\shortstack[r]{" + heading.replace(" ", r"\\") + "}", axis=1)
    rules = [{"selector": f"{place}rule", "props": ":hline;"} for place in ("top", "mid", "bottom")]
    lines = [
        r"\begin{table}[htbp]\centering\footnotesize",
        rf"\caption{{{latex_text(table.title)}}}",
        style.set_table_styles(rules).to_latex(column_format="".join(side[0] for side in table.alignment)),
        r"\medskip\raggedright",
        *(rf"\textbf{{{latex_text(warning)}}}\par" for warning in table.warnings),
        *(rf"{latex_text(note)}\par" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_table(table: Table, folder: Path) -> None:
    for suffix, render in {"md": to_markdown, "csv": to_csv, "tex": to_latex}.items():
        write_text(folder / f"{table.name}.{suffix}", render(table))
