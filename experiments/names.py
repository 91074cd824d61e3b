"""Language models that invent first names, letter by letter, after Karpathy's makemore."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import ournet as nn
from experiments.datasets import Dataset, load_names
from experiments.datasets.sequences import IGNORED, LETTERS, STEPS, decode, encode
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Published, Variant
from experiments.harness.records import Records
from experiments.report.chart import Chart
from experiments.report.measures import median, select

TOKENS, WIDTH, HEADS, BLOCKS = len(LETTERS), 64, 4, 4
LOSS = nn.CrossEntropy(from_logits=True, ignore_class=IGNORED)
OPTIMIZER = nn.AdamW(5e-4, beta_1=0.9, beta_2=0.99, weight_decay=0.01)
SAMPLES, SHOWN_NAME = 8, "isabella"


def block(index: int) -> tuple[nn.Layer, ...]:
    norm = partial(nn.LayerNormalization, epsilon=1e-5)
    attention = nn.MultiHeadAttention(HEADS, WIDTH // HEADS, use_causal_mask=True, name=f"attention_{index}")
    return (
        nn.Residual([norm(name=f"before_attention_{index}"), attention]),
        nn.Residual([norm(), nn.Dense(4 * WIDTH, "gelu"), nn.Dense(WIDTH)]),
    )


TRANSFORMER = (
    *(nn.Embedding(TOKENS, WIDTH), nn.PositionEmbedding()),
    *(layer for index in range(BLOCKS) for layer in block(index)),
    *(nn.LayerNormalization(epsilon=1e-5), nn.Dense(TOKENS, use_bias=False)),
)
GRU = nn.Embedding(TOKENS, WIDTH), nn.GRU(WIDTH, return_sequences=True), nn.Dense(TOKENS)
MODELS = {"bigram": (nn.Embedding(TOKENS, TOKENS),), "gru": GRU, "transformer": TRANSFORMER}


def names(seed: int, steps: int, folder: Path | None) -> Dataset:
    return load_names(folder)


def counting_loss(x: np.ndarray, y: np.ndarray) -> float:
    """The least loss that any bigram can have on these rows: that of each pair's relative frequency."""
    before, after, counts = x[y != IGNORED].astype(int), y[y != IGNORED], np.zeros((TOKENS, TOKENS))
    np.add.at(counts, (before, after), 1)
    return float(-np.log(counts[before, after] / counts.sum(axis=1)[before]).mean())


def sample(net: nn.Network, count: int) -> list[str]:
    """Draw each letter given those before it. The largest logit after Gumbel noise follows the softmax."""
    rng, x = np.random.default_rng(0), np.zeros((count, STEPS))
    for step in range(1, STEPS):
        logits = net.predict(x)[:, step - 1]
        if step == 1:
            logits = np.where(np.arange(TOKENS) == 0, -np.inf, logits)  # no name is empty
        x[:, step] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return decode(x)


def attention(net: nn.Network, name: str) -> Iterator[np.ndarray]:
    """For each block, (heads, steps, steps): how much each of the name's steps takes from each other."""
    for place in net.model.places:
        if isinstance(place.layer, nn.MultiHeadAttention):
            x = net.predict(encode([name])[0], layer=f"before_{place.label}")[:, : len(name) + 1]
            _, saved = place.layer.forward(x, tuple(net.get_weights(place.label)), nn.Mode(training=False))
            yield saved.attention[0]


def examine(net: nn.Network, data: Dataset) -> dict[str, Any]:
    known = set(decode(data.x_train))
    return {
        "samples": [name + "*" * (name in known) for name in sample(net, SAMPLES)],
        "attention": [heads.astype(float).round(2).tolist() for heads in attention(net, SHOWN_NAME)],
        "counting_loss": counting_loss(data.x_train, data.y_train),
    }


def draw_attention(blocks: np.ndarray, figure: Figure) -> None:
    grid, letters = figure.subplots(*blocks.shape[:2], sharex=True, sharey=True), f".{SHOWN_NAME}"
    later = ~np.tri(len(letters), dtype=bool)
    for (row, head), axes in np.ndenumerate(grid):
        picture = axes.imshow(np.ma.array(blocks[row, head], mask=later), cmap="viridis", vmin=0, vmax=1)
        axes.set_xticks(range(len(letters)), letters)
        axes.set_yticks(range(len(letters)), letters)
        axes.set(title=f"Head {head + 1}" * (row == 0), ylabel=f"Block {row + 1}" * (head == 0))
        axes.tick_params(length=0, labelbottom=True)
        axes.grid(False)
    figure.colorbar(picture, ax=grid, shrink=0.5, label="Share of attention")


def figures(records: Records) -> list[Chart]:
    if "transformer" not in (examined := records.examined()):
        return []
    caption = f"The transformer reads “{SHOWN_NAME}”. A row shows where a letter looks to predict the next."
    blocks = np.array(examined["transformer"]["attention"])
    return [Chart("attention", caption, partial(draw_attention, blocks), height=5.8)]


def verdict(records: Records) -> list[str]:
    examined, bigrams = records.examined(), select(records.finished, "bigram")
    lines = [f"Names by the {name}: {', '.join(found['samples'])}." for name, found in examined.items()]
    lines += ["A name with * is in the training set."] * any("*" in line for line in lines)
    if "bigram" in examined and not bigrams.empty:
        ours, least = median(bigrams, "train_loss"), examined["bigram"]["counting_loss"]
        lines.append(
            f"The bigram's training loss is {ours:.3f}. Counting pairs gives the least, {least:.3f}."
        )
    return lines


EXPERIMENT = Experiment(
    name="names",
    title="Language models of first names",
    description="Each model predicts a name's next letter. The published loss is that of Karpathy's "
    "makemore, on its own split of the names.",
    data=names,
    variants=tuple(
        Variant(name, layers, LOSS, OPTIMIZER, 32, 10_000, shuffle=True) for name, layers in MODELS.items()
    ),
    quick_steps=200,
    quick_contenders=("ournet",),
    published=(Published("transformer", {"test_loss": 1.92}),),
    margins={"test_loss": 0.02},
    headline="test_loss",
    examine=examine,
    figures=figures,
    verdict=verdict,
)

if __name__ == "__main__":
    raise SystemExit(main(EXPERIMENT))
