"""A LeNet-sized convolutional network on MNIST or, with --fashion, on Fashion-MNIST."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from experiments.datasets import load_fashion_mnist, load_mnist
from experiments.harness import cli
from experiments.harness.definition import Experiment, Stored, Variant
from ournet import Adam, Conv2D, CosineDecay, CrossEntropy, Dense, Flatten, MaxPooling2D, ReLU, Softmax

BATCH_SIZE, STEPS = 128, 938  # two passes over the data
LAYERS = (
    *(Conv2D(8, 5), ReLU(), MaxPooling2D(2)),
    *(Conv2D(16, 5), ReLU(), MaxPooling2D(2)),
    *(Flatten(), Dense(120), ReLU(), Dense(84), ReLU(), Dense(10), Softmax()),
)
OPTIMIZER = Adam(CosineDecay(0.008, STEPS))

EXPERIMENT = Experiment(
    name="convnet",
    title="A convolutional network on MNIST",
    description="Two pooled convolutions and three dense layers, trained by Adam with cosine decay.",
    data=Stored(load_mnist, {"scaling": "divide255", "flat": False}),
    variants=(Variant("LeNet", LAYERS, CrossEntropy(), OPTIMIZER, BATCH_SIZE, STEPS, shuffle=True),),
    quick_steps=50,
    target_loss=0.05,
)
FASHION = replace(
    EXPERIMENT,
    name="convnet-fashion",
    title="A convolutional network on Fashion-MNIST",
    description="The network and the training of the convolutional experiment, on pictures of clothes.",
    data=Stored(load_fashion_mnist, {"scaling": "divide255", "flat": False}),
    target_loss=0.4,
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments.convnet", description=__doc__)
    parser.add_argument("--fashion", action="store_true", help="train on Fashion-MNIST instead of MNIST")
    cli.add_options(parser)
    options = parser.parse_args(argv)
    return cli.run([FASHION if options.fashion else EXPERIMENT], options)


if __name__ == "__main__":
    raise SystemExit(main())
