"""The environment variables of every timed process."""

import os
import sys

import numpy as np

# Each of these would limit, or warm up, some contenders and not others. Dask's workers set several.
UNFAIR = (
    *("OMP_", "OPENBLAS_", "MKL_", "VECLIB_", "MALLOC_", "NPY_", "ONEDNN_", "DNNL_", "ATEN_"),
    *("TF_", "XLA_", "JAX_", "KERAS_"),
)
AVX2_SWITCHES = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def limits() -> list[str]:
    """What `OURNET_ISA` changes, in the words that a table must show."""
    isa = os.environ.get("OURNET_ISA", "")
    if isa not in ("", "avx2"):
        raise ValueError(f"OURNET_ISA is {isa!r}, but avx2 is the only limit that the peers can share")
    return ["limited to AVX2"] if isa else []


def fair_environment() -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(UNFAIR)}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    if limits():
        features = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
        too_wide = " ".join(name for name in features if name.startswith(("AVX512", "X86_V4")))
        environment |= AVX2_SWITCHES | {"NPY_DISABLE_CPU_FEATURES": too_wide}
    return environment
