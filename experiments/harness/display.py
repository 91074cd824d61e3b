"""Progress on standard error: bars on a terminal, and one line for each finished run."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from experiments.harness.definition import Experiment, Variant
from experiments.harness.run import OK, Run


class Display:
    """Redraws only when told of progress, so that it takes no processor time from a run."""

    def __init__(self, experiment: Experiment) -> None:
        self.names_variants = len(experiment.variants) > 1
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self.console,
            auto_refresh=False,
            transient=True,
            disable=not self.console.is_terminal,
        )
        self.runs = self.bars.add_task(f"{experiment.name}: runs", total=None)
        self.steps = self.bars.add_task("", visible=False)

    def say(self, message: str) -> None:
        self.console.print(message)

    def expect(self, runs: int) -> None:
        self.bars.update(self.runs, total=runs, refresh=True)

    def stepped(self, variant: Variant, contender: str, seed: int, steps: int) -> None:
        if steps == 0:
            label = self._label(variant.name, contender, seed)
            self.bars.reset(self.steps, description=f"{label}: steps", total=variant.steps, visible=True)
        self.bars.update(self.steps, completed=steps, refresh=True)

    def finished(self, run: Run) -> None:
        result = f"{run.train_seconds:.2f} s" if run.status == OK else f"{run.status}: {run.reason}"
        self.bars.update(self.runs, advance=1)
        self.say(f"  {self._label(run.variant, run.contender, run.seed)}: {result}")

    def _label(self, variant: str, contender: str, seed: int) -> str:
        return f"{contender}, {variant}, seed {seed}" if self.names_variants else f"{contender}, seed {seed}"
