"""The native engine: it traces ournet's NumPy code and runs it as fused, threaded SIMD code.

It knows NumPy functions and never a layer. In order of use: `symbols` and `functions` trace into a `graph`;
`schedule` cuts that into phases and fuses it; `program` turns it into calls of `kernels`, which `jit`
compiles; `runtime` runs the calls on threads. `trainer` and `predictor` are the two ways in.
"""
