"""The single layers that can be checked: their arguments, the layouts courses use, and ournet's output.

An array's layout is a letter for each axis. The first layout of a kind is Keras's.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

import ournet
from experiments.contenders.user_file import ACTIVATIONS

Outputs = Iterator[tuple[str, np.ndarray]]  # for each right variant, its name and its output
# n rows, d features, u and v units, t steps, h × w pixels, c channels, i × j kernel, f filters, e and m model
SIZES = dict(zip("nduvthwcijfem", (3, 8, 5, 5, 4, 7, 11, 2, 3, 3, 4, 6, 6), strict=True))


class Kind(NamedTuple):
    arrays: str
    layouts: dict[str, str]  # the axes of each array, and last of the output
    outputs: Callable[..., Outputs]
    settings: tuple[dict[str, int], ...] = ({},)
    sizes: dict[str, int] = SIZES

    def example(self, layout: str, settings: dict[str, int]) -> tuple[dict[str, np.ndarray], list]:
        """Random arrays in this layout, and the named outputs that are right for them if h0 is zero."""
        (*sources, source), (*targets, target) = self.layouts[""].split(), self.layouts[layout].split()
        rng, sizes = np.random.default_rng(0), self.sizes | ({} if "n" in target else {"n": 1})
        drawn = [rng.normal(0, 0.7, [sizes[letter] for letter in axes]) for axes in sources]
        ours = [array for name, array in zip(self.arrays.split(), drawn, strict=True) if name != "h0"]
        right = []
        for variant, y in self.outputs(*ours, **settings):
            name = "; ".join(filter(None, (layout, variant)))
            right.append((name, _arrange(y, source, target)))
            if "h0" in self.arrays:
                right.append((f"{name}; last step", _arrange(y[:, -1:], source, target.replace("t", ""))))
        return dict(zip(self.arrays.split(), map(_arrange, drawn, sources, targets), strict=True)), right


def _arrange(array: np.ndarray, source: str, target: str) -> np.ndarray:
    """An axis that `target` lacks has size 1, and "1" is a new one."""
    moved = np.einsum(f"{source}->{target.replace('1', '')}", array)
    return np.expand_dims(moved, [axis for axis, letter in enumerate(target) if letter == "1"]).copy()


def _run(layer: ournet.Layer, x: np.ndarray, *params: np.ndarray) -> np.ndarray:
    return layer.forward(x, params, ournet.Mode(True))[0]


def _plain(layer: Callable[..., ournet.Layer], *arrays: np.ndarray, **settings: int) -> Outputs:
    yield "", _run(layer(*settings.values()), *arrays)


def _convolution(x: np.ndarray, w: np.ndarray, b: np.ndarray, stride: int, pad: int) -> Outputs:
    layer, x = ournet.Conv2D(len(b), w.shape[:2], stride), np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    yield "", _run(layer, x, w, b)
    yield "the kernel flipped", _run(layer, x, w[::-1, ::-1], b)


def _normalization(layer: str, x: np.ndarray, gamma: np.ndarray, beta: np.ndarray) -> Outputs:
    count = x.shape[-1] if layer == "LayerNormalization" else x.size // x.shape[-1]
    for epsilon in (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-12):
        ours = getattr(ournet, layer)(epsilon=epsilon)
        yield f"epsilon {epsilon:g}", _run(ours, x, gamma, beta)
        yield "the variance divided by n - 1", _run(ours, x, gamma * np.sqrt(1 - 1 / count), beta)


def _rnn(x: np.ndarray, *params: np.ndarray) -> Outputs:
    for activation in ("tanh", "relu", "sigmoid"):
        yield activation, _run(ournet.SimpleRNN(SIZES["u"], activation, return_sequences=True), x, *params)


def _lstm(x: np.ndarray, *params: np.ndarray) -> Outputs:
    for order, shift in product(permutations("ifgo"), (0, 1)):
        columns = np.arange(len(params[-1])).reshape(4, -1)[[order.index(gate) for gate in "ifgo"]].ravel()
        wx, wh, b = (array[..., columns] for array in params)
        b = b + np.repeat([0, shift, 0, 0], len(wh))
        name = f"gates in the order {', '.join(order)}" + "; 1 added to the forget gate" * shift
        yield name, _run(ournet.LSTM(len(wh), return_sequences=True), x, wx, wh, b)


def _self_attention(causal: bool, x: np.ndarray, *kernels: np.ndarray, heads: int) -> Outputs:
    *inward, outward = kernels
    size = len(outward) // heads
    params = [array for w in inward for array in (w.reshape(-1, heads, size), np.zeros((heads, size)))]
    layer = ournet.MultiHeadAttention(heads, size, use_causal_mask=causal)
    yield "", _run(layer, x, *params, outward.reshape(heads, size, -1), np.zeros(x.shape[-1]))


def _attention(causal: bool, *qkv: np.ndarray) -> Outputs:
    """Self-attention over q, k and v side by side, whose kernels each pick one of them."""
    picks = np.split(np.eye(3 * qkv[0].shape[-1]), 3, axis=1)
    for name, y in _self_attention(causal, np.concatenate(qkv, axis=-1), *picks, picks[0].T, heads=1):
        yield name, y @ picks[0]


def _recurrent(outputs: Callable[..., Outputs], gates: int) -> Kind:
    layouts = {
        "": "ntd nu dv uv v ntu",
        "steps first": "tnd nu dv uv v tnu",
        "kernels transposed": "ntd nu vd vu v ntu",
        "steps first; kernels transposed": "tnd nu vd vu v tnu",
        "examples in columns": "dnt un vd vu v1 unt",
        "one sequence": "td u dv uv v tu",
        "one sequence; kernels transposed": "td u vd vu v tu",
    }
    return Kind("x h0 wx wh b", layouts, outputs, sizes=SIZES | {"v": gates * SIZES["u"]})


def _pooling(layer: Any) -> Kind:
    layouts = {
        "": "nhwc nhwc",
        "channels first": "nchw nchw",
        "one image": "hwc hwc",
        "one image; channels first": "chw chw",
    }
    settings = tuple({"size": size, "stride": stride} for size, stride in ((2, 2), (3, 1), (4, 2)))
    return Kind("x", layouts, partial(_plain, layer), settings, SIZES | {"h": 6, "w": 8})


_BATCH, _LAYER = (partial(_normalization, f"{name}Normalization") for name in ("Batch", "Layer"))
KINDS = {
    "dense": Kind(
        "x w b",
        {"": "nd du u nu", "the kernel transposed": "nd ud u nu", "examples in columns": "dn ud u1 un"},
        partial(_plain, partial(ournet.Dense, SIZES["u"])),
    ),
    **{name: Kind("x", {"": "nd nd"}, partial(_plain, layer)) for name, layer in ACTIVATIONS.items()},
    "conv": Kind(
        "x w b",
        {
            "": "nhwc ijcf f nhwf",
            "a bias of shape (1, 1, 1, filters)": "nhwc ijcf 111f nhwf",
            "filters first": "nhwc fijc f nhwf",
            "channels first": "nchw fcij f nfhw",
            "one image": "hwc ijcf f hwf",
            "one image; channels first": "chw fcij f fhw",
        },
        _convolution,
        tuple({"stride": stride, "pad": pad} for stride, pad in ((1, 1), (1, 0), (2, 0), (2, 2))),
    ),
    "max_pool": _pooling(ournet.MaxPooling2D),
    "average_pool": _pooling(ournet.AveragePooling2D),
    "batch_norm": Kind("x gamma beta", {"": "nd d d nd"}, _BATCH, sizes=SIZES | {"n": 7}),
    "batch_norm_2d": Kind("x gamma beta", {"": "nhwc c c nhwc", "channels first": "nchw c c nchw"}, _BATCH),
    "layer_norm": Kind("x gamma beta", {"": "nd d d nd"}, _LAYER),
    "rnn": _recurrent(_rnn, 1),
    "lstm": _recurrent(_lstm, 4),
}
for _prefix in ("", "causal_"):
    KINDS[f"{_prefix}attention"] = Kind(
        "q k v", {"": "ntd ntd ntd ntd", "one sequence": "td td td td"}, partial(_attention, bool(_prefix))
    )
    KINDS[f"{_prefix}self_attention"] = Kind(
        "x wq wk wv wo",
        {
            "": "nte em em em em nte",
            "kernels transposed": "nte me me me me nte",
            "one sequence": "te em em em em te",
        },
        partial(_self_attention, bool(_prefix)),
        ({"heads": 1}, {"heads": 2}),
    )
