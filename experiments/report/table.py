"""A table of text, and its forms: terminal, Markdown, CSV and LaTeX. Every cell stays text in each."""

import csv
import io
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ournet.files import atomic_write

COLUMN_GAP = 2
LATEX_LINE_CHARACTERS = 80
UNWRAPPED_WIDTH = 10_000


@dataclass(frozen=True)
class Table:
    """`name` is the files' stem. The first `label_columns` columns say what a row is.

    `warnings` qualify the figures (changed settings, failures) and appear in every form, CSV included;
    `notes` explain them. If `turned` names what the columns are, a narrow terminal may show them as rows.
    """

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    label_columns: int = 1
    turned: str = ""

    def fitted(self, width: int) -> list["Table"]:
        """In one piece if that can be done by turning it, and else in `blocks`."""
        if self.turned and len(self.blocks(width)) > 1:
            (_, *labels), *rows = map(list, zip(self.header, *self.rows, strict=True))
            return replace(self, header=[self.turned, *labels], rows=rows).blocks(width)
        return self.blocks(width)

    def blocks(self, width: int) -> list["Table"]:
        """Split the columns into tables that fit `width` characters, each with the label columns."""
        widths = [self.narrowest(column) + COLUMN_GAP for column in range(len(self.header))]
        labels = list(range(self.label_columns))
        groups: list[list[int]] = [[]]
        for column in range(self.label_columns, len(self.header)):
            if groups[-1] and sum(widths[kept] for kept in [*labels, *groups[-1], column]) > width:
                groups.append([])
            groups[-1].append(column)
        return [self._select(labels + group) for group in groups]

    def narrowest(self, column: int) -> int:
        """A heading may wrap between words; a cell does not wrap."""
        texts = [*self.header[column].split(), *(row[column] for row in self.rows)]
        return max(map(cell_len, texts), default=0)

    def _select(self, columns: list[int]) -> "Table":
        return replace(
            self,
            header=[self.header[column] for column in columns],
            rows=[[row[column] for column in columns] for row in self.rows],
        )


def report_console() -> Console:
    """A file or a pipe has no width to fit, so nothing sent to one is wrapped."""
    return Console(highlight=False, width=None if sys.stdout.isatty() else UNWRAPPED_WIDTH)


def print_table(table: Table, console: Console) -> None:
    console.print(Text(f"\n{table.title}", style="bold"))
    for warning in table.warnings:
        console.print(Text(warning, style="yellow"))
    for block in table.fitted(console.width):
        grid = rich.table.Table(
            box=rich.box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False
        )
        for column, heading in enumerate(block.header):
            grid.add_column(
                Text(heading),
                justify="left" if column < block.label_columns else "right",
                max_width=block.narrowest(column),
                overflow="fold",
            )
        for row in block.rows:
            grid.add_row(*map(Text, row))
        console.print()
        console.print(grid)
    if table.notes:
        console.print()
    for note in table.notes:
        console.print(Text(note, style="dim"))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    alignment = [":--" if column < table.label_columns else "--:" for column in range(len(table.header))]
    paragraphs = [
        f"**{markdown_text(table.title)}**",
        *(f"> {markdown_text(warning)}" for warning in table.warnings),
        "\n".join([line(table.header), line(alignment), *map(line, table.rows)]),
        *map(markdown_text, table.notes),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    is_number = re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


def to_csv(table: Table) -> str:
    warnings = [[warning, *[""] * (len(table.header) - 1)] for warning in table.warnings]
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        map(_spreadsheet_text, row) for row in [table.header, *table.rows, *warnings]
    )
    return output.getvalue()


_LATEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        # Braces keep these from being read as arguments of the line break before them.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        "±": r"$\pm$",
        "−": r"$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "→": r"$\rightarrow$",
        "π": r"$\pi$",
        "µ": r"$\mu$",
        "†": r"\dag{}",
        "–": "--",
    }
)


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def _latex_tabular(table: Table) -> list[str]:
    def stacked(heading: str) -> str:
        return r"\shortstack[r]{" + r"\\".join(map(latex_text, heading.split())) + "}"

    alignment = "l" * table.label_columns + "r" * (len(table.header) - table.label_columns)
    return [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        " & ".join(map(stacked, table.header)) + r" \\",
        r"\hline",
        *(" & ".join(map(latex_text, row)) + r" \\" for row in table.rows),
        r"\hline",
        r"\end{tabular}\par\medskip",
    ]


def to_latex(table: Table) -> str:
    """A `table` float that needs no package."""
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize",
        rf"\caption{{{latex_text(table.title)}}}",
        *(line for block in table.blocks(LATEX_LINE_CHARACTERS) for line in _latex_tabular(block)),
        r"\raggedright",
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
