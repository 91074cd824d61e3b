"""A network as one safetensors file. docs/saving.md gives the format.

Loading runs no code from the file, and reads no array whose shape the architecture does not call for.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ournet.saving.description import BUILT_IN, CLASSES, Classes, by_name
from ournet.saving.files import atomic_write
from ournet.saving.snapshot import Record, Snapshot, checked_version, pack, unpack
from ournet.support.arrays import Array, Shape

METADATA_KEY = "ournet"
CUSTOM = "custom."  # before the name of a user's class, which may then share it with one of ours
MAX_HEADER_BYTES = 2**24
OTHER_FORMATS = {
    ".onnx": "use net.export(path)",
    **dict.fromkeys((".keras", ".h5", ".hdf5"), "use keras_ref.to_keras(net).save(path)"),
    **dict.fromkeys((".pt", ".pth", ".tflite", ".npz", ".npy"), "end the name with .safetensors"),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), "use pickle, or end the name with .safetensors"),
}


def require_own_suffix(path: str | os.PathLike[str]) -> None:
    if (suffix := Path(path).suffix.lower()) in OTHER_FORMATS:
        raise ValueError(f"save writes a safetensors file, not {suffix}: {OTHER_FORMATS[suffix]}")


def write(net: Snapshot, path: str | os.PathLike[str], include_optimizer: bool = True) -> None:
    from safetensors.numpy import save as serialise

    require_own_suffix(path)
    custom: dict[str, type] = {}

    def name_of(kind: type) -> str:
        if kind in BUILT_IN:
            return kind.__name__
        if custom.setdefault(kind.__name__, kind) is not kind:
            raise ValueError(f"two classes are called {kind.__name__}: rename one to save the network")
        return CUSTOM + kind.__name__

    record, arrays = pack(net, name_of, bool(include_optimizer))
    record["custom"] = sorted(custom)
    content = serialise(arrays, {METADATA_KEY: json.dumps(record | {"checksum": checksum(record, arrays)})})
    _check_header(content[:9])  # never write what could not be loaded
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def read(path: str | os.PathLike[str], custom: Iterable[type] = ()) -> Snapshot:
    """What `write` was given. `custom` lists the user's classes."""
    from safetensors import SafetensorError, safe_open

    custom = (custom,) if isinstance(custom, type) else tuple(custom)
    for kind in custom:
        if not isinstance(kind, type):
            raise TypeError(f"custom must list classes, as in custom=[MyLayer], not {kind!r}")
    try:
        with open(path, "rb") as stream:
            _check_header(stream.read(9))
        with safe_open(os.fspath(path), "numpy") as file:
            return _read_network(file, by_name(custom))
    except SafetensorError as error:
        reason = f"it is cut short or damaged ({error})"
    except KeyError as error:
        reason = f"its description lacks {error}"
    except (TypeError, RecursionError, OverflowError, json.JSONDecodeError) as error:
        reason = f"its description is damaged ({error})"
    except ValueError as error:
        reason = str(error)
    raise ValueError(f"cannot load {os.fspath(path)}: {reason}")


def checksum(record: Record, arrays: dict[str, Array]) -> str:
    import hashlib

    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].reshape(-1).data)
    return digest.hexdigest()


def _check_header(start: bytes) -> None:
    """A safetensors file opens with its header's length, in 8 bytes, and then that header's "{"."""
    if len(start) < 9:
        raise ValueError("it is empty or cut short")
    if start[8:] != b"{":
        raise ValueError("it is not a safetensors file, so Network.save did not write it")
    if (size := int.from_bytes(start[:8], "little")) > MAX_HEADER_BYTES:
        raise ValueError(f"the file's header takes {size:,} bytes; the limit is {MAX_HEADER_BYTES:,}")


def _read_network(file: Any, custom: Classes) -> Snapshot:
    text = (file.metadata() or {}).get(METADATA_KEY)
    if text is None:
        raise ValueError("it is a safetensors file, but Network.save did not write it")
    record, names, arrays = json.loads(text), set(file.keys()), dict[str, Array]()
    version = checked_version(record)
    if not set(record["custom"]) <= custom.keys():
        wanted = ", ".join(record["custom"])
        raise ValueError(f"it uses classes that are not part of ournet: pass custom=[{wanted}]")
    # In version 1 a user's class has its bare name, which ournet may have taken up since.
    classes = CLASSES | {CUSTOM * (version > 1) + name: custom[name] for name in record["custom"]}

    def read_array(name: str, shape: Shape, dtype: np.dtype[Any]) -> Array:
        if name not in names:
            raise ValueError(f"it lacks the array {name}")
        stored, kind = file.get_slice(name), f"F{8 * dtype.itemsize}"
        found = stored.get_dtype(), tuple(stored.get_shape())
        if found != (kind, shape):
            raise ValueError(f"{name} is {found[0]} {found[1]}, but the network needs {kind} {shape}")
        arrays[name] = file.get_tensor(name)
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} holds NaN or infinity")
        return arrays[name]

    net = unpack(record, classes, read_array)
    if spare := names - arrays.keys():
        raise ValueError(f"it holds the array {min(spare)!r}, for which the network has no place")
    if (version > 1 or "checksum" in record) and record.pop("checksum") != checksum(record, arrays):
        raise ValueError("its checksum is wrong, so it was damaged or edited after it was saved")
    return net
